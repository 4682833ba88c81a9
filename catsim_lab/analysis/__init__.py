"""Calibration, linking, IR-trees and DIF, for users' data and for each replication of a study."""

"""Calibration and linking, for users' data and for each replication of a study."""

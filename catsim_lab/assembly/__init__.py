"""Constraints on tests, each compiled once for every use: steering, assembling and checking."""

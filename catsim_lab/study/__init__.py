"""From a study file to conditions, blocks of work and a results folder."""

from catsim_lab.analysis import dif
from catsim_lab.analysis.irtree import analysis as irtree

# Importing the analyses makes them known by name.
__all__ = ["dif", "irtree"]

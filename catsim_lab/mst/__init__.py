"""Multistage tests: their structure, panels and routers, and their exact evaluation."""

from catsim_lab.mst import cut_routers, routers
from catsim_lab.mst.multistage import MST

# Importing the routers makes them known by name.
__all__ = ["MST", "cut_routers", "routers"]

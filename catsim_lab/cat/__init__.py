"""Adaptive and linear tests, and the components of an adaptive test.

Importing a module makes its components known by name.
"""

from catsim_lab.cat import exposure, plugins, selectors, shares, stoppers
from catsim_lab.cat.adaptive import CAT
from catsim_lab.cat.linear import Linear

__all__ = ["CAT", "Linear", "exposure", "plugins", "selectors", "shares", "stoppers"]

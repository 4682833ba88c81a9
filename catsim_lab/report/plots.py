"""The names that `catsim_lab.plots` offers. Each plot returns a matplotlib figure."""

from catsim_lab.report.dif_plots import dif_curves, dif_effects, dif_locations
from catsim_lab.report.style import save

__all__ = ["dif_curves", "dif_effects", "dif_locations", "save"]

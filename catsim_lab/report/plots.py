"""The names that `catsim_lab.plots` offers. Each plot returns a matplotlib figure."""

from catsim_lab.report.style import save

__all__ = ["save"]

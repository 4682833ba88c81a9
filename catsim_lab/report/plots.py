"""The names that `catsim_lab.plots` offers. Each plot returns a matplotlib figure."""

from catsim_lab.report.dif_plots import dif_curves, dif_effects, dif_locations
from catsim_lab.report.form_plots import form_information, module_information, panel, route_information
from catsim_lab.report.item_plots import curves, information, item_fit, log_likelihoods
from catsim_lab.report.study_plots import (
    conditional,
    exposure,
    factor_effects,
    lengths,
    recovery,
    timeline,
    true_against_estimated,
)
from catsim_lab.report.style import save
from catsim_lab.report.trace_plots import shadow_chart, trace
from catsim_lab.report.tree_plots import tree

__all__ = [
    "conditional",
    "curves",
    "dif_curves",
    "dif_effects",
    "dif_locations",
    "exposure",
    "factor_effects",
    "form_information",
    "information",
    "item_fit",
    "lengths",
    "log_likelihoods",
    "module_information",
    "panel",
    "recovery",
    "route_information",
    "save",
    "shadow_chart",
    "timeline",
    "trace",
    "tree",
    "true_against_estimated",
]

"""DIF as an analysis of each replication."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from catsim_lab.analysis.analyses import Analysis, Sample
from catsim_lab.analysis.dif.comparison import compare_groups
from catsim_lab.analysis.dif.matching import Match, estimated_theta, summed_score
from catsim_lab.analysis.dif.options import DifOptions
from catsim_lab.analysis.dif.pair import is_complete
from catsim_lab.analysis.dif.verdicts import corrected
from catsim_lab.assembly.conditions import Selection, matching_items
from catsim_lab.engine.misfit import DIF
from catsim_lab.engine.population import Truth
from catsim_lab.engine.scenario import Scenario
from catsim_lab.errors import InputError
from catsim_lab.irt.pool import Pool


class Dif(Analysis, DifOptions):
    """Tests the items for DIF between the examinees' groups, in their listed order. Also the settings of `dif`."""

    kind = "dif"
    anchors: Selection | None = None
    """The items that set the common scale. Default: all."""
    items: Selection | None = None
    """The items that are reported. Default: all."""
    match: Literal["score", "theta"] | None = None
    """For mh and logistic. Default: "score" if all examinees have the same items, and otherwise "theta"."""
    label: str | None = None
    """Its name in the results. Default: the method."""

    @property
    def name(self) -> str:
        return self.label or self.method

    def effort(self, pool: Pool) -> float:
        return 0.001 * len(pool)

    def check(self, pool: Pool) -> None:
        self.check_match(self.match)
        if "strata" in self.model_fields_set and self.match is None:
            raise InputError('`strata` divide theta. Add match = "theta".')
        if "alpha" in self.model_fields_set and not self.purify:
            raise InputError("a study's rates are at 5%, so `alpha` only steers purification. Remove it.")
        if self.model == "rasch" and pool.most_categories > 2:
            raise InputError("the pool has polytomous items. Name a `model` that suits them.")
        for setting in ("anchors", "items"):
            if not matching_items(getattr(self, setting) or "all", pool).any():
                raise InputError(f"`{setting}` matches no item. Change the condition.")

    def check_sample(self, adaptive: bool, groups: list[str]) -> None:
        self.pairs(groups)
        if adaptive and self.method in ("wald", "t"):
            raise InputError(
                "conditional ML is biased if the items given depend on the answers. Use interaction, mh or logistic."
            )
        if adaptive and self.match == "score":
            raise InputError('sums of different items do not compare. Use match = "theta".')

    def _match(self, sample: Sample) -> Match:
        complete = is_complete(sample.answers)
        if self.match == "score" and not complete:
            raise InputError('sums of different items do not compare. Use match = "theta".')
        if complete and self.match != "theta":
            return summed_score
        return estimated_theta(sample.pool) if self.anchors or self.purify else lambda _: sample.theta

    def analyse(self, sample: Sample) -> list[Mapping[str, Any]]:
        anchors, shown = (matching_items(each or "all", sample.pool) for each in (self.anchors, self.items))
        result = compare_groups(sample.answers, self, anchors, shown, self._match(sample), [])
        found, sets = result.columns, list[Mapping[str, Any]]()
        kinds = {"difference": {"estimate": found["difference"], "se": found["se"], "p": found["p_adjusted"]}}
        if "p_nonuniform" in found:
            p = corrected(found["p_nonuniform"], self.correction)
            kinds["log_slope_ratio"] = {"estimate": found["log_slope_ratio"], "p": p}
        kinds["left_out"] = {"estimate": np.full(len(found["p"]), np.nan)}
        for each in result.comparisons:
            reference, focal = each.answers.groups
            pair = (found["reference"] == reference) & (found["focal"] == focal)
            suffix = f" {focal} against {reference}" * (len(result.comparisons) > 1)
            for kind, columns in kinds.items():
                kept = pair & (~np.isnan(columns["p"]) if "p" in columns else np.isnan(found["p"]))
                rows = {name: values[kept] for name, values in (columns | {"item": found["item"]}).items()}
                converged = each.method is None or each.method.converged
                sets.append(
                    rows | {"parameter": kind + suffix, "converged": converged, "about": (kind, reference, focal)}
                )
        if result.andersen:
            sets.append({"parameter": "andersen", "estimate": result.andersen["statistic"], "p": result.andersen["p"]})
        return sets

    def with_truth(self, rows: Mapping[str, Any], scenario: Scenario, truth: Truth) -> Mapping[str, Any]:
        """The truth is what `dif` behaviours add, in logits: D a times the shift, times the share affected."""
        if "about" not in rows or rows["about"][0] == "left_out" or truth.recorded is not None:
            return rows
        (kind, reference, focal), pool = rows["about"], scenario.true_pool
        shift, slope = np.zeros((2, len(pool)))
        for each in scenario.roster.examinees.behaviour:
            if isinstance(each, DIF):
                share = each.share * ((focal in each.groups) - (reference in each.groups))
                covered = share * matching_items(each.items, pool)
                shift, slope = shift + covered * each.shift, slope + covered * np.log(each.slope)
        # Curves that cross differ by no one amount, yet to flag them is no false alarm.
        difference = np.where((shift == 0) & (slope != 0), np.nan, shift * pool.D * pool.a)
        return {**rows, "true": (difference if kind == "difference" else slope)[pool.rows(rows["item"])]}

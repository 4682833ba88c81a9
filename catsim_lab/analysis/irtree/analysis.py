"""Fitting a tree to each replication of a study."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from catsim_lab.analysis.analyses import Analysis, Sample
from catsim_lab.analysis.irtree.fit import NOT_COMPARABLE
from catsim_lab.analysis.irtree.fitting import TreeOptions, fit_tree
from catsim_lab.engine.population import Truth
from catsim_lab.engine.response_styles import ByTree
from catsim_lab.engine.scenario import Scenario
from catsim_lab.irt.pool import Pool


class TreeAnalysis(Analysis, TreeOptions):
    """Fits an IR-tree. Its settings are also those of `fit_irtree`.

    The true values are those of the nodes and traits with the same names in the examinees' `irtree` behaviour.
    """

    kind = "irtree"

    label: str | None = None
    """Its name in the results. Default: the tree's, or `irtree`."""

    @property
    def name(self) -> str:
        return self.label or self.tree.name or self.kind

    def check(self, pool: Pool) -> None:
        self.tree.require_categories(pool)

    def effort(self, pool: Pool) -> float:
        return 1.0

    def analyse(self, sample: Sample) -> list[Mapping[str, Any]]:
        fit = fit_tree(sample.answers, self)
        items, indices = fit.item_columns, ("log_likelihood", "aic", "bic")
        mark = "" if fit.comparable else f" ({NOT_COMPARABLE})"
        rows: list[dict[str, Any]] = [
            {"parameter": [name + mark for name in indices], "estimate": [getattr(fit, name) for name in indices]},
            fit.trait_columns,
        ]
        for node in self.tree.nodes:
            own = items["node"] == node
            for name in "b" + "a" * (self.slopes == "free"):
                found = {"item": items["item"][own], "estimate": items[name][own], "se": items[f"se_{name}"][own]}
                rows.append({"parameter": f"{name}_{node}", **found})
        for trait, theta, se in zip(self.tree.traits, fit.theta.T, fit.se.T, strict=True):
            rows.append(
                {"parameter": f"theta_{trait}", "examinee": fit.answers.examinee_ids, "estimate": theta, "se": se}
            )
        return [row | {"converged": fit.converged} for row in rows]

    def with_truth(self, rows: Mapping[str, Any], scenario: Scenario, truth: Truth) -> Mapping[str, Any]:
        examinees = scenario.roster.examinees
        source = next((each for each in examinees.behaviour if isinstance(each, ByTree)), None)
        if source is None:
            return rows
        traits, (mean, sd) = source.tree.traits, examinees.theta_scale
        means, covariance = source.moments(mean, sd)
        # The fit's traits have mean 0 and, with free slopes, variance 1.
        sds = np.sqrt(np.diag(covariance))
        units = np.where((self.slopes == "free") & (sds > 0), sds, 1.0)
        known: dict[str, Any] = {}
        for i, name in enumerate(traits):
            values = truth.theta if name == source.target_trait else truth.further_traits[name]
            known |= {f"theta_{name}": (values - means[i]) / units[i], f"variance_{name}": (sds[i] / units[i]) ** 2}
            for j in np.flatnonzero(sds * sds[i]):
                known[f"correlation_{name}_{traits[j]}"] = covariance[i, j] / (sds[i] * sds[j])
        a, b = source.parameters(scenario.true_pool)
        for k, (node, i) in enumerate(zip(source.tree.nodes, map(traits.index, source.tree.node_traits), strict=True)):
            known |= {f"a_{node}": a[:, k] * units[i], f"b_{node}": (b[:, k] - means[i]) / units[i]}
        names = rows["parameter"]
        true = known.get(names, np.nan) if isinstance(names, str) else [known.get(name, np.nan) for name in names]
        return {**rows, "true": true}

"""Stoppers that ask whether an examinee's category is settled."""

from statistics import NormalDist
from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field, PositiveFloat

from catsim_lab.arrays import Bools, Floats, Ints
from catsim_lab.cat.roles import Stopper
from catsim_lab.engine.cohort import Cohort
from catsim_lab.errors import InputError
from catsim_lab.irt.evidence import Evidence
from catsim_lab.irt.maxima import maximum, search_nodes
from catsim_lab.irt.nodes import GRADIENT, LOG_LIKELIHOOD, Nodes, steepest
from catsim_lab.irt.pool import Pool

if TYPE_CHECKING:
    from catsim_lab.cat.adaptive import CAT

ErrorRate = Annotated[float, Field(gt=0, lt=0.5)]


class Classifier(Stopper):
    def check(self, pool: Pool, test: "CAT") -> None:
        if not test.cut_scores:
            raise InputError("it needs a cut score. Add one under [test], as in cut_scores = [0.5].")


class Confidence(Classifier):
    """The interval θ̂ ± z SE holds none of the test's `cut_scores` (Kingsbury and Weiss, 1983)."""

    kind = "confidence"
    level: Annotated[float, Field(gt=0, lt=1)] = 0.95

    def stop(self, cohort: Cohort) -> Bools:
        distance = np.abs(cohort.theta - np.array(cohort.cut_scores)[:, None]).min(axis=0)
        return (distance >= NormalDist().inv_cdf((1 + self.level) / 2) * cohort.se) & ~cohort.at_bound


class SPRT(Classifier):
    """Wald's test of cut + delta against cut − delta (Reckase, 1983), at each of the test's `cut_scores`.

    It stops when one cut is passed and the next one up is failed, and that is the decision. `alpha` is
    the chance of passing at cut − delta, and `beta` that of failing at cut + delta.
    """

    kind = "sprt"
    delta: PositiveFloat = 0.2
    alpha: ErrorRate = 0.05
    beta: ErrorRate = 0.05

    def check(self, pool: Pool, test: "CAT") -> None:
        super().check(pool, test)
        if (np.diff(test.cut_scores) < 2 * self.delta).any():
            raise InputError("the regions cut ± delta overlap. Lower delta to half the distance between cuts.")

    def log_ratios(self, evidence: Evidence, cuts: tuple[float, ...]) -> Floats:
        """Cut by examinee: the log likelihood ratio of above to below."""
        pool, points = evidence.pool, np.add.outer([-self.delta, self.delta], cuts).ravel()
        nodes = pool.cached(("points", *points), lambda: Nodes(pool, points, np.ones(len(points))))
        below, above = evidence.total(LOG_LIKELIHOOD, nodes).T.reshape(2, len(cuts), -1)
        return above - below

    def decision(self, evidence: Evidence, cuts: tuple[float, ...]) -> Ints:
        """The category, from 0, or −1 while it is open."""
        ratios, outer = self.log_ratios(evidence, cuts), np.ones((1, evidence.size), bool)
        passed = np.vstack([outer, ratios >= np.log((1 - self.beta) / self.alpha)])
        failed = np.vstack([ratios <= np.log(self.beta / (1 - self.alpha)), outer])
        settled = passed & failed
        return np.where(settled.sum(axis=0) == 1, settled.argmax(axis=0), -1)

    def stop(self, cohort: Cohort) -> Bools:
        return self.decision(cohort, cohort.cut_scores) >= 0


class GLR(SPRT):
    """As `sprt`, with the largest likelihood on each side of cut ± delta (Bartroff, Finkelman and Lai, 2008)."""

    kind = "glr"

    def log_ratios(self, evidence: Evidence, cuts: tuple[float, ...]) -> Floats:
        def highest(low: float, high: float) -> Floats:
            nodes = search_nodes(evidence.pool, low, high, steepest(evidence.pool))
            return maximum(evidence.total(GRADIENT, nodes), nodes).read(evidence.total(LOG_LIKELIHOOD, nodes))

        sides = [(cut - self.delta, cut + self.delta) for cut in cuts]
        return np.array([highest(top, max(6, top + 1)) - highest(min(-6, low - 1), low) for low, top in sides])

    def footprint(self, pool: Pool) -> int:
        return 500

"""Selectors that look at one point on the theta scale."""

import numpy as np

from catsim_lab.arrays import Bools, Floats, Ints
from catsim_lab.cat.choosing import Within
from catsim_lab.cat.ranking import most_informative
from catsim_lab.cat.roles import Selector
from catsim_lab.engine.cohort import Cohort
from catsim_lab.irt.pool import Pool


class MaxInfo(Selector):
    """Fisher information at the current estimate, or `at` a fixed theta such as a cut score (Lord, 1977)."""

    kind = "max_info"
    at: float | None = None

    def priority(self, cohort: Cohort) -> Floats:
        return cohort.pool.information(cohort.theta if self.at is None else [self.at])

    def best(self, cohort: Cohort, allowed: Bools, k: int, within: Within | None) -> Ints:
        theta = cohort.theta if self.at is None else np.full(cohort.size, self.at)
        return most_informative(cohort.pool, theta, allowed, k, cohort.draws, within, cohort.step)

    def footprint(self, pool: Pool) -> int:
        return 0

"""A selector of one's own: a class with one method."""

import numpy as np

from catsim_lab import Cohort


class Encouraging:
    """The most informative item among those that the examinee gets right with at least the chance `success`."""

    def __init__(self, success: float = 0.7) -> None:
        self.success = success

    def priority(self, cohort: Cohort) -> np.ndarray:
        """A row per examinee and a column per item. The highest that is allowed is given."""
        chance = cohort.pool.expected_score(cohort.theta) / (cohort.pool.n_categories - 1)
        # If no item is easy enough, the easiest comes first.
        return np.where(chance >= self.success, cohort.pool.information(cohort.theta), chance - 1)

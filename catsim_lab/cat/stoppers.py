"""Stoppers that ask whether the estimate is good enough."""

from pydantic import PositiveFloat

from catsim_lab.arrays import Bools
from catsim_lab.cat.roles import Stopper
from catsim_lab.engine.cohort import Cohort


class StandardError(Stopper):
    """The standard error is at most `below`. An estimate at a bound has no standard error to go by."""

    kind = "se"
    below: PositiveFloat

    def stop(self, cohort: Cohort) -> Bools:
        return (cohort.se <= self.below) & ~cohort.at_bound

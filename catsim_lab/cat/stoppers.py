"""Stoppers that ask whether the estimate is good enough."""

from typing import TYPE_CHECKING, Annotated, Self

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from catsim_lab.arrays import Bools
from catsim_lab.cat.predictive_selectors import ExpectedVariance
from catsim_lab.cat.roles import Stopper
from catsim_lab.cat.selectors import MaxInfo
from catsim_lab.engine.cohort import Cohort
from catsim_lab.irt.pool import Pool

if TYPE_CHECKING:
    from catsim_lab.cat.adaptive import CAT


class StandardError(Stopper):
    """The standard error is at most `below`. An estimate at a bound has no standard error to go by."""

    kind = "se"
    below: PositiveFloat

    def stop(self, cohort: Cohort) -> Bools:
        return (cohort.se <= self.below) & ~cohort.at_bound


class MinInformation(Stopper):
    """No item that can still be given has `below` or more information at the estimate, unless that is at a bound."""

    kind = "min_information"
    below: PositiveFloat

    def stop(self, cohort: Cohort) -> Bools:
        best = MaxInfo().best(cohort, cohort.design.usable(cohort), 1, None)[:, 0]
        return (cohort.pool.information(cohort.theta, best) < self.below) & (best >= 0) & ~cohort.at_bound


class Change(Stopper):
    """The estimate has moved by less than `below` at each of the last `times` answers, and is not at a bound."""

    kind = "change"
    below: PositiveFloat
    times: PositiveInt = 1

    @property
    def remembers(self) -> bool:
        return True

    def stop(self, cohort: Cohort) -> Bools:
        last = cohort.memory((id(self), "theta"), lambda: np.full(cohort.size, np.nan))
        run = cohort.memory((id(self), "run"), lambda: np.zeros(cohort.size, int))
        run[:] = (run + 1) * ((np.abs(cohort.theta - last) < self.below) & ~cohort.at_bound)
        last[:] = cohort.theta
        return run >= self.times


class PredictedReduction(Stopper):
    """The best next item is expected to lower the posterior SD by less than `below` (Choi, Grady and Dodd, 2011).

    With `se`, a test that has reached that standard error also ends, unless the gain is at least `unless_above`.
    """

    kind = "predicted_reduction"
    below: PositiveFloat = 0.01
    se: PositiveFloat | None = None
    unless_above: PositiveFloat = 0.03

    @model_validator(mode="after")
    def _all_used(self) -> Self:
        if self.se is None and "unless_above" in self.model_fields_set:
            raise ValueError("`unless_above` overrides a target `se`; give one")
        return self

    def stop(self, cohort: Cohort) -> Bools:
        variance = cohort.posterior(cohort.prior).moments()[1]
        fall = (ExpectedVariance().priority(cohort) * cohort.design.usable(cohort)).max(axis=1)
        gain = np.sqrt(variance) - np.sqrt(np.maximum(variance - fall, 0))
        return (gain < self.below) | ((cohort.se <= (self.se or 0)) & ~cohort.at_bound & (gain < self.unless_above))

    def footprint(self, pool: Pool) -> int:
        return ExpectedVariance().footprint(pool)


class AllOf(Stopper):
    """Every one `of` these stoppers fires at once."""

    kind = "all"
    of: Annotated[list[Stopper], Field(min_length=2)]

    @property
    def name(self) -> str:
        return ("+" if self.kind == "all" else "/").join(stopper.name for stopper in self.of)

    @property
    def remembers(self) -> bool:
        return any(stopper.remembers for stopper in self.of)

    def stop(self, cohort: Cohort) -> Bools:
        return np.logical_and.reduce([stopper.stop(cohort) for stopper in self.of])

    def check(self, pool: Pool, test: "CAT") -> None:
        for stopper in self.of:
            stopper.check(pool, test)

    def footprint(self, pool: Pool) -> int:
        return sum(stopper.footprint(pool) for stopper in self.of)


class AnyOf(AllOf):
    """At least one `of` these stoppers fires. It is for use inside `all`; the list `stop` already means any."""

    kind = "any"

    def stop(self, cohort: Cohort) -> Bools:
        return np.logical_or.reduce([stopper.stop(cohort) for stopper in self.of])

"""The adaptive test: one item at a time, from components that combine freely."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from catsim_lab.arrays import Floats, Ints
from catsim_lab.cat.roles import Candidates, ContentRule, ExposureControl, Rule, Selector, Stopper
from catsim_lab.cat.selectors import MaxInfo
from catsim_lab.engine.cohort import Cohort
from catsim_lab.engine.design import Design
from catsim_lab.errors import InputError, located
from catsim_lab.irt.pool import Pool
from catsim_lab.settings import ONE_OR_MORE

MOST_ITEMS = 10_000

Length = Annotated[int, Field(ge=1, le=MOST_ITEMS)]


class CAT(Design):
    """A computerised adaptive test, of a fixed `length` or from `min_items` to `max_items`."""

    kind = "cat"
    selector: Selector = MaxInfo()
    length: Length | None = None
    min_items: Length | None = None
    max_items: Length | None = None
    stop: Annotated[list[Stopper], ONE_OR_MORE] = []
    """Any one of these ends the test."""
    start_theta: float = 0.0
    content: Annotated[list[ContentRule], ONE_OR_MORE] = []
    exposure: Annotated[list[ExposureControl], ONE_OR_MORE] = []

    @model_validator(mode="after")
    def _has_one_length(self) -> Self:
        if self.length is not None and (self.min_items or self.max_items or self.stop):
            raise ValueError("a test of fixed `length` takes no min_items, max_items or stop; give max_items instead")
        if self.length is None and self.max_items is None:
            raise ValueError("give `length`, or `max_items` for a test that can stop earlier")
        if (self.min_items or 1) > (self.max_items or MOST_ITEMS):
            raise ValueError("min_items cannot be above max_items")
        if "stop" not in self.model_fields_set and (self.min_items or MOST_ITEMS) < (self.max_items or 0):
            raise ValueError("without `stop`, every test takes max_items; add a stopper, or give `length`")
        if sum(control.defines("choose") for control in self.exposure) > 1:
            raise ValueError("only one exposure control can draw the item; remove the others")
        return self

    @property
    def rules(self) -> dict[str, list[Rule]]:
        """The components, by their setting."""
        return {
            "selector": [self.selector],
            "content": [*self.content],
            "exposure": [*self.exposure],
            "stop": [*self.stop],
        }

    def longest(self, pool: Pool) -> int:
        return self.length or self.max_items or 0

    def shortest(self, pool: Pool) -> int:
        return (self.min_items or 1) if self.stop else self.longest(pool)

    def check(self, pool: Pool) -> None:
        if self.longest(pool) > len(pool):
            raise InputError(f"test: it can take {self.longest(pool)} items, and the pool has {len(pool)}. Shorten it.")
        with located("test.estimator"):
            super().check(pool)
        for setting, rules in self.rules.items():
            for rule in rules:
                with located(f"test.{setting} ({rule.name})"):
                    rule.check(pool, self)

    def footprint(self, pool: Pool) -> int:
        return super().footprint(pool) + sum(rule.footprint(pool) for rules in self.rules.values() for rule in rules)

    def effort(self, pool: Pool) -> float:
        return self.longest(pool) * (0.15 + self.footprint(pool) / 600)

    def start(self, cohort: Cohort) -> Floats:
        return np.full(cohort.size, self.start_theta)

    def next_items(self, cohort: Cohort) -> Ints:
        candidates = Candidates(cohort, self.selector, self)
        for control in self.exposure:
            if (eligible := control.eligible(cohort)) is not None:
                candidates.eligible = eligible if candidates.eligible is None else candidates.eligible & eligible
        for rule in self.content:
            candidates.apply(rule.restrict(cohort, candidates))
        if candidates.eligible is not None:
            candidates.prefer(candidates.eligible)
        for control in self.exposure:
            if (items := control.choose(cohort, candidates)) is not None:
                return items[:, None]
        return candidates.best()

    @property
    def stop_reasons(self) -> list[str]:
        return [*(stopper.name for stopper in self.stop), "max_items"]

    def finished(self, cohort: Cohort) -> Ints:
        last = cohort.step >= cohort.max_items
        reason = np.full(cohort.size, len(self.stop) if last else -1)
        if cohort.step < (self.min_items or 1) or not self.stop:
            return reason
        # The first stopper in the list that fires is the one recorded.
        for code, stopper in reversed(list(enumerate(self.stop))):
            reason[stopper.stop(cohort)] = code
        for rule in () if last else self.content:
            if (held := rule.holds(cohort)) is not None:
                reason[held] = -1
        return reason

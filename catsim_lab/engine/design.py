"""What the engine asks of a test design."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np

from catsim_lab.arrays import Array, Floats, Ints
from catsim_lab.engine.cohort import Cohort
from catsim_lab.irt.estimators import EAP, Estimator
from catsim_lab.irt.pool import Pool
from catsim_lab.settings import Component

if TYPE_CHECKING:
    from catsim_lab.engine.record import Record

OUT_OF_ITEMS = "no_items"
"""The stop reason of an examinee for whom the design has no further item."""

Pilot = Callable[["Design", int, Any], Sequence["Record"]]
"""Runs a design on some tuning examinees: pilot(design, n, abilities or None for the population's)."""


class AdaptiveControl(Protocol):
    """A component whose state follows the finished tests. An engine process calls it between waves."""

    @property
    def owner(self) -> object:
        """The object that reads the state, by `cohort.shared(owner)`."""

    def start(self, pool: Pool) -> Any:
        """The state before anyone is tested."""

    def update(self, state: Any, finished: "Record") -> Any:
        """A new state. The old one may still be in use, and must not be changed."""


class Design(Component):
    """A kind of test. The sitting asks it for the next items and whether to stop."""

    role = "test"
    default_kind = "cat"
    estimator: Estimator = EAP()
    final_estimator: Estimator | None = None
    """Default: the same as `estimator`."""

    def longest(self, pool: Pool) -> int:
        """The most items that an examinee can get."""
        raise NotImplementedError

    def shortest(self, pool: Pool) -> int:
        """The fewest items that a stop allows."""
        return self.longest(pool)

    def next_items(self, cohort: Cohort) -> Ints:
        """A row of pool rows per examinee, padded with −1. A row without any item ends that test."""
        raise NotImplementedError

    def finished(self, cohort: Cohort) -> Ints:
        """Per examinee, the index of the reason to stop in `stop_reasons`, or −1 to go on."""
        raise NotImplementedError

    @property
    def stop_reasons(self) -> list[str]:
        raise NotImplementedError

    def start(self, cohort: Cohort) -> Floats:
        """The estimates before any answer."""
        return np.zeros(cohort.size)

    def check(self, pool: Pool) -> None:
        """Raises InputError if the test cannot be given from this pool."""
        self.footprint(pool)

    def footprint(self, pool: Pool) -> int:
        """About how many numbers a sitting keeps per examinee."""
        estimators = [self.estimator, *([self.final_estimator] if self.final_estimator else [])]
        return sum(estimator.footprint(pool, self.longest(pool)) for estimator in estimators)

    def effort(self, pool: Pool) -> float:
        """Rough microseconds per examinee. It sizes the blocks of work, and changes no result."""
        return 0.3 * self.longest(pool)

    def attributes_read(self) -> tuple[str, ...]:
        """The examinee attributes that the test needs."""
        return self.estimator.attributes_read() + (self.final_estimator or self.estimator).attributes_read()

    @property
    def controls(self) -> list[AdaptiveControl]:
        return []

    @property
    def tuning_examinees(self) -> int:
        """About how many simulated examinees `tuned` needs."""
        return 0

    def tuned(self, pool: Pool, pilot: Pilot) -> Self:
        """The design with whatever it must learn from simulated examinees before it is used."""
        return self

    def review(self, finished: "Record") -> dict[str, Array]:
        """Further columns of `examinees/`, from the finished tests."""
        return {}

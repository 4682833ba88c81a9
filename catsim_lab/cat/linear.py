"""The linear test: one fixed form for everyone."""

from typing import Annotated

import numpy as np
from pydantic import Field

from catsim_lab.arrays import Ints
from catsim_lab.engine.cohort import Cohort
from catsim_lab.engine.design import Design
from catsim_lab.errors import InputError, located
from catsim_lab.irt.pool import Pool


class Linear(Design):
    """A form that is given in one step, and scored at its end."""

    kind = "linear"
    items: Annotated[list[str], Field(min_length=1)] | None = None
    """Ids, in order. Default: the whole pool."""

    def form(self, pool: Pool) -> Ints:
        return np.arange(len(pool)) if self.items is None else pool.rows(self.items)

    def longest(self, pool: Pool) -> int:
        return len(self.items or pool)

    def check(self, pool: Pool) -> None:
        with located("test.items"):
            counts = np.bincount(self.form(pool))
            if counts.max() > 1:
                raise InputError(f"the item '{pool.ids[counts.argmax()]}' is listed twice. Remove one.")
        with located("test.estimator"):
            self.estimator.check_final()
        super().check(pool)

    def next_items(self, cohort: Cohort) -> Ints:
        form = self.form(cohort.pool)
        return np.where(cohort.available[:, form], form, -1)

    @property
    def stop_reasons(self) -> list[str]:
        return ["end_of_form"]

    def finished(self, cohort: Cohort) -> Ints:
        return np.zeros(cohort.size, np.intp)

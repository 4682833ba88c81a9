"""The linear test: a fixed form for each examinee."""

from functools import cached_property
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from catsim_lab.arrays import Array, Ints, padded
from catsim_lab.assembly.forms import Forms
from catsim_lab.engine.cohort import Cohort
from catsim_lab.engine.fixed import FixedDesign
from catsim_lab.engine.record import Record
from catsim_lab.errors import InputError, located
from catsim_lab.irt.pool import Pool


class Linear(FixedDesign):
    """A form that is given in one step, and scored at its end."""

    kind = "linear"
    items: Annotated[list[str], Field(min_length=1)] | None = None
    """Ids, in order. Default: the whole pool."""
    assembly: Forms | None = None
    """Assembles the forms instead, under its own constraints and the test's."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.items is not None and self.assembly is not None:
            raise ValueError("give `items` or `assembly`, not both")
        if self.assembly is None and "assignment" in self.model_fields_set:
            raise ValueError("`assignment` shares out assembled forms; remove it")
        return self

    @cached_property
    def specification(self) -> Forms | None:
        return self.assembly and self.assembly.replace(
            constraints=[*self.assembly.constraints, *self.constraints, *self.without_pretest]
        )

    def _forms(self, pool: Pool) -> Ints:
        """Form by position, padded with −1."""
        if self.assembled is None:
            return (np.flatnonzero(~self.pretest_items(pool)) if self.items is None else pool.rows(self.items))[None]
        forms = [pool.rows(self.assembled.items(form=form)) for form in range(1, self.versions(pool) + 1)]
        return padded(np.concatenate(forms), np.array(list(map(len, forms))))

    def versions(self, pool: Pool) -> int:
        return self.assembly.forms if self.assembly else 1

    def fixed_ids(self, pool: Pool) -> list[str]:
        return self.items or []

    def longest(self, pool: Pool) -> int:
        scored = int((~self.pretest_items(pool)).sum())
        return int(min(scored, self.specification.longest)) if self.specification else len(self.items or ()) or scored

    def shortest(self, pool: Pool) -> int:
        return min((length.min for length in self.assembly.length), default=1) if self.assembly else self.longest(pool)

    def check(self, pool: Pool) -> None:
        with located("test.pretest"):
            self.pretest_items(pool)
        with located("test.assembly"):
            self.longest(pool)
        with located("test.items"):
            counts = np.bincount(pool.rows(self.items or []), minlength=1)
            if counts.max() > 1:
                raise InputError(f"the item '{pool.ids[counts.argmax()]}' is listed twice. Remove one.")
        with located("test.estimator"):
            self.estimator.check_final()
        super().check(pool)

    def next_items(self, cohort: Cohort) -> Ints:
        return self.offered(cohort, self._forms(cohort.pool)[self.assigned(cohort, cohort.pool)])

    @property
    def stop_reasons(self) -> list[str]:
        return ["end_of_form"]

    def finished(self, cohort: Cohort) -> Ints:
        return np.zeros(cohort.size, np.intp)

    def review(self, finished: Record) -> dict[str, Array]:
        form = 1 + self.assigned(finished.truth, finished.pool)
        return super().review(finished) | ({"form": form} if self.assembly else {})

"""What tests share whose forms or panels are put together beforehand."""

from typing import Literal, Self

import numpy as np
from pydantic import PrivateAttr

from catsim_lab.arrays import Ints
from catsim_lab.assembly.assembled import Assembled
from catsim_lab.engine.cohort import Cohort
from catsim_lab.engine.design import Design
from catsim_lab.engine.draws import Draws
from catsim_lab.errors import located
from catsim_lab.irt.pool import Pool


class FixedDesign(Design):
    assignment: Literal["random", "rotation"] = "random"
    """How examinees get their form or panel."""
    _assembled: Assembled | None = PrivateAttr(None)

    @property
    def assembled(self) -> Assembled | None:
        return self._assembled

    def with_assembled(self, assembled: Assembled) -> Self:
        design = self.replace()
        design._assembled = assembled
        return design

    def check(self, pool: Pool) -> None:
        super().check(pool)
        if (specification := self.specification) is not None:
            with located("test.assembly"):
                pool.cached(specification.signature, lambda: bool(specification.problem(pool)))

    def assigned(self, draws: Draws, number: Ints, count: int) -> Ints:
        """Each examinee's form or panel, from 0."""
        if self.assignment == "rotation":
            return (number - 1) % count
        return (draws.uniform("assignment", each_step=False) * count).astype(np.intp)

    @staticmethod
    def offered(cohort: Cohort, items: Ints) -> Ints:
        """A row of items per examinee, less those that are retired or, in a replay, unanswered."""
        cells = items + np.arange(0, cohort.size * len(cohort.pool), len(cohort.pool))[:, None]
        return np.where(cohort.available.ravel().take(cells, mode="wrap"), items, -1)

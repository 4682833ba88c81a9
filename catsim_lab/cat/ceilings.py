"""Exposure controls that hold every item's rate of use under a ceiling."""

from itertools import count
from typing import TYPE_CHECKING, Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field, PrivateAttr

from catsim_lab.arrays import Array, Bools, Floats, Ints
from catsim_lab.cat.roles import ExposureControl
from catsim_lab.engine.cohort import Cohort
from catsim_lab.engine.design import Pilot
from catsim_lab.engine.record import Finished
from catsim_lab.errors import InputError
from catsim_lab.irt.pool import Pool
from catsim_lab.settings import Cuts

if TYPE_CHECKING:
    from catsim_lab.cat.adaptive import CAT


class Ceiling(ExposureControl):
    max_rate: Annotated[float, Field(gt=0, lt=1)]
    """The largest share of examinees who may get any one item."""

    def check(self, pool: Pool, test: "CAT") -> None:
        scored = int((~test.pretest_items(pool)).sum())
        if self.max_rate * scored < test.shortest(pool):
            raise InputError(
                f"tests of {test.shortest(pool)} items from {scored} use the average item at a rate of "
                f"{test.shortest(pool) / scored:.3f}. Raise max_rate above that, or add items."
            )
        if test.first_items:
            raise InputError("every examinee gets the `first_items`, so no ceiling can hold. Use `random_first`.")

    def footprint(self, pool: Pool) -> int:
        return 2 * len(pool)


class Counts(NamedTuple):
    """By segment and item: how many got it and how many could have, both fading; the whole tally; the chances."""

    given: Floats
    eligible: Floats
    total: Array
    tested: Array
    chances: Floats


class Restricted(Ceiling):
    """An item is withheld while its rate so far is at `max_rate` or above (Revuelta and Ponsoda, 1998)."""

    kind = "restricted"

    def start(self, pool: Pool) -> tuple[int, Ints]:
        return 0, np.zeros(len(pool), int)

    def update(self, state: tuple[int, Ints], finished: Finished) -> tuple[int, Ints]:
        return state[0] + len(finished.theta), state[1] + np.bincount(finished.items, minlength=len(state[1]))

    def eligible(self, cohort: Cohort) -> Bools:
        tested, given = cohort.shared(self)
        return given < self.max_rate * max(tested, 1)


class Lottery(Ceiling):
    """Each examinee draws once for each item, and it is eligible if the draw is below the item's chance."""

    cuts: Cuts = []
    """Edges of ability segments, to hold the ceiling within each. A test goes by its current estimate."""

    def segment(self, theta: Floats) -> Ints:
        return np.searchsorted(self.cuts, theta, side="right")

    def tally(self, finished: Finished, theta: Floats, items: int) -> tuple[Ints, Ints]:
        """Times given, by the segment of `theta`, the segment at the time, and the item. And examinees by the first."""
        segments, segment = len(self.cuts) + 1, self.segment(np.nan_to_num(theta))
        cells = (segment[finished.examinee] * segments + self.segment(finished.theta_before)) * items + finished.items
        given = np.bincount(cells, minlength=segments * segments * items).reshape(segments, segments, items)
        return given, np.bincount(segment, minlength=segments)[:, None]

    def excess(self, given: Array, tested: Array, doubt: float) -> Floats:
        """For each chance, from a `tally`: the factor by which the rates that it drives are too high."""
        excess = (given.sum(axis=1) + doubt) / (self.max_rate * tested + doubt)
        # A chance answers to the segments whose examinees meet it on their way, and most to the worst of them.
        blame = (given / (tested[:, None] + 1) + 1e-9 * np.eye(len(given))[..., None]) * excess[:, None] ** 8
        return (blame * excess[:, None]).sum(axis=0) / blame.sum(axis=0)

    def lottery(self, cohort: Cohort, chances: Floats) -> Bools:
        """The chances are segment by item."""
        eligible = cohort.memory((id(self), "eligible"), lambda: np.empty(cohort.available.shape, bool))
        drawn_for = cohort.memory((id(self), "segment"), lambda: np.full(cohort.size, -1))
        segment = self.segment(cohort.theta)
        moved = np.flatnonzero(segment != drawn_for)
        if len(moved):
            limited = np.flatnonzero(chances.min(axis=0) < 1)
            draws = cohort.draws[moved].uniform(self.kind, limited[None], each_step=False)
            rows = np.ones((len(moved), len(cohort.pool)), bool)
            rows[:, limited] = draws < chances[:, limited][segment[moved]]
            eligible[moved], drawn_for[moved] = rows, segment[moved]
        return eligible


class Eligibility(Lottery):
    """Chances of min(1, max_rate × times eligible / times given), kept up as tests finish.

    Counts go by the segment of the final estimate, and each examinee's weigh `fading` times as much as
    the next one's (van der Linden and Veldkamp, 2004, 2007).
    """

    kind = "eligibility"
    fading: Annotated[float, Field(gt=0.9, le=1)] = 0.999

    payback: Annotated[float, Field(ge=0, le=100)] = 8.0
    """The chance of an item whose rate so far is too high is also multiplied by (max_rate / rate) to this power.
    The published rule, which is 0 here, never makes up for an early excess."""

    def start(self, pool: Pool) -> Counts:
        empty = np.zeros((len(self.cuts) + 1, len(pool)))
        return Counts(empty, empty, np.zeros((len(empty), *empty.shape)), empty[:, :1], empty + 1)

    def update(self, state: Counts, finished: Finished) -> Counts:
        total, tested = self.tally(finished, finished.theta, state.given.shape[1])
        given = self.fading**tested * state.given + total.sum(axis=1)
        # The expected number of eligible examinees stands for the drawn one, which only adds noise.
        eligible = self.fading**tested * state.eligible + tested * state.chances
        total, tested = state.total + total, state.tested + tested
        chances = np.minimum(1, (self.max_rate * eligible + 1e-12) / (given + 1e-12))
        return Counts(
            given, eligible, total, tested, chances / np.maximum(self.excess(total, tested, 5), 1) ** self.payback
        )

    def eligible(self, cohort: Cohort) -> Bools:
        return self.lottery(cohort, cohort.shared(self).chances)


class SympsonHetter(Lottery):
    """A fixed chance per item, tuned by simulation before the study (Sympson and Hetter, 1985).

    With `cuts`, the chances are per segment of the estimate, and are tuned to hold the ceiling within
    each segment of true ability (Stocking and Lewis, 2000).
    """

    kind = "sympson_hetter"
    examinees: Annotated[int, Field(ge=1_000, le=100_000_000)] = 80_000
    """How many are simulated for the tuning, over all its rounds."""
    _chances: Floats | None = PrivateAttr(None)

    @property
    def tuning_examinees(self) -> int:
        return self.examinees

    def eligible(self, cohort: Cohort) -> Bools | None:
        return None if self._chances is None else self.lottery(cohort, self._chances)

    def _with(self, chances: Floats) -> Self:
        control = self.replace()
        control._chances = chances
        return control

    def tuned(self, pool: Pool, test: "CAT", pilot: Pilot) -> Self:
        """Many small rounds find the items that need a limit, and a few growing ones settle the chances."""
        chances, left = np.ones((len(self.cuts) + 1, len(pool))), self.examinees
        for round_ in count():
            size = max(self.examinees // 80, int(self.examinees / 60 * 1.5 ** (round_ - 23)))
            size = left if 2 * size > left else size
            trial = test.replace(exposure=[self._with(chances) if each is self else each for each in test.exposure])
            record = pilot(trial, size)
            theta = record.estimate.theta if np.isnan(record.truth.theta).any() else record.truth.theta
            excess = np.maximum(self.excess(*self.tally(record.without_truth(), theta, len(pool)), 0.5), 0.5)
            # The last rounds move only part of the way, which averages out their sampling error.
            chances = np.clip(chances / excess ** (1.0 if round_ < 27 else 0.6), 1e-4, 1)
            if not (left := left - size):
                break
        return self._with(chances)

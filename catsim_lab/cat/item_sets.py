"""Items that share a stimulus, given together."""

from typing import TYPE_CHECKING, Literal, NamedTuple, Self

import numpy as np
from pydantic import PositiveInt, model_validator

from catsim_lab.arrays import Bools, Floats, Ints
from catsim_lab.cat.choosing import top
from catsim_lab.cat.roles import Candidates, ContentRule
from catsim_lab.engine.cohort import Cohort
from catsim_lab.errors import InputError
from catsim_lab.irt.pool import Pool

if TYPE_CHECKING:
    from catsim_lab.cat.adaptive import CAT


class Sets(NamedTuple):
    """Each item's set, with a single item as a set of one, and the sets of each size as matrices of items."""

    set_of: Ints
    by_size: list[Ints]

    @classmethod
    def of(cls, pool: Pool) -> "Sets":
        names, stimulus_of = pool.stimuli
        set_of = np.where(stimulus_of < 0, len(names) + np.arange(len(pool)), stimulus_of)
        order = np.argsort(set_of, kind="stable")
        sizes = np.bincount(set_of)[set_of[order]]
        return cls(set_of, [order[sizes == size].reshape(-1, size) for size in np.unique(sizes)])


class ItemSets(ContentRule):
    """Opens the stimulus whose items have the best mean priority, and stays with it. None is opened twice.

    Without `min` and `max`, sets are given whole. Between the two, a set goes on while its next item
    beats every other set. No stopper ends a test before the open set has its `min`.
    """

    kind = "item_sets"
    turn = 1
    min: PositiveInt | None = None
    """The fewest items from a stimulus, or all that it has. Default: `max`."""
    max: PositiveInt | None = None
    order: Literal["priority", "pool"] | None = None
    """The order within a set. Default: the pool's for whole sets, and otherwise by priority."""
    at_end: Literal["fit", "cut"] = "fit"
    """With "fit", only sets that leave a length which others can fill are opened, and the test ends short if none
    fits. With "cut", the last set may be cut off, which counts as `relaxed`."""

    @model_validator(mode="after")
    def _ascends(self) -> Self:
        if self.min and self.max and self.min > self.max:
            raise ValueError("min cannot be above max")
        return self

    def _sets(self, pool: Pool) -> Sets:
        return pool.cached("sets", lambda: Sets.of(pool))

    def _limits(self, size: Ints | int) -> tuple[Ints, Ints]:
        most = np.minimum(size, self.max or size)
        return np.minimum(most, self.min or most), most

    def _fillable(self, pool: Pool, length: int) -> Bools:
        """For each number of places, whether sets of the pool's sizes can fill it exactly."""
        limits = [self._limits(members.shape[1]) for members in self._sets(pool).by_size]
        sizes = {size for least, most in limits for size in range(least, most + 1)}
        fillable = np.arange(length + 1) == 0
        for places in range(1, length + 1):
            fillable[places] = any(fillable[places - size] for size in sizes if size <= places)
        return fillable

    def check(self, pool: Pool, test: "CAT") -> None:
        fillable = self._fillable(pool, test.longest(pool))
        if self.at_end == "fit" and not fillable[test.shortest(pool) :].any():
            raise InputError('no choice of sets adds up to the test\'s length. Change it, or set at_end = "cut".')
        if test.first_items:
            raise InputError("`first_items` would break into the sets. Remove one of the two.")
        if any(each.kind in ("shadow", "priority_index", "weighted_deviations") for each in test.content):
            raise InputError(
                'it chooses sets by itself. For sets under constraints, use a shadow test with per = "stimulus".'
            )

    def _state(self, cohort: Cohort) -> tuple[Bools, Bools, Ints]:
        """Examinee by item: the open set, and all sets met so far. And the number given from the open set."""
        set_of = self._sets(cohort.pool).set_of
        met = cohort.memory((id(self), "met"), lambda: np.zeros(cohort.available.shape, bool))
        if not cohort.step:
            return met, met, np.zeros(cohort.size, int)
        history = set_of[cohort.items]
        current = set_of == history[:, -1:]
        met |= current
        return current, met, (history == history[:, -1:]).sum(axis=1)

    def holds(self, cohort: Cohort) -> Bools:
        current, _, given = self._state(cohort)
        return given < self._limits(given + np.count_nonzero(current & cohort.available, axis=1))[0]

    def restrict(self, cohort: Cohort, candidates: Candidates) -> Floats:
        pool, places = cohort.pool, cohort.max_items - cohort.step
        fillable = pool.cached((self.signature, cohort.max_items), lambda: self._fillable(pool, cohort.max_items))
        # A test that may stop early need not be filled to its maximum.
        fillable = fillable | (cohort.max_items - np.arange(len(fillable)) >= candidates.test.shortest(pool))
        current, met, given = self._state(cohort)
        rest = current & candidates.allowed
        least, most = self._limits(given + np.count_nonzero(rest, axis=1))
        free = np.flatnonzero((given >= least) & ((given == most) | fillable[places] | (self.at_end == "cut")))
        priority, values = candidates.priority, np.full(rest.shape, -np.inf)
        values[free] = self._openings(
            pool, np.where(candidates.allowed[free] & ~met[free], priority[free], -np.inf), places, fillable
        )
        staying = np.flatnonzero(given < most)
        inside = np.where(rest[staying], priority[staying], -np.inf)
        if self._in_pool_order:
            inside[np.arange(len(pool)) > rest[staying].argmax(axis=1)[:, None]] = -np.inf
        values[staying] = np.maximum(values[staying], inside)
        if places == 1 and self.at_end == "cut":
            self._count_cuts(cohort, values, current, given < least - 1)
        return values

    @property
    def _in_pool_order(self) -> bool:
        return self.order == "pool" or (self.order is None and not (self.min or self.max))

    def _openings(self, pool: Pool, priority: Floats, places: int, fillable: Bools) -> Floats:
        """The mean priority of each set that may be opened, on the item that it would start with."""
        values, rows = np.full(priority.shape, -np.inf), np.arange(len(priority))[:, None]
        # For a set that can give from l to m items: whether any of those leaves a length that can be filled.
        exact = np.append(0, np.cumsum(fillable[places - 1 :: -1]))
        neat = np.zeros(priority.shape, bool)
        for members in self._sets(pool).by_size:
            inside = priority[:, members]
            usable = inside > -np.inf
            least, most = self._limits(usable.sum(axis=2))
            best = np.sort(inside, axis=2)[..., -self.max :] if self.max and self.max < members.shape[1] else inside
            mean = np.where(best > -np.inf, best, 0).sum(axis=2) / np.maximum(most, 1)
            first = members[np.arange(len(members)), (usable if self._in_pool_order else inside).argmax(axis=2)]
            values[rows, first] = np.where((most > 0) & ((least <= places) | (self.at_end == "cut")), mean, -np.inf)
            neat[rows, first] = exact[np.minimum(most, places)] > exact[(least - 1).clip(0, places)]
        if self.at_end == "fit":
            values[~neat & neat.any(axis=1, keepdims=True)] = -np.inf
        return values

    def _count_cuts(self, cohort: Cohort, values: Floats, current: Bools, short: Bools) -> None:
        item, set_of = top(values, 1, cohort.draws)[0], self._sets(cohort.pool).set_of
        size = np.count_nonzero((set_of == set_of[item]) & cohort.available, axis=1)
        stays = np.take_along_axis(current, item, axis=1)[:, 0]
        cohort.count_relaxation(np.where(stays, short, self._limits(size)[0] > 1))

    def footprint(self, pool: Pool) -> int:
        return 12 * len(pool)

"""Content rules that steer by the test's constraints, without a guarantee that they will all hold."""

from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from pydantic import PositiveFloat

from catsim_lab.arrays import Bools, Floats
from catsim_lab.assembly.blueprint import Blueprint
from catsim_lab.cat.roles import Candidates, ContentRule
from catsim_lab.engine.cohort import Cohort
from catsim_lab.errors import InputError
from catsim_lab.irt.pool import Pool

if TYPE_CHECKING:
    from catsim_lab.cat.adaptive import CAT

_HARD = ("enemies", "exclude")


class Quotas(NamedTuple):
    """Rows of a blueprint as a dense matrix, row by item, without those that all items fill alike."""

    matrix: Floats
    lower: Floats
    upper: Floats
    weight: Floats
    counts: Bools
    """Which rows hold only 0 and 1."""

    @classmethod
    def of(cls, blueprint: Blueprint, kinds: tuple[str, ...]) -> "Quotas":
        rows = blueprint.rows_of(*kinds)
        matrix = blueprint.matrix[rows][:, : blueprint.items].toarray()
        varies = np.ptp(matrix, axis=1) > 0
        rows, weights = rows[varies], np.array([each.weight for each in blueprint.constraints])
        counts = np.asarray(np.isin(matrix[varies], (0, 1)).all(axis=1))
        return cls(matrix[varies], blueprint.lower[rows], blueprint.upper[rows], weights[blueprint.owner[rows]], counts)


class Enemies(ContentRule):
    """Withholds the enemies of the items given, and excluded items, as the test's `constraints` name them."""

    kind = "enemies"
    turn = 0
    steers: ClassVar[tuple[str, ...]] = _HARD

    def check(self, pool: Pool, test: "CAT") -> None:
        if not test.constraints or not len(test.blueprint(pool).rows_of(*self.steers)):
            raise InputError(f"test.constraints has nothing that it steers by. Add one of: {', '.join(self.steers)}.")

    def restrict(self, cohort: Cohort, candidates: Candidates) -> Floats | None:
        return None

    def usable(self, cohort: Cohort) -> Bools:
        blueprint = cohort.design.blueprint(cohort.pool)

        def tables() -> tuple[Bools, Any, Any]:
            groups = blueprint.matrix[blueprint.rows_of("enemies")][:, : blueprint.items]
            return ~blueprint.excluded, groups, groups.T.tocsr()

        usable, groups, by_item = blueprint.cached("enemies", tables)
        harmless = cohort.memory((id(self), "harmless"), lambda: np.tile(usable, (cohort.size, 1)))
        for items in cohort.unseen((id(self), "harmless"))[0].T if groups.nnz else ():
            harmless[(by_item[items] @ groups).nonzero()] = False
        return harmless

    def _tally(self, cohort: Cohort, candidates: Candidates) -> tuple[Quotas, Floats]:
        """The quotas, and examinee by quota, how far the items given have filled them."""
        blueprint = candidates.test.blueprint(cohort.pool)
        quotas = blueprint.cached(self.steers, lambda: Quotas.of(blueprint, self.steers))
        filled = cohort.memory((id(self), "filled"), lambda: np.zeros((cohort.size, len(quotas.matrix))))
        for items in cohort.unseen((id(self), "filled"))[0].T:
            filled += quotas.matrix.T[items]
        return quotas, filled

    def footprint(self, pool: Pool) -> int:
        return len(pool) * (1 if self.steers == _HARD else 12)


class PriorityIndex(Enemies):
    """The maximum priority index: the priority times weight × quota left, for each count that covers the item.

    Lower bounds are the quotas until they are all met, and then upper bounds (Cheng and Chang, 2009).
    Weights apply to lower bounds, and one that needs every place left comes first. It steers counts and
    `include`, and withholds enemies and excluded items.
    """

    kind = "priority_index"
    turn = 3
    steers = ("count", "include")

    def restrict(self, cohort: Cohort, candidates: Candidates) -> Floats:
        quotas, filled = self._tally(cohort, candidates)
        lacking = filled < quotas.lower
        early = lacking.any(axis=1, keepdims=True)
        bound = np.where(lacking, quotas.lower, np.minimum(quotas.upper, 1e9))
        left = np.where(lacking, quotas.weight, 1) * (bound - filled) / np.maximum(bound, 1)
        # Where the published index is 0, steep penalties keep an order among the items: a broken
        # ceiling is worse than serving no lower bound, and that is worse than a quota already met.
        logs = np.where(left > 0, np.log(np.maximum(left, 1e-9)) - 30.0 * (early & ~lacking & (quotas.lower > 0)), -1e5)
        priority = candidates.priority
        lowest = np.where(priority > -np.inf, priority, 0).min(axis=1, keepdims=True, initial=0)
        index = np.log(np.maximum(priority - lowest, 1e-10)) + logs @ quotas.matrix
        index -= 1e3 * (early & (lacking @ quotas.matrix == 0))
        # A lower bound that needs every place left comes before all but the ceilings.
        urgent = lacking & (quotas.lower - filled >= max(1, cohort.design.shortest(cohort.pool) - cohort.step))
        index += 5e3 * (urgent @ quotas.matrix)
        return np.where(priority > -np.inf, index, -np.inf)


class WeightedDeviations(Enemies):
    """The priority less the weighted misses of the bounds that the finished test is expected to have.

    The places after the candidate count as the pool's average item (Stocking and Swanson, 1993). A sum's
    or a mean's miss is in SDs of its column. It steers counts, sums, means and `include`, and withholds
    enemies and excluded items.
    """

    kind = "weighted_deviations"
    turn = 3
    steers = ("count", "sum", "mean", "include")
    priority_weight: PositiveFloat = 0.25
    """What a unit of the selector's priority is worth, beside a miss of one item at weight 1."""

    def restrict(self, cohort: Cohort, candidates: Candidates) -> Floats:
        quotas, filled = self._tally(cohort, candidates)
        # Lower bounds must hold by the earliest stop, and upper bounds until the latest.
        ends = (max(cohort.design.shortest(cohort.pool), cohort.step + 1), cohort.max_items)
        least, most = (filled + (end - cohort.step - 1) * quotas.matrix.mean(axis=1) for end in ends)
        short, room = quotas.lower - least, quotas.upper - most

        def miss(added: Floats | int, rows: Bools | slice) -> Floats:
            return quotas.weight[rows] * (np.maximum(short[:, rows] - added, 0) + np.maximum(added - room[:, rows], 0))

        counts = quotas.counts
        value = self.priority_weight * candidates.priority - (miss(1, counts) - miss(0, counts)) @ quotas.matrix[counts]
        for row in np.flatnonzero(~counts).tolist():
            value -= miss(quotas.matrix[row], slice(row, row + 1)) / quotas.matrix[row].std()
        return value

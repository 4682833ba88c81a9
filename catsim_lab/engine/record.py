"""The record of finished tests."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from catsim_lab.arrays import Array, Bools, Floats, Ints
from catsim_lab.engine.cohort import Cohort
from catsim_lab.engine.population import Truth
from catsim_lab.irt.estimators import Estimate
from catsim_lab.irt.evidence import Evidence
from catsim_lab.irt.pool import Pool


class Finished(NamedTuple):
    """Finished tests, as an adaptive control sees them. The last three have an entry per item given."""

    theta: Floats
    se: Floats
    n_items: Ints
    examinee: Ints
    items: Ints
    scores: Ints


@dataclass(frozen=True, eq=False)
class Record:
    """The tests of a cohort, in the order of its examinees.

    `items`, `scores`, `theta_after` and `se_after` have an entry per item given, one test after another.
    """

    truth: Truth
    pool: Pool
    n_items: Ints
    stop_reason: Ints
    stop_reasons: list[str]
    relaxed: Ints
    start_theta: Floats
    estimate: Estimate
    items: Ints
    scores: Ints
    theta_after: Floats
    se_after: Floats
    columns: dict[str, Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.n_items)

    @staticmethod
    def join(records: Sequence["Record"]) -> "Record":
        """The record of several cohorts that started together."""
        return records[0] if len(records) == 1 else _joined(records)

    @cached_property
    def examinee(self) -> Ints:
        """For each item given, the row of the examinee who took it."""
        return np.repeat(np.arange(len(self)), self.n_items)

    @cached_property
    def position(self) -> Ints:
        """For each item given, its place in its test, from 1."""
        before = (np.cumsum(self.n_items) - self.n_items - 1).astype(np.int32)
        return np.arange(len(self.items), dtype=np.int32) - np.repeat(before, self.n_items)

    def padded(self, values: Array, fill: float = -1) -> Array:
        """Values per item given as a matrix with a row per examinee."""
        given: Bools = np.arange(self.n_items.max(initial=0)) < self.n_items[:, None]
        matrix = np.full(given.shape, fill, values.dtype)
        matrix[given] = values
        return matrix

    def without_truth(self) -> Finished:
        return Finished(self.estimate.theta, self.estimate.se, self.n_items, self.examinee, self.items, self.scores)

    def evidence(self, max_items: int) -> Evidence:
        evidence = Evidence(self.pool, len(self), max_items, self.truth.attributes)
        evidence._append(self.padded(self.items), self.padded(self.scores))
        return evidence


def flag_labels(flags: Bools, names: Sequence[str]) -> Array:
    """For each row of flags, the names of those that are set, joined by semicolons."""
    packed = np.ascontiguousarray(np.packbits(flags, axis=1))
    _, first, pattern = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], return_index=True, return_inverse=True)
    return np.array(["; ".join(compress(names, flags[row])) for row in first], object)[pattern]


def _joined(parts: Sequence[Any]) -> Any:
    first = parts[0]
    if isinstance(first, np.ndarray):
        return np.concatenate(parts)
    if isinstance(first, dict):
        return {key: _joined([part[key] for part in parts]) for key in first}
    if isinstance(first, Estimate):
        return Estimate(*map(_joined, zip(*parts, strict=True)))
    if isinstance(first, Record | Truth):
        return type(first)(*(_joined([getattr(part, each.name) for part in parts]) for each in fields(first)))
    return first


class Recorder:
    """Collects a sitting's steps and finishes."""

    def __init__(self, start_theta: Floats) -> None:
        self._start_theta, size = start_theta.copy(), len(start_theta)
        self._steps: list[tuple[Array, ...]] = []
        self._n_items, self._reason, self._relaxed = (np.zeros(size, np.int32) for _ in range(3))
        self._estimate = Estimate(np.empty(size), np.empty(size), np.zeros(size, bool))

    def step(self, cohort: Cohort, items: Ints, scores: Ints) -> None:
        """Notes the items just given, with the estimates after them."""
        seat, theta, se = cohort._rows["seat"], cohort.theta, cohort.se
        if items.shape[1] == 1:
            self._steps.append((seat.copy(), cohort.n_items - 1, items[:, 0], scores[:, 0], theta.copy(), se.copy()))
            return
        given = items >= 0
        counts = given.cumsum(axis=1)
        rows, _ = np.nonzero(given)
        position = (cohort.n_items[:, None] - counts[:, -1:] + counts - 1)[given]
        self._steps.append((seat[rows], position, items[given], scores[given], theta[rows], se[rows]))

    def finish(self, cohort: Cohort, reasons: Ints) -> None:
        """Notes the end of the tests whose reason is not −1."""
        rows = np.flatnonzero(reasons >= 0)
        seats = cohort._rows["seat"][rows]
        self._n_items[seats], self._reason[seats] = cohort.n_items[rows], reasons[rows]
        self._relaxed[seats] = cohort._rows["relaxed"][rows]
        for name, values in self._estimate._asdict().items():
            values[seats] = cohort._rows[name][rows]

    def record(self, truth: Truth, pool: Pool, stop_reasons: list[str]) -> Record:
        first = np.cumsum(self._n_items) - self._n_items
        total = int(self._n_items.sum())
        flat: tuple[Array, Array, Array, Array] = (
            np.empty(total, np.int32),
            np.empty(total, np.int8),
            np.empty(total),
            np.empty(total),
        )
        for seat, position, *values in self._steps:
            where = first[seat] + position
            for column, source in enumerate(values):
                flat[column][where] = source
        # A start value is no estimate.
        self._estimate.theta[self._n_items == 0] = np.nan
        return Record(
            truth,
            pool,
            self._n_items,
            self._reason,
            stop_reasons,
            self._relaxed,
            self._start_theta,
            self._estimate,
            *flat,
        )

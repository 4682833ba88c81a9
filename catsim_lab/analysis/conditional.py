"""Conditional maximum likelihood for the Rasch family (Andersen, 1972).

Given the summed score, the answers do not depend on theta. So each pair of a set of items and a score is
worked out at the theta where that score is likeliest, by inverting the sum's characteristic function on
a few roots of unity. Nothing is small there, which keeps it stable for hundreds of items.
"""

from collections.abc import Iterator
from itertools import chain, cycle, pairwise

import numpy as np

from catsim_lab.analysis.answers import Answers
from catsim_lab.analysis.screening import is_extreme
from catsim_lab.analysis.solution import Solution, row_blocks, scored
from catsim_lab.analysis.space import STEPS, Space
from catsim_lab.arrays import Floats, Ints
from catsim_lab.irt.estimators import WLE
from catsim_lab.irt.pool import Pool

_CELLS_AT_ONCE = 2_000_000
_SHARED_FROM = 6


class Conditional:
    def __init__(self, answers: Answers, space: Space) -> None:
        self.answers, self.space, tops = answers, space, space.real.sum(axis=1)
        used = answers.where(~is_extreme(answers, tops)[answers.examinee])
        items, scores = (part[used.lengths > 0] for part in used.padded())
        rows = np.ascontiguousarray(np.column_stack([np.sort(items, axis=1), scores.clip(0).sum(axis=1)]), np.int32)
        _, first, self.count = np.unique(rows.view(f"V{4 * rows.shape[1]}"), return_index=True, return_counts=True)
        self.items, self.total = rows[first, :-1].astype(np.intp), rows[first, -1]
        counts = np.zeros((space.items, space.width - 1))
        np.add.at(counts, (used.item, used.score), 1)
        self.reached = counts[:, :0:-1].cumsum(axis=1)[:, ::-1]
        # By Hoeffding's bound, sums this far away, which the roots cannot tell apart, have chances under 1e-14.
        tops = np.where(self.items < 0, 0, tops[self.items])
        least = max(7, int(min(tops.sum(axis=1).max(), 4 * np.sqrt((tops**2).sum(axis=1).max()))) + 1)
        self.roots = next(size for size in range(least, 2 * least) if all(size % factor for factor in range(2, size)))
        self.theta = np.full(len(self.total), space.options.scale[0])

    def _slabs(self) -> Iterator[tuple[slice, int]]:
        """Rows, and how many of them in turn have one set of items: all, or 1."""
        size = self.items.shape[1] * (self.space.width - 2)
        starts = np.flatnonzero(np.append(True, (self.items[1:] != self.items[:-1]).any(axis=1))).tolist()
        runs = [run for run in pairwise([*starts, len(self.total)]) if run[1] - run[0] >= _SHARED_FROM]
        edges = [0, *chain(*runs), len(self.total)]
        for shared, (first, last) in zip(cycle((False, True)), pairwise(edges)):
            step = max(1, _CELLS_AT_ONCE // (size * (2 * self.roots if shared else max(size, self.roots))))
            for start in range(first, last, step):
                stop = min(start + step, last)
                yield slice(start, stop), stop - start if shared else 1

    def _centred(self, pool: Pool, rows: slice) -> Floats:
        """The probabilities at the theta where each expected sum is about the observed one."""
        items, scores = self.items[rows], np.arange(pool.most_categories)
        for _ in range(100):
            probability = np.where(items[..., None] < 0, scores == 0, pool.probability(self.theta[rows, None], items))
            means = probability @ scores
            miss, variance = self.total[rows] - means.sum(axis=1), (probability @ scores**2 - means**2).sum(axis=1)
            if (miss**2 < 0.1 * variance).all():
                break
            self.theta[rows] += (miss / (variance + 1e-9)).clip(-1, 1) / pool.D[0]
        return probability

    def evaluate(self, x: Floats) -> tuple[float, Floats, Floats]:
        """The conditional log-likelihood, its gradient and its information."""
        space, table = self.space, self.space.table(x)
        pool, steps = space.pool(table), np.arange(space.width - 2)
        roots = 2j * np.pi * np.arange(self.roots // 2 + 1) / self.roots
        value, expected, information = (
            -space.D * (self.reached * table[: space.items, STEPS]).sum(),
            np.zeros(table.size),
            np.zeros(table.size**2),
        )
        for rows, alike in self._slabs():
            probability, items, count = self._centred(pool, rows), self.items[rows], self.count[rows]
            waves = np.exp(np.arange(pool.most_categories)[:, None] * roots)
            # In a long test most roots add nothing, even with the two items that damp them most left out.
            sizes = np.abs(probability @ waves) + 1e-300
            kept = (np.log(sizes).sum(axis=1) - 2 * np.log(sizes.min(axis=1))).max(axis=0) > -36
            angles, terms = roots[kept], probability[..., None] * waves.compress(kept, axis=1)
            tails = terms[:, :, ::-1].cumsum(axis=2)[:, :, ::-1]
            # Each root stands for its conjugate too.
            kernel = (
                tails[:, :, 0].prod(axis=1)
                * np.exp(-self.total[rows, None] * angles)
                * np.where(angles == 0, 1, 2)
                / self.roots
            )
            chance = kernel.sum(axis=1).real
            value -= count @ (
                np.log(chance) - np.log(probability[..., 0]).sum(axis=1) - space.D * self.theta[rows] * self.total[rows]
            )
            ratios = (tails[:, :, 1:] / tails[:, :, :1]).reshape(len(items), -1, len(angles))
            weighted = ratios * (kernel / chance[:, None])[:, None]
            mean = weighted.sum(axis=2).real
            # The rows of one set of items are added up inside the products.
            left, right = (
                np.swapaxes(part.view(float).reshape(-1, alike, *part.shape[1:2], 2 * len(angles)), 1, 2)
                for part in (weighted.conj() * count[:, None, None], ratios)
            )
            pairs = left.reshape(*left.shape[:2], -1) @ np.swapaxes(right.reshape(*right.shape[:2], -1), 1, 2)
            each, counted = (part.reshape(len(pairs), alike, -1) for part in (mean, count[:, None] * mean))
            total = counted.sum(axis=1)
            # Two steps of one item are both reached when the higher is.
            own = np.arange(items.shape[1])[:, None, None] * len(steps)
            pairs[:, own + steps[:, None], own + steps] = total[:, own + np.maximum(steps[:, None], steps)]
            pairs -= np.swapaxes(counted, 1, 2) @ each
            cells: Ints = (items[::alike].clip(0)[..., None] * space.width + 2 + steps).reshape(len(pairs), -1)
            expected += np.bincount(cells.ravel(), total.ravel(), table.size)
            np.add.at(information, (cells[:, :, None] * table.size + cells[:, None]).ravel(), pairs.ravel())
        expected.reshape(table.shape)[: space.items, STEPS] -= self.reached
        return (
            value,
            space.D * space.matrix.T @ expected,
            space.D**2 * space.matrix.T @ information.reshape(table.size, -1) @ space.matrix,
        )

    def fit(self) -> Solution:
        space, options, x = self.space, self.space.options, self.space.first
        location = np.zeros(space.base.shape)
        location[: space.items, STEPS] = space.real / space.real.sum(axis=1, keepdims=True) / space.items
        # Without anchors the origin is free. A penalty on the mean location sets it, and costs no likelihood.
        centre, weight = (
            (space.matrix.T @ location.ravel()) * (not space.sets_origin),
            float(self.count.sum() * space.items),
        )
        (value, gradient, information), converged, spent = self.evaluate(x), False, 1
        while spent < options.max_iterations:
            curvature = information + weight * np.outer(centre, centre) + 1e-9 * np.eye(len(x))
            step = np.linalg.solve(curvature, gradient + weight * centre * (options.scale[0] - centre @ x))
            if converged := bool(np.abs(step).max(initial=0) < (options.tolerance or 1e-5)):
                break
            for power in range(12):
                trial = (x + step / max(1, np.abs(step).max() / 2) / 2**power).clip(space.low, space.high)
                if (found := self.evaluate(trial))[0] >= value - 1e-9 * abs(value):
                    break
            if np.abs(trial - x).max() < 1e-9 or space.at_bound(trial).any():
                break
            x, (value, gradient, information), spent = trial, found, spent + 1
        table = space.table(x)

        def covariance() -> Floats:
            spread = np.linalg.inv(information + weight * np.outer(centre, centre) + 1e-9 * np.eye(len(x)))
            return row_blocks(space, space.matrix, spread @ information @ spread)

        theta, se, _ = scored(self.answers, space.pool(table), WLE(bounds=options.around_scale(12)))
        return Solution(
            x, table, float(value), len(x) - (not space.sets_origin), converged, spent, theta, se, covariance
        )

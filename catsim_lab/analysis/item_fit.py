"""How well each item fits, at the examinees' estimated abilities."""

import numpy as np

from catsim_lab.analysis.answers import Answers
from catsim_lab.analysis.screening import is_extreme
from catsim_lab.arrays import Array, Floats
from catsim_lab.irt.pool import Pool


def _moments(answers: Answers, pool: Pool, theta: Floats) -> tuple[Floats, Floats]:
    """Each answer's expected score and its variance."""
    probability, scores = pool.probability(theta[answers.examinee], answers.item), np.arange(pool.most_categories)
    mean = probability @ scores
    return mean, np.maximum(probability @ scores**2 - mean**2, 1e-12)


def mean_squares(answers: Answers, pool: Pool, theta: Floats) -> dict[str, Array]:
    """Infit and outfit (Wright and Masters, 1982), without the examinees whose scores are extreme."""
    answers = answers.where(~is_extreme(answers, pool.n_categories - 1)[answers.examinee])
    mean, variance = _moments(answers, pool, theta)
    squares = (answers.score - mean) ** 2
    count, *sums = (
        np.bincount(answers.item, values, len(pool)) for values in (None, squares, variance, squares / variance)
    )
    with np.errstate(invalid="ignore"):
        return {"infit": sums[0] / sums[1], "outfit": sums[2] / count}


def by_interval(answers: Answers, pool: Pool, theta: Floats, intervals: int) -> dict[str, Array]:
    cuts = np.quantile(theta[answers.lengths > 0], np.arange(1, intervals) / intervals)
    cells, cell = np.unique(
        answers.item * intervals + np.searchsorted(cuts, theta)[answers.examinee], return_inverse=True
    )
    (mean, variance), count = _moments(answers, pool, theta), np.bincount(cell)
    values = {"theta": theta[answers.examinee], "observed": answers.score, "expected": mean}
    columns: dict[str, Array] = {"item": pool.ids[cells // intervals], "interval": cells % intervals + 1, "n": count}
    columns |= {name: np.bincount(cell, each) / count for name, each in values.items()}
    return columns | {"se": np.sqrt(np.bincount(cell, variance)) / count}

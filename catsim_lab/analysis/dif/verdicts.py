"""From differences and p-values to flags and categories."""

import numpy as np

from catsim_lab.analysis.dif.options import Correction
from catsim_lab.analysis.dif.pair import Columns
from catsim_lab.arrays import Floats

MODERATE, LARGE = 0.43, 0.64
"""1 and 1.5 on ETS's delta scale, in logits."""
_ONE_SIDED_5 = 1.6448536


def corrected(p: Floats, correction: Correction) -> Floats:
    """Adjusted p-values, over those that are not NaN. "fdr" is Benjamini and Hochberg's."""
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    ascending, count, rank = p[order], len(order), np.arange(len(order))
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = {
        "none": ascending,
        "bonferroni": ascending * count,
        "holm": np.maximum.accumulate(ascending * (count - rank)),
        "fdr": np.minimum.accumulate((ascending * count / (rank + 1))[::-1])[::-1],
    }[correction]
    return np.minimum(adjusted, 1)


def effect_sizes(difference: Floats, se: Floats, p: Floats) -> Columns:
    """`category` goes by size alone. ETS's B must also differ from 0, and its C exceed `MODERATE`, at 5%."""
    size, letters = np.abs(difference), np.array(["A", "B", "C", ""])
    grade = np.where(np.isnan(size), 3, (size >= MODERATE) * 1 + (size >= LARGE))
    supported = (p < 0.05) * (1 + (size - MODERATE > _ONE_SIDED_5 * se))
    return {
        "category": letters[grade],
        "ets_category": letters[np.where(np.isnan(size + p), 3, np.minimum(grade, supported))],
        "over_0_3": size >= 0.3,
        "over_0_5": size >= 0.5,
    }

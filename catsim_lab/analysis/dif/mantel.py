"""The Mantel-Haenszel test, and Mantel's (1963) for ordered scores.

The difference is the log of the common odds ratio of adjacent scores, which under the Rasch and partial credit
models is the difference in location. z is the signed root of the chi-square, which has the continuity correction
for dichotomous items.
"""

from math import erfc

import numpy as np

from catsim_lab.analysis.answers import Answers
from catsim_lab.analysis.dif.matching import Match, Matched, equal_strata
from catsim_lab.arrays import Floats, Ints

DELTA_PER_LOGIT = -2.35


def _z(reference: Floats, focal: Floats) -> float:
    """The tables are stratum by score."""
    scores, both = np.arange(reference.shape[1]), reference + focal
    n, first = both.sum(axis=1), reference.sum(axis=1)
    mean = both @ scores / n
    excess = float((reference @ scores - first * mean).sum())
    variance = float((first * (n - first) / (n - 1)) @ (both @ scores**2 / n - mean**2))
    if len(scores) == 2 and abs(excess) >= 0.5:
        excess -= np.copysign(0.5, excess)
    return excess / variance**0.5 if variance > 1e-12 else np.nan


def _log_odds_ratio(reference: Floats, focal: Floats) -> tuple[float, float]:
    """With its variance: Robins, Breslow and Greenland's for two scores, and otherwise a U-statistic's."""
    n = (reference + focal).sum(axis=1)
    up = np.eye(reference.shape[1], k=-1)
    ahead, behind = (((reference @ pairs) * focal).sum(axis=1) / n for pairs in (up, up.T))
    if not (ahead.any() and behind.any()):
        return np.nan, np.nan
    ratio = ahead.sum() / behind.sum()
    if len(up) == 2:
        agreeing = (reference[:, 1] + focal[:, 0]) / n
        variance = (ahead + ratio * behind) @ (agreeing + ratio * (1 - agreeing)) / 2
    else:
        # The ratio makes this kernel sum to 0 over all pairs. Only pairs that share an examinee covary.
        kernel = up - ratio * up.T
        products = reference * (focal @ kernel.T) ** 2 + focal * ((reference @ kernel) ** 2 - reference @ kernel**2)
        variance = products.sum(axis=1) @ n**-2.0
    return float(np.log(ratio)), float(variance / ahead.sum() ** 2) if variance > 0 else np.nan


class Mantel(Matched):
    """Without `strata`, each value of the match is one."""

    names = ("z", "p", "chi_square", "difference", "se", "odds_ratio", "delta")

    def __init__(self, answers: Answers, match: Match, strata: int | None) -> None:
        super().__init__(answers, match)
        self.strata = strata

    def test(self, ability: Floats, focal: Ints, score: Ints) -> tuple[tuple[float, ...], str]:
        stratum = ability.astype(np.intp) if self.strata is None else equal_strata(ability, self.strata)
        score = score - score.min()
        shape = 2, int(stratum.max()) + 1, max(2, int(score.max()) + 1)
        counts = np.bincount(np.ravel_multi_index((focal, stratum, score), shape), minlength=np.prod(shape))
        tables = counts.reshape(shape).astype(float)
        tables = tables[:, tables.any(axis=2).all(axis=0)]
        if np.isnan(z := _z(*tables)):
            return (), "no stratum holds both groups and two different scores"
        test = z, erfc(abs(z) / 2**0.5), z * z
        difference, variance = _log_odds_ratio(*tables)
        if np.isnan(difference):
            return test, "the odds ratio is 0 or infinite"
        values = *test, difference, variance**0.5, np.exp(difference), DELTA_PER_LOGIT * difference
        return values, "too few examinees are matched for a standard error" if np.isnan(variance) else ""

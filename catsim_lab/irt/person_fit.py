"""Person fit."""

import numpy as np

from catsim_lab.arrays import Floats, Ints
from catsim_lab.irt.pool import Pool


def lz_star(pool: Pool, examinee: Ints, items: Ints, scores: Ints, theta: Floats) -> Floats:
    """The standardised log-likelihood, corrected for estimating theta (Snijders, 2001; Sinharay, 2016).

    It is near standard normal for fitting answers, and negative for unlikely ones. The first three
    arrays have an entry per answer. The part of log P that goes with the gradient is regressed out,
    which makes the correction hold for any estimator.
    """

    def total(values: Floats) -> Floats:
        return np.bincount(examinee, values, len(theta)).astype(float, copy=False)

    probability, gradient, _ = pool.derivatives(theta[examinee], items)
    logs = np.log(np.maximum(probability, 1e-300))
    logs -= (probability * logs).sum(axis=1, keepdims=True)
    with np.errstate(divide="ignore", invalid="ignore"):
        slope = total((probability * gradient * logs).sum(axis=1)) / total((probability * gradient**2).sum(axis=1))
        residual = logs - slope[examinee, None] * gradient
        variance = total((probability * residual**2).sum(axis=1))
        return total(residual[np.arange(len(items)), scores]) / np.sqrt(np.where(variance > 1e-12, variance, np.nan))

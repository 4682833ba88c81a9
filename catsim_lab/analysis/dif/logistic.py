"""Logistic regression on ability, group and their product (Swaminathan and Rogers, 1990).

Ordered scores have adjacent-category logits, so the difference is on the partial credit model's scale. It comes,
with its Wald test, from the model without the product. Likelihood ratios test the product, and both terms together.
"""

from math import erfc

import numpy as np

from catsim_lab.analysis.dif.matching import Matched
from catsim_lab.analysis.newton import Summit, newton
from catsim_lab.arrays import Floats, Ints


def _regress(predictors: Floats, counts: Floats, scores: Ints, start: Floats) -> Summit:
    """`counts` is row by score. The parameters are an intercept per score but the first, and then the slopes."""
    design = np.empty((*counts.shape, len(start)))
    design[..., : len(scores) - 1] = np.eye(len(scores))[:, 1:]
    design[..., len(scores) - 1 :] = scores[:, None] * predictors[:, None]
    flat, sizes = design.reshape(-1, len(start)), counts.sum(axis=1, keepdims=True)
    observed = counts.ravel() @ flat

    def evaluate(x: Floats) -> tuple[float, Floats, Floats]:
        logits = (flat @ x).reshape(counts.shape)
        logits -= np.logaddexp.reduce(logits, axis=1, keepdims=True)
        probability = np.exp(logits)
        mean, expected = np.einsum("rk,rkp->rp", probability, design), (sizes * probability).ravel()
        information = flat.T * expected @ flat - (sizes * mean).T @ mean
        return float(counts.ravel() @ logits.ravel()), observed - expected @ flat, information

    return newton(evaluate, start, (-100, 100), 1e-6, 25)


class Logistic(Matched):
    names = ("difference", "se", "z", "p", "log_slope_ratio", "p_nonuniform", "p_joint", "r2_change")

    def test(self, ability: Floats, focal: Ints, score: Ints) -> tuple[tuple[float, ...], str]:
        scores, column = np.unique(score, return_inverse=True)
        values, row = np.unique(ability, return_inverse=True)
        if len(scores) < 2 or len(values) < 2:
            return (), "its examinees all have one score, or one ability"
        cells = np.bincount((2 * row + focal) * len(scores) + column, minlength=2 * len(values) * len(scores))
        counts = cells.reshape(-1, len(scores)).astype(float)
        level, group = np.repeat((values - ability.mean()) / ability.std(), 2), np.tile([0.0, 1.0], len(values))
        seen, totals = counts.any(axis=1), counts.sum(axis=0)
        predictors, x, fits = np.column_stack([level, group, level * group])[seen], np.log(totals[1:] / totals[0]), []
        for terms in (1, 2, 3):
            fits.append(_regress(predictors[:, :terms], counts[seen], scores, np.append(x, 0.0)))
            x = fits[-1].x
        plain, uniform, full = fits
        if not _is_finite(uniform):
            return (), "ability and group separate its scores, so the regression has no finite estimate"
        difference, se = -uniform.x[-1], np.linalg.inv(uniform.information)[-1, -1] ** 0.5
        test = difference, se, difference / se, erfc(abs(difference / se) / 2**0.5)
        if not _is_finite(full):
            return test, "the regression with a slope per group has no finite estimate"
        ratio = 1 + x[-1] / x[-3] if x[-3] else 0.0
        # Nagelkerke's R² is 1 − exp(2 (null − fit) / n), over its largest value.
        null = totals @ np.log(totals / len(score))
        before, after, least = np.exp(2 * (null - np.array([plain.value, full.value, 0])) / len(score))
        return (
            *test,
            np.log(ratio) if ratio > 0 else np.nan,
            erfc(max(0.0, full.value - uniform.value) ** 0.5),
            np.exp(min(0.0, plain.value - full.value)),
            (before - after) / (1 - least),
        ), ""


def _is_finite(fit: Summit) -> bool:
    return fit.converged and bool(np.linalg.eigvalsh(fit.information)[0] > 1e-6)

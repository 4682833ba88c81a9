"""Finding the maximum of a tree's likelihood, and its standard errors."""

from typing import NamedTuple

import numpy as np

from catsim_lab.analysis.irtree.likelihood import Likelihood, Model
from catsim_lab.analysis.irtree.propagation import TOLERANCE
from catsim_lab.arrays import Bools, Floats, Ints

# In the probit's units. At these limits a curve is a step, a trait is constant, or two traits are one.
_STEEPEST, _FARTHEST, _SMALLEST_SD, _LARGEST_SD = 6.0, 25.0, 0.01, 8.0
_LOGIT_UNIT = 1.7
# Of the log-likelihood: what a Newton step may still promise when the fit has converged.
_LAST_GAIN = 1e-4


class Solution(NamedTuple):
    """`errors` holds the standard errors of b = threshold / slope, of the slopes and of the covariances."""

    model: Model
    errors: Model
    correlation_errors: Floats
    at_bound: Bools
    traits_at_bound: bool
    n_parameters: int
    converged: bool


class _Search:
    """The free parameters: the thresholds, any slopes, and the lower triangle of the covariance's Cholesky factor.

    Free slopes set the traits' scale. Then the factor has a unit diagonal, and its rows are scaled to length 1.
    """

    def __init__(self, likelihood: Likelihood, passed: Floats, counts: Ints, free_slopes: bool) -> None:
        from scipy.special import ndtri

        self.likelihood, self.free_slopes, self.items = likelihood, free_slopes, len(passed)
        self.traits, unit = len(likelihood.spans), 1.0 if likelihood.link == "probit" else _LOGIT_UNIT
        self.lower = np.tril_indices(self.traits, -free_slopes)
        diagonal, ones = self.lower[0] == self.lower[1], np.ones(self.items * free_slopes)
        spread = 20.0 if free_slopes else unit * _LARGEST_SD
        self.first = unit * np.concatenate([-1.3 * ndtri(passed), 0.8 * ones, 0.8 * diagonal])
        self.high = np.concatenate(
            [np.full(self.items, unit * _FARTHEST), unit * _STEEPEST * ones, spread + 0 * diagonal]
        )
        self.low, self.steepness = -self.high, np.inf
        self.low[len(self.low) - len(diagonal) :][diagonal] = _SMALLEST_SD
        # Roughly the root of each one's information, so that the search sees a round hill.
        weights = np.sqrt(counts * 2 * passed * (1 - passed)) / unit
        self.scale = np.concatenate([weights, 0.7 * weights[: len(ones)], np.full(len(diagonal), likelihood.size**0.5)])

    def covariance(self, x: np.ndarray) -> np.ndarray:
        factor = np.eye(self.traits, dtype=x.dtype)
        factor[self.lower] = x[len(x) - len(self.lower[0]) :]
        if self.free_slopes:
            factor /= np.sqrt((factor * factor).sum(axis=1, keepdims=True))
        return factor @ factor.T

    def model(self, x: Floats) -> Model:
        slopes = x[self.items : 2 * self.items] if self.free_slopes else np.ones(self.items)
        return Model(x[: self.items], slopes, self.covariance(x))

    def directions(self, x: Floats) -> Floats:
        """The covariance's derivative in each of its parameters, by complex steps."""
        own = x[len(x) - len(self.lower[0]) :]
        steps = [self.covariance(own + 1e-30j * unit).imag / 1e-30 for unit in np.eye(len(own))]
        return np.reshape(steps, (-1, self.traits, self.traits))

    def evaluate(self, x: Floats) -> tuple[float, Floats]:
        # Far from the top, rough integrals do.
        tolerance = float(np.clip(3e-3 * self.steepness, TOLERANCE, 0.05))
        value, gradient = self.likelihood.evaluate(self.model(x), tolerance)
        spread = (self.directions(x) * gradient.covariance).sum(axis=(1, 2))
        return value, np.concatenate([gradient.thresholds, gradient.slopes[: self.items * self.free_slopes], spread])

    def climb(self, iterations: int) -> tuple[Floats, Floats]:
        """The last point, and the gradient there."""
        from scipy.optimize import Bounds, minimize

        def downhill(scaled: Floats) -> tuple[float, Floats]:
            value, gradient = self.evaluate(scaled / self.scale)
            self.steepness = min(self.steepness, np.abs(gradient / self.scale).max())
            return -value, -gradient / self.scale

        found = minimize(
            downhill,
            self.first * self.scale,
            jac=True,
            method="L-BFGS-B",
            bounds=Bounds(self.low * self.scale, self.high * self.scale),
            options={"maxiter": iterations, "maxcor": 40, "ftol": 0, "gtol": 1e-3},
        )
        return found.x / self.scale, -found.jac * self.scale


def solve(likelihood: Likelihood, passed: Floats, counts: Ints, free_slopes: bool, iterations: int) -> Solution:
    """`passed` is each pseudo-item's share of passes among its `counts` answers."""
    search = _Search(likelihood, passed, counts, free_slopes)
    x, gradient = search.climb(iterations)
    model, directions, items = search.model(x), search.directions(x), search.items
    stuck = np.isclose(x, search.low) | np.isclose(x, search.high)
    spread, free = np.zeros((len(x), len(x))), np.ix_(~stuck, ~stuck)
    information = likelihood.information(model, free_slopes, directions)[free]
    scaled = information / np.outer(search.scale, search.scale)[free]
    identified = np.linalg.eigvalsh(scaled).min(initial=1) > 1e-6
    spread[free] = np.linalg.inv(information) if identified else np.nan
    converged = bool(identified and gradient @ spread @ gradient / 2 < _LAST_GAIN)

    def errors(variances: Floats) -> Floats:
        return np.sqrt(np.where(variances > 0, variances, np.nan))

    own, (thresholds, slopes, covariance) = np.arange(items), model
    variances = [
        spread[own + items * i, own + items * j] if free_slopes or not j else 0 * own
        for i, j in ((0, 0), (0, 1), (1, 1))
    ]
    b = thresholds / slopes
    locations = (variances[0] - 2 * b * variances[1] + b * b * variances[2]) / slopes**2
    traits = slice(len(x) - len(directions), len(x))
    sd, growth = np.sqrt(np.diag(covariance)), np.einsum("pdd->pd", directions) / np.diag(covariance) / 2
    turns = (directions - covariance * (growth[:, :, None] + growth[:, None])) / np.outer(sd, sd)
    covariances, correlations = (
        errors(np.einsum("pde,pq,qde->de", each, spread[traits, traits], each).round(20))
        for each in (directions, turns)
    )
    at_bound = stuck[: traits.start].reshape(-1, items).any(axis=0)
    found = Model(errors(locations * ~at_bound), errors(variances[2] * ~at_bound), covariances)
    return Solution(model, found, correlations, at_bound, bool(stuck[traits].any()), len(x), converged)

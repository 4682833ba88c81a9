"""Residuals that are exactly standard normal while the models hold, in adaptive tests too.

An estimate of theta leans towards the very answers that it is compared with. A draw from the posterior does not:
with the answers, it has the same joint law as the true theta (Johnson, 2007). The same goes for speed. A score is
made continuous by a uniform draw within its share of the distribution (Dunn and Smyth, 1996).
"""

import numpy as np

from catsim_lab.arrays import Array, Bools, Floats, padded
from catsim_lab.engine.draws import Draws
from catsim_lab.engine.record import Record
from catsim_lab.engine.scenario import Scenario
from catsim_lab.irt.evidence import Evidence, Posterior
from catsim_lab.irt.priors import NormalPrior

# In examinees: what the estimator's prior counts for, and how far back the estimate of the population reaches.
_FIRST_WEIGHT, _REMEMBERED = 10, 2_000
_EM_STEPS = 3


class Residuals:
    """It learns the mean and SD of ability from the tests that it reads, since a wrong prior would tilt the draws."""

    def __init__(self, scenario: Scenario) -> None:
        prior = scenario.design.prior
        mean, sd = (prior.mean, prior.sd) if type(prior) is NormalPrior else (0.0, 1.0)
        self._scenario, self._wide = scenario, NormalPrior(mean=mean, sd=2 * sd)
        self._sums = _FIRST_WEIGHT * np.array([1, mean, mean * mean + sd * sd])

    def _weights(self, posterior: Posterior, sums: Floats) -> Floats:
        """The posterior under the normal with these moments."""
        theta, mean = posterior.nodes.theta, sums[1] / sums[0]
        variance = max(sums[2] / sums[0] - mean * mean, 0.01 * self._wide.sd**2)
        tilt = ((theta - self._wide.mean) / self._wide.sd) ** 2 - (theta - mean) ** 2 / variance
        return Posterior(posterior.nodes, posterior.weights * np.exp((tilt - tilt.max()).clip(-400) / 2)).normalised()

    def of(self, records: list[Record]) -> dict[str, Array]:
        """`items`, `scores` and, in a timed study, `times`, for each scored answer that was worked out.

        Positive residuals are higher scores and shorter times than expected.
        """
        posteriors = []
        for record in records:
            shown = record.shown()
            who, items, scores = (shown[name][_worked(shown)] for name in ("examinee", "items", "scores"))
            lengths = np.bincount(who, minlength=len(record))
            items, scores = padded(items, lengths, 1), padded(scores, lengths, 1)
            longest = self._scenario.design.longest(record.pool)
            posteriors.append(Evidence.of(record.pool, items, scores, {}, longest).posterior(self._wide))
        earlier = self._sums * np.exp(-sum(map(len, records)) / _REMEMBERED)
        for _ in range(_EM_STEPS):
            masses = [(self._weights(each, self._sums).sum(axis=0), each.nodes.theta) for each in posteriors]
            self._sums = earlier + sum(mass @ theta[:, None] ** np.arange(3) for mass, theta in masses)
        parts = []
        for record, posterior in zip(records, posteriors, strict=True):
            luck = Draws(record.truth.keys).uniform("monitor theta")[:, None]
            node = (self._weights(posterior, self._sums).cumsum(axis=1)[:, :-1] < luck).sum(axis=1)
            parts.append(_at(record, posterior.nodes.theta[node], self._scenario))
        return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}


def _worked(shown: dict[str, Array]) -> Bools:
    return ~(shown.get("pretest", np.False_) | shown.get("rapid_guess", np.zeros(len(shown["items"]), bool)))


def _at(record: Record, theta: Floats, scenario: Scenario) -> dict[str, Array]:
    from scipy.special import ndtr, ndtri

    shown, pool, draws = record.shown(), record.pool, Draws(record.truth.keys, record.pool.keys)
    worked, design = _worked(shown), scenario.design
    who, items, scores = (shown[name][worked] for name in ("examinee", "items", "scores"))
    chances, own = pool.probability(theta[who], items), (np.arange(len(items)), scores)
    below = chances.cumsum(axis=1)[own] - chances[own] * draws[who].uniform("monitor score", items)
    found = {"items": items, "scores": ndtri(below.clip(1e-12, 1 - 1e-12))}
    if (timing := scenario.roster.examinees.timing) is not None:
        seconds, (mean, sd) = shown["seconds"][worked], scenario.roster.examinees.theta_scale
        clues: Floats = np.array([np.bincount(who, each, len(record)) for each in timing.clues(pool, items, seconds)])
        centre, variance = timing.speed_posterior(clues, (theta - mean) / sd)
        times = timing.items(pool)
        if record.lost is not None:
            # The item at hand took longer than was left. Such a time is drawn, as a further clue to speed.
            late, usual, noise = record.lost >= 0, times.centre[record.lost], times.sd[record.lost] ** 2
            rest = design.time_limit - np.bincount(shown["examinee"], shown["seconds"], len(record))
            spread = np.sqrt(variance + noise)
            longer = ndtr((usual - centre - np.log(rest.clip(1e-9))) / spread)
            clue = centre + spread * ndtri((longer * draws.uniform("monitor lost time")).clip(1e-300))
            clues = clues + late * np.array([1 / noise, clue / noise])
            centre, variance = timing.speed_posterior(clues, (theta - mean) / sd)
        speed = centre + np.sqrt(variance) * draws.normal("monitor speed")
        found["times"] = (times.centre[items] - speed[who] - np.log(seconds)) / times.sd[items]
        if design.time_limit < np.inf:
            # A time is only seen if it fits into what was left, so it is ranked among those that do.
            spent = shown["seconds"].cumsum() - shown["seconds"]
            left = design.time_limit - (spent - spent[np.searchsorted(shown["examinee"], shown["examinee"])])[worked]
            fitting = ndtr(np.log(np.maximum(left / seconds, 1)) / times.sd[items] - found["times"])
            quicker = ndtr(-found["times"]) / np.maximum(fitting, 1e-300)
            found["times"] = -ndtri(quicker.clip(1e-300, 1 - 1e-12))
    return found

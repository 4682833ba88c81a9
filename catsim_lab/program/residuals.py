"""Residuals that are exactly standard normal while the models hold, in adaptive tests too.

An estimate of theta leans towards the very answers that it is compared with. A draw from the posterior does not:
with the answers, it has the same joint law as the true theta (Johnson, 2007). The same goes for speed. A score is
made continuous by a uniform draw within its share of the distribution (Dunn and Smyth, 1996).
"""

import numpy as np

from catsim_lab.arrays import Array, Floats, padded
from catsim_lab.engine.draws import Draws
from catsim_lab.engine.record import Record
from catsim_lab.engine.scenario import Scenario
from catsim_lab.irt.evidence import Evidence


def residuals(record: Record, scenario: Scenario) -> dict[str, Array]:
    """`items`, `scores` and, in a timed study, `times`, for each scored answer that was worked out.

    Positive residuals are higher scores and shorter times than expected.
    """
    from scipy.special import ndtr, ndtri

    shown, pool, draws = record.shown(), record.pool, Draws(record.truth.keys, record.pool.keys)
    worked = ~(shown.get("pretest", np.False_) | shown.get("rapid_guess", np.zeros(len(shown["items"]), bool)))
    who, items, scores = (shown[name][worked] for name in ("examinee", "items", "scores"))
    lengths, design = np.bincount(who, minlength=len(record)), scenario.design
    answers = padded(items, lengths, 1), padded(scores, lengths, 1)
    posterior = Evidence.of(pool, *answers, record.truth.attributes, design.longest(pool)).posterior(design.prior)
    theta = posterior.nodes.theta[
        (posterior.normalised().cumsum(axis=1)[:, :-1] < draws.uniform("monitor theta")[:, None]).sum(axis=1)
    ]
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

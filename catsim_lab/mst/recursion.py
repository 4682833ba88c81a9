"""A multistage test under number-correct routing, evaluated exactly (Lim, Davey and Wells, 2021)."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from catsim_lab.arrays import Floats, Ints
from catsim_lab.engine.design import Design
from catsim_lab.errors import InputError
from catsim_lab.irt.estimators import EAP, MAP, ML, WLE, Estimator
from catsim_lab.irt.evidence import Evidence
from catsim_lab.irt.guarded import SummedScore
from catsim_lab.irt.pool import Pool
from catsim_lab.mst.multistage import MST
from catsim_lab.mst.panels import Panels
from catsim_lab.mst.routers import Fork, RandomRouter
from catsim_lab.mst.structure import Route, route_name

if TYPE_CHECKING:
    import pandas as pd


class Evaluation(NamedTuple):
    """`routes` has `theta, panel, route, probability`, given the panel. `errors` has `theta, bias, se, rmse` over all.

    `estimator` names the final estimator that these figures are for.
    """

    routes: "pd.DataFrame"
    errors: "pd.DataFrame"
    estimator: str


def _added(totals: Floats, pool: Pool, items: Ints, theta: Floats) -> Floats:
    """Theta by summed score, after these further items (Lord and Wingersky, 1984)."""
    for item in items:
        probability = pool.probability(theta, item)[:, : pool.n_categories[item]]
        more = np.zeros((len(theta), totals.shape[1] + probability.shape[1] - 1))
        for score, chance in enumerate(probability.T):
            more[:, score : score + totals.shape[1]] += totals * chance[:, None]
        totals = more
    return totals


def _endings(
    test: MST, panels: Panels, truth: Pool, panel: int, theta: Floats, place: int, totals: Floats
) -> Iterator[tuple[Route, Floats]]:
    """Each route from this path on, with the joint probability of taking it and of each summed score."""
    path = test.paths[place]
    if len(path) == len(test.stages):
        yield path, totals
        return
    modules, scores = test.stages[len(path)], np.arange(totals.shape[1])
    onward = test.successors[place, modules[0] : modules[-1] + 1]
    fork = Fork(
        panels,
        len(path),
        np.full(len(scores), panel),
        np.full(len(scores), place),
        np.tile(onward >= 0, (len(scores), 1)),
    )
    chances = (test.router if path and len(modules) > 1 else RandomRouter()).chances(fork, scores)
    for module, following, chance in zip(modules, onward, chances.T, strict=True):
        if following >= 0:
            after = _added(totals * chance, truth, panels.items[panel][module - 1], theta)
            yield from _endings(test, panels, truth, panel, theta, following, after)


def _estimator(test: MST, panels: Panels) -> Estimator:
    """The test's own if it is a function of the summed score, as in the Rasch family. Otherwise `summed_score`."""
    used = panels.pool.take(np.unique(np.concatenate([module for panel in panels.items for module in panel])))
    rasch = (
        not np.ptp(used.D * used.a)
        and (used.u - used.c == 1).all()
        and not np.isin(used.model, ("grm", "nominal")).any()
    )
    own = test.final_estimator or test.estimator
    suits = isinstance(own, SummedScore) or (rasch and type(own) in (EAP, MAP, ML, WLE) and not own.attributes_read())
    return own if suits else SummedScore()


def evaluate_mst(
    test: Any, pool: Pool, theta: ArrayLike = (-3, -2, -1, 0, 1, 2, 3), true_pool: Pool | None = None
) -> Evaluation:
    """Route probabilities, conditional bias and standard error, without simulation.

    Answers follow `true_pool`, if one is given, and always follow the model: behaviours play no part.
    """
    import pandas as pd

    test, theta = (
        Design.make({"kind": "mst", **test} if isinstance(test, dict) else test),
        np.atleast_1d(np.asarray(theta, float)),
    )
    if not isinstance(test, MST):
        raise InputError('Exact evaluation is for multistage tests. Set kind = "mst".')
    if not np.isfinite(theta).all():
        raise InputError("Every theta must be a finite number.")
    if test.specification is not None and test.assembled is None:
        test = test.with_assembled(test.specification.assemble(pool))
    test.check(pool)
    panels, routes, moments = test.panels_in(pool), [], np.zeros((2, len(theta)))
    estimator, truth = _estimator(test, panels), pool if true_pool is None else true_pool.take(true_pool.rows(pool.ids))
    for panel in range(len(panels)):
        for route, totals in _endings(test, panels, truth, panel, theta, 0, np.ones((len(theta), 1))):
            items = panels.on_path(panel, route)
            tops = pool.n_categories[items] - 1
            # Any pattern stands for all with its sum.
            patterns = (np.arange(totals.shape[1])[:, None] - (tops.cumsum() - tops)).clip(0, tops)
            error = (
                estimator.estimate(Evidence.of(pool, np.tile(items, (len(patterns), 1)), patterns)).theta
                - theta[:, None]
            )
            moments += [(totals * error**power).sum(axis=1) / len(panels) for power in (1, 2)]
            routes.append(
                pd.DataFrame(
                    {"theta": theta, "panel": panel + 1, "route": route_name(route), "probability": totals.sum(axis=1)}
                )
            )
    bias, square = moments
    errors = pd.DataFrame(
        {"theta": theta, "bias": bias, "se": np.sqrt(np.maximum(square - bias**2, 0)), "rmse": np.sqrt(square)}
    )
    return Evaluation(pd.concat(routes, ignore_index=True), errors, estimator.name)

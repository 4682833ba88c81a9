"""Newton's method, for likelihoods whose whole information is cheap."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from catsim_lab.arrays import Floats


class Summit(NamedTuple):
    x: Floats
    value: float
    information: Floats
    converged: bool
    iterations: int


def uphill(x: Floats, gradient: Floats, information: Floats) -> Floats:
    """Newton's step, with any direction of upward curvature turned round."""
    try:
        np.linalg.cholesky(information)
        return np.asarray(np.linalg.solve(information, gradient), float)
    except np.linalg.LinAlgError:
        values, vectors = np.linalg.eigh(information)
        return vectors @ (gradient @ vectors / (np.abs(values) + 1e-9))


def newton(
    evaluate: Callable[[Floats], tuple[float, Floats, Floats]],
    x: Floats,
    bounds: tuple[Any, Any],
    tolerance: float,
    iterations: int,
    step_at: Callable[[Floats, Floats, Floats], Floats] = uphill,
) -> Summit:
    """`evaluate` gives the value, the gradient and the information. Reaching a bound ends it, unconverged."""
    (value, gradient, information), converged, spent = evaluate(x), False, 1
    while spent < iterations:
        step = step_at(x, gradient, information)
        if converged := bool(np.abs(step).max(initial=0) < tolerance):
            break
        for power in range(12):
            trial = (x + step / max(1, np.abs(step).max() / 2) / 2**power).clip(*bounds)
            if (found := evaluate(trial))[0] >= value - 1e-9 * abs(value):
                break
        if np.abs(trial - x).max() < 1e-9 or ((trial <= bounds[0]) | (trial >= bounds[1])).any():
            break
        x, (value, gradient, information), spent = trial, found, spent + 1
    return Summit(x, float(value), information, converged, spent)

"""Our information and scores, and catR's and xxIRT's, against their definitions. Exits with 1 if ours are off."""

import sys
from typing import Any

import numpy as np
from markdown_table import markdown_table
from peer import r_peer
from scipy.special import expit, softmax

import catsim_lab as cl

D, ITEMS, EXAMINEES, TOLERANCE = 1.702, 40, 200, 1e-4
THETA = np.linspace(-3, 3, 13)
GRID = np.linspace(-8, 8, 160_001)
PEERS = r_peer(["catR", "xxIRT"], "agreement.R", list)


def chances(model: str, items: Any, theta: Any) -> Any:
    """Theta by item by category, from catR's layout and without our code."""
    logits = D * items[:, :1] * (theta[:, None, None] - (items[:, 1:2] if model == "3pl" else items[:, 1:]))
    if model == "gpcm":
        return softmax(np.insert(logits.cumsum(axis=2), 0, 0, axis=2), axis=2)
    guess = items[:, 2:3] if model == "3pl" else 0
    return -np.diff(guess + (1 - guess) * expit(logits), axis=2, prepend=1, append=0)


def by_definition(model: str, items: Any, scores: Any) -> dict[str, Any]:
    slopes = (chances(model, items, THETA + 1e-5) - chances(model, items, THETA - 1e-5)) / 2e-5
    on_grid = np.log(chances(model, items, GRID).clip(1e-300))
    given = scores[..., None] == np.arange(on_grid.shape[2])
    posterior = softmax(given.reshape(len(scores), -1) @ on_grid.reshape(len(GRID), -1).T - GRID**2 / 2, axis=1)
    information = (slopes**2 / chances(model, items, THETA)).sum(axis=(1, 2))
    return {"information": information, "eap": posterior @ GRID, "map": GRID[posterior.argmax(axis=1)]}


def errors(model: str) -> dict[str, dict[str, float]]:
    """By side and quantity, the largest error. That of information is relative."""
    pool = cl.generate_pool(ITEMS, model, D=D, seed=1)
    scores = cl.generate_responses(pool, EXAMINEES, seed=1).scores
    items = np.column_stack([pool.a, *([pool.b, pool.c, pool.u] if model == "3pl" else [pool.steps])])
    ours = {method: cl.score(scores, pool, method)["theta"] for method in ("eap", "map")}
    sides: dict[str, Any] = {"Ours": {"information": pool.information(THETA).sum(axis=1)} | ours}
    if PEERS.version:
        job = {"items": items.tolist(), "answers": scores.tolist(), "theta": THETA.tolist(), "D": D}
        sides |= PEERS.answer(job | {"model": None if model == "3pl" else model.upper()}, 1200)
    true = by_definition(model, items, scores)
    units = {"information": true["information"], "eap": 1, "map": 1}
    return {
        side: {name: np.max(np.abs(np.array(values[name]) - true[name]) / units[name]) for name in true}
        for side, values in sides.items()
    }


def main() -> int:
    found = {model: errors(model) for model in ("3pl", "gpcm", "grm")}
    rows = [
        {"Model": model, "Value": name} | {side: f"{each[name]:.4f}" for side, each in sides.items()}
        for model, sides in found.items()
        for name in sides["Ours"]
    ]
    print(markdown_table(tuple(rows[0]), {"Model", "Value"}, rows, []))
    return int(any(error > TOLERANCE for sides in found.values() for error in sides["Ours"].values()))


if __name__ == "__main__":
    sys.exit(main())

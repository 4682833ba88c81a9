"""Time mirt's `CATEngine.run_batch_simulation` on the JSON job from stdin.

n, seed      examinees, drawn from N(0, 1)
model        "2pl", "3pl" or "grm"
parameters   a row per item with D = 1: (a, b, c), or (a, b1, b2, …)
groups       each item's content area, or null
counts       the least and most items to give from each area
shadow       arguments of `ShadowTestSelection`, which then holds the counts too, or null
randomesque  choose among this many best items
engine       further arguments of `CATEngine`
use_rust     whether mirt may take its Rust path
"""

import json
import sys
import time
from typing import Any

import numpy as np
from mirt.cat import CATEngine
from mirt.cat.content import ContentArea, ContentBlueprint
from mirt.cat.exposure import Randomesque
from mirt.cat.shadow import ShadowTestSelection
from mirt.models import GradedResponseModel, ThreeParameterLogistic, TwoParameterLogistic
from mirt.models.base import BaseItemModel


def build_model(kind: str, rows: list[list[float]]) -> BaseItemModel:
    width = max(map(len, rows))
    table = np.array([row + [0.0] * (width - len(row)) for row in rows])
    if kind == "grm":
        model = GradedResponseModel(len(rows), n_categories=[len(row) for row in rows])
        model.set_parameters(thresholds=table[:, 1:])
    elif kind == "3pl":
        model = ThreeParameterLogistic(len(rows))
        model.set_parameters(difficulty=table[:, 1], guessing=table[:, 2])
    else:
        model = TwoParameterLogistic(len(rows))
        model.set_parameters(difficulty=table[:, 1])
    model.set_parameters(discrimination=table[:, 0])
    # The engine refuses a model that was not fitted, and these parameters are known.
    model._is_fitted = True
    return model


def build_engine(job: dict[str, Any]) -> CATEngine:
    areas = [
        ContentArea(area, {i for i, group in enumerate(job["groups"]) if group == area}, least, most)
        for area, (least, most) in job["counts"].items()
    ]
    blueprint = ContentBlueprint(areas) if areas else None
    if job["shadow"] is None:
        content = {"content_constraint": blueprint}
    else:
        content = {"item_selection": ShadowTestSelection(blueprint=blueprint, **job["shadow"])}
    # Any control, even one without effect, would put mirt on its slow path.
    return CATEngine(
        build_model(job["model"], job["parameters"]),
        exposure_control=Randomesque(job["randomesque"], job["seed"] + 2) if job["randomesque"] > 1 else None,
        seed=job["seed"] + 1,
        **job["engine"] | content,
    )


def main() -> None:
    job = json.load(sys.stdin)
    engine = build_engine(job)
    true_theta = np.random.default_rng(job["seed"]).standard_normal(job["n"])
    # Keep mirt's late imports out of the timed call.
    engine.run_batch_simulation([0.0], use_rust=job["use_rust"])

    started = time.process_time()
    sittings = engine.run_batch_simulation(true_theta, use_rust=job["use_rust"])
    cpu_seconds = time.process_time() - started

    errors = np.array([sitting.theta for sitting in sittings]) - true_theta
    result = {
        "cpu_seconds": cpu_seconds,
        "rmse": float(np.sqrt(np.mean(errors**2))),
        "mean_length": float(np.mean([sitting.n_items_administered for sitting in sittings])),
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()

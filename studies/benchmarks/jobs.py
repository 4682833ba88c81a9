"""Each peer's jobs for a study: one per mode that could be its fastest."""

import math
from typing import Any

from design import read_design
from workload import Study

Job = dict[str, Any]

# mirt's default of 21 is too coarse for the posterior after 30 items, and raises its RMSE.
MIRT_QUADRATURE_POINTS = 61
# mirt's Rust path needs a positive SE threshold even in a fixed-length test.
UNREACHABLE_SE = 1e-12
CATR_ESTIMATORS = {"eap": "EAP", "map": "BM", "ml": "ML", "wle": "WL"}


def mirt_jobs(study: Study) -> list[Job]:
    design = read_design(study)
    # Only the 2PL class reaches the Rust path, so a pool without guessing must not be passed as 3PL.
    is_2pl = design.model == "3pl" and not any(c for _, _, c in design.parameters)
    job = {
        "model": "2pl" if is_2pl else design.model,
        "parameters": design.parameters,
        "groups": design.groups,
        # A blueprint takes counts: the whole numbers on either side of each share.
        "counts": {
            area: [bound(round(share * design.max_items, 9)) for bound in (math.floor, math.ceil)]
            for area, share in (design.shares or {}).items()
        },
        "randomesque": design.randomesque,
        "engine": {
            "item_selection": "MFI",
            "scoring_method": design.estimator.upper(),
            "initial_theta": design.start_theta,
            "min_items": design.min_items,
            "max_items": design.max_items,
            "se_threshold": design.se_below or UNREACHABLE_SE,
            "n_quadpts": MIRT_QUADRATURE_POINTS,
        },
    }
    # On one thread, batched NumPy can rival Rust.
    return [job | {"use_rust": use_rust} for use_rust in ([True, False] if is_2pl else [True])]


def catr_jobs(study: Study) -> list[Job]:
    design = read_design(study)
    method = CATR_ESTIMATORS[design.estimator]
    rules = {"length": design.max_items} | ({"precision": design.se_below} if design.se_below else {})
    arguments = {
        "min.length": design.min_items,
        "start": {"theta": design.start_theta, "startSelect": "MFI", "randomesque": design.randomesque},
        "test": {"method": method, "itemSelect": "MFI", "randomesque": design.randomesque},
        "stop": {"rule": list(rules), "thr": list(rules.values())},
        "final": {"method": method},
    }
    if design.shares:
        arguments["cbControl"] = {"names": list(design.shares), "props": list(design.shares.values())}
    if design.model == "grm":
        arguments["model"] = "GRM"
        parameters = design.parameters
    else:
        parameters = [[*item, 1.0] for item in design.parameters]
    return [{"parameters": parameters, "groups": design.groups, "arguments": arguments}]

"""Each peer's jobs for a study: one per mode that could be its fastest."""

import csv
import math
from pathlib import Path
from typing import Any

from design import UnsupportedError, check_max_info_cat, item_parameters, only, read_design, read_items
from shadow import is_shadow, read_blueprint, unconstrained
from workload import Study

Job = dict[str, Any]

# mirt's default of 21 is too coarse for the posterior after 30 items, and raises its RMSE.
MIRT_QUADRATURE_POINTS = 61
# mirt's Rust path needs a positive SE threshold even in a fixed-length test.
UNREACHABLE_SE = 1e-12
CATR_ESTIMATORS = {"eap": "EAP", "map": "BM", "ml": "ML", "wle": "WL"}


def mirt_jobs(study: Study) -> list[Job]:
    if is_shadow(study):
        # Shadow tests never take the Rust path, so one mode is enough.
        return [mirt_jobs(unconstrained(study))[0] | read_blueprint(study)]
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
        "shadow": None,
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


def mstr_jobs(study: Study) -> list[Job]:
    """On the first panel, and with MAP whatever the study's estimator, since mstR's EAP is far slower."""
    test = study["test"]
    only("test setting", test, "kind design router estimator panels")
    only("router", [str(test["router"])], "max_info")
    items = {item["id"]: item for item in read_items(study)}
    with Path(test["panels"]).open(newline="", encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["panel"] == "1"]
    stages = {row["module"]: int(row["stage"]) for row in rows}
    model, parameters = item_parameters(study["pool"], [items[row["item"]] for row in rows])
    only("item model", [model], "3pl")
    modules = [[place for place, row in enumerate(rows, 1) if row["module"] == module] for module in stages]
    bank = [[*item, 1.0] for item in parameters]
    return [{"parameters": bank, "modules": modules, "stages": list(stages.values()), "method": "BM"}]


def testdesign_jobs(study: Study, solver: str) -> list[Job]:
    pool, test = study["pool"], study["test"]
    check_max_info_cat(study, "content constraints")
    only("estimator", [str(test["estimator"])], "eap")
    only("pool setting", pool, "file format attributes stimuli")
    if not (is_shadow(study) and pool.get("format") == "testdesign" and isinstance(test["constraints"], str)):
        raise UnsupportedError("needs a shadow test whose pool and constraints are TestDesign's files")
    files = {"pool": pool["file"], "attributes": pool["attributes"], "stimuli": pool.get("stimuli")}
    return [files | {"constraints": test["constraints"], "solver": solver, "start_theta": test.get("start_theta", 0.0)}]

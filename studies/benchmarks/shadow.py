"""A shadow-test workload's constraints in mirt's terms."""

import re
from typing import Any

from design import UnsupportedError, only, read_items
from workload import Study

_AREA = re.compile(r"(?P<column>\w+) == '(?P<area>[^']*)'")


def is_shadow(study: Study) -> bool:
    content = study["test"].get("content")
    return (content["kind"] if isinstance(content, dict) else content) == "shadow"


def unconstrained(study: Study) -> Study:
    test = {key: value for key, value in study["test"].items() if key not in ("content", "constraints")}
    return study | {"test": test}


def read_blueprint(study: Study) -> dict[str, Any]:
    """The `groups`, `counts` and `shadow` of a mirt job, from counts on one column and at most one budget."""
    constraints, items = study["test"]["constraints"], read_items(study)
    if isinstance(constraints, str):
        raise UnsupportedError("no counterpart for a file of constraints")
    column, counts, budget = None, {}, {}
    for constraint in constraints:
        match = _AREA.fullmatch(constraint.get("count", ""))
        if match and column in (None, match["column"]) and match["area"] not in counts:
            only("count setting", constraint, "count min max")
            column = match["column"]
            counts[match["area"]] = [constraint.get("min", 0), constraint.get("max")]
        elif constraint.keys() == {"sum", "max"} and not budget:
            budget = {"item_costs": [float(item[constraint["sum"]]) for item in items], "max_cost": constraint["max"]}
        else:
            raise UnsupportedError(f"no counterpart for constraint {constraint}")
    return {"groups": [item[column] for item in items] if column else None, "counts": counts, "shadow": budget}

"""A workload's CAT in the plain terms from which each peer's job is built."""

import csv
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workload import Study


class UnsupportedError(Exception):
    """A peer cannot be given the same design, so its rate would be no fair comparison."""


@dataclass(frozen=True)
class Design:
    """Maximum-information selection for N(0, 1) examinees.

    `parameters` has a row per item, on the scale D = 1: (a, b, c) for "3pl", (a, b1, b2, …) for "grm".
    `groups` is each item's content area, and `shares` each area's part of the test.
    """

    model: str
    parameters: list[list[float]]
    groups: list[str] | None
    shares: dict[str, float] | None
    estimator: str
    start_theta: float
    min_items: int
    max_items: int
    se_below: float | None
    randomesque: int


def read_design(study: Study) -> Design:
    """Refuses any setting that `Design` cannot hold, so that no peer silently runs an easier test."""
    test = study["test"]
    check_max_info_cat(study, "min_items max_items stop exposure content")
    only("estimator", [str(test["estimator"])], "eap map ml wle")
    exposure = _component(test.get("exposure", "none"), "none randomesque")
    content = _component(test.get("content", "none"), "none proportions")
    stops = [_component(rule, "se") for rule in test.get("stop", [])]

    items = read_items(study)
    model, parameters = item_parameters(study["pool"], items)
    return Design(
        model=model,
        parameters=parameters,
        groups=[item[content["column"]] for item in items] if "column" in content else None,
        shares=content.get("targets"),
        estimator=test["estimator"],
        start_theta=test.get("start_theta", 0.0),
        min_items=test.get("length") or test.get("min_items", 1),
        max_items=test.get("length") or test["max_items"],
        se_below=max((rule["below"] for rule in stops), default=None),
        randomesque=exposure["k"] if exposure["kind"] == "randomesque" else 1,
    )


def check_max_info_cat(study: Study, further: str) -> None:
    """Refuses all but a maximum-information CAT of N(0, 1) examinees, which may have these `further` test settings."""
    test = study["test"]
    only("study setting", study, "name seed pool examinees test")
    only("examinee setting", study["examinees"], "n")
    only("test setting", test, f"kind selector estimator start_theta length {further}")
    only("test", [test["kind"]], "cat")
    only("selector", [str(test["selector"])], "max_info")


def read_items(study: Study) -> list[dict[str, str]]:
    with Path(study["pool"]["file"]).open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def item_parameters(pool: dict[str, Any], items: list[dict[str, str]]) -> tuple[str, list[list[float]]]:
    if pool.get("format") == "testdesign":
        only("item model", {item["MODEL"] for item in items}, "GR")
        return "grm", [[float(cell) for cell in list(item.values())[2:] if cell] for item in items]
    only("item model", {item.get("model", "3pl") for item in items}, "3pl")
    only("pool column", items[0].keys() & {"u", "b1", "D"}, "")
    return "3pl", [[pool["D"] * float(item["a"]), float(item["b"]), float(item["c"])] for item in items]


def _component(setting: str | dict[str, Any], kinds: str) -> dict[str, Any]:
    table = {"kind": setting} if isinstance(setting, str) else setting
    only("rule", [table["kind"]], kinds)
    return table


def only(what: str, found: Iterable[str], known: str) -> None:
    if unknown := sorted(set(found) - set(known.split())):
        raise UnsupportedError(f"no counterpart for {what} {', '.join(unknown)}")

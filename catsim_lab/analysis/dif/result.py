"""The result of a DIF analysis."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from catsim_lab.analysis.answers import Answers
from catsim_lab.analysis.dif.options import DifOptions
from catsim_lab.analysis.dif.pair import Columns, Method
from catsim_lab.analysis.dif.verdicts import corrected, effect_sizes
from catsim_lab.arrays import Bools
from catsim_lab.errors import InputError, listing
from catsim_lab.tables import to_frame, write_csv, write_json

if TYPE_CHECKING:
    import pandas as pd

FILES = ("dif.csv", "dif.json", "thresholds.csv")
_SMALL_GROUP = 20
_FIRST = ("item", "difference", "se", "z", "p", "category", "reference", "focal", "p_adjusted", "flagged")


class Comparison(NamedTuple):
    """One pair of groups, the reference first. It has a `failure` and no `method` if they could not be compared."""

    answers: Answers
    method: Method | None
    anchors: Bools
    columns: Columns
    notes: list[str]
    failure: str = ""

    def labelled(self, columns: Columns) -> Columns:
        size, (reference, focal) = len(columns["item"]), self.answers.groups
        return columns | {"reference": np.full(size, reference), "focal": np.full(size, focal)}

    def rows(self) -> Columns:
        answers, items = self.answers, len(self.anchors)
        sizes = np.bincount(answers.group[answers.examinee] * items + answers.item, minlength=2 * items)
        known = {
            "item": answers.item_ids,
            "anchor": self.anchors,
            "n_reference": sizes[:items],
            "n_focal": sizes[items:],
        }
        return self.labelled(known | self.columns)


def _stacked(parts: list[Columns]) -> Columns:
    names = dict.fromkeys(name for part in parts for name in part)
    return {
        name: np.concatenate([part.get(name, np.full(len(part["item"]), np.nan)) for part in parts]) for name in names
    }


@dataclass(frozen=True, eq=False)
class DifResult:
    """`andersen` has the `statistic`, `df` and `p` over all groups compared, if the method is wald or t."""

    options: DifOptions
    model: str | None
    comparisons: list[Comparison]
    shown: Bools
    andersen: dict[str, Any] | None
    remarks: list[str]

    def __repr__(self) -> str:
        flagged = self.columns["flagged"]
        return f"<DIF by {self.options.method}: {flagged.sum()} of {len(flagged)} rows flagged>"

    @property
    def converged(self) -> bool:
        return all(each.method is None or each.method.converged for each in self.comparisons)

    @cached_property
    def columns(self) -> Columns:
        rows = _stacked([each.rows() for each in self.comparisons])
        adjusted = corrected(rows["p"], self.options.correction)
        rows |= {"p_adjusted": adjusted, "flagged": adjusted < self.options.alpha}
        rows |= effect_sizes(rows["difference"], rows["se"], rows["p"])
        order = [*_FIRST, *(name for name in rows if name not in (*_FIRST, "reason")), "reason"]
        return {name: rows[name][np.tile(self.shown, len(self.comparisons))] for name in order}

    @cached_property
    def threshold_columns(self) -> Columns:
        found = [(each, each.method.thresholds(each.anchors)) for each in self.comparisons if each.method]
        if not (rows := _stacked([each.labelled(columns) for each, columns in found if columns])):
            return {}
        rows["p_adjusted"] = corrected(rows["p"], self.options.correction)
        shown = np.isin(rows["item"], self.columns["item"])
        return {name: values[shown] for name, values in rows.items()}

    @cached_property
    def items(self) -> "pd.DataFrame":
        """A row per item and pair of groups."""
        return to_frame(self.columns)

    @cached_property
    def thresholds(self) -> "pd.DataFrame":
        """The Wald test of each threshold of polytomous items, if the method is wald or t."""
        return to_frame(self.threshold_columns)

    @property
    def flagged(self) -> list[str]:
        """The items that are flagged in any pair."""
        return list(dict.fromkeys(self.columns["item"][self.columns["flagged"]].tolist()))

    @property
    def pairs(self) -> list[dict[str, Any]]:
        """For each pair of groups, what the method found about the whole test."""
        return [
            dict(zip(("reference", "focal"), each.answers.groups, strict=True))
            | (each.method.figures if each.method else {})
            for each in self.comparisons
        ]

    @property
    def notes(self) -> list[str]:
        """All that a reader must know."""
        sizes = {
            name: int(each.answers.lengths[each.answers.group == number].astype(bool).sum())
            for each in self.comparisons
            for number, name in enumerate(each.answers.groups)
        }
        small = [f"'{name}' ({size})" for name, size in sizes.items() if size < _SMALL_GROUP]
        notes = self.remarks + [f"Too few examinees for a dependable test: {listing(small)}."] * bool(small)
        for each in self.comparisons:
            place = "'{1}' against '{0}': ".format(*each.answers.groups) * (len(self.comparisons) > 1)
            ids, reasons = each.answers.item_ids[self.shown], each.columns["reason"][self.shown]
            gaps = [f"'{item}' ({reason})" for item, reason in zip(ids, reasons, strict=True) if reason and each.method]
            notes += [place + note for note in each.notes + [f"Not fully tested: {listing(gaps, 5)}."] * bool(gaps)]
        return notes

    def comparison(self, reference: object = None, focal: object = None) -> Comparison:
        """The one pair that has these groups."""
        compared = [each for each in self.comparisons if each.method]
        found = [
            each
            for each in compared
            if all(
                given is None or str(given) == name
                for given, name in zip((reference, focal), each.answers.groups, strict=True)
            )
        ]
        if len(found) != 1:
            pairs = listing(tuple(each.answers.groups) for each in compared)
            raise InputError(f"Name the `reference` and `focal` of one of the pairs compared: {pairs}.")
        return found[0]

    def write(self, folder: str | Path) -> list[str]:
        """Writes those of `FILES` that it has rows for, and returns their names."""
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        content = {"method": self.options.method, "correction": self.options.correction, "alpha": self.options.alpha}
        content |= {name: getattr(self, name) for name in ("model", "converged", "andersen", "pairs", "notes")}
        write_json(folder / "dif.json", content)
        write_csv(folder / "dif.csv", self.columns)
        if not self.threshold_columns:
            (folder / "thresholds.csv").unlink(missing_ok=True)
            return list(FILES[:2])
        write_csv(folder / "thresholds.csv", self.threshold_columns)
        return list(FILES)

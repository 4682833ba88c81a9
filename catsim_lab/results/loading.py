"""Opening a results folder. Reading results never runs any code of the study's."""

from dataclasses import fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from catsim_lab.errors import InputError, suggestion
from catsim_lab.results.blocks import Block, Failure, read_blocks
from catsim_lab.results.manifest import Manifest
from catsim_lab.results.schemas import SCHEMAS
from catsim_lab.results.summary import Summary, summarise
from catsim_lab.tables import read_table, to_frame

if TYPE_CHECKING:
    import pandas as pd


class Results:
    """A study's results. Each table is read into a DataFrame when it is first asked for."""

    def __init__(self, folder: str | Path, summary: Summary | None = None) -> None:
        self.folder = Path(folder)
        self.manifest = Manifest.read(self.folder)
        self._summary = summary

    def __repr__(self) -> str:
        state = "" if self.finished else ", unfinished"
        return (
            f"<Results of '{self.manifest.name}' in {self.folder}: {len(self.manifest.conditions)} conditions{state}>"
        )

    @cached_property
    def examinees_done(self) -> int:
        return sum(piece.stop - piece.start for block in self._blocks for piece in block.pieces)

    @cached_property
    def _blocks(self) -> list[Block]:
        """Until a run ends, a block that names a failure may hold part of that replication."""
        return [block for block in read_blocks(self.folder) if not block.failures]

    @property
    def examinees_planned(self) -> int:
        return sum(outline.examinees for outline in self.manifest.conditions)

    @property
    def finished(self) -> bool:
        """Whether every replication is there, or has failed."""
        failed = self.manifest.failed
        lost = sum(outline.size * len(failed.get(outline.condition, [])) for outline in self.manifest.conditions)
        return self.manifest.finished and self.examinees_done + lost == self.examinees_planned

    @property
    def metrics(self) -> Summary:
        """The summary and the breakdowns as plain columns, from the blocks that are in the folder."""
        if self._summary is None:
            self._summary = summarise(self.folder, self.manifest, self._blocks)
        return self._summary

    @cached_property
    def summary(self) -> "pd.DataFrame":
        """A row per condition and metric, with the factors."""
        return to_frame(self.metrics.overall).astype({"estimate": float, "mcse": float})

    @cached_property
    def breakdowns(self) -> "pd.DataFrame":
        """A row per condition, slice and metric."""
        return to_frame(self.metrics.breakdowns).astype({"estimate": float, "mcse": float})

    @cached_property
    def conditions(self) -> "pd.DataFrame":
        return to_frame([{"condition": each.condition, **each.levels} for each in self.manifest.conditions])

    @cached_property
    def failures(self) -> "pd.DataFrame":
        """A row per failed replication."""
        names, path = [each.name for each in fields(Failure)], self.folder / "failures.csv"
        table = read_table(path, expect=names) if path.exists() else None
        columns = {name: np.empty(0, str) if table is None else table.text(name) for name in names}
        return to_frame(columns).astype({"replication": int})

    @cached_property
    def examinees(self) -> "pd.DataFrame":
        return self.table("examinees")

    @cached_property
    def responses(self) -> "pd.DataFrame":
        return self.table("responses")

    @cached_property
    def items(self) -> "pd.DataFrame":
        return self.table("items")

    @cached_property
    def traits(self) -> "pd.DataFrame":
        return self.table("traits")

    @cached_property
    def estimates(self) -> "pd.DataFrame":
        return self.table("estimates")

    def table(self, name: str, columns: list[str] | None = None, **where: Any) -> "pd.DataFrame":
        """Part of a table, without reading the rest: `table("responses", replication=1, examinee=[1, 2])`.

        Rows come in the order of the conditions, replications and examinees.
        """
        import pyarrow.dataset as ds

        if name not in SCHEMAS:
            raise InputError(f"There is no table '{name}'. {suggestion(name, SCHEMAS)}")
        schema = SCHEMAS[name]
        for column in (*where, *(columns or ())):
            if column not in schema.names:
                raise InputError(f"The table {name} has no column '{column}'. {suggestion(column, schema.names)}")
        wanted = ds.scalar(True)
        for column, values in where.items():
            wanted &= ds.field(column).isin(
                np.atleast_1d(values).astype(str if schema.field(column).type == "string" else object).tolist()
            )
        keys = [
            key
            for key in ("condition", "replication", "examinee")
            if key in schema.names and not schema.field(key).nullable
        ]
        files = sorted(map(str, (self.folder / name).glob("[!.]*.parquet")))
        frame = (
            ds.dataset(files, schema=schema)
            .to_table(list(dict.fromkeys([*keys, *(columns or schema.names)])), wanted)
            .to_pandas()
        )
        order = {outline.condition: place for place, outline in enumerate(self.manifest.conditions)}
        codes, labels = frame["condition"].factorize()
        ranks = np.array([order.get(label, -1) for label in labels], int)[codes]
        rows = np.lexsort([*(frame[key] for key in keys[:0:-1]), ranks])
        return frame.iloc[rows].reset_index(drop=True)[columns or schema.names]


def load(folder: str | Path) -> Results:
    """Opens the results that a run has written."""
    return Results(folder)

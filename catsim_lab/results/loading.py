"""Opening a results folder. Reading results never runs any code of the study's."""

from dataclasses import fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from catsim_lab.errors import InputError, suggestion
from catsim_lab.results.blocks import Block, Failure, read_blocks
from catsim_lab.results.manifest import Manifest
from catsim_lab.results.parquet import readable
from catsim_lab.results.schemas import SCHEMAS, WHOLE_STUDY
from catsim_lab.results.status import status_columns
from catsim_lab.results.summary import Summary, summarise
from catsim_lab.tables import to_frame
from catsim_lab.tables.delimited import read_delimited
from catsim_lab.tables.storage import as_path, for_arrow, reaching

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow.dataset as ds


class Results:
    """A study's results. Each table is read into a DataFrame when it is first asked for."""

    def __init__(self, folder: str | Path, summary: Summary | None = None) -> None:
        self.folder = as_path(folder)
        with reaching(self.folder):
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
    def _receipted(self) -> list[Block]:
        current = {(each.condition, each.fingerprint): each.examinees for each in self.manifest.conditions}
        return [
            block
            for block in read_blocks(self.folder)
            if all(piece.stop <= current.get((piece.condition, piece.fingerprint), 0) for piece in block.pieces)
        ]

    @cached_property
    def status(self) -> "pd.DataFrame":
        """A row per condition: its examinees who are `planned`, `done`, `failed` and `missing`."""
        return to_frame(status_columns(self.manifest, self._receipted))

    @cached_property
    def _blocks(self) -> list[Block]:
        """Until a run ends, a block that names a failure may hold part of that replication."""
        return [block for block in self._receipted if not block.failures]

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
        if path.exists():
            table = read_delimited(str(path), path.read_bytes(), names, True)
            columns = {name: table.text(name) for name in names}
        else:
            found = [failure for block in self._receipted for failure in block.failures]
            columns = {name: np.array([getattr(each, name) for each in found], str) for name in names}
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
    def events(self) -> "pd.DataFrame":
        return self.table("events")

    @cached_property
    def estimates(self) -> "pd.DataFrame":
        return self.table("estimates")

    def dataset(self, name: str) -> "ds.Dataset":
        """A table as a pyarrow dataset, of the files that count."""
        import pyarrow.dataset as ds

        # Format 1 had another name for the file of no block.
        whole = [file for file in (WHOLE_STUDY, f"{name}.parquet") if (self.folder / name / file).exists()]
        files = [
            *(self.folder / name / file for file in whole),
            *(each.file(self.folder, name) for each in self._blocks if name in each.sizes),
        ]
        return ds.dataset([for_arrow(file)[0] for file in files], SCHEMAS[name], filesystem=for_arrow(self.folder)[1])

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
        with readable(self.folder / name):
            frame = (
                self.dataset(name)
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

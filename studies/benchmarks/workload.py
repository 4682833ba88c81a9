"""Workloads: study files, the tables that they name, and their goals."""

import json
import shutil
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
WORKLOADS = HERE / "workloads"

Study = dict[str, Any]


class MissingDataError(Exception):
    """A workload names a table that is neither beside it nor in the data folder."""


@dataclass(frozen=True)
class Goal:
    """A table of goals.toml, which describes the fields."""

    against: list[str]
    set_by: list[str]
    ratio: float
    memory_mb: float
    files: int | None = None


def read_goals() -> dict[str, Goal]:
    tables = tomllib.loads((HERE / "goals.toml").read_text(encoding="utf-8"))
    return {name: Goal(**table) for name, table in tables.items()}


def read_study(name: str, data: Path | None, scale: float) -> Study:
    """The workload's settings, with `scale` times the examinees and the full path of each table."""

    def locate(file: Path) -> str:
        for folder in (WORKLOADS, data):
            if folder is not None and (folder / file.name).is_file():
                return str((folder / file.name).resolve())
        raise MissingDataError(f"needs {file.name} from TestDesign's examples; give its folder as --data")

    study = _map_tables(tomllib.loads((WORKLOADS / f"{name}.toml").read_text(encoding="utf-8")), locate)
    study["examinees"]["n"] = max(1, round(study["examinees"]["n"] * scale))
    return study


def stage(study: Study, folder: Path) -> Path:
    """Write the study into `folder` beside copies of its tables, and return its file."""

    def copy(file: Path) -> str:
        shutil.copyfile(file, folder / file.name)
        return file.name

    path = folder / "study.toml"
    path.write_text("\n".join(_toml_pairs(_map_tables(study, copy))) + "\n", encoding="utf-8")
    return path


def _map_tables(value: Any, change: Callable[[Path], str]) -> Any:
    if isinstance(value, dict):
        return {key: _map_tables(entry, change) for key, entry in value.items()}
    if isinstance(value, list):
        return [_map_tables(entry, change) for entry in value]
    return change(Path(value)) if isinstance(value, str) and value.endswith(".csv") else value


def _toml_pairs(table: dict[str, Any]) -> list[str]:
    return [f"{_toml(key)} = {_toml(value)}" for key, value in table.items()]


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(_toml_pairs(value)) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    # TOML spells strings, finite numbers and booleans as JSON does.
    return json.dumps(value, ensure_ascii=False, allow_nan=False)

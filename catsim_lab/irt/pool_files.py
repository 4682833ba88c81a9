"""Reading and writing pools."""

from pathlib import Path
from typing import Any

import numpy as np

from catsim_lab.arrays import Array
from catsim_lab.errors import InputError, suggestion
from catsim_lab.irt import peer_layouts
from catsim_lab.irt.layouts import NATIVE, Layout, Sheet
from catsim_lab.irt.parameters import model_name
from catsim_lab.irt.pool import Pool
from catsim_lab.tables import Table, as_table, write_csv

FORMATS = {"native": NATIVE, "testdesign": peer_layouts.TESTDESIGN}

_ID_COLUMNS = ("id", "item", "item_id", "itemid", "item id", "")


def layout_of(format: str) -> Layout:
    if format.lower() not in FORMATS:
        raise InputError(f"there is no pool format '{format}'. {suggestion(format, FORMATS)}")
    return FORMATS[format.lower()]


def read_pool(
    source: Any, *, D: float | None = None, format: str = "native", model: str | None = None, attributes: Any = None
) -> Pool:
    """A pool from a file, a DataFrame or a mapping of columns.

    D is never guessed: it is given here, stands in a column `D`, or follows from the format.
    `model` serves the items whose row names none. `attributes` is a second table, matched by id.
    `stimulus` names the column that groups items into sets, and `stimuli` is a table of the sets' attributes.
    """
    layout = layout_of(format)
    table = as_table(source, name="the pool", expect=layout.expect)
    if not len(table):
        raise InputError(f"{table.source} has no items. Add a row per item below the header.")
    sheet = Sheet(table)
    ids, models = sheet.text(*_ID_COLUMNS), sheet.text("model")
    if "" in sheet.rest:
        sheet.take("")
    models = np.full(len(table), "") if models is None else models
    if model and not (models == "").any() and any(model_name(name) != model_name(model) for name in models):
        raise InputError(f"{table.place(column='model')} names other models than '{model}'. Keep one of the two.")
    models = np.array([model_name(name or model or "") for name in models.tolist()])
    scaling = _scaling(sheet, D, layout)
    given = {"model": models} | layout.read(sheet, models)
    if np.isnan(scaling).all() and not (given["model"] == "nominal").all():
        raise InputError(
            f"{table.source}: the scaling constant D is not stated. Give D = 1 for the logistic metric or "
            "D = 1.702 for the normal metric, add a column D, or declare the pool's `format`."
        )
    pool = Pool(
        D=scaling,
        ids=ids,
        attributes={name: table.values(name) for name in sheet.rest},
        place=lambda row, name: table.place(row, table.find(name)),
        **given,
    )
    pool = pool if attributes is None else _with_attributes(pool, attributes, table)
    return with_stimuli(pool, stimulus, stimuli)


def _with_attributes(pool: Pool, attributes: Any, table: Table) -> Pool:
    more = matched(as_table(attributes, name="the attributes", expect=("id",)), _ID_COLUMNS, pool.ids, "item")
    known = {name.lower() for name in pool.attributes}
    if twice := [name for name in more if name.lower() in known]:
        raise InputError(f"The column '{twice[0]}' is in both {table.source} and its attributes. Keep one.")
    return pool.replace(attributes=pool.attributes | more)


def with_stimuli(pool: Pool, column: str | None, source: Any) -> Pool:
    """The pool with `column` as its column `stimulus`, and each stimulus's attributes as `stimulus.NAME`."""
    if column is not None:
        pool = pool.replace(attributes=pool.attributes | {"stimulus": pool.labels(column)})
    if source is None:
        return pool
    keys = (*([column] if column else []), "stimulus", "stid", "id")
    names, stimulus_of = pool.stimuli
    more = {}
    for name, values in matched(as_table(source, name="the stimuli", expect=keys), keys, names, "stimulus").items():
        more[f"stimulus.{name}"] = np.where(
            stimulus_of < 0, np.nan if values.dtype.kind == "f" else "", values[stimulus_of]
        )
    return pool.replace(attributes=pool.attributes | more)


def _scaling(sheet: Sheet, D: float | None, layout: Layout) -> Array:
    table = sheet.table
    # Only a capital D is the constant, and only in the native layout: a small d has other meanings.
    if layout is not NATIVE or "D" not in sheet.rest:
        return np.array([D if D is not None else layout.D or np.nan])
    column = sheet.numbers("D")
    if (column < 1).any():
        raise InputError(
            f"{table.place(int((column < 1).argmax()), 'D')}: a scaling constant is not below 1. "
            "If this column holds upper asymptotes, rename it to u."
        )
    if D is not None and (differs := np.abs(column - D) > 1e-9).any():
        row = int(differs.argmax())
        raise InputError(f"{table.place(row, 'D')} says {column[row]:g}, but D = {D:g} was given. Keep one.")
    return column if D is None else np.array([D])


def matched(table: Table, keys: tuple[str, ...], ids: Array, unit: str) -> dict[str, Array]:
    """The table's other columns, with their rows in the order of `ids`."""
    key = table.require(*keys)
    rows: dict[str, int] = {}
    for row, name in enumerate(table.text(key).tolist()):
        if rows.setdefault(name, row) != row:
            raise InputError(f"{table.place(row, key)}: the {unit} '{name}' has two rows. Remove one.")
    for name in ids.tolist():
        if name not in rows:
            raise InputError(f"{table.source} has no row for the {unit} '{name}'. Add one.")
    order = [rows[name] for name in ids.tolist()]
    return {name: table.values(name)[order] for name in table.columns if name not in (key, "")}


def write_pool(pool: Pool, path: str | Path, *, format: str = "native") -> None:
    """Writes a CSV file that gives the same probabilities under the format's own D."""
    layout = layout_of(format)
    columns = layout.write(pool)
    write_csv(path, columns if layout is peer_layouts.TESTDESIGN else columns | pool.attributes)

"""Reading and writing pools."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from catsim_lab.arrays import Array
from catsim_lab.errors import InputError, suggestion
from catsim_lab.irt.layouts import ID_COLUMNS, NATIVE, PARAMETER_NAME, Layout, Sheet
from catsim_lab.irt.parameters import model_name
from catsim_lab.irt.peer_layouts import PEERS
from catsim_lab.irt.pool import Pool
from catsim_lab.tables import Table, as_table, read_table, replacing, write_csv
from catsim_lab.tables.numerals import number

FORMATS = {"native": NATIVE} | PEERS


def layout_of(format: str) -> Layout:
    if format.lower() not in FORMATS:
        raise InputError(f"there is no pool format '{format}'. {suggestion(format, FORMATS)}")
    return FORMATS[format.lower()]


def read_pool(
    source: Any,
    *,
    D: float | None = None,
    format: str = "native",
    model: str | None = None,
    attributes: Any = None,
    stimulus: str | None = None,
    stimuli: Any = None,
) -> Pool:
    """A pool from a file, a DataFrame or a mapping of columns; for catr and catsim, also from an array.

    D is never guessed: it is given here, stands in a column `D`, or follows from the format.
    `model` serves the items whose row names none. `attributes` is a second table, matched by id.
    `stimulus` names the column that groups items into sets, and `stimuli` is a table of the sets' attributes.
    """
    layout = layout_of(format)
    table = _table(source, layout)
    if layout.fixed_D and D not in (None, layout.D):
        raise InputError(
            f"{table.source}: D = {D:g} was given, but {format} has no scaling constant: its slopes are always "
            "in the logistic metric. Remove D."
        )
    if not len(table):
        raise InputError(f"{table.source} has no items. Add a row per item below the header.")
    sheet = Sheet(table)
    ids, models = sheet.text(*ID_COLUMNS), sheet.text("model")
    if "" in sheet.rest:
        sheet.take("")
    models = np.full(len(table), "") if models is None else models
    if model and not (models == "").any() and any(model_name(name) != model_name(model) for name in models):
        raise InputError(f"{table.place(column='model')} names other models than '{model}'. Keep one of the two.")
    models = np.array([model_name(name or model or "") for name in models.tolist()])
    scaling = _scaling(sheet, D, layout)
    given = {"model": models} | layout.read(sheet, models)
    if layout is not NATIVE and (unread := next(filter(PARAMETER_NAME.fullmatch, sheet.rest), None)):
        raise InputError(
            f"{table.place(column=unread)} looks like a parameter, but {format} has no such one here. "
            "Correct the `format`, or rename the column if it is an attribute."
        )
    if np.isnan(scaling).all() and not (given["model"] == "nominal").all():
        raise InputError(
            f"{table.source}: the scaling constant D is not stated. Give D = 1 for the logistic metric or "
            "D = 1.702 for the normal metric, add a column D, or declare the pool's `format`."
        )
    pool = Pool(
        D=scaling,
        ids=ids,
        attributes={name: table.values(name) for name in sheet.rest} | given.pop("attributes", {}),
        place=lambda row, name: table.place(row, table.find(name)),
        **given,
    )
    return with_stimuli(pool if attributes is None else _with_attributes(pool, attributes, table), stimulus, stimuli)


def _table(source: Any, layout: Layout) -> Table:
    """The source as a table. In a positional layout, a first row with a number in it is an item."""
    if layout.positional and isinstance(source, np.ndarray) and source.ndim in (1, 2):
        source = dict(enumerate(np.atleast_2d(source.T), 1))
    if not (layout.positional and isinstance(source, str | os.PathLike)):
        return as_table(source, name="the pool", expect=layout.expect)
    try:
        table = read_table(os.fspath(source), expect=layout.expect)
    except InputError:
        bare = read_table(os.fspath(source), header=False)
        if not any(_is_number(bare.text(name)[0]) for name in bare.columns):
            raise
        return bare
    # pandas numbers unnamed columns from 0, but only the blank above its index shows that they are no item.
    counted = tuple(map(str, range(len(table.columns))))
    if table.columns == counted:
        raise InputError(
            f"{table.source}: the row {', '.join(counted)} could be a header or an item. "
            "Remove it, or write the item's 0 as 0.0."
        )
    # A lone line is not split at its spaces.
    numeric = any(map(_is_number, table.columns if len(table) else " ".join(table.columns).split()))
    return read_table(os.fspath(source), header=False) if numeric and table.columns != ("", *counted[:-1]) else table


def _is_number(text: str) -> bool:
    value = number(text)
    return value is not None and not np.isnan(value)


def _with_attributes(pool: Pool, attributes: Any, table: Table) -> Pool:
    more = matched(as_table(attributes, name="the attributes", expect=("id",)), ID_COLUMNS, pool.ids, "item")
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


def write_pool(pool: Pool, path: str | Path, *, format: str = "native") -> list[Path]:
    """Writes a CSV file that gives the same probabilities under the format's own D, and returns the paths written.

    Attributes and ids that the layout has no room for go to a second file, NAME_attributes.csv, which
    `read_pool` takes as `attributes`. Raises InputError, before writing, for items that the layout cannot hold.
    """
    layout, path = layout_of(format), Path(path)
    columns = layout.write(pool)
    ids = next((columns[name] for name in ("id", "ID", "") if name in columns), np.arange(1, len(pool) + 1).astype(str))
    own = {"id": ids} | ({} if (ids == pool.ids).all() else {"original_id": pool.ids})
    apart = {name: values for name, values in pool.attributes.items() if not layout.holds(pool, name)}
    if clash := [name for name in apart if name.lower() in (*own, "")]:
        raise InputError(f"{path}: the attribute '{clash[0]}' would be taken for the items' ids. Rename it.")
    columns |= {name: values for name, values in pool.attributes.items() if name not in apart}
    with replacing(path) as temporary:
        write_csv(temporary, columns)
        if layout.header:
            rows = temporary.read_bytes().partition(b"\n")[2]
            temporary.write_bytes(f"{layout.header(columns)}\n".encode() + rows)
    if len(own | apart) == 1:
        return [path]
    beside = path.with_name(f"{path.stem}_attributes.csv")
    write_csv(beside, own | apart)
    return [path, beside]

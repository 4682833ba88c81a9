"""How a pool's parameters lie in a table: the native layout, and what every layout shares."""

import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from catsim_lab.arrays import Array, Floats
from catsim_lab.errors import InputError
from catsim_lab.irt.parameters import DICHOTOMOUS
from catsim_lab.irt.pool import Pool
from catsim_lab.tables import Table

ID_COLUMNS = ("id", "item", "item_id", "itemid", "item id", "")
PARAMETER_NAME = re.compile(r"[a-dgu]|guess(ing)?|upper|([a-d]|ak|tau|slope|intercept)[_. ]?\d+", re.IGNORECASE)


class Sheet:
    """A pool's table. The columns that no parameter is taken from are the attributes."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.rest = list(table.columns)

    def take(self, *names: str) -> str | None:
        """The name of the first of these columns that is still there."""
        found = self.table.select(self.rest).find(*names)
        if found is not None:
            self.rest.remove(found)
        return found

    def numbers(self, *names: str) -> Floats:
        found = self.take(*names)
        return np.full(len(self.table), np.nan) if found is None else self.table.numbers(found)

    def text(self, *names: str) -> Array | None:
        found = self.take(*names)
        return None if found is None else self.table.text(found)

    def refuse(self, bad: Array | np.bool_, column: str | None, advice: str) -> None:
        """Raises InputError at the first bad row, if there is one."""
        if bad.any():
            raise InputError(f"{self.table.place(int(bad.argmax()), column)}: {advice}.")

    def numbered(self, stem: str, first: int = 1) -> Floats:
        """The columns stem1, stem2, … as a matrix."""
        pattern = re.compile(rf"(?:{stem})[_. ]?(\d{{1,3}})", re.IGNORECASE)
        found = {int(match[1]): name for name in self.rest if (match := pattern.fullmatch(name))}
        if sorted(found) != list(range(first, first + len(found))):
            raise InputError(
                f"{self.table.source}: the columns {', '.join(found.values())} must be numbered "
                f"from {first} without gaps. Add or rename a column."
            )
        columns = [self.numbers(found[number]) for number in sorted(found)]
        return np.column_stack(columns) if columns else np.empty((len(self.table), 0))


class Layout(NamedTuple):
    """`read(sheet, models)` gives arguments of `Pool`; `models` holds each item's stated model or a blank.

    `write(pool)` gives the parameter columns. `D` is the constant that the layout implies, and `fixed_D`
    says that its program has no other. A `positional` layout needs no header. `holds(pool, name)` says whether
    an attribute can stand in the pool's own file. `header(names)` gives a first line to replace the usual one.
    """

    read: Callable[[Sheet, Array], dict[str, Any]]
    write: Callable[[Pool], dict[str, Array]]
    D: float | None
    expect: tuple[str, ...]
    fixed_D: bool = False
    positional: bool = False
    holds: Callable[[Pool, str], bool] = lambda pool, name: False
    header: Callable[[Iterable[str]], str] | None = None


def spread(stem: str, matrix: Floats, first: int = 1) -> dict[str, Array]:
    """A matrix as the columns stem1, stem2, …, without those at the end that are blank."""
    width = int(np.flatnonzero(~np.isnan(matrix).all(axis=0)).max(initial=-1)) + 1
    return {f"{stem}{first + k}": matrix[:, k] for k in range(width)}


# An unread parameter would pass for an attribute, and the items would silently be others.
_FOREIGN = {
    r"d": "could be an upper asymptote (catR, catsim), an intercept (mirt) or a step offset (xxIRT). "
    "Declare the pool's `format`, or rename it: u for an upper asymptote, D for the scaling constant",
    r"d[_.]?\d": "could be an intercept (mirt) or a step offset (xxIRT). Declare the pool's `format`",
    r"par1": 'belongs to the layout of TestDesign. Declare format = "testdesign"',
    r"alphaj|deltaj1|betaj1": 'belongs to the layout of catR. Declare format = "catr"',
}
_OTHER_NAMES = {"a": ("discrimination", "slope", "alpha"), "c": ("g", "guess", "guessing"), "u": ("upper",)}


def unreserved(pool: Pool, name: str) -> bool:
    """Whether a column of this name is read back as an attribute."""
    taken = name.lower() in ("id", "model", "") or re.fullmatch("|".join(_FOREIGN), name, re.IGNORECASE)
    return not (taken or PARAMETER_NAME.fullmatch(name))


def _read_native(sheet: Sheet, models: Array) -> dict[str, Any]:
    table = sheet.table
    for name in sheet.rest:
        for pattern, advice in _FOREIGN.items():
            if re.fullmatch(pattern, name, re.IGNORECASE):
                raise InputError(f"{table.place(column=name)} {advice}.")
    for name, others in _OTHER_NAMES.items():
        if table.find(name) is None and (other := table.find(*others)):
            raise InputError(f"{table.place(column=other)} looks like the parameter {name}. Rename it to {name}.")
    given: dict[str, Any] = {name: sheet.numbers(name) for name in "abcu"}
    given |= {"steps": sheet.numbered("b"), "tau": sheet.numbered("tau")}
    return given | {"slopes": sheet.numbered("slope"), "intercepts": sheet.numbered("intercept")}


def _write_native(pool: Pool) -> dict[str, Array]:
    dichotomous = np.isin(pool.model, DICHOTOMOUS)
    columns: dict[str, Array] = {"id": pool.ids, "model": pool.model, "D": pool.D}
    columns["a"] = np.where(pool.model == "nominal", np.nan, pool.a)
    if dichotomous.any():
        columns |= {name: np.where(dichotomous, pool.column(name), np.nan) for name in "bcu"}
    columns |= spread("b", np.where(dichotomous[:, None], np.nan, pool.steps))
    return columns | spread("slope", pool.slopes) | spread("intercept", pool.intercepts)


NATIVE = Layout(_read_native, _write_native, None, ("id", "model", "a", "b", "c", "b1"), holds=unreserved)

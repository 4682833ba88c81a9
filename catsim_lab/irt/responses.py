"""Recorded answers, from a wide or a long table."""

from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

import numpy as np

from catsim_lab.arrays import Array, Floats, Ints, padded
from catsim_lab.errors import InputError, suggestion
from catsim_lab.irt.pool import Pool
from catsim_lab.tables import Table, as_table

ID_COLUMNS = ("examinee", "id", "")
ALWAYS_ATTRIBUTES = ("group", "true_theta", "prior_mean", "prior_sd", "start_theta")


@dataclass(frozen=True, eq=False)
class Responses:
    """A row per examinee, in input order. Answers are packed to the left, and item −1 pads the rest."""

    ids: Array
    items: Ints
    scores: Ints
    attributes: dict[str, Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.ids)

    def by_item(self, rows: Ints, pool_size: int) -> Ints:
        """These examinees' scores with a column per pool item, and −1 where they gave none."""
        table = np.full((len(rows), pool_size + 1), -1, np.int8)
        table[np.arange(len(rows))[:, None], self.items[rows]] = self.scores[rows]
        return table[:, :pool_size]


def read_responses(source: Any, pool: Pool, *, id: str | None = None, keep: tuple[str, ...] = ()) -> Responses:
    """Answers to the pool's items from a file, a DataFrame, a mapping of columns or a matrix in pool order.

    A wide table has a column per item; a long one has `examinee, item, score`. `id` names the column
    of examinee ids, and `keep` any columns that are attributes although they look like scores.
    """
    if not isinstance(pool, Pool):
        raise InputError("Give the responses and then a pool, such as one from read_pool.")
    if isinstance(source, np.ndarray | list):
        matrix = np.atleast_2d(np.asarray(source, dtype=float))
        if matrix.shape[1:] != (len(pool),):
            raise InputError(f"The scores have shape {matrix.shape}. Give a column for each of {len(pool)} items.")
        source = dict(zip(pool.ids.tolist(), matrix.T, strict=True))
        source |= {} if "examinee" in source else {"examinee": np.arange(1, len(matrix) + 1)}
    expect = (*([id] if id else []), "examinee", "item", "score", *pool.ids[:2000].tolist())
    table = as_table(source, name="the responses", expect=expect)
    if not len(table):
        raise InputError(f"{table.source} has no answers. Add a row per examinee below the header.")
    names = {item.casefold(): row for row, item in enumerate(pool.ids.tolist())}
    names |= {item: row for row, item in enumerate(pool.ids.tolist())}
    id_column = table.require(id) if id else table.find(*(name for name in ID_COLUMNS if name not in names))
    kept = {name.casefold() for name in (*keep, *ALWAYS_ATTRIBUTES)}
    if table.find("item") is not None and "item" not in names:
        return _from_long(table, pool, names, id_column or table.require("examinee"), kept)
    return _from_wide(table, pool, names, id_column, kept)


def _checked(table: Table, column: str, scores: Floats, top: Ints) -> Floats:
    wrong = ~np.isnan(scores) & ((scores < 0) | (scores > top) | (scores != np.floor(scores)))
    if wrong.any():
        row = int(wrong.argmax())
        raise InputError(
            f"{table.place(row, column)}: {scores[row]:g} is no score of this item, which is scored from 0 to "
            f"{np.broadcast_to(top, scores.shape)[row]}. Start scores at 0, and leave missing answers blank."
        )
    return scores


def _from_wide(table: Table, pool: Pool, names: dict[str, int], id_column: str | None, kept: set[str]) -> Responses:
    columns: dict[int, str] = {}
    others = []
    for column in table.columns:
        item = names.get(column, names.get(column.casefold()))
        if column == id_column or (column == "" and item is None):
            continue
        if item is None:
            others.append(column)
        elif columns.setdefault(item, column) != column:
            raise InputError(f"{table.place(column=column)} repeats the item '{pool.ids[item]}'. Remove one.")
    attributes = {column: table.values(column) for column in others}
    digits = ["", "NA", *map(str, range(pool.most_categories))]
    absent = np.delete(pool.ids, list(columns)).tolist()
    for column in others if absent else ():
        # With items unaccounted for, such a column may be one of them, misspelt.
        like_scores = np.isin(table.text(column), digits).mean() >= 0.5 or get_close_matches(column, absent, 1, 0.8)
        if not columns or (like_scores and column.casefold() not in kept):
            raise InputError(
                f"{table.place(column=column)} is no item of the pool. {suggestion(column, pool.ids)} "
                "The header must hold the pool's ids; remove other columns of scores."
            )
    if not columns:
        raise InputError(f"{table.source} has no item columns. Add a column per item, named by its id.")
    given = np.empty((len(columns), len(table)), np.int8)
    for target, (item, column) in zip(given, columns.items(), strict=True):
        target[:] = np.nan_to_num(_checked(table, column, table.numbers(column), pool.n_categories[item] - 1), nan=-1)
    order = np.argsort(given.T < 0, axis=1, kind="stable")[:, : (given >= 0).sum(axis=0).max()]
    scores = np.take_along_axis(given.T, order, axis=1)
    items = np.where(scores < 0, -1, np.array(list(columns), np.int32)[order])
    ids = np.arange(1, len(table) + 1).astype(str) if id_column is None else table.text(id_column)
    return Responses(ids, items, scores, attributes)


def _from_long(table: Table, pool: Pool, names: dict[str, int], id_column: str, kept: set[str]) -> Responses:
    item_column, score_column = table.require("item"), table.require("score")
    labels, codes = np.unique(table.text(item_column), return_inverse=True)
    item = np.array([names.get(label, names.get(label.casefold(), -1)) for label in labels.tolist()])[codes]
    if (item < 0).any():
        row = int(item.argmin())
        label = labels[codes[row]]
        raise InputError(
            f"{table.place(row, item_column)}: the pool has no item '{label}'. {suggestion(label, pool.ids)}"
        )
    score = _checked(table, score_column, table.numbers(score_column), pool.n_categories[item] - 1)
    people = table.text(id_column)
    if (people == "").any():
        raise InputError(f"{table.place(int((people == '').argmax()), id_column)}: the id is blank. Fill it in.")
    _, first, codes = np.unique(people, return_index=True, return_inverse=True)
    examinee, first = np.argsort(np.argsort(first))[codes], np.sort(first)
    rows = np.flatnonzero(~np.isnan(score))
    rows = rows[np.lexsort((item[rows], examinee[rows]))]
    if (again := (np.diff(examinee[rows]) == 0) & (np.diff(item[rows]) == 0)).any():
        row = int(rows[again.argmax() + 1])
        raise InputError(
            f"{table.place(row)}: '{people[row]}' answers the item '{pool.ids[item[row]]}' twice. Keep one answer."
        )
    counts = np.bincount(examinee[rows], minlength=len(first))
    items, scores = padded(item[rows].astype(np.int32), counts), padded(score[rows].astype(np.int8), counts)
    attributes = {}
    for column in set(table.columns) - {id_column, item_column, score_column}:
        values, filled = table.values(column), np.flatnonzero(table.text(column) != "")
        own = values[first]
        own[examinee[filled]] = values[filled]
        differs = filled[(values[filled] != own[examinee[filled]]) & (values[filled] == values[filled])]
        if not len(differs):
            attributes[column] = own
        elif column.casefold() in kept:
            row = int(differs[0])
            raise InputError(f"{table.place(row, column)}: '{people[row]}' has several values. Give each examinee one.")
    return Responses(people[first], items, scores, dict(sorted(attributes.items())))

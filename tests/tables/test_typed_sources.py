"""Workbooks, Parquet files and tables in memory, and what a Table does with their cells."""

import pickle

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from catsim_lab.errors import InputError
from catsim_lab.tables import as_table, read_table


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def column(*values):
    return as_table({"x": values}, name="pool")


def test_a_sheet_with_margins_and_a_title(tmp_path):
    rows = [[], [None, "Pool"], [], [None, "id", "a"], [None, 7, 1.234], [], [None, "001", "0,5"]]
    path = workbook(tmp_path / "pool.xlsx", items=rows)
    table = read_table(path)
    assert table.columns == ("id", "a")
    assert table.text("id").tolist() == ["7", "001"]
    assert table.numbers("a").tolist() == [1.234, 0.5]
    assert table.place(1, "a") == f"{path}, row 7, column 'a'"


def test_a_spreadsheet_error_is_not_a_blank(tmp_path):
    table = read_table(workbook(tmp_path / "pool.xlsx", items=[["a", "c"], [1, "#N/A"], [2, "#DIV/0!"]]))
    with pytest.raises(InputError, match="row 3, column 'c': '#DIV/0!'"):
        table.numbers("c")


def test_expected_names_choose_the_sheet(tmp_path):
    path = workbook(tmp_path / "pool.xlsx", notes=[["Read me"]], items=[["ID", "b"], ["x", 1]])
    table = read_table(path, expect=["id", "b"])
    assert table.place(0) == f"{path}, sheet 'items', row 2"
    with pytest.raises(InputError, match=r"several sheets.*notes, items"):
        read_table(path)
    with pytest.raises(InputError, match="is empty"):
        read_table(workbook(tmp_path / "empty.xlsx"))


@pytest.mark.parametrize("saved", [False, True])
def test_frames_and_parquet(tmp_path, saved):
    frame = pd.DataFrame(
        {
            "a": [2.0, np.nan],
            "a.se": pd.array([2**60 + 1, None], dtype="Int64"),
            "area": pd.Categorical([" NA ", None], categories=["unused", " NA "]),
            "on": [True, False],
            "none": [None, None],
        },
        index=["001", "002"],
    )
    frame.to_parquet(tmp_path / "pool.parquet")
    table = as_table(tmp_path / "pool.parquet" if saved else frame, name="pool")
    assert [(name, *table.text(name)) for name in table.columns] == [
        ("", "001", "002"),
        ("a", "2", ""),
        ("a.se", str(2**60 + 1), ""),
        ("area", "NA", ""),
        ("on", "true", "false"),
        ("none", "", ""),
    ]
    assert np.isnan(table.numbers("area")).all()
    frame.iloc[:0].to_parquet(tmp_path / "none.parquet")
    assert len(read_table(tmp_path / "none.parquet").numbers("a")) == 0


def test_which_indexes_become_columns():
    frame = pd.DataFrame({"id": ["x", "y"], "b": [0, 1]})
    for source in (frame, frame.set_index("id"), frame.set_index("id", drop=False)):
        assert as_table(source, name="pool").columns == ("id", "b")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"a": [1, 2], "b": [1]}, "column 'b' has 1 values"),
        ({"a": 1.5}, "give a list"),
        ({"a": np.zeros((2, 2))}, "give a list"),
        ({"a": [1], "a ": [2]}, "more than one column"),
        ({}, "no columns"),
        ([1, 2], "must be a path"),
    ],
)
def test_refusals_in_memory(source, message):
    with pytest.raises(InputError, match=message):
        as_table(source, name="pool")


def test_finding_and_selecting_columns():
    table = as_table({" ID ": ["x"], "D": [1.7], "d": np.ones(1), "theta": [0]}, name="pool")
    assert [table.find("item", " id"), table.find("D"), table.find("d")] == ["ID", "D", "d"]
    assert table.find("c") is None
    assert as_table(table, name="other") is table
    with pytest.raises(InputError, match=r"pool has no column 'thta'\. Did you mean 'theta'"):
        table.require("thta")
    chosen = pickle.loads(pickle.dumps(table.select(["D", "id"])))
    assert (chosen.columns, len(chosen), chosen.numbers("D")[0]) == (("D", "ID"), 1, 1.7)
    with pytest.raises(AttributeError):
        table.source = "other"


def test_missing_marks():
    assert np.isnan(column("", None, np.nan, "NA", "n/a", "NaN", ".", "NULL", "#N/A").numbers("x")).all()


@pytest.mark.parametrize("value", ["inf", -np.inf, "1e999", "1_000", "0x1", "5%", "1.2.3", "-", "#DIV/0!"])
def test_what_is_not_a_number(value):
    with pytest.raises(InputError, match=r"pool, row 2, column 'x': .* is not a finite number"):
        column(1, value).numbers("x")


def test_values_are_numbers_unless_a_cell_is_a_label_or_code():
    np.testing.assert_array_equal(column("0", "0.5", "NA").values("x"), [0, 0.5, np.nan])
    for label in ("007", "x", "12345678901234567"):
        assert column(1, label).values("x").tolist() == ["1", label]


@pytest.fixture(scope="module", params=["xlsx", "parquet"])
def saved_file(request, tmp_path_factory):
    path, rows = tmp_path_factory.mktemp("saved") / f"any.{request.param}", [["id", "a"], ["x", 1.5], ["y", None]]
    if request.param == "xlsx":
        workbook(path, items=rows)
    else:
        pd.DataFrame(rows[1:], columns=rows[0]).to_parquet(path)
    return path, path.read_bytes()


@settings(max_examples=100)
@given(share=st.integers(0, 999), cut=st.sampled_from([0, 1, 1, 4, 10**6]), put=st.binary(max_size=4))
def test_any_damage_gives_a_table_or_a_message(saved_file, share, cut, put):
    path, content = saved_file
    place = len(content) * share // 1000
    path.write_bytes(content[:place] + put + content[place + cut :])
    try:
        table = read_table(path)
        assert all(len(table.values(name)) == len(table) for name in table.columns)
    except InputError as error:
        assert path.name in str(error)

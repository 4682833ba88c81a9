"""Text files as people save them give the clean file's table, or a message that names the cause."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from catsim_lab.errors import InputError
from catsim_lab.tables import limits, read_table

POOL = "id,a,b,area\n001,1.234,-0.5,Álgebra\nNA,0.8,1.25,Géométrie\n003,1.5,2,\n"
SEMICOLONS = POOL.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(content, **options):
        (tmp_path / "t.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table("t.csv", **options)

    return read


def cells(table):
    return {name: table.text(name).tolist() for name in table.columns}


FORMS = {
    "clean": POOL,
    "semicolons": SEMICOLONS,
    "tabs": POOL.replace(",", "\t"),
    "pipes": POOL.replace(",", " | "),
    "padded": POOL.replace(",", " , "),
    "declared separator": "sep=;\n" + SEMICOLONS,
    "byte-order mark": POOL.encode("utf-8-sig"),
    "utf-16": POOL.replace(",", "\t").encode("utf-16"),
    "cp1252": POOL.encode("cp1252"),
    "crlf": POOL.replace("\n", "\r\n"),
    "cr": POOL.replace("\n", "\r"),
    "titles": "Item pool\nExported,2024\n\n" + POOL,
    "padded titles": "Pool, spring, form A;;;\n;;;\n" + SEMICOLONS,
    "comments": '# one, two, three, "four\n#\n' + POOL,
    "empty rows": POOL.replace("\n", "\n\n,,,\n"),
    "empty columns": "".join(f",{line.replace(',', ',,', 1)},,\n" for line in POOL.splitlines()),
    "trailing separators": POOL.replace("\n", ",\n").replace("area,", "area"),
    "short row": POOL.replace("2,\n", "2"),
    "quoted decimal commas": POOL.replace("1.234", '"1,234"').replace("0.8", '"0,8"'),
    "unicode digits": POOL.replace("-", "−").replace("1.5", "１．５"),
    "code fence": f"```csv\n{POOL}```\n",
}


@pytest.mark.parametrize("expect", [(), ("ID", "A", "c")])
@pytest.mark.parametrize("form", FORMS)
def test_forms_of_one_pool(read, form, expect):
    table = read(FORMS[form], expect=expect)
    assert table.columns == ("id", "a", "b", "area")
    assert table.text("id").tolist() == ["001", "NA", "003"]
    assert table.numbers("a").tolist() == [1.234, 0.8, 1.5]
    assert table.numbers("b").tolist() == [-0.5, 1.25, 2]
    assert table.text("area").tolist() == ["Álgebra", "Géométrie", ""]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("  a    b\n 1.5 \t-2\n", {"a": ["1.5"], "b": ["-2"]}),
        ("a b\n0,5 1,5\n2,5 3\n", {"a": ["0,5", "2,5"], "b": ["1,5", "3"]}),
        ('"a" "b"\n"item 1" 1 2\n"item 2" 3 4\n', {"": ["item 1", "item 2"], "a": ["1", "3"], "b": ["2", "4"]}),
        ('"theta"\n"1",0.5\n"2",1\n', {"": ["1", "2"], "theta": ["0.5", "1"]}),
        (",theta\nx,0.5\ny,1\n", {"": ["x", "y"], "theta": ["0.5", "1"]}),
        ("# a b\n1 2\n3 4\n", {"a": ["1", "3"], "b": ["2", "4"]}),
        ("#,a\n#1,x\n#2,y\n", {"#": ["#1", "#2"], "a": ["x", "y"]}),
        ("theta\n0,5\n-1,25\n2\n", {"theta": ["0,5", "-1,25", "2"]}),
        ("true theta\n0.5\n1\n", {"true theta": ["0.5", "1"]}),
        ("Thetas, spring\n\ntheta\n0.5\n1\n", {"theta": ["0.5", "1"]}),
        ("area\nNumber sense\nData analysis\n", {"area": ["Number sense", "Data analysis"]}),
        ("item\nItem 1\nItem 2\n", {"item": ["Item 1", "Item 2"]}),
        ("id,tags\nx,1;2;3\ny,4;5;6\n", {"id": ["x", "y"], "tags": ["1;2;3", "4;5;6"]}),
        ("Title\nwho,1,2,3\nx,0,1,1\n", {"who": ["x"], "1": ["0"], "2": ["1"], "3": ["1"]}),
        ("id,a,b\nx\ny,1,2\nz,3,4\n", {"id": ["x", "y", "z"], "a": ["", "1", "3"], "b": ["", "2", "4"]}),
        ("id,key\nx,A\ny,B\n", {"id": ["x", "y"], "key": ["A", "B"]}),
        ("item,key\nx,A\ny,B\n", {"item": ["x", "y"], "key": ["A", "B"]}),
        ('id,size\nx,5" disk\n', {"id": ["x"], "size": ['5" disk']}),
        ("id,a\nx,1\ny,2\ntotal,7\n", {"id": ["x", "y", "total"], "a": ["1", "2", "7"]}),
        ("area\nData, chance\nShape, space\n", {"area": ["Data, chance", "Shape, space"]}),
        ("id,rule\nx,≥ 3\n", {"id": ["x"], "rule": ["≥ 3"]}),
        ("PAR1,PAR2\n", {"PAR1": [], "PAR2": []}),
    ],
)
@pytest.mark.parametrize("expect", [(), ("id", "a", "b")])
def test_layouts(read, content, expected, expect):
    assert cells(read(content, expect=expect)) == expected


def test_expected_names_find_the_header_under_a_title_as_wide_as_it(read):
    assert cells(read("Pool,spring\nid,b\nx,1\n", expect=["id", "b"])) == {"id": ["x"], "b": ["1"]}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("1 0\n0 1\n", {"1": ["1", "0"], "2": ["0", "1"]}),
        ("1,0\n0,1\n", {"1": ["1", "0"], "2": ["0", "1"]}),
        ("-0,5\n1,25\n", {"1": ["-0,5", "1,25"]}),
        ("0,5;1,5\n2,5;3,5\n", {"1": ["0,5", "2,5"], "2": ["1,5", "3,5"]}),
        ("Responses\n1,,0,\n0,,1,\n", {"1": ["1", "0"], "2": ["", ""], "3": ["0", "1"]}),
        (",,1,0\n,,0,1\n", {"1": ["", ""], "2": ["", ""], "3": ["1", "0"], "4": ["0", "1"]}),
        ("x,,\ny,1,0\nz,0,1\n", {"1": ["x", "y", "z"], "2": ["", "1", "0"], "3": ["", "0", "1"]}),
    ],
)
def test_without_a_header(read, content, expected):
    assert cells(read(content, header=False)) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "t.csv is empty"),
        (" \n,,\n", "t.csv is empty"),
        (bytes(range(256)), "not readable as text"),
        (b"PK\x03\x04broken", "not readable as a workbook"),
        (b"PAR1\x15\x00broken", "not readable as Parquet"),
        ("id,a,a\nx,1,2\n", "line 1: more than one column is called 'a'"),
        ("1,0,1\n0,1,1\n", "row of column names missing"),
        ("id,a\nx,1\ny,2,3\n", "line 3: the row has more cells"),
        ("id,a\nx,1,2,3\ny,4,5,6\n", "line 2: the row has more cells"),
        ("id,b\nx,0,5\ny,1,2\n", "line 2: the row has more cells"),
        ("id,,c\nx,y,z\nu,v,w\n", "line 2: the row has a value under a blank"),
        ('id,a\nx,1\n"y,2\nz,3\n', "line 3: a quote is not closed"),
        ('id,a\nx,1\n"y,2\n"z,3\n', "line 3: a quote is not closed"),
        ('id,a\nx,1\ny,"2', "line 3: a quote is not closed"),
        ("a b c\n1 2 3\n4   6\n", "line 3: the row is short"),
        ("id,a\nx,1\ny,2\nTotal,3\n", "line 4: the row holds totals"),
        pytest.param("a," * 200_000, "200,001 columns", id="too wide"),
    ],
)
def test_refusals(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_paths_that_hold_no_table(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="is a folder"):
        read_table(tmp_path)


@pytest.mark.parametrize("limit", ["MOST_BYTES", "MOST_COLUMNS", "MOST_CELLS"])
def test_limits(read, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 3)
    with pytest.raises(InputError, match="limit"):
        read(POOL)


def test_places_are_lines_of_the_file(read):
    table = read('Title\n\nid,a,note\nx,1,"two\nlines"\n\ny,oops,\n')
    assert table.place(0) == "t.csv, line 4"
    with pytest.raises(InputError, match=r"t\.csv, line 7, column 'a': 'oops'"):
        table.numbers("a")


def test_a_long_file_that_widens_late(read):
    table = read("".join(f"p{i},{i % 3}\n" for i in range(70_000)) + "last,1,5\n", header=False)
    assert table.text("1").tolist() == [f"p{i}" for i in range(70_000)] + ["last"]
    np.testing.assert_array_equal(table.numbers("3"), [np.nan] * 70_000 + [5])


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a;b\n1,234;x\n", [1.234]),
        ("a;b\n1.234;x\n", [1.234]),
        ("a\tb\n1,234\tx\n", [1.234]),
        ('a,b\n"1,234","0,5"\n', [1.234]),
        ('a,b\n"1,234.5",x\n', [1234.5]),
        ("a;b\n1.234,5;x\n1 234,5;y\n1,5E-03;z\n", [1234.5, 1234.5, 0.0015]),
        ("a;b\n1.234;1,2\n0.5;2,3\n", [1.234, 0.5]),
    ],
)
def test_decimal_marks(read, content, expected):
    assert read(content).numbers("a").tolist() == expected


@pytest.mark.parametrize(
    "content", ['a,b\n"1,234",x\n', "a;b\n1,234;0.5\n", "a;b\n1.234;0,5\n", "a;b\n1.234;x\n0,5;y\n"]
)
def test_ambiguous_numbers(read, content):
    with pytest.raises(InputError, match=r"line 2, column 'a': '1.234' is ambiguous"):
        read(content).select(["a"]).numbers("a")


@settings(derandomize=True, deadline=None, max_examples=300)
@given(text=st.text('ab01.,;|\t "\n\r#-é', max_size=40), header=st.booleans())
def test_any_text_gives_a_table_or_a_message(tmp_path_factory, text, header):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(text.encode())
    try:
        table = read_table(path, header=header, expect=["a"])
        assert all(len(table.values(name)) == len(table) for name in table.columns)
    except InputError as error:
        assert "any.csv" in str(error)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    rows=st.lists(st.lists(st.sampled_from(["", "0", "1", "NA", "-0.5"]), max_size=3), min_size=1, max_size=6),
    separator=st.sampled_from(",;\t|"),
    title=st.sampled_from(["", "Spring responses\n", "# a, b; c\n\n"]),
)
def test_no_row_is_lost(tmp_path_factory, rows, separator, title):
    path = tmp_path_factory.getbasetemp() / "rows.csv"
    rows = [["1", "0", "1"], *rows]
    lines = [["id", "x", "y", "z"], *([f"p{i}", *row] for i, row in enumerate(rows))]
    path.write_text(title + "\n".join(map(separator.join, lines)))
    table = read_table(path)
    assert table.text("id").tolist() == [f"p{i}" for i in range(len(rows))]
    assert table.text("z").tolist() == [[*row, "", "", ""][2] for row in rows]

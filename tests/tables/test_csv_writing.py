"""Written files are whole, safe to open in a spreadsheet, and read back unchanged."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from catsim_lab.tables import read_table, replacing, write_csv

LABELS = st.text("ab01 ,;|.\"'=+-@#é日\n\t", min_size=1, max_size=8).map(str.strip).filter(bool)


def test_what_is_written(tmp_path):
    path = tmp_path / "out.csv"
    columns = {
        "=id": ["@x", "-1.5", "a,b"],
        "x": np.array([-0.1, np.nan, 2]),
        "n": np.array([1, -2, 3]),
        "on": [True, None, np.False_],
    }
    write_csv(path, columns)
    assert path.read_bytes() == b"'=id,x,n,on\n'@x,-0.1,1,true\n-1.5,,-2,\n\"a,b\",2.0,3,false\n"
    assert list(tmp_path.iterdir()) == [path]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    rows=st.lists(st.tuples(LABELS, st.floats(allow_infinity=False)), max_size=6),
    names=st.sampled_from([["id", "x"], ["id"]]),
)
def test_round_trip(tmp_path_factory, rows, names):
    path = tmp_path_factory.getbasetemp() / "round.csv"
    columns = {name: [row[i] for row in rows] for i, name in enumerate(names)}
    write_csv(path, columns)
    table = read_table(path)
    assert table.text("id").tolist() == columns["id"]
    if "x" in names:
        np.testing.assert_array_equal(table.numbers("x"), columns["x"])


def test_a_failure_keeps_the_old_file(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as temporary:
        temporary.write_text("new")
        raise KeyboardInterrupt
    with pytest.raises(ValueError, match="differ in length"):
        write_csv(path, {"a": [1], "b": []})
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_csv_needs_no_slow_imports(tmp_path):
    script = """
import sys
from catsim_lab.tables import read_table, write_csv
write_csv(sys.argv[1], {"id": ["é"], "a": [1.5]})
assert read_table(sys.argv[1]).values("a")[0] == 1.5
assert not {"pandas", "scipy", "pyarrow", "python_calamine"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "out.csv"], check=True)

"""Columns, codes and options that must not slip into a DIF analysis or a tree's fit unnoticed."""

import numpy as np
import pandas as pd
import pytest

import catsim_lab as cl
from catsim_lab.analysis.answers import read_answers
from catsim_lab.errors import InputError

RANDOM = np.random.default_rng(0)
THETA = RANDOM.normal(size=(120, 1))
ITEMS = pd.DataFrame((RANDOM.logistic(size=(120, 6)) < THETA).astype(int)).add_prefix("q")
RATINGS = pd.DataFrame((2 + THETA + RANDOM.normal(size=(120, 6))).round().clip(0, 4)).add_prefix("q")
WIDE = ITEMS.assign(sex=["f", "m"] * 60)
LONG = WIDE.assign(examinee=range(120)).melt(["examinee", "sex"], var_name="item", value_name="score")


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (WIDE.assign(total=ITEMS.sum(axis=1)), {}, "column 'total' is the sum"),
        (WIDE.assign(q2=WIDE.q2.mask(WIDE.index < 5, 9)), {}, "'q2' has the score 9"),
        (WIDE.assign(age=8 + WIDE.index % 3), {}, "'age' has the score 8"),
        (WIDE.assign(sex=["f", "m", "NA"] * 40), {}, "'NA' looks like a missing value"),
        (WIDE, {"id": "sex"}, "cannot hold the groups"),
        (WIDE, {"lowest_score": -0.5}, "whole number"),
        (LONG, {"group": "item"}, "cannot hold the groups"),
        (LONG, {"group": LONG.sex}, "720 labels for 120 examinees"),
        (LONG, {"ignore": "q1"}, "no column 'q1'"),
        (LONG.assign(sex=LONG.sex.mask(LONG.examinee == 3)), {}, "column 'sex'.*'3' has none"),
        ([[1, 0], [1]], {"group": [0, 1]}, "must be a matrix"),
    ],
)
def test_dif_refuses(data, options, message):
    with pytest.raises(InputError, match=message):
        cl.dif(data, **{"group": "sex", "method": "mh"} | options)


def test_doubtful_input_that_is_let_through():
    assert "'grade' (4)" in cl.dif(WIDE.assign(grade=WIDE.index % 5), "sex", "mh").notes[0]
    assert cl.dif(WIDE.assign(sex=["EU", "NA"] * 60), "sex", "mh", focal="NA").pairs[0]["focal"] == "NA"


@pytest.mark.parametrize(("first", "rows"), [("NA,0,1,2", 3), (",2,0,1", 3), ("2,,0,1", 3), (",0,1,2", 2)])
def test_a_first_row_with_a_missing_answer_is_no_header(tmp_path, first, rows):
    (tmp_path / "a.csv").write_text(f"{first}\n0,1,1,0\n1,2,0,1\n")
    assert len(read_answers(tmp_path / "a.csv")) == rows


def test_dif_reads_a_file_without_a_header(tmp_path):
    ITEMS.assign(group=ITEMS.index % 2).to_csv(tmp_path / "a.csv", index=False, header=False)
    np.testing.assert_allclose(cl.dif(tmp_path / "a.csv", "7", "mh").items.z, cl.dif(WIDE, "sex", "mh").items.z)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (RATINGS.to_numpy(), {"ignore": ["1"]}, "no named columns"),
        (RATINGS.assign(person=range(120)), {}, "'person' differs in every row"),
        (RATINGS.assign(remark="ok"), {}, "'remark' holds text"),
        (RATINGS, {"reverse": 7}, "no item '7'"),
    ],
)
def test_trees_refuse(data, options, message):
    with pytest.raises(InputError, match=message):
        cl.fit_irtree(data, **options)


def test_a_reverse_keyed_item_is_named():
    turned = RATINGS.assign(q1=4 - RATINGS.q1, remark="ok")
    assert any("cannot fit: q1." in note for note in cl.fit_irtree(turned, ignore="remark").notes)
    assert not any("reversed" in note for note in cl.fit_irtree(turned, ignore="remark", reverse="q1").notes)


def test_impossible_node_values():
    with pytest.raises(InputError, match="between 0 and 1"):
        cl.Tree(name="mcn").probabilities([2, 0, 0])
    with pytest.raises(InputError):
        pool = cl.generate_pool(5, "grm", categories=5)
        cl.simulate("linear", pool, {"n": 9, "behaviour": {"kind": "irtree", "a": {"t": []}}})


def test_a_replication_that_cannot_be_compared_is_kept(tmp_path):
    pool, examinees = cl.generate_pool(4, "rasch"), {"n": 4, "groups": {"a": {}, "b": {}}}
    study = cl.Study(pool=pool, examinees=examinees, test={"kind": "linear"}, analyses=[{"kind": "dif"}])
    assert study.run(tmp_path / "out", jobs=1).estimates.parameter.tolist() == ["left_out"] * 4

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr

import catsim_lab as cl
from tests.samples import reference

MCN = cl.Tree(name="mcn")
POOL = cl.generate_pool(4, "grm", categories=5)


@pytest.mark.parametrize("name", ["MCN", "ECN"])
def test_built_in_trees(name):
    tree, codings = cl.Tree.make(name), reference("irtree")["inputs"]["pseudo_items"][name]
    for node, values in tree.recode([0, 1, 2, 3, 4, np.nan]).items():
        np.testing.assert_array_equal(values, np.array([*codings[node], None], float))
    again = cl.Tree(branches=tree.equations)
    assert dict(zip(again.nodes, again.coding.tolist(), strict=True)) == dict(
        zip("tem", tree.coding.tolist(), strict=True)
    )


def test_equations():
    t, e, m = 0.7, 0.2, 0.4
    expected = [(1 - t) * e, (1 - t) * (1 - e) * (1 - m), (1 - e) * m, t * (1 - e) * (1 - m), t * e]
    assert MCN.probabilities([t, e, m]).tolist() == pytest.approx(expected)
    assert MCN.equations == ["(1-t) e", "(1-t)(1-e)(1-m)", "(1-e) m", "t (1-e)(1-m)", "t e"]


@st.composite
def codings(draw):
    """Grown by splitting leaves, which keeps a tree proper, and then perhaps spoilt in one cell."""
    leaves = [[-1] * 4]
    for _ in range(draw(st.integers(1, 5))):
        leaf = draw(st.sampled_from([leaf for leaf in leaves if -1 in leaf]))
        node = draw(st.sampled_from([node for node in range(4) if leaf[node] < 0]))
        leaves.append([*leaf[:node], 1, *leaf[node + 1 :]])
        leaf[node] = 0
    leaves[-1][draw(st.integers(0, 3))] = draw(st.integers(-1, 1))
    rows = [row for row in zip(*leaves, strict=True) if {0, 1} <= set(row)] or [(0, 1)]
    return {f"n{place}": [None if cell < 0 else cell for cell in row] for place, row in enumerate(rows)}


@given(codings())
def test_the_structure_tells_whether_the_sum_is_1(coding):
    tree = cl.Tree(pseudo_items=coding)
    sums = tree.probabilities(np.random.default_rng(0).random((9, len(coding)))).sum(axis=1)
    assert (tree.fault is None) == np.allclose(sums, 1)


def test_a_missing_branch_is_named():
    tree = cl.Tree(pseudo_items={"t": "0 0 - 1 1", "e": "1 0 0 0 1", "m": "0 0 1 0 0"})
    assert "the branch (1-t) e m leads to no category (see the categories 0, 2)" in tree.fault
    assert tree.fault.endswith("sum to 0.75")


@pytest.mark.parametrize(
    "text",
    [
        "category,t,e,m\n0,0,1,\n1,0,0,0\n2,,0,1\n3,1,0,0\n4,1,1,\n",
        "Category;t;e;m\n5;1;1;NA\n1;0;1;NA\n2;0;0;0\n3;NA;0;1\n4;1;0;0\n",
        "t e m\n0 1 -\n0 0 0\n- 0 1\n1 0 0\n1 1 -\n",
        "node,0,1,2,3,4\nt,0,0,-,1,1\ne,1,0,0,0,1\nm,-,0,1,0,-\n",
        "category,branch\n0,(1-t)*e\n1,(1 - t)(1-e)(1-m)\n2,m (1−e)\n3,t (1-e) (1-m)\n4,t e\n",
    ],
)
def test_files(text):
    Path("tree.csv").write_text(text, encoding="utf-8")
    assert cl.Tree.make("tree.csv").equations == MCN.equations


@pytest.mark.parametrize(
    ("tree", "message"),
    [
        ("mnc", "no tree 'mnc'"),
        (["t + e", "(1-t)"], "is no product"),
        ({"pseudo_items": {"t": "0 1 2"}}, "node 't': '2' is no outcome"),
        ({"pseudo_items": {"t": "0 1", "e": "0 1 1"}}, "t has 2, e has 3"),
        ({"name": "mcn", "dimensions": {"x": "t"}}, "no node 'x'"),
    ],
)
def test_mistakes(tree, message):
    with pytest.raises(cl.InputError, match=message):
        cl.Tree.make(tree)


def test_generated_traits_and_answers_follow_the_tree():
    behaviour = {"kind": "irtree", "variances": {"e": 0.5}, "means": {"m": -1}, "b": {"e": [0.5, 1]}, "a": {"t": "a"}}
    behaviour["correlations"] = {"t,e": 0.3, "m, e": -0.5}
    tests = cl.simulate("linear", POOL, {"n": 20_000, "theta": {"mean": 1, "sd": 2}, "behaviour": behaviour})
    traits = tests.traits.pivot(index="examinee", columns="trait", values="value")
    traits = np.column_stack([tests.examinees["true_theta"], traits["e"], traits["m"]])
    np.testing.assert_allclose(np.corrcoef(traits.T)[np.triu_indices(3, 1)], [0.3, 0, -0.5], atol=0.02)
    np.testing.assert_allclose([traits.mean(axis=0), traits.std(axis=0)], [[1, 0, -1], [2, 0.5**0.5, 1]], atol=0.04)
    expected = MCN.probabilities(ndtr([POOL.a[1], 1, 1] * (traits - [POOL.b[1], 1, 0]))).mean(axis=0)
    observed = np.bincount(tests.responses.query("item == '2'")["score"]) / 20_000
    np.testing.assert_allclose(observed, expected, atol=0.01)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"correlations": {"t,e": 1.2}}, "less than or equal to 1"),
        ({"correlations": {"t,e": 0.9, "t,m": 0.9, "e,m": -0.9}}, "not positive definite"),
        ({"tree": ["(1-t)", "t"]}, "has 2 categories"),
        ({"tree": {"pseudo_items": {"t": "0 0 0 1 1"}}}, "improper"),
        ({"variances": {"t": 2}}, "is theta"),
    ],
)
def test_impossible_populations(settings, message):
    with pytest.raises(cl.InputError, match=message):
        cl.simulate("linear", POOL, {"n": 2, "behaviour": {"kind": "irtree", **settings}})

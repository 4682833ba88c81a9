import numpy as np
import pytest

import catsim_lab as cl

POOL = cl.generate_pool(90).replace(attributes={"area": np.repeat([1, 2, 3], 30)})


def given(targets, length=20, pool=POOL, n=200, kind="proportions", **rule):
    tests = cl.simulate(
        {"length": length, "content": {"kind": kind, "column": "area", "targets": targets, **rule}}, pool, n
    )
    tests.responses["area"] = pool.labels("area")[pool.rows(tests.responses["item"])]
    return tests


def counts(tests):
    return set(map(tuple, tests.responses.groupby("examinee")["area"].value_counts().unstack(fill_value=0).to_numpy()))


@pytest.mark.parametrize("targets", [{1: 0.9, 2: 0.05, 3: 0.05}, {"3": 5, "2": 5, "1": 90}, {1: 18, 2: 1, 3: 1}])
def test_shares_are_met(targets):
    assert counts(given(targets)) == {(18, 1, 1)}


def test_an_area_that_runs_out_gives_way_and_is_counted():
    tests = given({1: 0.9, 2: 0.1, 3: 0}, length=40)
    assert counts(tests) == {(30, 10)}
    assert (tests.examinees["relaxed"] > 0).all()


def test_equal_claims_are_drawn_evenly():
    first = given({1: 1, 2: 1, 3: 1}, length=1, n=3000).responses["area"].value_counts(normalize=True)
    assert first.tolist() == pytest.approx([1 / 3] * 3, abs=0.03)


@pytest.mark.parametrize(
    ("targets", "message"),
    [
        ({1: 0.5, 2: 0.3, 3: 0.1, 4: 0.1}, "no item has area '4'"),
        ({1: 0.5, 2: 0.5}, "'3', which has no target"),
        ({1: 0.5, 2: 0.3, 3: 0.1}, "sum to 0.9"),
    ],
)
def test_targets_must_fit_the_pool(targets, message):
    with pytest.raises(cl.InputError, match=message):
        given(targets)


def test_the_multinomial_method_fills_each_quota_in_a_random_order():
    tests = given({1: 0.5, 2: 0.3, 3: 0.2}, n=2000, kind="multinomial")
    assert counts(tests) == {(10, 6, 4)}
    first = tests.responses.query("position == 1")["area"].value_counts(normalize=True)
    assert first.tolist() == pytest.approx([0.5, 0.3, 0.2], abs=0.035)


def test_a_random_start():
    tests = given({1: 0.8, 2: 0.1, 3: 0.1}, n=2000, random_start=2)
    first = tests.responses.query("position <= 2")["area"].value_counts(normalize=True)
    assert first.tolist() == pytest.approx([1 / 3] * 3, abs=0.03)
    assert counts(tests) == {(16, 2, 2)}

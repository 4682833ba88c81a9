import numpy as np
import pandas as pd
import pytest

import catsim_lab as cl
from tests import plain
from tests.samples import WORKLOADS, mixed_pool, public_data, reference

PATHS = reference("cat_paths")


def replayed(test, pool, answers):
    return cl.simulate(test, pool, {"responses": pd.DataFrame(answers, columns=pool.ids)})


@pytest.mark.parametrize("name", PATHS["inputs"])
def test_reference_paths(name):
    given = PATHS["inputs"][name]
    if "response_file" in given:
        pool = cl.read_pool(public_data(given["pool"]), format="testdesign")
        answers = np.loadtxt(public_data(given["response_file"]), delimiter=",")[
            [each["row"] for each in given["examinees"]]
        ]
    else:
        pool = cl.read_pool(WORKLOADS / given["pool"], D=given["D"])
        answers = [list(map(int, each["responses"])) for each in given["examinees"]]
    rule = given["stop"]
    test = {"estimator": given["estimator"], "max_items": rule["max_length"]}
    if "se_at_most" in rule:
        test |= {"min_items": rule["min_length"], "stop": {"kind": "se", "below": rule["se_at_most"]}}
    if "cut" in rule:
        test |= {"min_items": rule["min_length"], "stop": "confidence", "cut_scores": rule["cut"]}
    tests = replayed(test, pool, answers)
    reasons = {"max_length": "max_items", "classification": "confidence"}
    for (number, path), expected in zip(tests.responses.groupby("examinee"), PATHS["expected"][name], strict=True):
        assert path["item"].tolist() == expected["item_ids"]
        assert path["score"].tolist() == expected["responses"]
        assert path["theta"].tolist() == pytest.approx(expected["theta"], abs=1e-4)
        assert path["se"].tolist() == pytest.approx(expected["se"], abs=1e-4)
        assert tests.examinees["stop_reason"][number - 1] == reasons.get(expected["stopped_by"], expected["stopped_by"])


def test_a_cohort_equals_a_plain_loop_on_a_mixed_pool_with_missing_answers():
    pool = mixed_pool(8, seed=4)
    answers = cl.generate_responses(pool, 60, missing=0.85, seed=4).scores
    tests = replayed({"max_items": 12, "stop": {"kind": "se", "below": 0.4}}, pool, answers)
    assert set(tests.examinees["stop_reason"]) == {"se", "max_items", "no_items"}
    for number, path in tests.responses.groupby("examinee"):
        items, theta, se = zip(*plain.cat(pool, answers[number - 1], 12, 0.4), strict=True)
        assert path["item"].tolist() == list(items)
        assert pytest.approx(np.array([theta, se]), abs=1e-4) == path[["theta", "se"]].to_numpy().T


@pytest.mark.parametrize("method", ["ml", "wle", "map", "eap"])
@pytest.mark.parametrize("test", [{"length": 8}, {"kind": "linear"}], ids=["cat", "linear"])
def test_a_test_ends_with_the_score_of_its_answers(test, method):
    pool = mixed_pool(3)
    answers = cl.generate_responses(pool, 40, missing=0.3).scores
    for setting in ("estimator", "final_estimator"):
        tests = replayed(test | {setting: method}, pool, answers)
        again = cl.score(tests.responses[["examinee", "item", "score"]], pool, method)
        assert tests.examinees["theta"].tolist() == pytest.approx(again["theta"].tolist(), abs=1e-5)
        assert tests.examinees["at_bound"].tolist() == again["at_bound"].tolist()


def test_a_linear_form_keeps_its_order_and_skips_unanswered_items():
    tests = replayed({"kind": "linear", "items": [3, 1, 2]}, cl.generate_pool(4), [[1, 0, 1, 1], [np.nan, 1, 0, 0]])
    assert tests.responses[["position", "item", "score"]].to_numpy().tolist() == [
        [1, "3", 1], [2, "1", 1], [3, "2", 0], [1, "3", 0], [2, "2", 1],
    ]  # fmt: skip


def test_min_items_holds_and_the_start_value_counts():
    pool = cl.Pool(D=1, a=3, b=[-2, 0, 2, 0.1, -0.1])
    tests = cl.simulate(
        {"min_items": 3, "max_items": 5, "stop": {"kind": "se", "below": 5}, "start_theta": 2}, pool, 20
    )
    assert set(tests.examinees["n_items"]) == {3}
    assert set(tests.responses.query("position == 1")["item"]) == {"3"}

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import catsim_lab as cl

POOL = cl.generate_pool(3)


def drawn(**examinees):
    return cl.simulate("linear", POOL, examinees).examinees


@pytest.mark.parametrize(
    ("theta", "law"),
    [
        ({"mean": 1, "sd": 2}, stats.norm(1, 2)),
        ({"min": 0, "max": 1}, stats.truncnorm(0, 1)),
        ({"kind": "uniform", "min": -3, "max": 1}, stats.uniform(-3, 4)),
    ],
)
def test_distributions(theta, law):
    assert stats.kstest(drawn(n=5000, theta=theta)["true_theta"], law.cdf).pvalue > 0.001


def test_a_grid_gets_a_band_per_point():
    examinees = drawn(n=8, theta={"kind": "grid", "min": -0.3, "max": 0.3, "step": 0.2})
    assert examinees["true_theta"].tolist() == [-0.3, -0.1, 0.1, 0.3] * 2
    assert examinees["ability_band"].tolist() == ["-0.3", "-0.1", "0.1", "0.3"] * 2


def test_groups_have_exact_sizes_and_arrive_mixed():
    examinees = drawn(n=1001, groups={"r": {"share": 0.75}, "f": {"share": 0.25, "theta": [-2, 2]}})
    assert examinees["group"].value_counts().to_dict() == {"r": 751, "f": 250}
    assert examinees.query("group == 'f'")["true_theta"].value_counts().to_dict() == {-2: 125, 2: 125}
    assert 20 <= (examinees["group"][:100] == "f").sum() <= 30


def test_abilities_from_a_file():
    Path("thetas.csv").write_text("Group;Theta\nb;0,5\na;-1,25\n")
    theta = {"kind": "file", "file": "thetas.csv"}
    assert drawn(theta=theta)[["true_theta", "group"]].to_numpy().tolist() == [[0.5, "b"], [-1.25, "a"]]
    sample = drawn(n=400, theta=theta)
    assert ((sample["true_theta"] == 0.5) == (sample["group"] == "b")).all()
    assert 160 < (sample["group"] == "b").sum() < 240


def test_a_covariate_makes_a_personal_prior():
    examinees = {"n": 3000, "covariates": {"prior_mean": {"slope": 0.64, "noise_sd": 0.48}}}
    informed = {"kind": "linear", "estimator": {"prior": {"kind": "personal", "sd": 0.6}}}
    found = cl.simulate(informed, POOL, examinees).examinees
    assert np.mean((found["theta"] - found["true_theta"]) ** 2) == pytest.approx(np.mean(found["se"] ** 2), rel=0.08)
    assert found["se"].mean() < 0.6


def test_a_replay_keeps_ids_and_leaves_out_the_truth():
    recorded = pd.DataFrame({"examinee": ["007", "b"], "1": [1, None], "2": [0, None], "3": [None, None]})
    results = cl.Study(pool=POOL, examinees={"responses": recorded}, test={"length": 3}).run()
    assert results.examinees["source_id"].tolist() == ["007", "b"]
    assert results.examinees["n_items"].tolist() == [2, 0]
    assert results.examinees["stop_reason"].tolist() == ["no_items"] * 2
    metrics = results.summary.set_index("metric")["estimate"]
    assert "rmse" not in metrics
    assert metrics["share_unscored"] == 0.5


@pytest.mark.parametrize(
    ("examinees", "message"),
    [
        ({}, "number of examinees"),
        ({"n": 5, "responses": pd.DataFrame({"1": [1]})}, "remove `n`"),
        ({"n": 5, "groups": {"a": {"n": 2}, "b": {"n": 2}}}, "hold 4 examinees"),
        ({"n": 5, "groups": {"a": {"share": 0.5}, "b": {"share": 0.2}}}, "sum to 0.7"),
    ],
)
def test_contradictions_are_refused(examinees, message):
    with pytest.raises(cl.InputError, match=message):
        drawn(**examinees)

import numpy as np
import pytest
from scipy import optimize

import catsim_lab as cl
from tests.samples import mixed_pool, with_columns

POOL = mixed_pool(4)


def paths(estimator):
    return with_columns(cl.simulate({"length": 6, "estimator": estimator}, POOL, 30), POOL)


def rescored(responses, length, method):
    return cl.score(responses.query("position <= @length")[["examinee", "item", "score"]], POOL, method)[
        "theta"
    ].to_numpy()


def test_map_then_ml():
    responses = paths({"kind": "map_then_ml", "items": 3})
    for length, method in ((3, "map"), (4, "ml")):
        assert responses.query("position == @length")["theta"].to_numpy() == pytest.approx(
            rescored(responses, length, method), abs=1e-5
        )


def test_eap_until_mixed():
    responses = paths("eap_until_mixed")
    early = responses.query("position <= 2").assign(
        top=lambda rows: rows["score"] == POOL.n_categories[rows["row"]] - 1
    )
    extreme = early.groupby("examinee").apply(lambda rows: rows["top"].all() or not rows["score"].any())
    assert 0 < extreme.sum() < 30
    expected = np.where(extreme, rescored(responses, 2, "eap"), rescored(responses, 2, "ml"))
    assert responses.query("position == 2")["theta"].to_numpy() == pytest.approx(expected, abs=1e-4)


def test_fences_are_two_more_items():
    scores = np.vstack([cl.generate_responses(POOL, 5).scores, np.zeros(len(POOL))])
    fenced = cl.Pool.join([POOL, cl.Pool(D=1, a=3, b=[-3.5, 3.5], ids=["low", "high"])])
    found = cl.score(scores, POOL, "fenced_ml")
    assert found["theta"].to_numpy() == pytest.approx(
        cl.score(np.column_stack([scores, [1] * 6, [0] * 6]), fenced, "ml")["theta"], abs=1e-5
    )
    assert not found["at_bound"].any()


def test_a_limited_step():
    responses = paths({"kind": "limited_step", "max_step": 0.7})
    before = responses.groupby("examinee")["theta"].shift(fill_value=0)
    at = responses["position"] == 3
    assert (responses["theta"] - before).abs().max() == pytest.approx(0.7)
    assert responses["theta"][at].to_numpy() == pytest.approx(
        rescored(responses, 3, "ml").clip(before[at] - 0.7, before[at] + 0.7), abs=1e-5
    )


@pytest.mark.parametrize("weight", ["huber", "biweight"])
def test_the_robust_estimator_solves_its_equation_and_resists_a_slip(weight):
    pool = cl.Pool(D=1.702, a=1, b=np.linspace(-3, 3, 25))
    clean = (pool.b < 1).astype(float)
    slipped = np.where(np.arange(25) < 2, 0, clean)

    def equation(theta):
        r = np.abs(1.702 * (theta - pool.b))
        weights = np.minimum(1, 1 / r) if weight == "huber" else np.where(r < 4, (1 - (r / 4) ** 2) ** 2, 0)
        return weights @ (slipped - pool.probability(theta)[:, 1])

    robust, ml = (
        cl.score([clean, slipped], pool, method)["theta"] for method in ({"kind": "robust", "weight": weight}, "ml")
    )
    assert robust[1] == pytest.approx(optimize.brentq(equation, 0.01, 2.01), abs=1e-5)
    assert abs(robust[1] - robust[0]) < abs(ml[1] - ml[0]) / 3

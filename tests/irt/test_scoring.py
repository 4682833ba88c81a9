import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

import catsim_lab as cl
from tests import plain
from tests.samples import mixed_pool, pools, reference, reference_pool

SCORING = reference("scoring")
BOUNDED = np.linspace(-6, 6, 12_001)


def scored(pool, scores, method):
    return cl.score([scores], pool, method).iloc[0]


@pytest.mark.parametrize("method", ["ML", "WLE", "MAP", "EAP"])
@pytest.mark.parametrize("test", SCORING["inputs"]["tests"], ids=lambda test: test["name"])
def test_reference_estimates(test, method):
    pool = reference_pool(test["items"], test["D"])
    for case in test["cases"]:
        prior = {"prior": dict(zip(("mean", "sd"), case["prior"], strict=True))} if method in ("MAP", "EAP") else {}
        found = scored(pool, case["responses"], {"kind": method, **prior})
        expected = SCORING["expected"][test["name"]][case["name"]][method]
        assert found.theta == pytest.approx(expected["theta"], abs=1e-5)
        assert found.at_bound == expected.get("at_bound", False)
        assert found.at_bound or found.se == pytest.approx(expected["se"], abs=1e-5, rel=1e-5)


def test_extreme_pattern():
    pool = cl.Pool(D=1, a=1, b=[-1, 0, 1], c=0.2)
    assert scored(pool, [0, 0, 0], {"kind": "ml", "bounds": [-4, 4]})[["theta", "at_bound"]].tolist() == [-4, True]
    assert scored(pool, [0, 0, 0], "eap")[["theta", "se"]].tolist() == pytest.approx([-0.959, 0.812], abs=1e-3)


def test_one_item_gives_no_false_precision():
    assert scored(cl.Pool(D=1, a=1.5, b=0), [1], "eap")[["theta", "se"]].tolist() == pytest.approx(
        [0.53, 0.848], abs=1e-3
    )


def test_the_grid_is_fine_enough():
    assert scored(cl.Pool(D=1.702, a=1.2, b=[0] * 40), [0, 1] * 20, "eap").se == pytest.approx(0.155, abs=5e-4)


@pytest.mark.parametrize("method", ["eap", "map"])
def test_each_person_has_their_own_prior(method):
    pool = cl.Pool(D=1, a=1, b=[0, 1])
    table = pd.DataFrame({"1": [1, 1], "2": [0, 0], "prior_mean": [-1, 1], "s": [0.5, 1.5]})
    found = cl.score(table, pool, {"kind": method, "prior": {"kind": "personal", "sd_column": "s"}})
    for row, (mean, sd) in enumerate([(-1, 0.5), (1, 1.5)]):
        alone = scored(pool, [1, 0], {"kind": method, "prior": {"mean": mean, "sd": sd}})
        assert found.loc[row, ["theta", "se"]].tolist() == pytest.approx([alone.theta, alone.se], abs=1e-5)


def patterns(pool, seed):
    random = np.random.default_rng(seed)
    fitting = cl.generate_responses(pool, theta=[-2, 0.3], seed=seed).scores
    return np.array([*fitting, random.integers(pool.n_categories), 0 * pool.n_categories, pool.n_categories - 1])


@settings(max_examples=60)
@given(pools(most=20), st.integers(0, 99), st.sampled_from([(0, 1), (0, 1), (1, 0.3), (-0.5, 2)]))
def test_eap_is_the_integral(pool, seed, prior):
    scores, (mean, sd) = patterns(pool, seed), prior
    found = cl.score(scores, pool, {"prior": {"mean": mean, "sd": sd}})[["theta", "se"]].to_numpy()
    grid = np.linspace(-25, 25, 5001)
    for row, estimate in zip(scores, found, strict=True):
        expected = plain.eap(pool, range(len(pool)), row, stats.norm(mean, sd).logpdf, grid)
        assert estimate == pytest.approx(expected, abs=1e-4)


def test_eap_on_a_very_long_test_in_a_hostile_order():
    pool = cl.Pool(D=1.702, a=2, b=np.tile(np.linspace(-1, 1, 50), 24))
    scores = np.repeat([1, 0], 600)
    expected = plain.eap(pool, range(1200), scores, theta=np.linspace(-1, 1, 1001))
    assert scored(pool, scores, "eap")[["theta", "se"]].tolist() == pytest.approx(expected, abs=1e-4)


@given(pools(most=5), st.integers(0, 99), st.sampled_from(["ml", "map"]))
def test_the_maximum_is_global(pool, seed, method):
    scores = patterns(pool, seed)
    for row, theta in zip(scores, cl.score(scores, pool, method)["theta"], strict=True):
        points = np.append(BOUNDED[::4], theta)
        height = plain.log_likelihood(pool, range(len(pool)), row, points) - (method == "map") * points**2 / 2
        assert height[-1] >= height.max() - 1e-5


@given(pools(most=5), st.integers(0, 99))
def test_wle_solves_warms_equation(pool, seed):
    scores = patterns(pool, seed)
    for row, found in zip(scores, cl.score(scores, pool, "wle").itertuples(), strict=True):
        theta = found.theta + np.array([-1e-4, 1e-4])
        probability, first, second = pool.derivatives(theta)
        warm = (probability * first * (second + first**2)).sum(axis=(1, 2))
        equation = first[:, np.arange(len(pool)), row.astype(int)].sum(axis=1) + warm / (
            2 * pool.information(theta).sum(axis=1)
        )
        assert found.at_bound or equation[0] >= 0 >= equation[1]
        assert found.se == pytest.approx(pool.information(found.theta).sum() ** -0.5, rel=1e-4)


@pytest.mark.parametrize("kind", ["uniform", "jeffreys", "mixture"])
def test_other_priors(kind):
    pool = mixed_pool(1)
    prior, theta = {"kind": kind, "min": -2, "max": 3}, np.linspace(-2, 3, 20_001)
    log_prior = {"uniform": np.zeros_like, "jeffreys": lambda at: np.log(pool.information(at).sum(axis=1)) / 2}.get(
        kind
    )
    if kind == "mixture":
        prior, theta = {"kind": kind, "means": [-1, 1.5], "sds": [0.4, 1], "weights": [0.7, 0.3]}, plain.DENSE

        def log_prior(at):
            return np.log(0.7 * stats.norm.pdf(at, -1, 0.4) + 0.3 * stats.norm.pdf(at, 1.5, 1))

    for row in patterns(pool, 1):
        weights = plain.posterior(pool, range(len(pool)), row, log_prior, theta)
        expected = plain.eap(pool, range(len(pool)), row, log_prior, theta)
        assert scored(pool, row, {"prior": prior})[["theta", "se"]].tolist() == pytest.approx(expected, abs=1e-4)
        assert scored(pool, row, {"kind": "map", "prior": prior}).theta == pytest.approx(
            theta[weights.argmax()], abs=2e-3
        )


def test_eap_against_adaptive_quadrature():
    def moment(power):
        return integrate.quad(lambda t: t**power * stats.norm.pdf(t) * stats.logistic.cdf(8 * (t - 0.3)), -9, 9)[0]

    assert scored(cl.Pool(D=1, a=8, b=0.3), [1], "eap").theta == pytest.approx(moment(1) / moment(0), abs=1e-4)


def test_a_person_without_answers():
    pool, blank = cl.Pool(D=1, a=1, b=[0, 1]), [np.nan, np.nan]
    for method in ("eap", "map"):
        assert scored(pool, blank, method)[["theta", "se"]].tolist() == pytest.approx([0, 1], abs=1e-5)
    for method in ("ml", "wle"):
        assert cl.score([blank, [0, 1]], pool, method)["theta"].isna().tolist() == [True, False]

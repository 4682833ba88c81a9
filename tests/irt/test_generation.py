import numpy as np
import pytest
from scipy import stats

import catsim_lab as cl
from tests.samples import mixed_pool


def test_default_distributions():
    pool = cl.generate_pool(4000)
    assert (pool.D == 1.702).all()
    for values, law in (
        (np.log(pool.a), stats.norm(-0.1, 0.2)),
        (pool.b, stats.norm(0, 0.7)),
        (pool.c, stats.beta(5, 46)),
    ):
        assert stats.kstest(values, law.cdf).pvalue > 0.001
    assert stats.kstest(cl.generate_pool(4000, "gpcm", categories=4).b, stats.norm(0, 0.8).cdf).pvalue > 0.001
    assert stats.kstest(cl.generate_pool(2000, "grm").steps.ravel(), stats.norm(0, 0.8).cdf).pvalue > 0.001


def test_fixed_and_custom_parameters():
    pool = cl.generate_pool(6, a=1, b=[-1, 1], c={"kind": "uniform", "min": 0.2, "max": 0.21})
    assert (pool.a.tolist(), pool.b.tolist()) == ([1] * 6, [-1, 1] * 3)
    assert (np.abs(pool.c - 0.205) < 0.005).all()
    assert (np.diff(cl.generate_pool(50, "gpcm", categories=5, ordered=True).steps) > 0).all()
    scale = cl.generate_pool(5, "rsm", categories=4)
    assert np.ptp(scale.steps - scale.b[:, None], axis=0) == pytest.approx([0, 0, 0], abs=1e-12)
    with pytest.raises(cl.InputError, match="2pl items have no `c`"):
        cl.generate_pool(5, "2pl", c=0.2)


def test_a_larger_pool_extends_a_smaller_one():
    assert cl.generate_pool(50, seed=3).b[:20].tolist() == cl.generate_pool(20, seed=3).b.tolist()


def test_ragged_items_leave_no_blanks():
    scores = cl.generate_responses(cl.generate_pool(3, "gpcm", categories=[2, 3, 5]), 1000).scores
    assert scores.max(axis=0).tolist() == [1, 2, 4]


def test_scores_follow_the_model():
    pool = mixed_pool(3)
    scores = cl.generate_responses(pool, 20_000, theta=0.4).scores
    shares = (scores[..., None] == np.arange(5)).mean(axis=0)
    assert np.abs(shares - pool.probability(0.4)).max() < 0.012


@pytest.mark.parametrize(("missing", "blanks"), [(0, 0), (0.1, 5), (7, 7)])
def test_missing_is_a_share_or_a_count(missing, blanks):
    assert np.isnan(cl.generate_responses(cl.generate_pool(5), 10, missing=missing).scores).sum() == blanks

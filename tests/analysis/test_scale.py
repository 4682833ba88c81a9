"""What sets a calibration's scale: anchors, and the stated mean and SD."""

import numpy as np
import pytest

import catsim_lab as cl


@pytest.mark.parametrize("method", ["mmle", "jmle", "cml"])
@pytest.mark.parametrize("named", ["rsm", "pcm"])
def test_anchors_give_the_rating_scale(method, named):
    pool = cl.generate_pool(12, "rsm", categories=4)
    scores = cl.generate_responses(pool, 1500, theta={"mean": 0.5}).scores
    fit = cl.calibrate(scores, "rsm", method=method, anchors=pool.take([0, 1, 2]).replace(model=named))
    np.testing.assert_allclose(fit.pool.steps - fit.pool.b[:, None], pool.steps - pool.b[:, None], atol=1e-12)
    np.testing.assert_allclose(fit.pool.b, pool.b, atol=0.15)
    assert fit.converged
    assert len(fit.solution.x) == 9 + 2 * (method == "mmle")


@pytest.mark.parametrize("named", ["1pl", "3pl"])
def test_anchors_give_the_common_slope(named):
    pool = cl.generate_pool(10, "1pl", a=1.4, D=1)
    fit = cl.calibrate(cl.generate_responses(pool, 800).scores, "1pl", anchors=pool.take([0, 1]).replace(model=named))
    assert fit.pool.a.tolist() == [1.4] * 10
    assert fit.n_parameters == 8 + 2


@pytest.mark.parametrize(("model", "method"), [("2pl", "mmle"), ("3pl", "mmle"), ("grm", "mmle"), ("3pl", "jmle")])
@pytest.mark.parametrize("scale", [(50, 10), (500, 100), (0, 0.2)])
def test_another_scale_is_the_same_fit(model, method, scale):
    scores = cl.generate_responses(cl.generate_pool(15, model), 600).scores
    usual, moved = (cl.calibrate(scores, model, method=method, scale=each) for each in ((0, 1), scale))
    assert moved.converged
    np.testing.assert_allclose((moved.pool.steps - scale[0]) / scale[1], usual.pool.steps, atol=0.01)
    np.testing.assert_allclose(moved.pool.a * scale[1], usual.pool.a, atol=0.02)


def test_the_rasch_origin_may_be_far_from_zero():
    scores = cl.generate_responses(cl.generate_pool(8, "pcm"), 300).scores
    usual, moved = (cl.calibrate(scores, "pcm", method="cml", scale=(mean, 1)) for mean in (0, 200))
    np.testing.assert_allclose(moved.pool.steps - 200, usual.pool.steps, atol=1e-4)
    np.testing.assert_allclose(moved.examinees["theta"] - 200, usual.examinees["theta"], atol=1e-4)

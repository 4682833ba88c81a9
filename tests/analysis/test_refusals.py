import numpy as np
import pytest

import catsim_lab as cl
from catsim_lab.errors import InputError


@pytest.fixture
def scores():
    return cl.generate_responses(cl.generate_pool(8, "rasch"), 300).scores


@pytest.mark.parametrize("method", ["mmle", "cml"])
def test_rasch_anchors_with_another_scaling_constant(scores, method):
    anchors = cl.calibrate(scores, "rasch", D=1.702).pool.take(range(3))
    with pytest.raises(InputError, match="another D"):
        cl.calibrate(scores, "rasch", method=method, anchors=anchors)
    assert cl.calibrate(scores, "rasch", D=1.702, method=method, anchors=anchors).converged


def test_a_group_without_answers(scores):
    scores[0] = np.nan
    with pytest.raises(InputError, match="group 'z'"):
        cl.calibrate(scores, "2pl", group=["z"] + ["b"] * 299)


def test_a_missing_group(scores):
    with pytest.raises(InputError, match="needs a group"):
        cl.calibrate(scores, "rasch", group=[None] + ["b"] * 299)


def test_anchors_that_cannot_share_a_slope(scores):
    anchors = cl.Pool(D=1, model="1pl", a=[1, 1.5], b=[0, 1])
    with pytest.raises(InputError, match="share one slope"):
        cl.calibrate(scores, "1pl", anchors=anchors)


def test_binary_items_on_a_rating_scale_are_named():
    scores = cl.generate_responses(cl.generate_pool(6, "rsm", categories=4), 400).scores
    scores[:, 2] = scores[:, 2] > 1
    assert "only 0 and 1: 3." in cl.calibrate(scores, "rsm").notes[0]


@pytest.mark.parametrize("most", [1, 2, 5])
def test_the_iteration_limit_holds(scores, most):
    fit = cl.calibrate(scores, "2pl", max_iterations=most)
    assert (fit.solution.iterations, fit.converged) == (most, False)


def test_conditional_ml_after_a_test_that_adapts():
    def study(test):
        return cl.Study(pool=cl.generate_pool(9, "rasch"), examinees={"n": 5}, test=test, analyses={"method": "cml"})

    assert study({"length": 4, "selector": "random"}).conditions
    with pytest.raises(InputError, match="is biased"):
        study({"length": 4})

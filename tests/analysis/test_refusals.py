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

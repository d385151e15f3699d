import math

import numpy as np
import pytest

from hedgerow.learners.losses import REGRESSION_LOSSES


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("squared", [0, 0.125, 4.5]),
        ("absolute", [0, 0.25, 1.5]),
        ("huber", [0, 0.125, 2.5]),
        ("log_cosh", [0, math.log(math.cosh(0.5)), math.log(math.cosh(3))]),
    ],
)
def test_values(name, expected):
    assert REGRESSION_LOSSES[name].value(np.array([0, 0.5, -3])) == pytest.approx(expected)


@pytest.mark.parametrize("loss", REGRESSION_LOSSES.values(), ids=REGRESSION_LOSSES)
def test_gradient_is_the_numerical_derivative(loss):
    residual = np.array([-30, -20, -2.5, -0.3, 0.01, 0.9, 1.1, 19.9])
    numerical = (loss.value(residual + 1e-6) - loss.value(residual - 1e-6)) / 2e-6
    assert loss.gradient(residual) == pytest.approx(numerical, rel=1e-6)


def test_log_cosh_is_exact_at_both_ends():
    with np.errstate(all="raise"):
        found = REGRESSION_LOSSES["log_cosh"].value(np.array([1e-9, -1000, 1e308]))
    assert found == pytest.approx([5e-19, 1000 - math.log(2), 1e308], rel=1e-12, abs=0)

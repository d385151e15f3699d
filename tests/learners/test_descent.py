import json
from pathlib import Path

import numpy as np
import pytest

from hedgerow.learners.descent import descend
from hedgerow.learners.schedules import build_schedule


class Parabola:
    """y = x²."""

    n_batches = 1

    def evaluate(self, points, which, batch):
        return points[:, 0] ** 2, 2 * points

    def step(self, points, which, gradients, rates):
        return points - rates[:, None] * gradients


def from_five(rates, steps, schedule="constant", **options):
    schedules = [build_schedule(schedule, rate, steps) for rate in rates]
    return descend(Parabola(), np.array([5.0]), schedules, steps, **options)


@pytest.mark.parametrize(
    ("rate", "path", "status"),
    [
        (10, [-95, 1805, -34295, 651605, -12380495], "diverged"),
        (1, [-5, 5, -5, 5, -5], "oscillating"),
        (0.1, [4, 3.2, 2.56, 2.048, 1.6384], "ok"),
        (0.01, [4.9, 4.802, 4.70596, 4.6118408, 4.51960398], "ok"),
    ],
)
def test_the_worked_example(rate, path, status):
    found = [from_five([rate], steps)[0] for steps in range(1, 6)]
    assert [descent.point[0] for descent in found] == pytest.approx(path, rel=1e-9)
    assert {descent.status for descent in found} == {status}
    assert found[3].losses == pytest.approx(np.square(path[:4]))
    assert found[3].rates == [rate] * 4


def test_paths_equal_pytorchs():
    for case in json.loads(Path(__file__).with_name("pytorch_schedules.json").read_text())["cases"]:
        replay = [lambda step, losses, case=case: case["rates"][step]]
        path = [descend(Parabola(), np.array([5.0]), replay, steps)[0].point[0] for steps in (1, 7, 30)]
        assert path == pytest.approx([case["x"][0], case["x"][6], case["x"][29]], rel=1e-9)


@pytest.mark.parametrize("momentum", [False, True])
def test_failures_leave_their_company_alone(momentum):
    found = from_five([1e308, 1.005, 1, 0.9, 0.1], 40, momentum=momentum)
    assert [descent.status for descent in found] == ["diverged", "diverged", "oscillating", "ok", "ok"]
    assert found[4].losses == from_five([0.1], 40, momentum=momentum)[0].losses
    assert all(np.isfinite(descent.losses).all() for descent in found)


def test_plateau_is_told_the_losses_and_ends_an_oscillation():
    [found] = from_five([1], 6, {"kind": "plateau", "patience": 1})
    assert found.rates[:4] == [1, 1, 1, 0.5]
    assert (found.status, found.point[0]) == ("ok", 0)


def test_momentum_speeds_a_low_rate():
    assert from_five([0.01], 50, momentum=True)[0].losses[-1] < from_five([0.01], 50)[0].losses[-1] / 100

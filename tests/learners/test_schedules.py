import json
import math
from pathlib import Path

import pytest

from hedgerow.learners.schedules import SCHEDULES, build_schedule, checked_schedule, schedule_name

CASES = json.loads(Path(__file__).with_name("pytorch_schedules.json").read_text())["cases"]
KINDS = {
    "StepLR": "step",
    "MultiStepLR": "multi_step",
    "ExponentialLR": "exponential",
    "ConstantLR": "constant",
    "LinearLR": "linear",
    "PolynomialLR": "polynomial",
    "CosineAnnealingLR": "cosine",
    "CosineAnnealingWarmRestarts": "cosine_restarts",
    "CyclicLR": "cyclic",
    "OneCycleLR": "one_cycle",
    "ReduceLROnPlateau": "plateau",
}


def rates(written, steps, losses=(), rate=0.1):
    schedule = build_schedule(written, rate, steps)
    return [schedule(step, losses[:step]) for step in range(steps)]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["pytorch"])
def test_rates_equal_pytorchs(case):
    written = {"kind": KINDS[case["pytorch"]], **case["settings"]}
    assert rates(written, 30, case.get("losses_reported", ())) == pytest.approx(case["rates"], rel=1e-9)


def test_warmup_is_pytorchs_rising_line():
    assert rates({"kind": "warmup", "total_iters": 5}, 30) == pytest.approx(CASES[5]["rates"])


def test_inverse_time():
    assert rates({"kind": "inverse_time", "decay": 1}, 4) == pytest.approx([0.1, 0.05, 0.1 / 3, 0.025])


@pytest.mark.parametrize("steps", [1, 2, 3, 10, 1000])
@pytest.mark.parametrize("name", SCHEDULES)
def test_a_bare_name_suits_any_length(name, steps):
    found = rates(name, steps, [1.0] * steps)
    assert all(0 < rate <= 0.1 + 1e-12 for rate in found)
    assert max(found) >= (0.09 if steps >= 10 else 0.01)
    if steps >= 10 and name != "constant":
        assert min(found) < 0.03


def test_plateau_depends_only_on_the_losses_it_is_told():
    schedule = build_schedule({"kind": "plateau", "patience": 0}, 1.0, 10)
    assert schedule(3, [1, 1, 1]) == 0.25
    assert schedule(4, [3, 2, 1, 0.5]) == 1.0
    assert schedule(2, [1, 1, 1]) == 0.5


def test_settings_are_converted_from_text():
    written = {"kind": "multi_step", "milestones": ["5", "12"], "gamma": "3e-1"}
    assert checked_schedule(written) == {"kind": "multi_step", "milestones": [5, 12], "gamma": 0.3}
    assert schedule_name(checked_schedule(written)) == "multi_step(gamma=0.3, milestones=[5, 12])"


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("cosin", 'Did you mean "cosine"'),
        ({"gamma": 0.5}, "needs its kind"),
        ({"kind": "step", "stepsize": 3}, 'Did you mean "step_size"'),
        ({"kind": "step", "rate": 3}, 'no setting "rate"'),
        ({"kind": "step", "step_size": "0"}, 'step_size of the step schedule is "0"'),
        ({"kind": "step", "gamma": "half"}, "valid number"),
        ({"kind": "exponential", "gamma": "nan"}, "gamma"),
        ({"kind": "cosine", "eta_min": math.inf}, "finite"),
        ({"kind": "cyclic", "mode": "square"}, "triangular"),
    ],
)
def test_mistakes_are_named(written, message):
    with pytest.raises(ValueError, match=message):
        checked_schedule(written)

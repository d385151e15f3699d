import numpy as np
import pytest

from hedgerow.evaluation.scored import Scored
from hedgerow.learners.metrics import METRICS
from hedgerow.schemas.search_result import Trial
from hedgerow.search.selection import blend_weights, ranking, simplest

RMSE = METRICS["rmse"]


def rows(target, n_classes=0):
    return Scored(target, None, np.ones(len(target)), np.arange(len(target)), n_classes, 0.5)


def test_weights_cancel_opposite_errors_and_leave_out_what_only_harms():
    error, other = np.random.default_rng(0).normal(size=(2, 300, 1))
    weights = blend_weights({7: error, 3: -2 * error, 5: 9 * other}, rows(np.zeros(300)), RMSE, most=3)
    assert list(weights.items()) == [(7, pytest.approx(2 / 3)), (3, pytest.approx(1 / 3))]


def test_a_blend_has_no_more_members_than_allowed():
    predictions = dict(enumerate(np.random.default_rng(0).normal(size=(8, 300, 1))))
    assert len(blend_weights(predictions, rows(np.zeros(300)), RMSE, most=3)) == 3


def test_a_blend_must_beat_the_best_candidate_on_the_metric_itself():
    # The second is far better by log loss, but has one row on the wrong side.
    timid, bold = np.array([0.49, 0.51, 0.51, 0.51]), np.array([0.01, 0.99, 0.99, 0.3])
    predictions = {n: np.column_stack([1 - chance, chance]) for n, chance in enumerate((timid, bold))}
    assert blend_weights(predictions, rows(np.array([0.0, 1, 1, 1]), 2), METRICS["accuracy"], 3) == {0: 1}


@pytest.mark.parametrize(("standard_error", "chosen"), [(0, 0), (0.11, 1), (0.21, 2), (0.31, 3), (9, 4)])
def test_the_order_of_simplicity(standard_error, chosen):
    listed = [
        ("boosted", 90, 1.0),
        ("boosted", 8, 1.1),
        ("tree", 40, 1.2),
        ("linear", 12, 1.3),
        ("tree", 2, 2),
    ]
    trials = [
        Trial(
            trial=n, family=family, settings={}, status="ok", metric="rmse", size=size, validation_score=score
        )
        for n, (family, size, score) in enumerate(listed)
    ]
    dropped = trials[0].model_copy(update={"trial": 5, "family": "tree", "size": 1, "status": "dropped"})
    assert simplest([dropped, *trials], standard_error).trial == chosen


@pytest.mark.parametrize(
    ("score", "l2", "first"), [(1.0005, 1, "constant"), (1.01, 1, "cosine"), (1.0005, 2, "cosine")]
)
def test_the_faster_schedule_leads_only_on_a_tie_at_like_settings(score, l2, first):
    trials = [
        Trial(
            trial=n,
            family="linear",
            settings={"schedule": name, "l2": penalty},
            status="ok",
            metric="rmse",
            validation_score=error,
            schedule=name,
            steps=steps,
        )
        for n, (name, penalty, error, steps) in enumerate(
            [("cosine", 1, 1.0, 30), ("constant", l2, score, 9)]
        )
    ]
    assert ranking(trials)[0].schedule == first

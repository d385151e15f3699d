from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn import metrics as oracle

from hedgerow.evaluation.assess import assess
from hedgerow.evaluation.scored import Scored, constant_prediction, cutoff_for, scored_rows
from hedgerow.schemas.problem import Problem
from hedgerow.schemas.spec import Costs

pytestmark = pytest.mark.filterwarnings("error")
LOANS = Problem(task="classification", target="y", classes=("good", "bad"), inputs=())


def classified(n_classes, rows=2_000):
    rng = np.random.default_rng(0)
    target = rng.integers(n_classes, size=rows)
    predicted = softmax(np.eye(n_classes)[target] + rng.normal(size=(rows, n_classes)), axis=1)
    return Scored(target * 1.0, predicted, rng.exponential(size=rows), np.arange(rows), n_classes, 0.3)


def assessed(scored, baseline=None):
    baseline = scored.predicted.mean(axis=0) if baseline is None else np.array(baseline)
    return assess(scored, baseline, [f"c{k}" for k in range(scored.n_classes)], seed=0)


def test_costs_set_the_cut_off():
    assert cutoff_for(None) == 0.5
    assert cutoff_for(Costs(false_negative=5)) == pytest.approx(1 / 6)


def test_the_constant_is_the_weighted_shares_or_mean():
    rows = pd.DataFrame({"y": pd.Categorical(["bad", "good", "good"]), "n": [0.0, 1, 7], "w": [2.0, 1, 5]})
    problem = LOANS.model_copy(update={"weight": "w", "classes": ("good", "bad", "absent")})
    assert constant_prediction(rows, problem) == pytest.approx([0.75, 0.25, 0])
    assert constant_prediction(rows, Problem(task="regression", target="n", inputs=(), weight="w")) == [4.5]


def test_units_are_groups_or_else_blocks_of_time_that_keep_ties():
    days = np.random.default_rng(0).integers(200, size=1_000)
    rows = pd.DataFrame({"y": "good", "t": pd.to_datetime(days, unit="D"), "_group": np.arange(1_000) // 2})
    predicted = np.full((1_000, 2), 0.5)
    grouped = assessed(scored_rows(rows, predicted, LOANS, 0.5))
    assert (grouped.rows, grouped.units, grouped.resampled_by) == (1_000, 500, "group")
    timed = scored_rows(rows, predicted, LOANS.model_copy(update={"time": "t"}), 0.5)
    assert (assessed(timed).units, timed.unit) == (20, "time block")
    blocks = pd.Series(timed.units).groupby(days)
    assert blocks.nunique().max() == 1 and blocks.first().is_monotonic_increasing


def test_baselines_score_the_constant_on_the_same_rows():
    scored = classified(2)
    rate, found = np.average(scored.target, weights=scored.weight), assessed(scored, [0.8, 0.2]).metrics
    expected = {"roc_auc": 0.5, "gini": 0, "ks": 0, "recall": 0, "accuracy": 1 - rate, "precision": None}
    expected["log_loss"] = -rate * np.log(0.2) - (1 - rate) * np.log(0.8)
    assert {name: found[name].baseline for name in expected} == pytest.approx(expected)


def test_the_confusion_table_counts_rows_weight_and_unseen_labels():
    scored = classified(2)
    scored.target[:7] = -1
    table, flagged = assessed(scored).confusion, scored.predicted[:, 1] > 0.3
    for ours, weight in ((table.rows, None), (table.weighted, scored.weight)):
        theirs = oracle.confusion_matrix(scored.target, flagged, labels=[0, 1], sample_weight=weight)
        assert np.array(ours) == pytest.approx(theirs)
    assert table.unseen == (7 - flagged[:7].sum(), flagged[:7].sum())
    plain = assessed(replace(classified(2), weight=np.ones(2_000))).confusion
    assert plain.weighted is None and plain.unseen is None


def test_thinned_curves_keep_their_areas():
    result = assessed(classified(2))
    (curves,) = result.curves
    roc, precision = curves.roc, curves.precision_recall
    assert curves.label == "c1" and len(roc.x) <= 201
    assert (roc.x[0], roc.y[0], roc.x[-1], roc.y[-1]) == (0, 0, 1, 1)
    assert np.trapezoid(roc.y, roc.x) == pytest.approx(result.metrics["roc_auc"].value, abs=1e-3)
    area = np.trapezoid(precision.y, precision.x)
    assert area == pytest.approx(result.metrics["average_precision"].value, abs=5e-3)


def test_equal_scores_share_a_band():
    chance = np.repeat([0.1, 0.6], [80, 20])
    target = np.repeat([1.0, 0, 1, 0], [10, 70, 15, 5])
    (curves,) = assessed(
        Scored(target, np.c_[1 - chance, chance], np.ones(100), np.arange(100), 2, 0.5)
    ).curves
    calibration = [(band.rows, band.predicted, band.actual) for band in curves.calibration]
    assert np.allclose(calibration, [(80, 0.1, 0.125), (20, 0.6, 0.75)])
    lift = [(band.cumulative_share, band.lift, band.captured) for band in curves.lift]
    assert np.allclose(lift, [(0.2, 3, 0.6), (1, 0.5, 1)])


def test_many_classes_get_curves_for_the_commonest():
    scored = classified(12)
    result = assessed(replace(scored, weight=np.where(scored.target < 2, 0.1, 1)))
    assert [curves.label for curves in result.curves] == [f"c{k}" for k in range(2, 12)]
    assert result.cutoff is None and "ks" not in result.metrics


def test_a_wild_residual_lies_outside_the_histogram():
    predicted, noise = np.random.default_rng(0).normal(size=(2, 1_000))
    noise[0] = 1e6
    result = assessed(Scored(predicted + noise, predicted[:, None], np.ones(1_000), np.arange(1_000), 0, 0.5))
    histogram, bands = result.residuals, result.predicted_against_actual
    assert histogram.edges[-1] < 4 and histogram.above > 0
    assert sum(histogram.shares) + histogram.below + histogram.above == pytest.approx(1)
    assert [band.rows for band in bands] == [100] * 10
    assert [band.predicted for band in bands] == pytest.approx(
        np.sort(predicted).reshape(10, -1).mean(axis=1)
    )

import math
import pickle
from functools import partial

import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics as oracle

from hedgerow.learners.metrics import METRICS, decide, default_metric
from hedgerow.learners.tallies import Outcomes

CASES = [(name, n) for n in (0, 2, 4) for name, metric in METRICS.items() if metric.applies(n)]


def sample(n_classes, rows=300, decimals=9):
    rng = np.random.default_rng(n_classes)
    weight = rng.exponential(size=rows) * (rng.random(rows) > 0.1)
    if not n_classes:
        target = rng.normal(8, size=rows)  # Above 0, as the deviances need.
        return target, (target + rng.normal(size=rows)).round(decimals)[:, None], weight
    target = rng.integers(n_classes, size=rows)
    scores = (np.eye(n_classes)[target] + rng.normal(size=(rows, n_classes))).round(decimals)
    return target.astype(float), softmax(scores, axis=1), weight


def expected(name, target, predicted, weight, cutoff):
    n = predicted.shape[1]
    score = predicted if n > 2 else predicted[:, -1]
    chosen = predicted.argmax(axis=1) if n > 2 else score > cutoff
    average = "macro" if n > 2 else "binary"
    if name == "ks":
        false, true, _ = oracle.roc_curve(target, score, sample_weight=weight)
        return np.abs(true - false).max()
    if name == "gini":
        return 2 * expected("roc_auc", target, predicted, weight, cutoff) - 1
    function, given = {
        "roc_auc": (partial(oracle.roc_auc_score, multi_class="ovr"), score),
        "average_precision": (oracle.average_precision_score, score),
        "log_loss": (oracle.log_loss, score),
        "brier": (oracle.brier_score_loss, score),
        "accuracy": (oracle.accuracy_score, chosen),
        "balanced_accuracy": (oracle.balanced_accuracy_score, chosen),
        "precision": (partial(oracle.precision_score, average=average, zero_division=0), chosen),
        "recall": (partial(oracle.recall_score, average=average, zero_division=0), chosen),
        "f1": (partial(oracle.f1_score, average=average, zero_division=0), chosen),
        "rmse": (oracle.root_mean_squared_error, score),
        "mae": (oracle.mean_absolute_error, score),
        "r2": (oracle.r2_score, score),
        "poisson_deviance": (oracle.mean_poisson_deviance, score),
        "gamma_deviance": (oracle.mean_gamma_deviance, score),
        "tweedie_deviance": (partial(oracle.mean_tweedie_deviance, power=1.5), score),
    }[name]
    return function(target, given, sample_weight=weight)


@pytest.mark.parametrize("decimals", [0, 9], ids=["ties", "distinct"])
@pytest.mark.parametrize(("name", "n_classes"), CASES)
def test_agrees_with_scikit_learn(name, n_classes, decimals):
    rows = sample(n_classes, decimals=decimals)
    assert METRICS[name](*rows, 0.3) == pytest.approx(expected(name, *rows, 0.3), abs=1e-12)


@pytest.mark.parametrize(("name", "n_classes"), CASES)
def test_a_batch_scores_as_its_rows_do(name, n_classes):
    metric, rows, batch = METRICS[name], sample(n_classes), np.arange(300) % 3
    alone = [metric(*(part[batch == k] for part in rows)) for k in range(3)]
    assert metric.of(metric.tally(Outcomes(*rows, 0.5, batch))) == pytest.approx(alone)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("name", "n_classes"), CASES)
def test_is_nan_without_rows_weight_or_finite_predictions(name, n_classes):
    target, predicted, weight = sample(n_classes)
    assert math.isnan(METRICS[name](target[:0], predicted[:0], weight[:0]))
    assert math.isnan(METRICS[name](target, predicted, weight * 0))
    predicted[0] = np.nan
    assert math.isnan(METRICS[name](target, predicted, weight))


@pytest.mark.filterwarnings("error")
def test_what_one_class_leaves_undefined():
    rows = np.zeros(3), np.tile([0.8, 0.2], (3, 1)), np.ones(3)
    undefined = {name for name, n in CASES if n == 2 and math.isnan(METRICS[name](*rows))}
    assert undefined == {"roc_auc", "gini", "ks", "average_precision", "precision", "recall", "f1"}


@pytest.mark.parametrize("name", ["accuracy", "balanced_accuracy", "precision", "recall", "f1"])
def test_an_unseen_label_is_a_class_that_is_never_predicted(name):
    target, predicted, weight = sample(4)
    target[:20] = -1
    assert METRICS[name](target, predicted, weight) == pytest.approx(
        expected(name, target, predicted, weight, 0.5)
    )


def test_an_unseen_label_is_not_taken_for_the_last_class():
    rows = np.array([-1.0]), np.array([[0.0, 1.0]]), np.ones(1)
    scores = [METRICS[name](*rows) for name in ("accuracy", "precision", "brier", "log_loss")]
    assert scores == pytest.approx([0, 0, 1, 36.04], abs=0.01)


def test_a_class_without_rows_is_left_out_of_the_mean_auc():
    target, predicted, weight = sample(4)
    target[target == 3] = 0
    each = [oracle.roc_auc_score(target == k, predicted[:, k], sample_weight=weight) for k in range(3)]
    assert METRICS["roc_auc"](target, predicted, weight) == pytest.approx(np.mean(each))


def test_r2_keeps_its_digits_far_from_zero_and_needs_a_varying_target():
    target, predicted, weight = sample(0)
    r2 = METRICS["r2"]
    assert r2(target + 1e9, predicted + 1e9, weight) == pytest.approx(r2(target, predicted, weight), abs=1e-6)
    assert math.isnan(r2(np.full(300, 0.1), predicted, weight))


def test_ties_go_to_the_first_class():
    assert decide(np.array([[0.75, 0.25], [0.7, 0.3]]), 0.25).tolist() == [0, 1]
    assert decide(np.array([[0.2, 0.4, 0.4]]), 0.1).tolist() == [1]


def test_defaults_directions_and_pickling():
    assert [default_metric(n) for n in (0, 2, 3)] == ["rmse", "roc_auc", "log_loss"]
    losses = {name for name, metric in METRICS.items() if not metric.higher_is_better}
    assert losses == {
        "log_loss",
        "brier",
        "rmse",
        "mae",
        *(f"{n}_deviance" for n in ("poisson", "gamma", "tweedie")),
    }
    assert pickle.loads(pickle.dumps(METRICS)) == METRICS  # Dask sends them to its workers.

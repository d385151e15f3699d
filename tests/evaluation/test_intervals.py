from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from hedgerow.evaluation.assess import assess
from hedgerow.evaluation.intervals import Jackknife, paired_difference, standard_error, with_interval
from hedgerow.evaluation.scored import Scored, point_figures
from hedgerow.learners.metrics import METRICS

pytestmark = pytest.mark.filterwarnings("error")


def binary(target, chance, units=None):
    rows, chance = len(target), np.asarray(chance, dtype=float)
    units = np.arange(rows) if units is None else np.asarray(units)
    return Scored(np.asarray(target, float), np.c_[1 - chance, chance], np.ones(rows), units, 2, 0.5)


def drawn(rows, seed=0, group_size=1, n_classes=2):
    rng, units = np.random.default_rng(seed), np.arange(rows) // group_size
    signal, noise = (rng.normal(size=(2, rows))[:, units] + rng.normal(size=(2, rows))) / np.sqrt(2)
    if n_classes:
        return binary(signal + noise > 0.5, expit(signal - 0.5), units)
    return Scored(20 + signal + noise, 20 + signal[:, None], np.ones(rows), units, 0, 0.5)


def figures(scored, seed=0):
    jackknife = Jackknife(scored, seed)
    return {
        name: point if point.value is None else with_interval(METRICS[name], point.value, jackknife)
        for name, point in point_figures(scored).items()
    }


def rows_of(scored, rows):
    parts = {name: getattr(scored, name)[rows] for name in ("target", "predicted", "weight", "units")}
    return replace(scored, **parts)


@pytest.mark.parametrize("n_classes", [0, 2])
def test_grouped_intervals_cover_the_truth(n_classes):
    truth = point_figures(drawn(200_000, n_classes=n_classes))
    samples = [figures(drawn(300, seed, 6, n_classes)) for seed in range(1, 151)]
    for name, true in truth.items():
        assert 0.9 <= np.mean([each[name].low <= true.value <= each[name].high for each in samples]) < 1, name


@pytest.mark.parametrize("n_classes", [0, 2])
def test_leaving_out_a_batch_is_scoring_the_other_rows(n_classes):
    scored = drawn(80, group_size=8, n_classes=n_classes)
    for name in point_figures(scored):
        plain = [rows_of(scored, scored.units != unit).score(METRICS[name]) for unit in range(10)]
        assert sorted(Jackknife(scored, 0).left_out(METRICS[name])) == pytest.approx(sorted(plain))


@pytest.mark.parametrize("separation", [1, 5])
def test_the_auc_error_of_many_rows_is_delongs(separation):
    rng = np.random.default_rng(0)
    target = rng.random(50_000) < 0.3
    chance = expit(rng.normal(size=50_000) + separation * target)
    ours, theirs = np.sort(chance[target]), np.sort(chance[~target])
    places = theirs.searchsorted(ours) / len(theirs), ours.searchsorted(theirs) / len(ours)
    delong = np.sqrt(sum(place.var() / len(place) for place in places))
    assert standard_error(METRICS["roc_auc"], binary(target, chance), 0) == pytest.approx(delong, rel=0.1)


def test_accuracy_of_independent_rows_has_wilsons_interval():
    figure = figures(binary(np.arange(400) % 5 > 0, np.ones(400)))["accuracy"]
    wilson = stats.binomtest(320, 400).proportion_ci(method="wilson")
    assert (figure.low, figure.high) == pytest.approx(tuple(wilson), abs=1e-3)


def test_copies_of_a_row_add_no_certainty():
    scored = drawn(200)
    copied = figures(rows_of(scored, np.repeat(np.arange(200), 5)))
    for name, figure in figures(scored).items():
        assert (copied[name].low, copied[name].high) == pytest.approx((figure.low, figure.high))


def test_rows_without_weight_count_for_nothing():
    scored = drawn(200)
    muted = figures(replace(scored, weight=(np.arange(200) >= 100) * 1.0))
    for name, figure in figures(rows_of(scored, slice(100, None))).items():
        assert (muted[name].low, muted[name].high) == pytest.approx((figure.low, figure.high))


def test_only_the_seed_and_which_rows_share_a_unit_matter():
    scored = drawn(3_000, group_size=2)
    assert figures(replace(scored, units=10**12 - 7 * scored.units)) == figures(scored)
    assert figures(scored, seed=1) != figures(scored)


def test_ks_of_a_useless_model_reaches_down_to_zero():
    rng = np.random.default_rng(0)
    lows = [figures(binary(rng.random(200) < 0.3, rng.random(200)))["ks"].low for _ in range(40)]
    assert np.mean(np.array(lows) == 0) >= 0.85


def test_a_rare_class_that_was_never_found_leaves_doubt():
    found = figures(binary(np.arange(1_000) < 20, np.arange(1_000) > 997))
    assert found["balanced_accuracy"].high == pytest.approx((1 + found["recall"].high) / 2, abs=0.01)


def test_a_class_that_was_never_predicted_may_have_any_precision():
    target = np.arange(3_000) % 3
    scored = Scored(target * 1.0, np.eye(3)[target % 2], np.ones(3_000), np.arange(3_000), 3, 0.5)
    figure = figures(scored)["precision"]
    assert figure.high - figure.value == pytest.approx(1 / 3, abs=0.01)


def test_the_brier_score_of_two_classes_ends_at_one():
    assert figures(binary(np.zeros(6), [0.1, 0.1, 0.1, 0.1, 0.1, 0.99]))["brier"].high == 1


def test_a_perfect_score_is_not_certain():
    target = np.arange(100) < 20
    found = figures(binary(target, target))
    assert found["accuracy"].low == pytest.approx(stats.binomtest(100, 100).proportion_ci().low)
    assert found["recall"].low == pytest.approx(stats.binomtest(20, 20).proportion_ci().low)
    assert found["roc_auc"].low == found["recall"].low
    assert found["log_loss"].low is None and "same whichever row" in found["log_loss"].reason


@pytest.mark.parametrize(
    ("scored", "name", "reason"),
    [
        (drawn(100, group_size=25), "accuracy", "at least 5 groups, and there are only 4"),
        (replace(drawn(90, group_size=30), by_time=True), "brier", "5 time blocks, and there are only 3"),
        (binary(np.arange(50) < 2, np.linspace(1, 0, 50)), "roc_auc", "5 rows of each class"),
        (binary(np.arange(50) < 20, np.arange(50) < 3), "precision", "5 rows predicted positive"),
        (binary(np.arange(50) < 20, np.full(50, 0.4)), "roc_auc", "same whichever row is left out"),
        (replace(drawn(20, n_classes=0), target=np.eye(20)[3]), "r2", "hangs on one row"),
    ],
)
def test_a_missing_interval_says_why(scored, name, reason):
    figure = figures(scored)[name]
    assert figure.value is not None and figure.low is None and figure.high is None
    assert reason in figure.reason


def test_awkward_little_samples_give_a_real_interval_or_a_reason():
    rng = np.random.default_rng(0)
    for _ in range(300):
        rows, n_classes = rng.integers(0, 30), rng.choice([0, 2, 3])
        predicted = rng.choice([1e-30, 1, 3], size=(rows, max(n_classes, 1)))
        target = rng.choice(rng.integers(-1, n_classes or 3, size=4), rows).astype(float)
        if n_classes:
            predicted /= predicted.sum(axis=1, keepdims=True)
        weight = rng.choice(rng.choice([0, 1, 1, 1e-9, 1e4], size=2), rows)
        scored = Scored(target, predicted, weight, rng.integers(20, size=rows), n_classes, 0.5)
        result = assess(scored, np.ones(n_classes or 1) / (n_classes or 1), list("abc")[:n_classes], 0)
        assert result.model_validate_json(result.model_dump_json()) == result
        for figure in result.metrics.values():
            assert figure.reason or (figure.low <= figure.value <= figure.high and figure.low < figure.high)


def test_the_standard_error_of_a_mean_is_the_textbooks():
    scored = drawn(200, n_classes=0)
    errors = np.abs(scored.target - scored.predicted[:, 0])
    assert standard_error(METRICS["mae"], scored, 0) == pytest.approx(stats.sem(errors))
    assert standard_error(METRICS["mae"], replace(scored, units=np.zeros(200, int)), 0) == 0


def test_a_paired_difference_agrees_with_the_paired_t_test():
    scored = drawn(500, n_classes=0)
    other = scored.predicted + np.random.default_rng(1).normal(0, 0.2, (500, 1))
    test = stats.ttest_rel(*(np.abs(scored.target - each[:, 0]) for each in (scored.predicted, other)))
    figure = paired_difference(METRICS["mae"], scored, other, 0)
    assert (figure.low, figure.high) == pytest.approx(tuple(test.confidence_interval()), abs=1e-4)


def test_one_huge_miss_does_not_stretch_the_rmse_interval_past_all_use():
    errors = np.append(np.random.default_rng(0).normal(0, 18, 585), 366)
    scored = Scored(errors, np.zeros((586, 1)), np.ones(586), np.arange(586), 0, 0.5)
    rmse = assess(scored, np.zeros(1), (), 0).metrics["rmse"]
    assert 0.6 * rmse.value < rmse.low < 18 < rmse.value < rmse.high < 3 * rmse.value

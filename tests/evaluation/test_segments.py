"""Figures by segment against scikit-learn's, and the checks on calibration and slices."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn import metrics

from hedgerow.evaluation.calibration import clearest_gap
from hedgerow.evaluation.cutoffs import average_cost, cutoff_table
from hedgerow.evaluation.grouping import Grouping
from hedgerow.evaluation.ratios import quotient, ratio
from hedgerow.evaluation.scored import Scored
from hedgerow.evaluation.segments import break_down
from hedgerow.fit.diagnosis import worst_slices
from hedgerow.fit.held_out import HeldOut
from hedgerow.fit.output import fit_calibration
from hedgerow.schemas.problem import Problem
from hedgerow.schemas.spec import Costs


def chances(rows, seed=0, power=1.0, usual=0.0):
    """Two classes, whose predicted log-odds are `power` times the true ones."""
    rng = np.random.default_rng(seed)
    odds = rng.normal(usual, 1.3, rows)
    said = 1 / (1 + np.exp(-power * odds))
    target = (rng.random(rows) < 1 / (1 + np.exp(-odds))) * 1.0
    return Scored(target, np.c_[1 - said, said], np.ones(rows), np.arange(rows), 2, 0.4)


def segments_of(rows, predicted, grouping, metric, classes=(), **problem):
    task = "classification" if classes else "regression"
    problem = Problem(task=task, target="y", classes=classes, inputs=(), **problem)
    rows, model = rows.assign(_group=np.arange(len(rows))), SimpleNamespace(problem=problem, cutoff=0.4)
    [found] = break_down(rows, predicted, model, [grouping], rows, metric, 0)
    return {one.name: one for one in found.segments}


@pytest.mark.parametrize("is_weighted", [False, True])
def test_the_figures_of_two_classes_are_scikit_learns(is_weighted):
    scored, rng = chances(900), np.random.default_rng(1)
    age = pd.Series(rng.integers(18, 70, 900)).mask(rng.random(900) < 0.1)
    weight = rng.gamma(2, 1, 900) if is_weighted else np.ones(900)
    rows = pd.DataFrame({"y": np.where(scored.target, "bad", "good"), "age": age, "w": weight})
    found = segments_of(
        rows, scored.predicted, Grouping("age", (25, 50)), "roc_auc", ("good", "bad"), weight="w"
    )
    bands = {
        "up to 25": age <= 25,
        "over 25, up to 50": age.between(26, 50),
        "over 50": age > 50,
        "(missing)": age.isna(),
    }
    assert list(found) == list(bands)
    chance = scored.predicted[:, 1]
    passed = {name: np.average(chance[at] <= 0.4, weights=weight[at]) for name, at in bands.items()}
    for name, at in bands.items():
        y, p, w = scored.target[at], chance[at], weight[at]
        rates = metrics.confusion_matrix(y, p > 0.4, sample_weight=w, normalize="true")
        assert found[name].rows == at.sum()
        assert {key: one.value for key, one in found[name].figures.items()} == pytest.approx(
            {
                "outcome_rate": np.average(y, weights=w),
                "expected": np.average(p, weights=w),
                "actual_to_expected": (w @ y) / (w @ p),
                "roc_auc": metrics.roc_auc_score(y, p, sample_weight=w),
                "flag_share": 1 - passed[name],
                "false_positive_rate": rates[0, 1],
                "false_negative_rate": rates[1, 0],
                "not_flagged_ratio": passed[name] / max(passed.values()),
                "flagged_ratio": (1 - passed[name]) / (1 - min(passed.values())),
            }
        )
        assert all(one.reason or one.low < one.value < one.high for one in found[name].figures.values())


def test_numbers_many_classes_and_small_segments():
    rng = np.random.default_rng(0)
    kind, y = np.repeat(["large", "small", "tiny"], [200, 12, 2]), rng.gamma(3, 10, 214)
    predicted = (y + rng.normal(3, 5, 214))[:, None]
    found = segments_of(pd.DataFrame({"y": y, "kind": kind}), predicted, Grouping("kind"), "rmse")
    large, small, tiny = (one.figures for one in found.values())
    assert large["rmse"].value == pytest.approx(metrics.root_mean_squared_error(y[:200], predicted[:200]))
    assert large["mean_residual"].high < 0 and large["actual_to_expected"].high < 1
    assert small["rmse"].value and small["rmse"].low is None and "too small" in small["rmse"].reason
    assert {one.value for one in tiny.values()} == {None}

    labels, predicted = rng.choice(list("abc"), 214), rng.dirichlet(np.ones(3), 214)
    rows = pd.DataFrame({"y": labels, "kind": kind})
    large = segments_of(rows, predicted, Grouping("kind"), "log_loss", tuple("abc"))["large"].figures
    assert large["log_loss"].value == pytest.approx(metrics.log_loss(labels[:200], predicted[:200]))
    chosen = np.array(list("abc"))[predicted.argmax(axis=1)]
    assert large["error_rate"].value == pytest.approx(1 - metrics.accuracy_score(labels[:200], chosen[:200]))


def test_a_rare_value_that_only_test_rows_hold_is_not_named():
    named = Grouping("who").of(pd.Series(["a", "a", "Jo Bloggs", None]), pd.Series(["a"]))
    assert named.tolist() == ["a", "a", "(others)", "(missing)"]


def test_a_share_has_wilsons_interval_and_copies_do_not_narrow_it():
    scored = chances(400)
    positive = scored.target == 1
    wilson, found = (
        binomtest(int(positive.sum()), 400).proportion_ci(method="wilson"),
        ratio(scored, positive),
    )
    assert (found.low, found.high) == pytest.approx(tuple(wilson), abs=1e-3)
    copied = scored.take(np.tile(np.arange(400), 5))
    assert ratio(copied, copied.target == 1).low == pytest.approx(found.low)


def test_the_interval_of_a_ratio_of_shares_covers():
    rng, scored = np.random.default_rng(0), chances(60)
    found = [quotient(*(ratio(scored, rng.random(60) < p) for p in (0.3, 0.6))) for _ in range(500)]
    assert 0.92 < np.mean([one.low <= 0.5 <= one.high for one in found]) < 0.985


def test_the_cut_off_table_and_the_costs():
    scored, costs = chances(500), Costs(false_negative=5)
    table = cutoff_table(scored)
    assert len(table) > 10 and 0.4 in [line.cutoff for line in table]
    for line in table:
        cells = metrics.confusion_matrix(scored.target, scored.predicted[:, 1] > line.cutoff, normalize="all")
        assert [line.cleared, line.false_alarms, line.missed, line.found] == pytest.approx(cells.ravel())
        assert line.cost(costs) == pytest.approx(cells[0, 1] + 5 * cells[1, 0])
    cost, rate = average_cost(scored, costs), scored.target.mean()
    assert (cost.flag_all, cost.flag_none) == pytest.approx((1 - rate, 5 * rate))
    assert cost.model.value == pytest.approx(next(one for one in table if one.cutoff == 0.4).cost(costs))


@pytest.mark.parametrize(("rows", "usual"), [(60, 0), (300, 0), (3_000, 0), (3_000, -5)])
def test_true_probabilities_are_not_called_off(rows, usual):
    assert not any(clearest_gap(chances(rows, seed, usual=usual)) for seed in range(40))


@pytest.mark.parametrize("power", [0.4, 2.5])
def test_probabilities_that_are_off_are_found_and_calibration_mends_them_in_order(power):
    scored, new = chances(1_500, 0, power), chances(1_500, 1, power)
    assert clearest_gap(scored)
    mended = fit_calibration(scored).apply(new.predicted)
    assert clearest_gap(replace(new, predicted=mended)) is None
    assert (np.diff(mended[np.argsort(new.predicted[:, 1]), 1]) >= 0).all()


def test_calibrated_counts_still_grow_in_step_with_exposure():
    rng = np.random.default_rng(0)
    years = rng.uniform(0.1, 1, 500)
    claims, predicted = rng.poisson(0.3 + years) * 1.0, years[:, None]
    line = fit_calibration(Scored(claims, predicted, np.ones(500), np.arange(500), 0, 0.5, exposure=years))
    assert line.shifts == (0,) and line.apply(predicted).sum() == pytest.approx(claims.sum())


def sliced(seed, extra):
    rng = np.random.default_rng(seed)
    rows = (
        pd.DataFrame(rng.normal(size=(1_200, 12)))
        .add_prefix("x")
        .assign(shop=rng.choice(list("abcd"), 1_200))
    )
    target = rng.normal(size=1_200) * (1 + extra * (rows["shop"] == "c").to_numpy())
    scored = Scored(target, np.zeros((1_200, 1)), np.ones(1_200), np.arange(1_200), 0, 0.5)
    return worst_slices(HeldOut(rows, scored), list(rows), seed)


def test_a_bad_slice_is_named_and_the_search_alone_names_almost_none():
    found = sliced(0, extra=1)
    assert found.searched > 1_000 and [one.conditions for one in found.worst] == [("shop is c",)]
    assert sum(bool(sliced(seed, extra=0).worst) for seed in range(20)) <= 1

import json
from dataclasses import replace

import numpy as np
import pytest

from hedgerow.errors import InputError
from hedgerow.learners.boosted.booster import Booster
from hedgerow.learners.boosted.model import BoostedModel
from hedgerow.learners.boosted.search import fit_boosted, try_boosted
from hedgerow.learners.boosted.settings import BoostedSettings
from hedgerow.learners.interface import UNSEEN, Column, Examples
from hedgerow.learners.schedules import build_schedule, rates_of

SMALL = BoostedSettings(max_depth=4, rounds=25, min_leaf=3)
COLUMNS = (
    Column("full"),
    Column("gappy"),
    Column("few", ("a", "b", "c")),
    Column("many", tuple(map(str, range(70)))),
    Column("noise"),
)


def examples(n_classes, rows=1200, seed=0, noise=0.3):
    rng = np.random.default_rng(seed)
    values = np.column_stack(
        [
            *rng.normal(size=(2, rows)),
            rng.integers(3, size=rows),
            rng.integers(70, size=rows),
            rng.random(rows),
        ]
    )
    signal = values[:, 0] + np.sin(2 * values[:, 1]) + (values[:, 2] == 1) + (values[:, 3] % 3 == 0)
    gaps = rng.random((rows, 3)) < 0.1
    values[:, 1:4][gaps] = np.nan
    signal += 2 * gaps[:, 0] + noise * rng.normal(size=rows)
    target = np.digitize(signal, np.linspace(-1, 3, n_classes + 1)[1:-1]) if n_classes else 500 + 50 * signal
    return Examples(COLUMNS, values, target.astype(float), np.ones(rows), n_classes)


def awkward(n_classes):
    values = examples(n_classes, rows=600, seed=1).values
    values[::5, 0] = np.nan
    values[::7, 2:4] = UNSEEN
    values[1::50, :2] = [1e200, -1e200]
    values[2::50, :2] = 0
    return values


def one_fold(settings, fitted, held_out):
    attempt, models = try_boosted(settings, [(fitted, held_out)], fitted.values[:20], seed=0, threads=1)
    return attempt, list(models)


@pytest.mark.parametrize("extra_trees", [False, True])
@pytest.mark.parametrize(
    ("n_classes", "link"), [(0, "identity"), (0, "log"), (2, "identity"), (3, "identity")]
)
def test_predictions_equal_lightgbms_with_missing_and_unseen_values(n_classes, link, extra_trees):
    booster = Booster(examples(n_classes), None, replace(SMALL, link=link, extra_trees=extra_trees), 0, 1)
    for _ in range(25):
        booster.advance(0.2)
    model, values = booster.model(booster.iterations), awkward(n_classes)
    expected = booster._inner.predict(values).reshape(len(values), -1) * booster._unit + booster._centre
    assert any(isinstance(test, list) and max(test) > 32 for test in model.test)
    np.testing.assert_allclose(model.predict(values)[:, -expected.shape[1] :], expected, rtol=1e-7)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_a_row_scores_the_same_in_any_batch_and_after_storing(n_classes):
    model, values = fit_boosted(examples(n_classes), SMALL, 0, 1), awkward(n_classes)
    stored = BoostedModel.from_json(json.loads(json.dumps(model.to_json(), allow_nan=False)))
    pieces = [stored.predict(piece) for piece in np.split(values, [0, 1, 4, 300])]
    assert np.array_equal(np.concatenate(pieces), model.predict(np.asfortranarray(values)))


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_contributions_add_up_to_the_score(n_classes):
    model, values = fit_boosted(examples(n_classes), SMALL, 0, 1), awkward(n_classes)
    predicted = model.predict(values)
    moved = [model.contributions(values, np.full(len(values), k)) for k in range(n_classes or 1)]
    score = np.log(predicted[:, 1] / predicted[:, 0]) if n_classes else predicted[:, 0]
    total = (moved[1] - moved[0] if n_classes == 3 else moved[-1]).sum(axis=1)
    assert np.ptp(score - total) < 1e-9
    assert np.abs(moved[-1][:, 0]).mean() > 5 * np.abs(moved[-1][:, 4]).mean()
    assert n_classes != 2 or np.array_equal(moved[0], -moved[1])


@pytest.mark.parametrize(
    ("field", "value"), [("left", 0), ("right", 10**6), ("column", 5), ("roots", -(10**6))]
)
def test_damaged_trees_are_refused(field, value):
    stored = fit_boosted(examples(0), SMALL, 0, 1).to_json()
    stored[field][1] = value
    with pytest.raises(ValueError, match="do not form trees"):
        BoostedModel.from_json(stored)


def test_threads_change_nothing():
    rows, settings = examples(2, rows=6000), replace(SMALL, rounds=6, row_share=0.7, column_share=0.7)
    assert fit_boosted(rows, settings, 0, 1).to_json() == fit_boosted(rows, settings, 0, 2).to_json()


def test_early_stopping_keeps_the_best_round_and_a_refit_repeats_it():
    fitted, held_out = examples(0, 300, noise=3), examples(0, 300, seed=1, noise=3)
    settings = replace(SMALL, rounds=2000, schedule={"kind": "plateau", "patience": 1}, learning_rate=0.3)
    attempt, (model,) = one_fold(settings, fitted, held_out)
    assert attempt.rounds == np.argmin(attempt.losses) + 1 < len(attempt.losses) < 200
    assert attempt.rates[-1] < attempt.rates[0]
    np.testing.assert_allclose(model.predict(held_out.values), attempt.held_out, rtol=1e-7)
    again = fit_boosted(fitted, settings, 0, 1, attempt.rates[: attempt.rounds])
    assert again.to_json() == model.to_json()


@pytest.mark.parametrize("watched", [50, 5000])
def test_every_held_out_row_is_predicted_by_its_own_fold(watched, monkeypatch):
    monkeypatch.setattr("hedgerow.learners.boosted.search._WATCHED_ROWS", watched)
    first, second = examples(3, 300), examples(3, 200, seed=1)
    attempt, models = try_boosted(SMALL, [(first, second), (second, first)], first.values[:5], 0, 1)
    expected = [model.predict(rows.values) for model, rows in zip(models, (second, first), strict=True)]
    np.testing.assert_allclose(attempt.held_out, np.concatenate(expected), atol=1e-7)


def test_each_round_takes_the_schedules_rate():
    # With one perfect split and no penalty, each round closes its rate's share of the gap.
    side = np.repeat([0.0, 1.0], 20)
    rows = Examples((Column("side"),), side[:, None], 2 * side - 1, np.ones(40), 0)
    written = {"kind": "polynomial", "total_iters": 4}
    settings = replace(SMALL, rounds=6, learning_rate=0.5, l2=0, schedule=written)
    rates = np.array([build_schedule(written, 0.5, 6)(step) for step in range(6)])
    assert rates[-1] == 0
    predicted = fit_boosted(rows, settings, 0, 1).predict(np.ones((1, 1)))
    assert predicted[0, 0] == pytest.approx(1 - np.prod(1 - rates))


def test_a_changing_rate_does_not_freeze_the_random_thresholds():
    fitted, held_out = examples(0), examples(0, seed=1)
    settings = replace(SMALL, extra_trees=True, rounds=150)

    def error(rates):
        predicted = fit_boosted(fitted, settings, 0, 1, rates).predict(held_out.values)
        return np.std(predicted[:, 0] - held_out.target)

    assert error([0.15, 0.150001] * 75) < 1.05 * error([0.15] * 150)


@pytest.mark.parametrize("schedule", ["cosine", "rising"])
def test_a_schedule_is_laid_over_the_rounds_that_the_rows_need(schedule):
    fitted, held_out = examples(0, 300, noise=2), examples(0, 300, seed=1, noise=2)
    attempt, _ = one_fold(replace(SMALL, rounds=800, schedule=schedule), fitted, held_out)
    assert len(attempt.rates) < 200
    assert attempt.rates == rates_of(schedule, SMALL.learning_rate, len(attempt.rates))


def test_too_high_a_rate_is_recorded_as_diverged():
    attempt, models = one_fold(replace(SMALL, learning_rate=30), examples(0), examples(0, seed=1))
    assert (attempt.status, attempt.held_out, models) == ("diverged", None, [])
    with pytest.raises(InputError, match="diverged at learning_rate 30"):
        fit_boosted(examples(0), replace(SMALL, learning_rate=30, rounds=300), 0, 1)


@pytest.mark.parametrize("claims", [0, 3])
def test_the_log_link_keeps_the_mean_of_a_target_that_is_nearly_always_zero(claims):
    rows = replace(examples(0), target=1e4 * (np.arange(1200) < claims))
    predicted = fit_boosted(rows, replace(SMALL, link="log", l2=0, rounds=60), 0, 1).predict(rows.values)
    assert predicted.mean() == pytest.approx(rows.target.mean(), rel=0.2)


def test_many_rare_classes_are_learned_steadily():
    settings = replace(SMALL, max_depth=2, rounds=8, learning_rate=0.3, l2=0)
    attempt, _ = one_fold(settings, examples(40), examples(40, seed=1))
    assert max(attempt.losses) < np.log(40)


@pytest.mark.parametrize("loss", ["absolute", "huber", "log_cosh"])
def test_robust_losses_resist_wild_targets(loss):
    fitted, clean = examples(0), examples(0, seed=1)
    fitted.target[::25] += 5000
    models = [fit_boosted(fitted, replace(SMALL, rounds=60, loss=name), 0, 1) for name in (loss, "squared")]
    robust, squared = (np.abs(model.predict(clean.values)[:, 0] - clean.target).mean() for model in models)
    assert robust < 45 and robust < squared / 4


@pytest.mark.parametrize(
    ("n_classes", "changes"),
    [(0, {}), (0, {"loss": "absolute"}), (0, {"link": "log"}), (2, {"extra_trees": True})],
)
def test_monotone_columns_are_obeyed_even_against_the_rows(n_classes, changes):
    columns = (replace(COLUMNS[0], monotone=1), replace(COLUMNS[1], monotone=-1), *COLUMNS[2:])
    settings = replace(SMALL, smoothing=10, rounds=80, **changes)
    model = fit_boosted(replace(examples(n_classes), columns=columns), settings, 0, 1)
    for position, direction in enumerate((1, -1)):
        values = np.repeat(awkward(n_classes)[:60], 40, axis=0)
        values[:, position] = np.tile(np.linspace(-3, 3, 40), 60)
        steps = direction * np.diff(model.predict(values)[:, -1].reshape(60, 40))
        assert steps.min() >= 0 and steps.max() > 0


@pytest.mark.parametrize("loss", ["squared", "huber"])
def test_weights_decide_between_conflicting_rows(loss):
    values, target = np.tile([[0.0], [0.0], [1.0], [1.0]], (10, 1)), np.tile([0.0, 1, 2, 3], 10)
    rows = Examples((Column("x"),), values, target, np.tile([1.5, 0.5, 0.5, 1.5], 10), 0)
    model = fit_boosted(rows, replace(SMALL, loss=loss, rounds=100), 0, 1)
    assert model.predict(np.array([[0.0], [1.0]]))[:, 0] == pytest.approx([0.25, 2.75], abs=0.01)


@pytest.mark.parametrize("rows", [1, 2, 3, 30])
@pytest.mark.parametrize(
    ("n_classes", "loss"), [(0, "squared"), (0, "huber"), (2, "squared"), (4, "squared")]
)
def test_rows_with_nothing_to_learn_give_their_one_answer(n_classes, loss, rows):
    flat = replace(examples(n_classes, rows), target=np.ones(rows))
    for values in (flat.values, np.full_like(flat.values, np.nan)):
        settings = replace(SMALL, loss=loss, row_share=0.3, column_share=0.1)
        attempt, (model,) = one_fold(settings, replace(flat, values=values), flat)
        assert attempt.held_out[:, min(n_classes, 1)] == pytest.approx(1)
        assert model.predict(flat.values) == pytest.approx(attempt.held_out)

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, softmax

from hedgerow.learners.additive.fit import AdditiveSettings, fit_additive
from hedgerow.learners.interface import UNSEEN, Column, Examples

COLUMNS = (Column("wave"), Column("step"), Column("kind", tuple("abc")), Column("noise"))


def inputs(rows=5000, seed=0):
    rng = np.random.default_rng(seed)
    values = rng.uniform(-2, 2, (rows, 4))
    values[:, 2] = rng.integers(3, size=rows)
    values[rng.random(rows) < 0.1, 1] = np.nan
    return values


def truth(values):
    return (
        np.sin(2 * values[:, 0])
        + np.where(np.isnan(values[:, 1]), -1, values[:, 1] > 0)
        + values[:, 2] / 2
        - 1
    )


def fit(values, target, n_classes=0, columns=COLUMNS, **settings):
    rows = Examples(columns, values, target.astype(float), np.ones(len(values)), n_classes)
    return next(fit_additive(rows, [AdditiveSettings(**settings)]))


def noisy(values):
    return truth(values) + np.random.default_rng(5).normal(0, 0.5, len(values))


def test_it_recovers_waves_steps_gaps_and_categories_and_leaves_noise_flat():
    model, new = fit(inputs(), noisy(inputs())), inputs(seed=1)
    assert np.std(model.predict(new)[:, 0] - truth(new)) < 0.1
    assert np.abs(model.contributions(new, np.zeros(len(new), int))[:, 3]).max() < 0.08


@pytest.mark.parametrize("n_classes", [2, 3])
def test_it_recovers_the_chances_of_classes(n_classes):
    def chances(values):
        return softmax(np.outer(truth(values), np.arange(n_classes)), axis=1)

    drawn = (np.random.default_rng(1).random((5000, 1)) > chances(inputs()).cumsum(axis=1)).sum(axis=1)
    new = inputs(seed=1)
    assert np.abs(fit(inputs(), drawn, n_classes).predict(new) - chances(new)).mean() < 0.03


def test_the_targets_unit_changes_nothing():
    values = inputs(800)
    small, large = (fit(values, unit * noisy(values)).predict(values) / unit for unit in (1e-6, 1e9))
    np.testing.assert_allclose(small, large, atol=2e-3)


def test_a_monotone_curve_keeps_its_direction_against_the_rows():
    model = fit(inputs(), noisy(inputs()), columns=(replace(COLUMNS[0], monotone=1), *COLUMNS[1:]))
    steps = np.diff(next(curve for curve in model.curves if curve.column == 0).table[:-1, 0])
    assert steps.min() >= 0 and steps.max() > 0


def test_what_no_fitted_row_showed_has_no_effect():
    model = fit(inputs(), noisy(inputs()))
    assert model.predict(np.array([[np.nan, 1, UNSEEN, np.nan]])) == pytest.approx(1 - 0.5, abs=0.05)


def test_more_smoothing_gives_a_calmer_curve():
    values = inputs(400)
    bends = [
        np.abs(np.diff(fit(values, noisy(values), smoothing=times).curves[0].table[:-1, 0])).sum()
        for times in (0.1, 10.0)
    ]
    assert bends[1] < 0.8 * bends[0]


def test_a_column_that_separates_the_classes_gives_finite_chances():
    values = inputs(500)
    scores = fit(values, values[:, 0] > 0, 2).scores(values)[:, 0]
    assert ((scores > 0) == (values[:, 0] > 0)).mean() > 0.99
    assert expit(scores).min() > 0

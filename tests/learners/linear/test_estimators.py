import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, QuantileRegressor, Ridge
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

from hedgerow.errors import InputError
from hedgerow.learners import LinearClassifier, LinearRegressor


@pytest.mark.parametrize(
    "estimator", [LinearClassifier(), LinearRegressor(), LinearRegressor(solver="normal")], ids=str
)
def test_scikit_learns_contract(estimator):
    check_estimator(estimator, on_skip=None)
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.parametrize("solver", ["normal", "descent"])
def test_the_normal_equation_example(solver):
    found = LinearRegressor(solver=solver).fit(
        [[6, 4, 11], [8, 5, 15], [12, 9, 25], [2, 1, 3]], [20, 30, 50, 7]
    )
    assert [found.intercept_, *found.coef_] == pytest.approx([4, -5.5, -7, 7], abs=1e-9)
    assert found.model_.collinear is None


def correlated_table(rows=400):
    """With the matrix that scikit-learn needs for the same model, and weights."""
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(rows, 1)) + 0.1 * rng.normal(size=(rows, 3))
    table = pd.DataFrame(numbers * [1, 1e4, 1e-3] + [0, 1e6, 0], columns=["a", "b", "c"])
    table.loc[::9, "a"] = np.nan
    table["town"] = rng.choice(["x", "y", "z", None], rows)
    weight = rng.uniform(0.2, 3, rows)
    centred = np.ma.masked_invalid(table[["a", "b", "c"]].to_numpy())
    centred = (centred - np.ma.average(centred, axis=0, weights=weight)).filled(0)
    scaled = centred / np.sqrt(np.average(centred**2, axis=0, weights=weight))
    matrix = np.column_stack([scaled, table.a.isna(), pd.get_dummies(table.town, dummy_na=True)]).astype(
        float
    )
    signal = matrix @ [1, 4, -4, 1, 0, 1, -1, 2] + rng.normal(size=rows)
    return table, matrix, signal, weight


@pytest.mark.parametrize("l2", [0, 0.01])
@pytest.mark.parametrize("solver", ["normal", "descent"])
def test_regression_equals_ridge(solver, l2):
    table, matrix, target, weight = correlated_table()
    found = LinearRegressor(solver=solver, l2=l2).fit(table, target, weight).predict(table)
    ridge = Ridge(alpha=l2 * weight.sum() + 1e-8).fit(matrix, target, weight)
    assert found == pytest.approx(ridge.predict(matrix), abs=1e-6)


@pytest.mark.parametrize(("batch_size", "tolerance"), [("full", 1e-4), (50, 0.03)])
@pytest.mark.parametrize("cuts", [[1], [-1, 0.5, 2]])
def test_classes_equal_logistic_regression(cuts, batch_size, tolerance):
    table, matrix, signal, weight = correlated_table()
    target = np.digitize(signal, cuts)
    found = LinearClassifier(l2=0.001, batch_size=batch_size, epochs=100).fit(table, target, weight)
    oracle = LogisticRegression(C=1 / (0.001 * weight.sum()), solver="newton-cholesky", tol=1e-10)
    expected = oracle.fit(matrix, target, weight).predict_proba(matrix)
    assert found.predict_proba(table) == pytest.approx(expected, abs=tolerance)


def test_absolute_loss_equals_median_regression():
    table, matrix, target, weight = correlated_table()
    found = LinearRegressor(loss="absolute").fit(table, target, weight).predict(table)
    best = QuantileRegressor(alpha=0).fit(matrix, target, weight).predict(matrix)
    assert np.abs(found - target) @ weight == pytest.approx(np.abs(best - target) @ weight, rel=1e-4)


@pytest.mark.parametrize(
    "options", [{}, {"learning_rate": 0.1, "epochs": 50}, {"batch_size": 16, "epochs": 40}]
)
@pytest.mark.parametrize("loss", ["absolute", "huber", "log_cosh"])
def test_wild_targets_pull_only_squared_loss(loss, options):
    x = np.linspace(0, 10, 200)[:, None]
    target = 2 * x[:, 0] + 1 + np.random.default_rng(0).normal(0, 0.1, 200)
    target[-5:] = 1e4
    assert LinearRegressor(**options).fit(x, target).coef_[0] > 100
    assert LinearRegressor(loss=loss, **options).fit(x, target).coef_[0] == pytest.approx(2, abs=0.04)


@pytest.mark.parametrize(("rate", "message"), [(10, "diverged at learning_rate 10"), (2, "oscillates")])
def test_too_high_a_rate_is_explained(rate, message):
    with pytest.raises(InputError, match=message):
        LinearRegressor(learning_rate=rate, schedule="constant").fit([[0], [1], [2]], [0, 1, 3])


@pytest.mark.parametrize("wrong", [{"l2": -1}, {"epochs": 0}, {"loss": "hubr"}, {"schedule": "cosin"}])
def test_wrong_settings_are_refused(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        LinearRegressor(**wrong).fit([[0], [1]], [0, 1])

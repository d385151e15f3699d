"""scikit-learn's contract, and its trees as an oracle."""

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import check_estimator

from hedgerow.errors import InputError
from hedgerow.learners import TreeClassifier, TreeRegressor


@pytest.fixture
def table():
    """Fewer values than bins, so that every threshold is tried."""
    random = np.random.default_rng(0)
    X = random.integers(0, 200, (1500, 5)).astype(float)
    y = np.sin(X[:, 0] / 30) + X[:, 1] * X[:, 2] / 2e4 + random.normal(0, 0.5, len(X))
    return X, y, random.uniform(0.2, 2, len(X))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", [TreeClassifier(), TreeRegressor()], ids=repr)
def test_check_estimator(estimator):
    check_estimator(estimator)


@pytest.mark.parametrize("criterion", ["entropy", "gini"])
@pytest.mark.parametrize("edges", [[0.5], [0, 0.5, 1]])
@pytest.mark.parametrize(("min_leaf", "cost"), [(20, 0.0), (40, 0.0), (10, 0.006)])
def test_classes_match_scikit_learn(table, criterion, edges, min_leaf, cost):
    X, y, weight = table
    y = np.digitize(y, edges)
    ours = TreeClassifier(5, criterion=criterion, min_leaf=min_leaf, prune_cost=cost).fit(X, y, weight)
    theirs = DecisionTreeClassifier(
        max_depth=5, criterion=criterion, min_samples_leaf=min_leaf, ccp_alpha=cost, random_state=0
    ).fit(X, y, weight)
    leaves = ours.model_.leaves(X)
    totals = np.array([node.totals for node in ours.model_.nodes])[leaves]
    np.testing.assert_allclose(totals / totals.sum(axis=1, keepdims=True), theirs.predict_proba(X))
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)


@pytest.mark.parametrize("missing", [0, 0.15])
@pytest.mark.parametrize("cost", [0.0, 0.004])
def test_regression_matches_scikit_learn(table, missing, cost):
    X, y, weight = table
    X[np.random.default_rng(1).random(X.shape) < missing] = np.nan
    ours = TreeRegressor(5, min_leaf=10, prune_cost=cost).fit(X, y, weight)
    theirs = DecisionTreeRegressor(max_depth=5, min_samples_leaf=10, ccp_alpha=cost, random_state=0)
    np.testing.assert_allclose(ours.predict(X), theirs.fit(X, y, weight).predict(X))


@pytest.mark.parametrize(("scale", "shift"), [(1e-12, 0), (1e12, 0), (1, 1e9)])
def test_the_unit_of_the_target_changes_no_split(table, scale, shift):
    X, y, _ = table
    plain, moved = (TreeRegressor(5).fit(X, target).model_ for target in (y, y * scale + shift))
    assert plain.to_json()["splits"] == moved.to_json()["splits"]


def test_small_weights_are_not_swamped_by_smoothing(table):
    X, y, _ = table
    plain, light = (TreeClassifier(4).fit(X, y > 0, np.full(len(y), weight)) for weight in (1, 1e-6))
    np.testing.assert_allclose(plain.predict_proba(X), light.predict_proba(X))


def test_a_frame_with_categories_gaps_and_new_values():
    frame = pd.DataFrame({"region": ["north"] * 4 + ["south"] * 2 + [None] * 2, "age": np.nan})
    model = TreeRegressor(splits="multiway").fit(frame, [1] * 4 + [2] * 2 + [3] * 2)
    assert model.predict(pd.DataFrame({"region": ["south", None, "west"], "age": 3})).tolist() == [2, 3, 1]


def test_bad_settings_are_named(table):
    X, y, _ = table
    with pytest.raises(ValueError, match="'min_leaf' parameter"):
        TreeRegressor(min_leaf=0).fit(X, y)
    with pytest.raises(InputError, match='"average" does not apply to 3 classes'):
        TreeClassifier(criterion="average").fit(X, np.digitize(y, [0, 1]))

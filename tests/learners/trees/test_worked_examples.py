"""The loan table, whose every figure can be checked by hand."""

from importlib.resources import files

import numpy as np
import pandas as pd
import pytest

from hedgerow.learners.trees.estimators import TreeClassifier


@pytest.fixture
def loans():
    return pd.read_csv(files("hedgerow.examples") / "loans" / "loans.csv")


def fit(loans, **settings):
    """Approve is the second class."""
    model = TreeClassifier(splits="multiway", **settings)
    return model.fit(loans.drop(columns="Decision"), loans["Decision"] == "Approve")


def figures(node, name):
    return pytest.approx([getattr(line, name) for line in node.working], abs=5e-5)


def test_entropy_remainders_and_gains(loans):
    root, bad, *_ = fit(loans).model_.nodes
    assert [root.impurity, bad.impurity] == pytest.approx([0.7219, 0.9183], abs=5e-5)
    assert figures(root, "remainder") == [0.6897, 0.2755, 0.6897]
    assert figures(root, "gain") == [0.0323, 0.4464, 0.0323]
    assert figures(bad, "remainder") == [0.6667, 0.6667]
    assert figures(bad, "gain") == [0.2516, 0.2516]


@pytest.mark.parametrize(
    ("criterion", "name", "at_root", "at_bad", "chosen"),
    [
        ("gini", "remainder", [0.3048, 0.1333, 0.3048], [0.3333, 0.3333], 1),
        ("gain_ratio", "score", [0.0366, 0.5066, 0.0366], [0.2740, 0.2740], 1),
        ("average", "score", [0.7619, 0.6667, 0.7619], [0.25, 0.25], 0),
        ("weighted_average", "score", [0.4, 0.4, 0.4], [0.1667, 0.1667], 0),
        ("distance_from_half", "score", [0.2619, 0.3333, 0.2619], [0.25, 0.25], 1),
    ],
)
def test_other_criteria(loans, criterion, name, at_root, at_bad, chosen):
    root = fit(loans, criterion=criterion).model_.nodes[0]
    bad = fit(loans[loans["Credit History"] == "Bad"], criterion=criterion).model_.nodes[0]
    assert figures(root, name) == at_root
    assert figures(bad, name) == at_bad
    assert (root.column, bad.column) == (chosen, 0)


def test_the_conflicting_rows_are_undecided_and_the_rest_are_right(loans):
    model, inputs = fit(loans), loans.drop(columns="Decision")
    undecided = model.undecided(inputs)
    assert (np.flatnonzero(undecided) + 1).tolist() == [1, 8]
    assert (model.predict_proba(inputs)[undecided] == 0.5).all()
    assert (model.predict(inputs) == (loans["Decision"] == "Approve"))[~undecided].all()
    assert model.model_.n_leaves == 3


def test_pruning_to_three_rows_contradicts_the_first_row_alone(loans):
    model = fit(loans, prune_leaf=3)
    assert [node.rows for node in model.model_.nodes] == [10, 3, 7]
    wrong = model.predict(loans.drop(columns="Decision")) != (loans["Decision"] == "Approve")
    assert np.flatnonzero(wrong).tolist() == [0]


def test_with_the_first_row_corrected_one_split_is_pure(loans):
    loans.loc[0, "Decision"] = "Reject"
    root, *leaves = fit(loans).model_.nodes
    assert root.working[1].gain == pytest.approx(0.8813, abs=5e-5)
    assert [leaf.impurity for leaf in leaves] == [0, 0]


def test_the_explanation_shows_the_working(loans):
    model = TreeClassifier(splits="multiway").fit(loans.drop(columns="Decision"), loans["Decision"])
    words = " ".join(model.explain().replace("|", " ").split())
    assert "Income 0.690 0.032 * Credit History 0.275 0.446 Debt 0.690 0.032" in words
    assert "2 rows (Approve 1, Reject 1), entropy 1.000 -> undecided between Approve and Reject" in words
    assert "splits further, on Income" in model.explain(max_depth=1)
    assert "undecided" not in model.explain(max_depth=1)

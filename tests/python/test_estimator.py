"""scikit-learn's and SHAP's own tools accept `model.estimator()`, and say what is true of the model."""

import numpy as np
import pandas as pd
import pytest
from model.making import MEMBERS, REGION, client_model, clients, fit
from sklearn.base import is_classifier, is_regressor
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.metrics import get_scorer, roc_auc_score
from sklearn.model_selection import cross_val_score

import hedgerow
from hedgerow.model.file import write_model


@pytest.fixture
def loaded(tmp_path):
    def load(model, contract):
        write_model(tmp_path / "model.json", model, contract)
        return hedgerow.load(tmp_path / "model.json")

    return load


def signal_and_noise(rows=300):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"signal": rng.normal(size=rows), "noise": rng.normal(size=rows)})
    return table, table["signal"] + rng.normal(0, 0.5, rows)


@pytest.mark.parametrize(("other", "positive"), [("good", "bad"), (0, 1), (10, 9), (False, True)])
def test_scorers_see_the_users_own_labels_whichever_class_is_positive(loaded, other, positive):
    X, risk = signal_and_noise()
    y = pd.Series(np.where(risk > 0, positive, other))
    spelled = X.assign(y=y.astype(str))
    model = loaded(*fit(spelled, [MEMBERS["linear"]], (str(other), str(positive)), cutoff=0.2))
    estimator, scores = model.estimator(), model.predict(X)
    assert is_classifier(estimator)
    assert estimator.classes_.tolist() == sorted([other, positive])
    assert estimator.predict(X).astype(str).tolist() == scores["prediction"].tolist()
    assert estimator.score(X, y) == (scores["prediction"] == spelled["y"]).mean()
    expected = roc_auc_score(y == positive, scores[f"probability_{positive}"])
    assert get_scorer("roc_auc")(estimator, X, y) == pytest.approx(expected)
    ranked = permutation_importance(estimator, X, y, scoring="neg_log_loss", n_repeats=2, random_state=0)
    assert ranked.importances_mean[0] > 10 * abs(ranked.importances_mean[1])


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_partial_dependence_is_the_mean_of_predict_for_every_type_of_column(loaded, classes):
    model, X = loaded(*client_model(classes, ("linear",))), clients(classes, 40).drop(columns="y").dropna()
    estimator = model.estimator()
    assert is_regressor(estimator) == (not classes)
    output = f"probability_{estimator.classes_[-1]}" if classes else "prediction"
    for name, categorical in (("age", None), (REGION, [REGION])):
        found = partial_dependence(estimator, X, [name], categorical_features=categorical, grid_resolution=3)
        expected = [model.predict(X.assign(**{name: one}))[output].mean() for one in found["grid_values"][0]]
        assert found["average"][-1] == pytest.approx(expected)


@pytest.mark.slow
def test_shap_values_add_up_to_the_prediction(loaded):
    shap = pytest.importorskip("shap")
    X, risk = signal_and_noise()
    estimator = loaded(*fit(X.assign(y=risk), [MEMBERS["linear"]])).estimator()
    found = shap.Explainer(estimator.predict, X[:20])(X[:3])
    assert found.values.sum(axis=1) + found.base_values == pytest.approx(estimator.predict(X[:3]))

    estimator = loaded(*client_model(2, ("linear",))).estimator()
    X = clients(rows=12)[estimator.feature_names_in_]
    explainer = shap.KernelExplainer(estimator.predict_proba, X[:10])
    added = explainer.shap_values(X[10:], silent=True).sum(axis=1) + explainer.expected_value
    np.testing.assert_allclose(added, estimator.predict_proba(X[10:]))


def test_an_array_takes_the_tables_order_and_bad_input_is_named(loaded):
    estimator = loaded(*client_model(2, ("linear",))).estimator()
    X = clients(rows=30)[estimator.feature_names_in_]
    assert np.array_equal(estimator.predict_proba(X.to_numpy()), estimator.predict_proba(X.iloc[:, ::-1]))
    with pytest.raises(hedgerow.InputError, match='is not rows of "age"'):
        estimator.predict(np.zeros((3, 2)))
    X.loc[4, "age"] = 3
    with pytest.raises(hedgerow.InputError, match=r"at index 4: age.*below the minimum"):
        estimator.predict(X)


def test_cross_validation_cannot_pass_fitted_rows_off_as_new(loaded):
    X, risk = signal_and_noise()
    estimator = loaded(*fit(X.assign(y=risk), [MEMBERS["linear"]])).estimator()
    with pytest.raises(hedgerow.InputError, match="already fitted"):
        cross_val_score(estimator, X, risk, error_score="raise")

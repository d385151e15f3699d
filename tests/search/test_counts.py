"""Counts and amounts: log links, deviances and exposure, against scikit-learn's."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import TweedieRegressor
from sklearn.metrics import mean_tweedie_deviance

from hedgerow.errors import InputError
from hedgerow.fit.refit import refit
from hedgerow.learners.metrics import METRICS
from hedgerow.model.explain import explain_model
from hedgerow.schemas.problem import Input, Problem
from hedgerow.search.run import run_search, try_locally

POWERS = {"poisson": 1, "tweedie": 1.5, "gamma": 2}
INPUTS = (Input(name="age", type="number"), Input(name="area", type="category"))
PLAIN = Problem(task="regression", target="y", classes=(), inputs=INPUTS)
EXPOSED = PLAIN.model_copy(update={"exposure": "years"})


def policies(loss="poisson", rows=4000, seed=0):
    """Town doubles the rate. Younger holders stay for less time, which misleads a fit without the offset."""
    rng = np.random.default_rng(seed)
    age, area = rng.normal(size=rows), rng.choice(["country", "town"], rows)
    years = np.exp(0.5 * age + rng.normal(0, 0.5, rows))
    mean = years * 0.6 * np.exp(-0.4 * age) * np.where(area == "town", 2, 1)
    counts = rng.poisson(mean)
    y = {"poisson": counts, "tweedie": rng.gamma(4 * counts, 0.25), "gamma": rng.gamma(3, mean / 3)}[loss]
    table = pd.DataFrame(
        {"age": age, "area": pd.Categorical(area), "years": years, "y": y * 1.0, "mean": mean}
    )
    return table.assign(_key=table.index.astype(str), _row=table.index + 1, _group=table.index)


def winner(study):
    return refit(study, run_search(study, try_locally(study)).summary.winner)[0]


@pytest.mark.parametrize("loss", POWERS)
def test_a_deviance_is_scikit_learns(loss):
    rows, weight = policies(loss, 300), np.random.default_rng(0).random(300)
    ours = METRICS[f"{loss}_deviance"](rows["y"].to_numpy(), rows[["mean"]].to_numpy(), weight)
    assert ours == pytest.approx(
        mean_tweedie_deviance(rows["y"], rows["mean"], sample_weight=weight, power=POWERS[loss])
    )


@pytest.mark.parametrize("problem", [PLAIN, EXPOSED], ids=["plain", "exposed"])
@pytest.mark.parametrize("loss", POWERS)
def test_a_linear_model_is_scikit_learns_glm(study_of, loss, problem):
    rows, power = policies(loss), POWERS[loss]
    model = winner(study_of(rows, problem, families="linear", linear={"loss": loss, "l2": 0}))
    years = rows["years"] if problem.exposure else 1 + 0 * rows["years"]
    design = np.column_stack([rows["age"], rows["area"] == "town"])
    # These weights on the rates are the same as log(years) as an offset.
    peer = TweedieRegressor(power=power, alpha=0, link="log", solver="newton-cholesky", tol=1e-10)
    peer.fit(design, rows["y"] / years, sample_weight=years ** (2 - power))
    np.testing.assert_allclose(model.score(rows)[:, 0], years * peer.predict(design), rtol=2e-3)


@pytest.mark.parametrize("family", ["additive", "boosted"])
@pytest.mark.parametrize("loss", POWERS)
def test_other_families_find_the_rate_for_a_unit_of_exposure(study_of, loss, family):
    asked = {"families": family, "metric": f"{loss}_deviance", "boosted": {"max_depth": 2}}
    model, new = winner(study_of(policies(loss), EXPOSED, **asked)), policies(loss, seed=1)
    predicted = model.score(new)[:, 0]
    assert {(one.predictor.link, one.settings["loss"]) for one in model.members} == {("log", loss)}
    assert np.abs(np.log(predicted / new["mean"])).mean() < 0.08
    np.testing.assert_allclose(model.score(new.assign(years=3 * new["years"]))[:, 0], 3 * predicted)


@pytest.mark.parametrize("family", ["linear", "additive"])
def test_explain_gives_relativities(study_of, family):
    text = explain_model(winner(study_of(policies(), EXPOSED, families=family, linear={})), None)
    town, country = (
        next(
            float(word) for line in text.splitlines() if area in line for word in line.split() if "." in word
        )
        for area in ("town", "country")
    )
    assert town / country == pytest.approx(2, rel=0.08)
    assert 'one unit of "years"' in text


@pytest.mark.parametrize("families", [["linear"], ["linear", "boosted", "additive"]])
def test_a_target_that_is_never_negative_is_never_predicted_so(study_of, families):
    rows = policies(rows=600).assign(y=lambda rows: np.maximum(rows["age"], 0))
    model = winner(study_of(rows, PLAIN, families=families))
    assert model.score(rows.assign(age=rows["age"] - 3)).min() >= 0


@pytest.mark.parametrize(
    ("shift", "asked", "message"),
    [
        (0, {"metric": "gamma_deviance"}, 'the least is 0. For amounts that are often 0, use "tweedie"'),
        (-1, {"additive": {"loss": "poisson"}}, "poisson needs a target that is never below 0"),
    ],
)
def test_a_target_that_the_loss_rules_out_is_refused(study_of, shift, asked, message):
    rows = policies(rows=100).assign(y=lambda rows: rows["y"] + shift)
    with pytest.raises(InputError, match=message):
        winner(study_of(rows, PLAIN, **asked))


@pytest.mark.parametrize("family", ["linear", "additive", "boosted"])
def test_a_log_link_obeys_monotone_against_the_rows(study_of, family):
    inputs = (Input(name="age", type="number", monotone="increasing"), INPUTS[1])
    rows, problem = policies(rows=600), EXPOSED.model_copy(update={"inputs": inputs})
    model = winner(study_of(rows, problem, families=family, linear={}))
    along = [model.score(rows.assign(age=age)) for age in np.linspace(-3, 3, 20)]
    assert np.diff(along, axis=0).min() >= 0

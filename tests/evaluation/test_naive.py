"""The naive forecast, and the trend that a model lags behind."""

import numpy as np
import pandas as pd
import pytest
from pipelines import command_here, write_spec

import hedgerow
from hedgerow.evaluation.naive import naive_benchmark
from hedgerow.evaluation.scored import scored_rows
from hedgerow.evaluation.trend import missed_trend
from hedgerow.learners.metrics import METRICS
from hedgerow.schemas.problem import Problem

PRICES = Problem(task="regression", target="y", inputs=(), time="day")


def panel(months=60):
    days, shops = pd.date_range("2018-01-01", periods=months, freq="MS"), [f"s{n}" for n in range(30)]
    rows = pd.MultiIndex.from_product([days, shops], names=["day", "shop"]).to_frame(index=False)
    colours = np.random.default_rng(0).choice(["red", "blue"], len(rows))
    return rows.assign(colour=colours, _group=rows.index, step=rows.index // 30, n=rows.index % 30)


def benchmark(rows, problem=PRICES, metric="rmse"):
    known, test = rows[rows["step"] < 48], rows[rows["step"] >= 48]
    flat = np.full((len(test), len(problem.classes) or 1), 0.5)
    scored = scored_rows(test, flat, problem, 0.5)
    return naive_benchmark(known, test, scored, problem, ["colour", "shop"], METRICS[metric], 0)


@pytest.mark.parametrize("time", ["day", "step"])
def test_a_random_walk_is_forecast_by_its_keys_last_known_value(time):
    rows = panel()
    walks = 100 + np.random.default_rng(1).normal(size=(60, 30)).cumsum(axis=0)
    found = benchmark(rows.assign(y=walks.ravel()), PRICES.model_copy(update={"time": time}))
    assert found.name == 'the last known value for the same "shop"'
    assert found.value == pytest.approx(np.sqrt(np.mean((walks[48:] - walks[47]) ** 2)))
    assert found.low < found.difference < found.high < 0


def test_a_season_is_looked_up_a_year_before_and_test_outcomes_choose_nothing():
    rows = panel()
    rows["y"] = rows["n"] * rows["day"].dt.month * 1.0
    found = benchmark(rows)
    assert "last known year" in found.name and found.value == pytest.approx(0)
    assert benchmark(rows.assign(y=rows["y"].where(rows["step"] < 48, 7))).name == found.name


def test_classes_are_forecast_by_their_keys_rate():
    rows = panel()
    rows["y"] = np.where(np.random.default_rng(1).random(len(rows)) < rows["n"] / 30, "b", "a")
    problem = PRICES.model_copy(update={"task": "classification", "classes": ("a", "b")})
    found = benchmark(rows, problem, "roc_auc")
    assert '"shop"' in found.name and found.value > 0.75
    assert found.difference == pytest.approx(0.5 - found.value)


def test_no_trend_is_named_in_a_table_that_stands_still():
    for seed in range(30):
        rows = panel().assign(y=np.random.default_rng(seed).normal(size=1800))
        for guess in (-1.0, 1.0):
            assert not missed_trend(rows, scored_rows(rows, np.full((1800, 1), guess), PRICES, 0.5), PRICES)


def test_a_model_that_loses_says_so_and_boasts_of_nothing(tmp_path):
    rows = panel().drop(columns=["_group", "step"])
    walks = np.random.default_rng(1).normal(0.5, 3, size=(60, 30)).cumsum(axis=0)
    walks[47:] += np.linspace(-30, 30, 30)  # Each shop jumps in the last month that is known.
    rows["y"] = 100 + rows["n"] * 9 + walks.ravel()
    data = {"target": "y", "id": None, "ignore": []}
    search = {"families": ["tree"], "folds": "holdout", "tree": {"max_depth": [1]}}
    spec = write_spec(tmp_path, rows, data, split={"time": "day"}, search=search)
    assert "loses to a naive forecast" in " ".join(command_here("run", spec).stdout.split())
    record = hedgerow.run(spec)
    assert record.test.benchmark == record.test.naive and record.test.naive.high < 0
    page = record.artifacts["report"].read_text()
    assert "loses to a naive forecast" in page and "less than a constant" not in page
    assert not [
        one for one in record.findings if "outcome_after" in one.message or "calibrate:" in one.message
    ]


def test_a_rising_price_that_is_predicted_flat_is_named():
    rows = panel().assign(y=lambda rows: 100.0 + rows["step"])
    later = scored_rows(rows[-300:], np.full((300, 1), 125.0), PRICES, 0.5)
    assert missed_trend(rows[:-300], later, PRICES).startswith('"y" has been rising, from 103')

"""Scorecards, additive models and exposure, through the command."""

import re
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
import yaml
from pipelines import command_here, loans, write_spec

import hedgerow

pytestmark = pytest.mark.slow


def printed(*arguments):
    result = command_here(*arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def in_sqlite(spec, table):
    query = printed("export", spec, "--format", "sql", "--dialect", "sqlite", "--table", "rows")
    with closing(sqlite3.connect(":memory:")) as database:
        table.to_sql("rows", database)
        return pd.read_sql(query, database), query


def by_hand(rules, row):
    """Adds up the printed table as a reader would."""
    total = int(re.search(r"Start at (-?\d+) points", rules)[1])
    for name, lines in re.findall(r"\n(\w+) \(information value .*\n.*\n((?:  .*\n)+)", rules):
        for points, _, _, _, label in (line.split(maxsplit=4) for line in lines.splitlines()):
            value, bounds = row[name], dict(re.findall(r"(over|up to) ([\d.-]+)", label))
            if pd.isna(value) or not bounds:
                fits = label == "missing" if pd.isna(value) else f'"{value}"' in label
            else:
                fits = float(bounds.get("over", "-inf")) < value <= float(bounds.get("up to", "inf"))
            total += int(points) * fits
    return total


@pytest.mark.parametrize("calibrate", [False, True])
def test_a_scorecards_table_points_probabilities_and_sql_agree(tmp_path, calibrate):
    table = loans(1500)
    table.loc[::9, "debt"] = np.nan
    decision = {"points": {"base": 500, "odds": 10, "double": 40}, "calibrate": calibrate}
    spec = write_spec(tmp_path, table, search={"families": "scorecard"}, decision=decision)
    record = hedgerow.run(spec)
    scored, rules = hedgerow.load(spec).predict(table), printed("export", spec, "--format", "rules")
    assert scored["points"].tolist() == [by_hand(rules, row) for _, row in table.iterrows()]
    if not calibrate:
        np.testing.assert_allclose(
            scored["probability_bad"], 1 / (1 + 10 * 2 ** ((scored["points"] - 500) / 40))
        )
    edge = int(re.search(r"at (\d+) points or fewer", rules)[1])
    assert ((scored["points"] <= edge) == (scored["prediction"] == "bad")).all()
    from_sql, query = in_sqlite(spec, table)
    assert from_sql["points"].tolist() == scored["points"].tolist()
    assert len(query.splitlines()) < 120
    assert rules.partition("Start at")[2] in printed("explain", spec)
    assert "information value" in record.artifacts["report"].read_text()


def test_the_summary_prices_a_readable_model_and_its_advice_gives_that_model(tmp_path):
    table = loans(1200)
    table["outcome"] = (table["income"] - 50) * (table["debt"] - 10) + np.arange(1200) % 7
    spec = write_spec(tmp_path, table, search={"effort": "quick", "folds": "holdout"})
    line = " ".join(printed("run", spec, "--no-test").split())
    score, advice = re.search(
        r"Readable The best .*? scores ([\d.]+) .* error\. To get it, set `(.*?)`", line
    ).groups()
    report = next(tmp_path.rglob("report.html")).read_text()
    assert (
        "too low" in report
        and "diverges" in report
        and re.search("schedule (won|led|made no difference)", report)
    )
    search = {"effort": "quick", "folds": "holdout"} | yaml.safe_load(advice)["search"]
    record = hedgerow.run(write_spec(tmp_path, search=search))
    assert record.validation.metrics["rmse"].value == pytest.approx(float(score), rel=1e-3)
    assert record.validation.readable_cost == ""


def test_predictions_and_sql_grow_in_step_with_the_exposure(tmp_path):
    rng, table = np.random.default_rng(0), loans(1500)
    table["years"] = rng.uniform(0.1, 2, 1500).round(2)
    table["outcome"] = rng.poisson(table["years"] * np.where(table["region"] == "east", 0.9, 0.3))
    spec = write_spec(tmp_path, table, {"exposure": "years"}, search={"families": "additive"})
    record = hedgerow.run(spec)
    assert record.resolved.metric == "poisson_deviance"
    figure = record.test.metrics["poisson_deviance"]
    assert figure.low < figure.value < min(figure.high, figure.baseline)
    once, twice = (hedgerow.load(spec).predict(table.assign(years=n * table["years"])) for n in (1, 2))
    np.testing.assert_allclose(twice["prediction"], 2 * once["prediction"])
    np.testing.assert_allclose(in_sqlite(spec, table)[0]["prediction"], once["prediction"])
    assert "Curve: region" in record.artifacts["report"].read_text()

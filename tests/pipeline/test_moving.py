"""Under a split by time, the model in use is current, follows the trend, and is tested as it will be used."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from moving_tables import FUTURE, SEARCH, TABLES, awkward, drifting, future, known, prices, run_of, write
from pipelines import artifact, command_here, states
from sklearn.metrics import roc_auc_score, root_mean_squared_error

import hedgerow
from hedgerow.errors import InputError
from hedgerow.fit.gone_wrong import broken_outcomes
from hedgerow.model.file import read_model
from hedgerow.model.reasons import usual_outputs
from hedgerow.monitoring.baseline import Baseline
from hedgerow.schemas.problem import Problem
from hedgerow.workspace.workspace import Workspace


def error_on(model, rows):
    return root_mean_squared_error(rows["y"], hedgerow.load(model).predict(rows)["prediction"])


def copied(name, tmp_path):
    spec, record = run_of(name)
    return shutil.copytree(spec.parent, tmp_path / "copy") / spec.name, record


@pytest.mark.parametrize("name", ["log", "plain"])
def test_a_trend_is_carried_past_the_last_date_on_its_own_scale(name):
    (spec, record), later = run_of(name), future(TABLES[name]())
    assert read_model(record.artifacts["model"])[0].trend.scale == name
    noise = 0.04 * (np.sqrt(np.mean(later["y"] ** 2)) if name == "log" else 200)
    assert error_on(spec, later) < 2 * noise
    assert error_on(spec, later) < min(
        error_on(record.artifacts["tested_model"], later), record.test.metrics["rmse"].high
    )
    ranges = hedgerow.load(spec).predict(later, interval=0.9)
    assert later["y"].between(ranges["low"], ranges["high"]).mean() >= 0.85


def test_a_drifting_relation_and_base_rate_are_followed():
    (spec, record), later = run_of("drifting"), future(drifting())
    chances = hedgerow.load(spec).predict(later)["probability_bad"]
    assert 'the effect of "a" change' in record.model.description
    assert (
        roc_auc_score(later["y"] == "bad", chances)
        > roc_auc_score(later["y"] == "bad", later["b"] - 1.8 * later["a"]) - 0.01
    )
    assert chances.mean() == pytest.approx((later["y"] == "bad").mean(), abs=0.05)


def test_where_nothing_moves_the_model_needs_no_date_and_the_interval_stays_narrow(tmp_path):
    table = prices(growth=0).assign(day=lambda rows: rows["day"].sample(frac=1, random_state=0).to_numpy())
    record = hedgerow.run(spec := write(tmp_path, table))
    assert set(hedgerow.load(spec).columns) == {"town", "size"}
    shown = record.test.metrics["rmse"]
    assert shown.high - shown.low < 0.4 * shown.value


def test_a_date_that_the_spec_ignores_is_no_feature(tmp_path):
    hedgerow.run(spec := write(tmp_path, known(prices()), {"ignore": ["day"]}))
    assert "day" not in hedgerow.load(spec).columns


def test_whole_periods_carry_a_trend_too(tmp_path):
    table = prices().assign(day=lambda rows: (rows["day"] - rows["day"].min()).dt.days // 60)
    record = hedgerow.run(spec := write(tmp_path, table[table["day"] < 25]))
    later = table[table["day"] >= 25]
    assert record.model.fitted_through == "24" and "a period" in record.model.description
    assert hedgerow.load(spec).predict(later)["prediction"].mean() == pytest.approx(
        later["y"].mean(), rel=0.04
    )


@pytest.mark.parametrize("name", TABLES)
def test_reasons_add_up_and_one_row_scores_as_in_a_batch(name):
    (spec, record), rows = run_of(name), awkward(name)
    model = hedgerow.load(spec)
    scores = model.predict(rows, reasons=9)
    output = scores["probability_bad" if name == "drifting" else "prediction"]
    usual = usual_outputs(read_model(record.artifacts["model"])[0])[0, -1]
    added = usual + scores.filter(regex="^contribution_").sum(axis=1)
    np.testing.assert_allclose(added[output != 0], output[output != 0], rtol=1e-9, atol=1e-9)
    for at in (0, 1, 2, 4, 20):
        row = {key: None if pd.isna(value) else value for key, value in rows.iloc[at].items()}
        assert model.predict(row)[output.name].item() == output[at]


def test_a_trend_is_damped_and_predict_says_how_far_it_goes(tmp_path):
    spec, record = run_of("log")
    rows = pd.DataFrame({"day": [FUTURE, "2028-01-01", "2200-01-01"], "town": "Ash", "size": 100})
    near, far, farthest = hedgerow.load(spec).predict(rows)["prediction"]
    assert near < far < 0.8 * near * np.exp(0.2 * 4) and farthest < 1.3 * near * np.exp(0.2 * 4)
    rows[:2].to_csv(tmp_path / "new.csv", index=False)
    said = command_here("predict", spec, tmp_path / "new.csv", "-o", tmp_path / "out.csv").stdout
    assert f"4 years past {record.model.fitted_through}" in said and "damped" in said
    assert "no trend runs wild" in command_here("explain", spec).stdout


def test_a_monotone_rule_holds_under_a_trend(tmp_path):
    table = known(prices()).assign(size=lambda rows: np.where(rows["size"] > 140, 30, rows["size"]))
    record = hedgerow.run(spec := write(tmp_path, table, {"columns": {"size": {"monotone": "increasing"}}}))
    sweep = pd.DataFrame({"day": "2024-06-01", "town": "Oak", "size": np.arange(10, 200)})
    assert "trend" in record.model.description
    assert np.diff(hedgerow.load(spec).predict(sweep)["prediction"]).min() >= 0


def test_the_model_in_use_has_seen_every_row_and_the_score_is_the_tested_model_s(tmp_path):
    (spec, record), table = copied("log", tmp_path), known(prices())
    last = f"{table['day'].max():%Y-%m-%d}"
    assert record.model.fitted_through == last and record.artifacts["model"].parent.name == "fit"
    assert read_model(record.artifacts["model"])[0].digest == record.model.digest
    tested = table[table["id"].isin(artifact(record, "test")["_key"].astype(int))]
    assert record.test.metrics["rmse"].value == pytest.approx(
        error_on(record.artifacts["tested_model"], tested)
    )
    said = " ".join(command_here("run", spec).stdout.split())
    assert f"every usable row through {last}" in said and "Just after retraining, expect RMSE" in said
    assert f"every usable row through {last}" in record.artifacts["report"].read_text()
    again = Workspace.open(spec.with_suffix(".hedgerow")).record("2")
    assert (again.test.look, again.model) == (1, record.model)
    assert {states(again)[name] for name in ("follow_time", "backtest", "last_fit")} == {"cached"}


def test_the_backtest_retrains_on_what_was_known_before_each_period(tmp_path):
    record = run_of("log")[1]
    table = artifact(record, "backtest")
    assert list(table) == ["period", "fitted_through", "rows", "metric", "retrained", "frozen"]
    assert (len(table), table["rows"].sum()) == (6, record.rows.test)
    assert (table["fitted_through"] < table["period"].str[:10]).all()
    whole = np.sqrt(np.average(table["frozen"] ** 2, weights=table["rows"]))
    assert whole == pytest.approx(record.test.metrics["rmse"].value)

    changed = known(prices())
    changed.loc[changed["day"] >= table["period"][3][:10], "y"] *= 1.2
    other = hedgerow.run(write(tmp_path, changed))
    assert artifact(other, "backtest")[:3].equals(table[:3])
    assert other.model.tested_digest == record.model.tested_digest
    assert other.test.backtest.ageing > 0
    assert other.test.metrics["rmse"].high > artifact(other, "backtest")["frozen"].max()


def test_a_champion_is_compared_on_rows_that_neither_compared_model_saw(tmp_path):
    spec, first = copied("log", tmp_path)
    record = hedgerow.run(write(spec.parent, prices()))
    fitted = pd.concat([artifact(first, part) for part in ("train", "validation")])
    validation = artifact(record, "validation")
    fair = validation[~validation["_key"].isin(fitted["_key"])]
    comparison = record.changes.comparison
    assert (record.champion, comparison.rows) == ("0002", len(fair))
    assert comparison.champion == pytest.approx(error_on(first.artifacts["tested_model"], fair))


@pytest.mark.parametrize("name", ["log", "drifting"])
def test_a_last_fit_that_has_gone_wrong_is_not_promoted_and_the_advice_works(name, tmp_path):
    table, first = known(TABLES[name]()).copy(), run_of(name)[1]
    is_test = table["id"].isin(artifact(first, "test")["_key"].astype(int))
    table.loc[is_test, "y"] = table["y"] * 100 if name == "log" else "bad"
    record = hedgerow.run(write(tmp_path, table))
    assert (record.status, record.champion) == ("rejected", None) and "last fit" in record.reasons[0]
    assert record.digests["tested_model"] == first.digests["tested_model"]
    spec = write(tmp_path, table, evaluate={"refit": False})
    assert hedgerow.run(spec).champion == "0002"
    assert "sales.yaml --run 0001" in record.reasons[0]
    assert "0001 is the champion" in command_here("promote", spec, "--run", "0001").stdout


def test_a_holiday_at_the_end_of_a_growing_table_is_no_new_unit():
    grown = np.geomspace(50, 250, 4_000) * np.random.default_rng(0).lognormal(0, 0.1, 4_000)

    def fault(factor):
        rows = pd.DataFrame({"_row": range(4_000), "y": grown * np.repeat([1, factor], [3_900, 100])})
        return broken_outcomes(rows, Problem(task="regression", target="y", inputs=()), 800)

    assert fault(1 / 5) is None
    assert all("another unit" in fault(factor) for factor in (5, 1 / 12, 1 / 100))


@pytest.mark.parametrize(("factor", "said"), [(0, "holds one value"), (0.01, "another unit")])
def test_a_broken_newest_month_does_not_replace_the_champion(factor, said, tmp_path):
    spec, table = copied("log", tmp_path)[0], prices()
    table = table[table["day"] < "2024-02-01"]
    table = table.assign(y=table["y"].where(table["day"] < FUTURE, table["y"] * factor))
    record = hedgerow.run(write(spec.parent, table))
    assert (record.status, record.champion) == ("rejected", "0001") and said in record.reasons[0]


def test_a_step_in_the_test_period_is_accepted_and_not_calibrated_for_twice(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"id": range(1_200), "day": np.repeat(range(2019, 2025), 200), "a": rng.normal(size=1_200)}
    )
    table["y"] = (
        10 * table["a"] + rng.normal(size=1_200) + 5 * (table["day"] - 2000) + 10 * (table["day"] >= 2023)
    )
    past, later, levels = table[table["day"] < 2024], table[table["day"] == 2024], []
    for calibrate in (False, True):
        (folder := tmp_path / str(calibrate)).mkdir()
        spec = write(folder, past, decision={"calibrate": calibrate})
        assert hedgerow.run(spec).champion
        levels.append(hedgerow.load(spec).predict(later)["prediction"].mean())
    assert levels[1] == pytest.approx(levels[0], abs=2)


def test_one_test_period_borrows_the_spread_of_earlier_ones(tmp_path):
    rng, year = np.random.default_rng(0), np.repeat(range(12), 100)
    table = pd.DataFrame({"id": range(1_200), "day": 2012 + year, "a": rng.normal(size=1_200)})
    table["y"] = table["a"] + rng.normal(size=1_200) * np.where(year % 2, 1, 3)
    split, search = {"time": "day", "test": 0.08}, SEARCH | {"folds": 3}
    shown = hedgerow.run(write(tmp_path, table, split=split, search=search)).test.metrics["rmse"]
    assert shown.value < 1.5 and shown.high > 2.5


def test_a_level_that_falls_below_zero_in_the_test_period_is_followed_there(tmp_path):
    table = prices()
    table["y"] = (pd.Timestamp("2023-06-01") - table["day"]).dt.days / 30 + table["size"] / 100
    spec = write(tmp_path, known(table))
    assert hedgerow.run(spec).champion
    assert error_on(spec, future(table)) < 2


def test_a_trend_that_the_champion_follows_is_no_drift(tmp_path):
    table = prices().assign(y=lambda rows: rows["size"] / 10 + (rows["day"] - rows["day"].min()).dt.days / 30)
    hedgerow.run(write(tmp_path, known(table)))
    assert not hedgerow.run(write(tmp_path, table)).changes.score_drift.drifted


def test_the_model_that_is_signed_off_is_the_one_that_was_tested_unless_a_refit_is_asked_for(tmp_path):
    spec, first = copied("log", tmp_path)
    manual = {"review": {"promote": "manual"}}
    record = hedgerow.run(write(spec.parent, known(prices()), **manual))
    assert record.model.digest == first.model.tested_digest and "tested_model" not in record.artifacts
    assert record.model.fitted_through < first.model.fitted_through
    asked = hedgerow.run(write(spec.parent, known(prices()), **manual, evaluate={"refit": True}))
    assert (asked.model, asked.awaits_sign_off, asked.test.specs) == (first.model, True, 1)


def test_the_last_fit_learns_from_the_gaps_and_its_cut_off_flags_the_share_asked_for(tmp_path):
    table = known(drifting())
    sections = {"split": {"time": "day", "gap": "60d"}, "decision": {"flag_share": 0.2, "calibrate": True}}
    record = hedgerow.run(
        spec := write(tmp_path, table, **sections, search=SEARCH | {"families": ["linear"]})
    )
    assert record.rows.unused and json.loads(record.artifacts["last_fit_summary"].read_text())["rows"] == len(
        table
    )
    backtest = artifact(record, "backtest")
    assert (
        pd.to_datetime(backtest["period"].str[:10]) - pd.to_datetime(backtest["fitted_through"])
    ).dt.days.min() >= 60
    later = future(drifting())
    scores = hedgerow.load(spec).predict(later)
    assert (scores["prediction"] == "bad").mean() == pytest.approx(0.2, abs=0.12)
    assert scores["probability_bad"].mean() == pytest.approx((later["y"] == "bad").mean(), abs=0.08)


def test_the_monitor_leaves_out_what_the_last_fit_saw_and_holds_a_model_to_its_age(tmp_path, prefect_server):
    (spec, record), table = copied("log", tmp_path), prices()
    table[table["day"] >= "2023-12-01"].to_csv(tmp_path / "new.csv", index=False)
    command_here("predict", spec, tmp_path / "new.csv", "-o", tmp_path / "out.csv", "--record")
    seen, *live = hedgerow.monitor(spec, table[["id", "y"]]).periods
    assert (seen.fitted, seen.labelled) == (seen.rows, 0)
    assert live[0].metrics["rmse"].promised == pytest.approx(record.test.backtest.fresh)

    promise = Baseline(Workspace.open(spec.with_suffix(".hedgerow")), "0001").promise()
    ageing = promise.model_copy(update={"backtest": promise.backtest.model_copy(update={"ageing": 0.1})})
    young, old, ancient = (
        ageing.at(pd.Timestamp(day)).test["rmse"] for day in (FUTURE, "2024-07-01", "2040-01-01")
    )
    assert young.value < old.value < ancient.value < young.value + 0.1 * 365
    assert old.high - old.value == pytest.approx(young.high - young.value)


@pytest.mark.parametrize("split", [{"time": "day"}, {}], ids=["declared", "surveyed"])
def test_a_table_of_dates_and_values_alone_is_forecast(tmp_path, split):
    days = pd.date_range("2016-01-01", "2024-12-01", freq="MS")
    season, noise = 1 + 0.2 * (days.month > 9), np.random.default_rng(0).lognormal(0, 0.01, len(days))
    table = pd.DataFrame({"day": days, "y": (100 * 1.01 ** np.arange(len(days)) * season * noise).round(1)})
    spec = write(tmp_path, known(table), {"id": None}, split=split, search={"effort": "quick"})
    assert "trend" in command_here("run", spec).stdout
    later = future(table)
    predicted = hedgerow.load(spec).predict(later[["day"]])["prediction"]
    assert (predicted / later["y"] - 1).abs().mean() < 0.05
    assert command_here("explain", spec).stdout and command_here("export", spec, "--format", "sql").stdout


def test_dates_and_values_alone_are_refused_if_the_date_is_ignored(tmp_path):
    spec = write(tmp_path, known(prices())[["day", "y"]], {"id": None, "ignore": ["day"]})
    with pytest.raises(InputError, match="No column is left"):
        hedgerow.run(spec)


def test_one_row_for_each_shop_and_month_is_no_copy_conflict_or_leak(tmp_path):
    months, rng = pd.date_range("2020-01-01", periods=48, freq="MS"), np.random.default_rng(0)
    table = pd.DataFrame({"day": months.repeat(6), "shop": [*"abcdef"] * 48})
    table["y"] = np.arange(288) / 6 + 100 * np.tile(np.arange(6), 48) + rng.normal(size=288)
    record = hedgerow.run(write(tmp_path, table, {"id": None}))
    assert record.status == "completed"
    assert not {"copies", "conflicts", "too_good"} & {one.kind for one in record.findings}


def in_numbered_towns():
    table = prices()
    return table.assign(town=table["town"].map({"Ash": 7, "Elm": 2, "Oak": 5}))


def test_places_that_are_numbered_get_the_trends_that_named_ones_do(tmp_path):
    hedgerow.run(spec := write(tmp_path, known(in_numbered_towns())))
    named = error_on(run_of("log")[0], future(prices()))
    assert error_on(spec, future(in_numbered_towns())) == pytest.approx(named, rel=0.02)


@pytest.mark.parametrize("data", [{"columns": {"town": {"min": 0}}}, {"where": "town > 0"}])
def test_labels_that_the_spec_takes_for_numbers_stay_numbers(tmp_path, data):
    record = hedgerow.run(write(tmp_path, known(in_numbered_towns()), data), no_test=True)
    assert read_model(record.artifacts["model"])[1].columns["town"].type == "number"


@pytest.mark.parametrize(("wanders", "status"), [(True, "completed"), (False, "rejected")])
def test_keeping_up_with_a_wandering_level_is_skill_and_noise_allows_none(tmp_path, wanders, status):
    noise = np.random.default_rng(0).normal(size=400)
    level = np.repeat([0, 9, 8, 10, 9], 80) if wanders else 0
    table = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=400), "y": 50 + level + noise})
    assert hedgerow.run(write(tmp_path, table, {"id": None})).status == status

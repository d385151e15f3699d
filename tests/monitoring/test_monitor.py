"""Recording scores and measuring them, with a real champion."""

import json
import shutil
import subprocess
import sys
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from pipelines import command_here, loans, write_spec
from prefect.client.orchestration import get_client
from sklearn.metrics import roc_auc_score

import hedgerow
from hedgerow.flows.pipeline import pipeline
from hedgerow.monitoring.monitor import monitor_job
from hedgerow.monitoring.run_log import RunLog
from hedgerow.schemas.monitoring import Period
from hedgerow.spec_file import load_job

DATA = {"ignore": ["customer"], "as_of": "opened"}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    return folder, hedgerow.run(write_spec(folder, loans(2000), DATA))


@pytest.fixture
def spec(trained, tmp_path, monkeypatch):
    shutil.copytree(trained[0], tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path / "loans.yaml"


def month(number, rows=1000):
    return loans(rows, number, 10_000 * number).assign(opened=pd.Timestamp(2030, number, 15))


def record(spec, rows, *options, name="new.csv"):
    rows.drop(columns="outcome").to_csv(spec.parent / name, index=False)
    done = command_here("predict", spec, spec.parent / name, "-o", "scores.csv", "--record", *options)
    assert done.returncode == 0, done.stderr
    return done


def monitored(spec, *outcomes):
    return monitor_job(load_job(spec), pd.concat(outcomes)[["id", "outcome"]] if outcomes else None)


def alerts(found):
    return [[alert.kind for alert in period.alerts] for period in found.periods]


def test_the_command_sets_each_month_beside_the_promise_and_exits_3_on_a_fall(spec, trained, prefect_server):
    sound, fallen = month(1), month(2, 2000)
    assert "Warning" not in record(spec, sound).stderr
    scores = pd.read_csv("scores.csv")
    sound.to_csv("outcomes.csv", index=False)
    quiet = command_here("monitor", spec, "--outcomes", "outcomes.csv", "--json")
    assert quiet.returncode == 0, quiet.stderr
    (period,) = json.loads(quiet.stdout)["periods"]
    assert [period[key] for key in ("period", "run", "rows", "labelled", "alerts")] == [
        "2030-01",
        "0001",
        1000,
        1000,
        [],
    ]
    auc = period["metrics"]["roc_auc"]
    assert auc["value"] == pytest.approx(roc_auc_score(sound["outcome"] == "bad", scores["probability_bad"]))
    assert auc["low"] < auc["value"] < auc["high"]
    assert auc["promised"] == trained[1].test.metrics["roc_auc"].value
    assert period["flag_share"] == (scores["prediction"] == "bad").mean()
    assert period["actual"] == pytest.approx((sound["outcome"] == "bad").mean())
    assert period["expected"] == pytest.approx(scores["probability_bad"].mean())

    record(spec, fallen, name="<b>.csv")
    fallen.loc[:500, "outcome"] = np.random.default_rng(0).permutation(fallen.loc[:500, "outcome"])
    pd.concat([sound, fallen]).to_csv("outcomes.csv", index=False)
    loud = command_here("monitor", spec, "--outcomes", "outcomes.csv")
    assert loud.returncode == 3
    assert "2030-02, run 0001: ROC AUC is" in loud.stdout and "score_fell" in loud.stdout
    page = (spec.parent / "loans.hedgerow" / "monitoring" / "report.html").read_text()
    assert "The score over time" in page and "&lt;b&gt;.csv" in page and "<b>.csv" not in page
    with get_client(sync_client=True) as client:
        asked = {"artifacts": {"key": {"any_": ["loans-live-alerts"]}}}
        assert any(
            "2030-02" in one["data"] for one in client.request("POST", "/artifacts/filter", json=asked).json()
        )


def test_a_file_scored_twice_counts_once_and_a_corrected_row_replaces_the_broken_one(spec):
    rows = month(1)
    warned = record(spec, rows.assign(income=rows["income"] * 100), "--force")
    assert '"income" is about 100 times larger' in warned.stderr
    assert alerts(monitored(spec, rows)) == [["broken_feed"]]
    record(spec, rows)
    assert "already recorded" in record(spec, rows[::-1], name="copy.csv").stdout
    record(spec, pd.concat([rows, month(2)]))
    found = monitored(spec)
    assert [(period.rows, period.labelled) for period in found.periods] == [(1000, 0), (1000, 0)]
    assert alerts(found) == [[], []]
    assert 'A corrected delivery has replaced 1,000 scores from "new.csv".' in found.notes


def test_without_dates_each_batch_is_a_period_and_drift_is_no_broken_feed(spec):
    first, second = (month(number).drop(columns="opened") for number in (1, 2))
    record(spec, first)
    assert not record(spec, pd.concat([first, second.assign(income=second["income"] + 12)])).stderr
    found = monitored(spec)
    assert [(period.period, period.rows) for period in found.periods] == [
        ("batch 1", 1000),
        ("batch 2", 1000),
    ]
    assert alerts(found) == [[], ["drift"]]
    assert found.periods[1].alerts[0].columns == ("income",)


def test_fitted_and_immature_rows_are_left_out_and_outcomes_come_from_the_source(spec, trained):
    table = pd.concat([loans(2000), month(2), month(6)])
    record(spec, table)
    write_spec(spec.parent, table, DATA | {"outcome_after": "3mo"})
    *known, settled, young = [(one.fitted, one.immature, one.labelled) for one in monitored(spec).periods]
    assert (np.sum(known, axis=0).tolist(), settled, young) == ([2000, 0, 0], (0, 0, 1000), (0, 1000, 0))
    assert monitored(spec, month(6)).periods[-1].labelled == 1000


def test_a_customer_who_is_scored_again_is_judged_by_the_outcome_of_that_date(spec):
    march, july = (loans(1000, seed).assign(opened=pd.Timestamp(2031, seed, 1)) for seed in (3, 7))
    record(spec, july)
    scores = pd.read_csv("scores.csv")["probability_bad"]
    (period,) = monitored(spec).periods
    assert (period.fitted, period.labelled, period.metrics["roc_auc"].value) == (0, 0, None)
    assert monitored(spec, july).periods[0].labelled == 1000
    with pytest.raises(hedgerow.InputError, match="no outcome has the date"):
        monitor_job(load_job(spec), march)
    record(spec, march)
    with pytest.raises(hedgerow.InputError, match="scored on several"):
        monitored(spec, july)
    periods = monitor_job(load_job(spec), pd.concat([march, july])).periods
    assert [one.labelled for one in periods] == [1000, 1000]
    assert periods[1].metrics["roc_auc"].value == pytest.approx(
        roc_auc_score(july["outcome"] == "bad", scores)
    )


@pytest.mark.parametrize("lacking", [[], ["opened"], ["opened", "id"]])
def test_a_new_champion_that_scores_old_rows_again_changes_no_live_score(spec, lacking):
    first, rest = (rows.drop(columns=lacking) for rows in (month(1)[:600], month(1)[600:]))
    record(spec, first)
    acted_on = [pd.read_csv("scores.csv")]
    write_spec(spec.parent, pd.concat([loans(2000), month(1)[:600]]), DATA)
    assert hedgerow.run(spec).champion == "0002"
    record(spec, first)
    assert [(one.run, one.rows) for one in monitored(spec).periods] == [("0001", 600)]
    if not lacking:
        record(spec, rest)
        scores, is_bad = pd.concat([*acted_on, pd.read_csv("scores.csv")]), month(1)["outcome"] == "bad"
        (period,) = monitored(spec, month(1)).periods
        assert (period.run, period.other_runs, period.labelled) == ("0001", ("0002",), 1000)
        assert period.metrics["roc_auc"].value == pytest.approx(
            roc_auc_score(is_bad, scores["probability_bad"])
        )
        assert period.flag_share == pytest.approx((scores["prediction"] == "bad").mean())


def test_undated_customers_whom_the_run_knew_count_once_their_later_outcomes_are_handed_over(spec):
    january, july = loans(2000), loans(2000, 7).drop(columns="opened")
    assert set(july["id"]) == set(january["id"])
    record(spec, july)
    corrected = january.assign(outcome=january["outcome"].mask(january.index % 20 == 0, "bad"))
    for stale in ([], [january], [corrected]):
        assert [(one.fitted, one.labelled) for one in monitored(spec, *stale).periods] == [(2000, 0)]
    (period,) = monitored(spec, july).periods
    real = roc_auc_score(july["outcome"] == "bad", pd.read_csv("scores.csv")["probability_bad"])
    assert (period.labelled, period.metrics["roc_auc"].value) == (2000, pytest.approx(real))


def test_periods_that_are_recalled_equal_fresh_ones_through_every_correction(spec):
    memo = spec.parent / "loans.hedgerow" / "monitoring" / "memo.json"

    def checked(*outcomes):
        """The periods, and how many had their inputs read and their figures worked out."""
        with (
            mock.patch.object(RunLog, "_examined", autospec=True, side_effect=RunLog._examined) as examined,
            mock.patch.object(RunLog, "scored", autospec=True, side_effect=RunLog.scored) as scored,
        ):
            found = monitored(spec, *outcomes)
        memo.write_text("damaged")
        recalled, fresh = (
            one.model_dump(include={"periods": {"__all__": set(Period.model_fields) - {"alerts"}}})
            | {"alerts": [[alert.message for alert in period.alerts] for period in one.periods]}
            for one in (found, monitored(spec, *outcomes))
        )
        assert recalled == fresh
        return found.periods, (examined.call_count, scored.call_count)

    first, second = month(1, 300), month(2, 300).eval("income = income + 25")
    record(spec, first)
    (before,), _ = checked(first)
    record(spec, second)
    assert checked(first)[1] == (1, 0)
    assert checked(second, first[::-1])[1] == (0, 1)
    assert checked(first, second)[1] == (0, 0)
    first.loc[0, "outcome"] = {"bad": "good", "good": "bad"}[first["outcome"][0]]
    (after, drifted), work = checked(first, second)
    assert work == (0, 1) and after.actual != before.actual and drifted.alerts
    record(spec, second.eval("income = income - 25"))
    (_, corrected), work = checked(first, second)
    assert work == (1, 1) and not corrected.alerts


def test_an_alert_stands_until_a_later_period_is_free_of_it(spec):
    months = [month(1).assign(outcome=month(9)["outcome"]), month(2).assign(outcome=month(9)["outcome"])]
    record(spec, pd.concat(months))
    for is_new in (True, False):
        found = monitored(spec, *months)
        assert [alert.new for one in found.periods for alert in one.alerts[:1]] == [is_new, is_new]
        assert "ROC AUC is" in found.alerts[0] and "1 earlier period" in found.alerts[0]
    record(spec, month(3))
    assert monitored(spec, *months).alerts
    found = monitored(spec, *months, month(3))
    assert (found.alerts, alerts(found)[0][0]) == ([], "score_fell")
    assert "Earlier alerts" in found.report.read_text()


def test_the_estimate_follows_the_inputs_before_any_outcome_is_known(spec):
    rows = month(1, 20_000)
    rows = rows[rows["income"].between(46, 54)]
    record(spec, rows)
    before, after = (
        found.periods[0].metrics["roc_auc"] for found in (monitored(spec), monitored(spec, rows))
    )
    assert (before.value, before.estimated) == (None, after.estimated)
    assert abs(before.estimated - after.value) < abs(after.promised - after.value) / 2


def test_ranges_are_held_to_their_coverage_and_errors_are_estimated(tmp_path, monkeypatch):
    def priced(rows, noise=1):
        errors = np.random.default_rng(len(rows)).normal(size=len(rows)) * rows["debt"] * noise
        return rows.assign(outcome=(500 + 3 * rows["income"] + errors).round(2))

    monkeypatch.chdir(tmp_path)
    spec = write_spec(tmp_path, priced(loans(2000)), DATA, search={"families": ["linear"], "effort": "quick"})
    hedgerow.run(spec)
    indebted, wild = priced(month(1, 6000).query("debt > 12")), priced(month(2), noise=2)
    record(spec, indebted, "--interval", 0.8)
    scores = pd.read_csv("scores.csv").set_axis(indebted.index)
    record(spec, wild)
    record(spec, usual := priced(month(3)))
    first, second, third = monitored(spec, indebted, wild, usual).periods
    assert first.coverage == pytest.approx(indebted["outcome"].between(scores["low"], scores["high"]).mean())
    assert (first.promised_coverage, second.promised_coverage) == (0.8, 0.9)
    assert "coverage_fell" in [alert.kind for alert in second.alerts] and not third.alerts
    error = first.metrics["rmse"]
    assert abs(error.estimated - error.value) < abs(error.promised - error.value) / 2


def test_more_outcomes_than_expected_are_miscalibrated(spec):
    rows = month(1, 3000)
    record(spec, rows)
    known = rows[(rows["outcome"] == "bad") | (rows.index % 2 == 0)]
    assert alerts(monitored(spec, known)) == [["miscalibrated"]]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda rows: rows.drop(columns="id"), 'lacks "id"'),
        (lambda rows: rows.assign(outcome=(rows["outcome"] == "bad") * 1), "Spell the outcomes"),
        (lambda rows: pd.concat([rows, rows.assign(outcome="bad")]), "different outcomes"),
        (lambda rows: rows.assign(id="other" + rows["id"]), "no id is that of a recorded score"),
        (
            lambda rows: rows.assign(id=rows["id"].mask(rows.index < 5, rows["id"].str.lower())),
            "spells 5 ids",
        ),
    ],
)
def test_outcomes_that_cannot_be_used_are_refused(spec, spoil, message):
    record(spec, month(1, 50))
    with pytest.raises(hedgerow.InputError, match=message):
        monitor_job(load_job(spec), spoil(month(1, 50)))


def test_with_nothing_recorded_or_no_workspace_it_says_what_to_do(spec, trained):
    command_here("predict", spec, "loans.csv", "-o", "scores.csv")
    empty = command_here("monitor", spec)
    assert (empty.returncode, "predict --record" in empty.stderr) == (2, True)
    alone = command_here(
        "predict", trained[1].artifacts["model"], "loans.csv", "-o", "scores.csv", "--record"
    )
    assert (alone.returncode, "Give its spec" in alone.stderr) == (2, True)


@pytest.mark.slow
def test_a_scheduled_run_records_monitors_and_prunes_and_the_pruned_run_is_still_measured(
    spec, prefect_server
):
    record(spec, month(1))
    month(2).drop(columns="outcome").to_csv("due.csv", index=False)
    serve = {"predict": {"source": "due.csv", "output": "due-scores.csv"}, "monitor": True, "keep": 1}
    write_spec(spec.parent, pd.concat([loans(2000), month(1)]), DATA, serve=serve)
    pipeline(str(spec), scheduled=True)
    assert [path.name for path in (spec.parent / "loans.hedgerow" / "runs").iterdir()] == ["0002"]
    assert "2030-02" in (spec.parent / "loans.hedgerow" / "monitoring" / "report.html").read_text()
    found = hedgerow.monitor(spec)
    assert [(one.period, one.run, one.labelled) for one in found.periods] == [
        ("2030-01", "0001", 1000),
        ("2030-02", "0002", 0),
    ]


@pytest.mark.slow
def test_a_kill_while_recording_loses_and_doubles_nothing(spec):
    record(spec, month(1))
    month(2).to_csv("next.csv", index=False)
    line = ["predict", str(spec), "next.csv", "-o", "next-scores.csv", "--record"]
    dying = (
        "import os, signal; from hedgerow.cli import main; from hedgerow.workspace import storage;"
        "storage.Folder.put = lambda *_: os.kill(os.getpid(), signal.SIGKILL); main()"
    )
    assert subprocess.run([sys.executable, "-c", dying, *line], check=False).returncode == -9
    assert not (spec.parent / "next-scores.csv").exists()
    assert [period.rows for period in monitored(spec).periods] == [1000]
    assert [command_here(*line).returncode for _ in range(2)] == [0, 0]
    assert [period.rows for period in monitored(spec).periods] == [1000, 1000]

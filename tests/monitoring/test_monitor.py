"""Recording scores and measuring them, with a real champion."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from pipelines import command_here, loans, write_spec
from prefect.client.orchestration import get_client
from sklearn.metrics import roc_auc_score

import hedgerow
from hedgerow.flows.pipeline import pipeline
from hedgerow.monitoring.monitor import monitor_job
from hedgerow.spec_file import load_job

pytestmark = pytest.mark.usefixtures("prefect_server")
DATA = {"ignore": ["customer"], "as_of": "opened"}


@pytest.fixture(scope="module")
def trained(tmp_path_factory, prefect_server):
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


def test_the_command_sets_each_month_beside_the_promise_and_exits_3_on_a_fall(spec, trained):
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
    warned = record(spec, rows.assign(income=rows["income"] * 100))
    assert '"income" is about 100 times larger' in warned.stderr
    assert alerts(monitored(spec))[0][0] == "broken_feed"
    record(spec, rows)
    assert "already recorded" in record(spec, rows[::-1], name="copy.csv").stdout
    record(spec, pd.concat([rows, month(2)]))
    found = monitored(spec)
    assert [(period.rows, period.labelled) for period in found.periods] == [(1000, 0), (1000, 0)]
    assert alerts(found) == [[], []]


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
    table = pd.concat([loans(2000).assign(opened=pd.Timestamp(2030, 1, 1)), month(2), month(6)])
    record(spec, table)
    write_spec(spec.parent, table, DATA | {"outcome_after": "3mo"})
    counts = [(one.fitted, one.immature, one.labelled) for one in monitored(spec).periods]
    assert counts == [(1600, 0, trained[1].rows.test), (0, 0, 1000), (0, 1000, 0)]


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
def test_a_scheduled_run_records_monitors_and_prunes_and_the_pruned_run_is_still_measured(spec):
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

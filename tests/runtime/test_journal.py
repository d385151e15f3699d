"""With no server up, commands start none, and the UI shows their runs when it is next opened."""

import os
import signal
import subprocess
import sys
from datetime import datetime

import httpx
import pandas as pd
import pytest
from pipelines import command, command_here, loans, write_spec
from prefect_server import add_automation
from waiting import eventually, posted

import hedgerow
from hedgerow.errors import SourceUnavailableError
from hedgerow.flows.runtime import own_server
from hedgerow.flows.runtime.connection import is_watched
from hedgerow.tables.reading import sources

WITH_THIS_AUDIT = """
import os, sys
import hedgerow.audit.run
from hedgerow.cli import main

audit = hedgerow.audit.run.run_audit
hedgerow.audit.run.run_audit = lambda *given, **named: ({first}, audit(*given, **named))[-1]
main()
"""


def running(spec, first, **options):
    line = [sys.executable, "-c", WITH_THIS_AUDIT.format(first=first), "run", spec]
    return subprocess.Popen(line, text=True, **options)


def runs_on(server):
    return {run["name"]: run for run in posted(f"{server.api_url}/flow_runs/filter")}


def of_run(server, kind, run):
    return posted(f"{server.api_url}/{kind}/filter", {"flow_runs": {"id": {"any_": [run["id"]]}}})


@pytest.mark.slow
def test_the_ui_shows_each_run_as_it_went(fresh_home, tmp_path):
    spec = write_spec(tmp_path, loans(), review={"gates": {"roc_auc": {"min": 0.6}}})
    record = hedgerow.run(spec)
    command_here("predict", spec, tmp_path / "loans.csv", "-o", tmp_path / "scores.csv", "--record")
    assert command_here("monitor", spec).returncode == command_here("reproduce", spec).returncode == 0
    write_spec(tmp_path, review={"gates": {"roc_auc": {"min": 0.99}}})
    assert command_here("run", spec).returncode == 3
    write_spec(tmp_path, data={"target": "outcom"})
    assert command_here("run", spec).returncode == 2
    write_spec(tmp_path, pd.concat([loans(), loans(100, seed=1, first_id=400)]))
    for number in (signal.SIGTERM, signal.SIGKILL):
        assert running(spec, f"os.kill(os.getpid(), {number:d})").wait() == -number
    (fresh_home / "journal/0-torn.json").write_text("{")
    assert (fresh_home / "server.log").read_text() == ""

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with running(spec, "print(flush=True), input()", **pipes) as unfinished:
        unfinished.stdout.readline()
        with own_server.lasting_server("127.0.0.1", 0, {}) as server:
            server.wait()
            eventually(lambda: len(runs_on(server)) == 7)
            unfinished.communicate("\n")
            eventually(lambda: len(runs_on(server)) == 8)
            runs = runs_on(server)
            tasks, pages = (of_run(server, kind, runs["loans 0001"]) for kind in ("task_runs", "artifacts"))
            killed = of_run(server, "task_runs", runs["loans 0005"])
            [score] = (page["data"] for page in pages if page["key"] == "loans-score")
            report = httpx.get(server.url + score.partition("report](")[2].partition(")")[0], trust_env=False)

    assert {name: run["state_name"] for name, run in runs.items()} == {
        "loans 0001": "Completed", "loans live": "Completed", "loans 0001 replayed": "Completed",
        "loans 0002": "Rejected", "loans 0003": "Failed", "loans 0004": "Crashed", "loans 0005": "Crashed",
        "loans 0006": "Completed",
    }  # fmt: skip
    first = runs["loans 0001"]
    assert first["id"] == record.flow_run and "Test ROC AUC" in first["state"]["message"]
    assert abs((datetime.fromisoformat(first["start_time"]) - record.started).total_seconds()) < 60
    assert first["end_time"] < runs["loans 0002"]["start_time"]
    assert "outcom" in runs["loans 0003"]["state"]["message"]
    in_order = sorted(tasks, key=lambda task: task["start_time"])
    assert [task["name"] for task in in_order] == [step.name for step in record.steps]
    assert [task["name"] for task in killed if task["state_name"] == "Crashed"] == ["audit"]
    assert report.content == record.artifacts["report"].read_bytes()
    assert [path.name for path in (fresh_home / "journal").iterdir()] == ["0-torn.damaged"]


def test_an_unchanged_rerun_loads_neither_prefect_nor_the_learners(tmp_path):
    hedgerow.run(spec := write_spec(tmp_path, loans()))
    done = command("run", spec, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}, cwd=tmp_path)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "hedgerow.flows.steps" in loaded
    assert not loaded & {"prefect", "numba", "lightgbm", "sklearn"}


def test_an_automation_still_hears_of_a_run(fresh_home):
    assert not is_watched()
    add_automation(fresh_home)
    assert is_watched()


def test_a_source_that_does_not_answer_is_asked_again(tmp_path, monkeypatch):
    read, failures = sources.read_source, [SourceUnavailableError("No answer.")] * 2

    def flaky(*given):
        if failures:
            raise failures.pop()
        return read(*given)

    monkeypatch.setattr(sources, "read_source", flaky)
    monkeypatch.setattr("hedgerow.flows.unwatched.RETRY_DELAYS", [0, 0])
    assert hedgerow.run(write_spec(tmp_path, loans())).status == "completed" and not failures

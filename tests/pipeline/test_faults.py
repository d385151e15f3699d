"""Nothing is lost to a full disk, a kill or a damaged file."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from pipelines import loans, states, write_spec

import hedgerow
from hedgerow.workspace.workspace import Workspace

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("prefect_server")]

# Each is the first file of its kind to be committed by the second week's run.
COMMITS = {
    "an artifact": lambda path, draft: path.parent.name == "store",
    "a cache entry": lambda path, draft: path.parent.name == "cache",
    "the memory": lambda path, draft: path.parent.name == "split" and path.suffix == ".parquet",
    "the state": lambda path, draft: path.name == "state.json",
    "the look's keys": lambda path, draft: path.parent.name == "ledger" and path.suffix == ".parquet",
    "the look": lambda path, draft: path.name == "ledger.json",
    "the record": lambda path, draft: (
        path.name == "run.json" and json.loads(draft.read_text())["status"] == "completed"
    ),
    "the champion": lambda path, draft: (
        path.name == "ledger.json" and len(json.loads(draft.read_text())["promotions"]) > 1
    ),
}


@pytest.fixture(scope="module")
def weeks(tmp_path_factory, prefect_server):
    """A workspace after one week, with the second week's table; and what an undisturbed second run gives."""
    before, after = tmp_path_factory.mktemp("before"), tmp_path_factory.mktemp("after")
    hedgerow.run(write_spec(before, loans(200)))
    write_spec(before, pd.concat([loans(200), loans(100, 1, 200)]))
    shutil.copytree(before, after, dirs_exist_ok=True)
    return before, hedgerow.run(after / "loans.yaml")


@pytest.fixture
def second_week(weeks, tmp_path):
    shutil.copytree(weeks[0], tmp_path, dirs_exist_ok=True)
    return tmp_path / "loans.yaml", Workspace.open(tmp_path / "loans.hedgerow"), weeks[1]


def assert_champion_stands(workspace):
    champion = workspace.finished_run(prefer_champion=True)
    assert champion.run == "0001"
    assert len(hedgerow.load(champion.artifacts["model"]).predict(loans(5))) == 5
    workspace.split.memory(workspace.split.state())


def assert_same_result(record, expected):
    assert (record.status, record.champion) == ("completed", record.run)
    assert (record.model, record.test, record.rows) == (expected.model, expected.test, expected.rows)


def test_a_disk_that_fills_at_each_commit_in_turn_loses_nothing(second_week, monkeypatch):
    spec, workspace, expected = second_week
    replace = os.replace
    for point, is_the_commit in COMMITS.items():
        reached = []

        def fill_up(draft, path, is_the_commit=is_the_commit, reached=reached):
            is_ours = Path(path).is_relative_to(workspace.root)
            if is_ours and (reached or is_the_commit(Path(path), Path(draft))):
                reached.append(path)
                raise OSError(errno.ENOSPC, "No space left on device", str(path))
            replace(draft, path)

        with monkeypatch.context() as patch, pytest.raises(hedgerow.HedgerowError, match="No space left"):
            patch.setattr(os, "replace", fill_up)
            hedgerow.run(spec)
        assert_champion_stands(workspace)
        if point in ("the look's keys", "the look"):
            assert not list(workspace.root.glob("runs/*/evaluate/*"))[2:], "only the first week's"
    assert_same_result(hedgerow.run(spec), expected)
    assert [record.status for record in workspace.records()][1:-1] == ["interrupted"] * len(COMMITS)


def test_a_run_waits_for_a_busy_workspace_and_resumes_after_a_kill(second_week):
    spec, workspace, expected = second_week
    line = [sys.executable, "-m", "hedgerow", "run", spec]
    with Workspace.locked(workspace.root):
        process = subprocess.Popen(line, stderr=subprocess.PIPE, text=True)
        assert any("Waiting for it" in said for said in process.stderr)
    with process:
        assert any("Fitting" in said for said in process.stderr)
        process.send_signal(signal.SIGKILL)
    assert_champion_stands(workspace)

    record = hedgerow.run(spec)
    assert_same_result(record, expected)
    assert (workspace.record("2").status, states(record)["search"]) == ("interrupted", "cached")
    from prefect.client.orchestration import get_client

    with get_client(sync_client=True) as client:
        assert client.read_flow_run(workspace.record("2").flow_run).state.is_crashed()


def test_damaged_and_deleted_artifacts_are_computed_again(weeks, tmp_path):
    expected = weeks[1]
    shutil.copytree(expected.artifacts["model"].parents[4], tmp_path, dirs_exist_ok=True)
    workspace = Workspace.open(tmp_path / "loans.hedgerow")
    for name in ("rows", "trials", "model"):
        for path in (workspace.record("2").artifacts[name], workspace.store.path(expected.digests[name])):
            path.write_bytes(path.read_bytes()[:-9] + b"damaged!!")
    workspace.store.path(expected.digests["row_audit"]).unlink()
    next(workspace.root.glob("split/*.parquet")).write_bytes(b"")

    record = hedgerow.run(tmp_path / "loans.yaml")
    assert_same_result(record, expected)
    computed = {name for name, state in states(record).items() if state == "completed"}
    assert computed - {"review", "report"} == {"validate", "audit", "search", "fit"}


@pytest.mark.parametrize("lost", ["split/state.json", "ledger/ledger.json"])
def test_what_cannot_be_computed_again_is_never_silently_started_afresh(second_week, lost):
    spec, workspace, _ = second_week
    (workspace.root / lost).unlink()
    with pytest.raises(hedgerow.HedgerowError, match="missing or damaged"):
        hedgerow.run(spec)


def test_a_backup_of_the_split_and_the_ledger_is_enough_to_go_on_from(second_week):
    spec, workspace, expected = second_week
    for path in workspace.root.iterdir():
        if path.name not in ("split", "ledger"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    assert_same_result(hedgerow.run(spec), expected)

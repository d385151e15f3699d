"""Nothing is lost to a full disk, a kill or a damaged file."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from unittest import mock

import pandas as pd
import pytest
from pipelines import command_here, loans, states, write_spec

import hedgerow
from hedgerow.flows.run import Run
from hedgerow.spec_file import load_job
from hedgerow.workspace.workspace import Workspace


def commits(part):
    """Whether a file is an entry of the log that has this part."""
    return lambda path, draft: path.parent.name == "commits" and part in json.loads(draft.read_text())


# Each is the first file of its kind to be put in place by the second week's run.
COMMITS = {
    "an artifact": lambda path, draft: path.parent.name == "store" and draft.suffix == ".parquet",
    "a cache entry": lambda path, draft: path.parent.name == "cache",
    "the memory": lambda path, draft: path.parent.name == "split" and path.suffix == ".parquet",
    "the split": commits("split"),
    "the look's keys": lambda path, draft: path.parent.name == "ledger" and path.suffix == ".parquet",
    "the look": commits("looks"),
    "the record": lambda path, draft: (
        draft.name == "run.json" and json.loads(draft.read_text())["status"] == "completed"
    ),
    "the champion": commits("promotions"),
}


@pytest.fixture(scope="module")
def weeks(tmp_path_factory):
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
    workspace.split_memory(workspace.split_state())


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
            assert len(workspace.ledger.looks) == 1, "only the first week's"
            assert workspace.store.find(expected.digests["predictions"]) is None
    assert_same_result(hedgerow.run(spec), expected)
    assert [record.status for record in workspace.records()][1:-1] == ["interrupted"] * len(COMMITS)


@pytest.mark.slow
def test_a_run_waits_for_a_busy_workspace_and_resumes_after_a_kill(second_week, prefect_server):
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
        for path in (
            workspace.record("2").artifacts[name],
            workspace.root / "store" / expected.digests[name],
        ):
            path.write_bytes(path.read_bytes()[:-9] + b"damaged!!")
    (workspace.root / "store" / expected.digests["row_audit"]).unlink()
    next(workspace.root.glob("split/*.parquet")).write_bytes(b"")

    record = hedgerow.run(tmp_path / "loans.yaml")
    assert_same_result(record, expected)
    computed = {name for name, state in states(record).items() if state == "completed"}
    assert computed - {"review", "report"} == {"validate", "audit", "search", "fit"}


@pytest.mark.parametrize("lost", [["split", "store", "runs"], ["ledger"]], ids=["split", "ledger"])
def test_what_cannot_be_computed_again_is_never_silently_started_afresh(second_week, lost):
    spec, workspace, _ = second_week
    for folder in lost:
        shutil.rmtree(workspace.root / folder)
    with pytest.raises(hedgerow.HedgerowError, match="missing or damaged"):
        hedgerow.run(spec)


def test_a_backup_of_the_split_and_the_ledger_is_enough_to_go_on_from(second_week):
    spec, workspace, expected = second_week
    for path in workspace.root.iterdir():
        if path.name not in ("split", "ledger"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    assert_same_result(hedgerow.run(spec), expected)


def test_a_sign_off_that_is_stopped_anywhere_is_in_the_ledger_and_the_report_or_in_neither(weeks, tmp_path):
    replace, outcomes = os.replace, set()
    for stop in count():
        folder, moves = shutil.copytree(weeks[0], tmp_path / str(stop)), count()

        def stopping(draft, path, stop=stop, moves=moves):
            if next(moves) >= stop:
                raise OSError(errno.EIO, "Input/output error")
            replace(draft, path)

        with mock.patch.object(os, "replace", stopping):
            done = command_here("promote", folder / "loans.yaml", "--run", 1, "--by", "Model risk")
        workspace = Workspace.open(folder / "loans.hedgerow")
        is_signed = workspace.ledger.promotions[-1].name == "Model risk"
        page = Path(command_here("report", folder / "loans.yaml").stdout.strip()).read_text()
        assert ("Model risk" in page) == bool(workspace.record("1").sign_offs) == is_signed
        outcomes.add(is_signed)
        if done.returncode == 0:
            break
    assert outcomes == {False, True}


def test_a_run_that_fails_before_its_search_leaves_the_split_as_it_was(second_week):
    spec, workspace, _ = second_week
    before = workspace.split_state()
    with pytest.raises(hedgerow.InputError, match="segments"):
        hedgerow.run(write_spec(spec.parent, evaluate={"segments": ["nowhere"]}))
    assert states(workspace.record("2"))["split"] == "completed"
    assert workspace.split_state() == before


def test_racing_writers_each_get_their_own_place_in_the_log(tmp_path):
    job = load_job(write_spec(tmp_path))
    with Workspace.locked(job.workspace), ThreadPoolExecutor(8) as pool:
        ids = sorted(pool.map(lambda _: Run(Workspace.open(job.workspace), job).id, range(24)))
    assert ids == Workspace.open(job.workspace).run_ids() == [f"{number:04d}" for number in range(1, 25)]

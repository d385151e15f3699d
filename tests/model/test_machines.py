"""Scoring and pruning on a locked machine, in a damaged workspace, and when stopped."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from model.making import client_model, clients, spec_with
from pipelines import command, command_here

import hedgerow
from hedgerow.disk import file_digest
from hedgerow.workspace.workspace import Workspace

STOPPED_WHILE = """
import os, shutil, sys
from hedgerow.cli import main
from hedgerow.scoring.scorer import Scorer

def stop(*_):
    os.kill(os.getpid(), {number})

def first_chunk_only(*arguments, chunks=Scorer.chunks, **options):
    yield next(iter(chunks(*arguments, **options)))
    stop()

if {scoring}:
    Scorer.chunks = first_chunk_only
else:
    shutil.copyfileobj = stop
main()
"""


@pytest.fixture
def spec(tmp_path):
    """Three good runs, of which the first is the champion."""
    clients(rows=5).to_csv(tmp_path / "new.csv", index=False)
    return spec_with(tmp_path, client_model(), client_model(2, ("linear",)), client_model(2, ("linear",)))


def predicting(spec):
    return "predict", spec, spec.with_name("new.csv"), "-o", spec.parent / "out" / "scores.csv"


def root(spec):
    return spec.with_suffix(".hedgerow")


@pytest.mark.slow
def test_predict_works_with_nowhere_to_keep_compiled_code(tmp_path):
    spec = spec_with(tmp_path / "work", client_model(2, ("tree", "boosted")))
    clients(rows=5).to_csv(spec.with_name("new.csv"), index=False)
    install = tmp_path / "install"
    package = Path(hedgerow.__file__).parent
    shutil.copytree(package, install / "hedgerow", ignore=shutil.ignore_patterns("__pycache__", "examples"))
    # Files where the folders would be, since permissions do not stop root.
    for folder in [path for path in install.rglob("*") if path.is_dir()]:
        (folder / "__pycache__").touch()
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("NUMBA", "XDG", "HEDGEROW"))}

    done = command(*predicting(spec), cwd=install, env=environment | {"HOME": os.devnull})

    assert (done.returncode, done.stderr) == (0, "")
    assert len(pd.read_csv(spec.parent / "out" / "scores.csv")) == 5


@pytest.mark.parametrize(("number", "scoring"), [(signal.SIGKILL, True), (signal.SIGTERM, False)])
def test_a_stopped_predict_leaves_no_draft(spec, number, scoring):
    script = STOPPED_WHILE.format(number=int(number), scoring=scoring)
    done = subprocess.run(
        [sys.executable, "-c", script, *predicting(spec), "--run", "2"], capture_output=True
    )
    assert (done.returncode, done.stderr) == (-number, b"")
    assert list((spec.parent / "out").iterdir()) == []


def test_a_lost_marker_costs_nothing_and_is_written_again(spec):
    book = Workspace.open(root(spec)).ledger
    (root(spec) / "workspace.json").unlink()
    assert "scored by run 0001" in command_here(*predicting(spec)).stdout
    with Workspace.locked(root(spec)) as workspace:
        assert workspace.ledger == book and (root(spec) / "workspace.json").exists()


@pytest.mark.parametrize("lost", ["ledger", "ledger/commits/000002.json"])
def test_a_lost_marker_hides_no_worse_loss(spec, lost):
    (root(spec) / "workspace.json").unlink()
    shutil.rmtree(root(spec) / lost) if lost == "ledger" else (root(spec) / lost).unlink()
    assert f"{lost} is missing" in command_here("runs", spec).stderr
    with pytest.raises(hedgerow.HedgerowError, match=f"{lost} is missing"), Workspace.locked(root(spec)):
        pass


def lose(spec, name):
    """The first run's file, and the store's copy of it."""
    path = root(spec) / "runs" / "0001" / name
    (root(spec) / "store" / file_digest(path)).unlink()
    path.write_text("{")


def test_a_run_s_folder_that_is_deleted_by_hand_loses_nothing(spec):
    shutil.rmtree(root(spec) / "runs" / "0001")
    assert "scored by run 0001" in command_here(*predicting(spec)).stdout


def test_a_lost_champion_is_named_and_the_advice_works(spec):
    lose(spec, "run.json")
    refused = command_here(*predicting(spec))
    assert refused.returncode == 1 and "The champion, run 0001, is lost" in refused.stderr
    command_here("promote", spec, "--run", 3)
    assert "scored by run 0003" in command_here(*predicting(spec)).stdout
    assert "Run 0001 was pruned or deleted" in command_here("explain", spec, "--run", 1).stderr


@pytest.mark.parametrize("damaged", ["run.json", "fit/model.json"])
def test_nothing_is_pruned_while_the_champion_is_damaged(spec, damaged):
    lose(spec, damaged)
    refused = command_here("prune", spec, "--keep", 1)
    assert refused.returncode == 1 and "the champion, run 0001, is lost or damaged" in refused.stderr
    command_here("promote", spec, "--run", 2)
    assert command_here("prune", spec, "--keep", 1).returncode == 0
    assert Workspace.open(root(spec)).run_ids() == ["0002", "0003"]

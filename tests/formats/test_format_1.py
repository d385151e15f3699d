"""What earlier releases stored must open, whole. Never remake an archive: add one for each new format.

format-1.zip holds the made-up loans of `pipelines.loans`, their spec, a workspace of two runs, and the
predictions of its champion, a logistic regression. Its models/ holds a tree for two classes, a boosted model
for three and a regression blend of every family, each with its predictions for rows.csv.
"""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from pipelines import artifact, command_here, loans

import hedgerow
from hedgerow.workspace.workspace import Workspace


@pytest.fixture
def folder(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format-1.zip"), tmp_path)
    return tmp_path


def test_its_model_predicts_what_it_did(folder):
    model = hedgerow.load(folder / "loans.hedgerow/runs/0002/fit/model.json")
    expected = pd.read_parquet(folder / "predicted.parquet")
    pd.testing.assert_frame_equal(model.predict(folder / "loans.csv")[expected.columns], expected, rtol=1e-12)


@pytest.mark.parametrize("name", ["tree", "boosted", "blend"])
def test_every_kind_of_model_predicts_and_explains_as_it_did(folder, name):
    predicted = hedgerow.load(folder / f"models/{name}.json").predict(folder / "models/rows.csv", reasons=2)
    expected = pd.read_parquet(folder / f"models/{name}.parquet")
    pd.testing.assert_frame_equal(predicted[expected.columns], expected, rtol=1e-12)


def test_its_runs_can_be_read(folder):
    spec = folder / "loans.yaml"
    assert "completed, champion" in command_here("runs", spec).stdout.splitlines()[2]
    assert Path(command_here("report", spec, "--run", "1").stdout.strip()).is_file()
    assert "income" in command_here("explain", spec).stdout
    assert "SELECT" in command_here("export", spec, "--format", "sql").stdout


def test_a_new_run_keeps_its_split_its_ledger_and_its_champion(folder):
    before = artifact(Workspace.open(folder / "loans.hedgerow").record("2"), "assignments")
    loans(100, seed=2, first_id=300).to_csv(folder / "loans.csv", mode="a", header=False, index=False)
    record = hedgerow.run(folder / "loans.yaml")
    kept = ["_key", "part", "first_run"]
    assert artifact(record, "assignments")[kept].head(len(before)).equals(before[kept])
    assert (record.run, record.test.look, record.test.specs) == ("0003", 3, 1)
    assert (record.changes.since, record.changes.added, record.changes.edited) == ("0002", 100, 0)
    assert record.changes.champion_on_new_rows > 0.7
    assert json.loads((folder / "loans.hedgerow/workspace.json").read_text()) == {"format": 3}

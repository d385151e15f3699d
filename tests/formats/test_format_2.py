"""What format 2 added must open, whole. Never remake the archive.

format-2.zip holds made-up loans and payments, and a workspace of one signed-off run with recorded scores. Its
champion is a calibrated additive model on derived, related and word features. Its models/ holds a scorecard
and a Poisson regression with an exposure and ranges, each with its predictions for rows.csv.
"""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from pipelines import artifact, command_here

import hedgerow
from hedgerow.features.event_table import Events
from hedgerow.features.known import known_at, microseconds
from hedgerow.features.related import read_as_fitted
from hedgerow.model.file import read_model
from hedgerow.tables.pieces import Piece
from hedgerow.tables.raw_pieces import RawPieces
from hedgerow.workspace.workspace import Workspace


@pytest.fixture
def folder(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format-2.zip"), tmp_path)
    return tmp_path


def test_its_champion_predicts_what_it_did(folder, monkeypatch):
    monkeypatch.chdir(folder)
    command_here("predict", "loans.yaml", "applications.csv", "-o", "again.parquet", "--reasons", 2)
    expected = pd.read_parquet("predicted.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("again.parquet")[expected.columns], expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("name", "options"), [("scorecard", {"adverse": True}), ("counts", {"interval": 0.9})]
)
def test_points_reasons_and_ranges_are_as_they_were(folder, name, options):
    model = hedgerow.load(folder / f"models/{name}.json")
    predicted = model.predict(folder / "models/rows.csv", reasons=2, **options)
    expected = pd.read_parquet(folder / f"models/{name}.parquet")
    pd.testing.assert_frame_equal(predicted[expected.columns], expected, rtol=1e-12)


def test_a_model_without_its_checksum_is_refused(folder):
    path = folder / "models/scorecard.json"
    stored = json.loads(path.read_text())
    del stored["checksum"]
    path.write_text(json.dumps(stored))
    with pytest.raises(hedgerow.InputError, match="damaged"):
        hedgerow.load(path)


def test_its_recorded_scores_meet_their_outcomes(folder, prefect_server):
    printed = command_here("monitor", folder / "loans.yaml", "--outcomes", folder / "outcomes.csv", "--json")
    assert sum(period["labelled"] for period in json.loads(printed.stdout)["periods"]) == 120


def test_a_new_run_keeps_its_split_its_ledger_and_its_sign_off(folder, prefect_server):
    before = artifact(Workspace.open(folder / "loans.hedgerow").record("1"), "assignments")
    record = hedgerow.run(folder / "loans.yaml")
    assert artifact(record, "assignments").equals(before)
    assert (record.run, record.test.specs) == ("0002", 1)
    signed = Path(command_here("report", folder / "loans.yaml", "--run", 1).stdout.strip())
    assert "Model risk" in signed.read_text()


def test_its_related_snapshot_and_events_open_as_pieces_and_agree(folder):
    record = Workspace.open(folder / "loans.hedgerow").record("1")
    contract = read_model(record.artifacts["model"])[1]
    [(name, table)] = contract.related.items()
    stored = Events.stored([record.artifacts[f"{name}.events"]], table, contract)
    again = read_as_fitted(RawPieces([Piece(record.artifacts[f"{name}.snapshot"])]), table, contract).events
    columns = ["_key", "_row", *table.columns]
    pd.testing.assert_frame_equal(
        *(next(one.frames(columns))[columns] for one in (stored, again)), check_categorical=False
    )
    assert len(stored) == len(artifact(record, f"{name}.events")) > 0


def test_its_stored_events_can_be_read_as_moments_too(folder):
    record = Workspace.open(folder / "loans.hedgerow").record("1")
    [(name, table)] = read_model(record.artifacts["model"])[1].related.items()
    events = artifact(record, f"{name}.events").dropna(subset=table.time)
    known = known_at(events, table.model_copy(update={"daily": False}))
    assert known.tolist() == microseconds(events[table.time]).tolist()

"""What format 3 added must open, whole. Never remake the archive.

format-3.zip holds made-up sales, and a workspace of one run with recorded scores. Its champion is a last fit
with a trend and seasons. Its models/ holds a model with a drifting effect and a scorecard with declared bins
and a policy rule, each with some rows and its predictions for them. Its orders/ holds a made-up log, and a
workspace that keeps it in two pieces.
"""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from pipelines import artifact, command_here

import hedgerow
from hedgerow.workspace.workspace import Workspace


@pytest.fixture
def folder(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name("format-3.zip"), tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_its_champion_predicts_what_it_did(folder):
    command_here("predict", "sales.yaml", "new.csv", "-o", "again.parquet", "--reasons", 2, "--interval", 0.9)
    expected = pd.read_parquet("predicted.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("again.parquet")[expected.columns], expected, rtol=1e-12)


@pytest.mark.parametrize("name", ["drifting", "ruled"])
def test_drifting_effects_and_rules_are_as_they_were(folder, name):
    predicted = hedgerow.load(f"models/{name}.json").predict(f"models/{name}.csv", reasons=2)
    expected = pd.read_parquet(f"models/{name}.parquet")
    pd.testing.assert_frame_equal(predicted[expected.columns], expected, rtol=1e-12)


def test_its_recorded_scores_meet_their_outcomes(folder, prefect_server):
    printed = command_here("monitor", "sales.yaml", "--outcomes", "outcomes.csv", "--json")
    assert sum(period["labelled"] for period in json.loads(printed.stdout)["periods"]) == 63


def test_a_new_run_keeps_its_split_and_its_ledger(folder):
    before = artifact(Workspace.open(folder / "sales.hedgerow").record("1"), "assignments")
    record = hedgerow.run("sales.yaml")
    assert artifact(record, "assignments").equals(before)
    assert (record.run, record.test.specs, record.changes.since) == ("0002", 1, "0001")


def test_a_log_in_pieces_is_whole_and_scores_as_it_did(folder):
    record = Workspace.open(folder / "orders/churn.hedgerow").record("1")
    events = pd.concat([artifact(record, name) for name in ("orders.events", "orders.events.2")])
    assert sorted(events["amount"]) == sorted(pd.read_csv("orders/orders.csv")["amount"])
    command_here("predict", "orders/churn.yaml", "--as-of", "2025-02-01", "-o", "again.parquet")
    expected = pd.read_parquet("orders/predicted.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("again.parquet")[expected.columns], expected, rtol=1e-12)
    again = hedgerow.run("orders/churn.yaml")
    assert artifact(again, "assignments").equals(artifact(record, "assignments")) and again.test.specs == 1

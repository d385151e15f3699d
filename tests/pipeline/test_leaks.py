"""Test rows influence nothing: whatever is done to them, all that was learned and decided stays the same."""

import shutil

import numpy as np
import pandas as pd
import pytest
from pipelines import EVERY_FAMILY, artifact, loans, write_spec

import hedgerow
from hedgerow.flows import steps
from hedgerow.flows.steps import learn
from hedgerow.schemas.handles import AllRows, Artifact, SealedTest
from hedgerow.schemas.spec import AuditSpec
from hedgerow.tasks.audit import audit
from hedgerow.workspace.ledger import Attempt
from hedgerow.workspace.workspace import Workspace

pytestmark = pytest.mark.usefixtures("prefect_server")

LEARNED = ("train", "validation", "row_audit", "audit_summary", "trials", "curves", "held_out", "model")
CASES = {
    "random": ({}, {"families": ["tree", "linear", "boosted"]}, "binary"),
    "group": ({"group": "customer"}, {"folds": 2, "select": "simplest"}, "regression"),
    "time": ({"time": "opened", "gap": "3d"}, {"folds": 2}, "binary"),
    "column": ({"column": "own"}, {}, "multiclass"),
}


def table_for(task, split):
    table = loans().assign(own=np.tile(["train", "train", "train", "validation", "test"], 80))
    if task == "regression":
        table["outcome"] = (table["income"] - table["debt"] * (table["outcome"] == "bad")).round(2)
    if task == "multiclass":
        table.loc[table["debt"] > 16, "outcome"] = "late"
    return table if "column" in split else table.drop(columns="own")


def vandalised(table, is_test):
    rng, table = np.random.default_rng(0), table.copy()
    count = is_test.sum()
    table.loc[is_test, "income"] = rng.permutation(table["income"][is_test]) * -1000
    table.loc[is_test, "debt"] = np.where(rng.random(count) < 0.5, np.nan, 1e6)
    table.loc[is_test, "region"] = rng.choice(["abroad", "at sea", "NORTHERN"], count)
    if table["outcome"].dtype.kind == "f":
        table.loc[is_test, "outcome"] = rng.normal(1e6, 1e5, count)
    else:
        table.loc[is_test, "outcome"] = rng.choice(["bad", "bad", "bad", "good", "unheard of"], count)
    return table


@pytest.mark.parametrize("way", CASES)
def test_vandalising_the_test_rows_changes_only_the_test_score(way, tmp_path):
    split, search, task = CASES[way]
    table = table_for(task, split)
    spec = write_spec(
        tmp_path, table, split=split, search=EVERY_FAMILY | search,
        audit={"drop": ["outliers", "conflicts"]}, data={"ignore": []} if way == "time" else {},
    )  # fmt: skip
    first = hedgerow.run(spec)
    assert set(artifact(first, "trials")["family"]) >= {"tree", "linear", "boosted"}

    vandalised(table, (artifact(first, "assignments")["part"] == "test").to_numpy()).to_csv(
        tmp_path / "loans.csv", index=False
    )
    second = hedgerow.run(spec, no_cache=True)
    assert {name: second.digests[name] for name in LEARNED} == {name: first.digests[name] for name in LEARNED}
    assert (second.resolved, second.validation, second.status) == (
        first.resolved,
        first.validation,
        "completed",
    )
    assert second.champion == second.run
    assert second.test.metrics != first.test.metrics


def test_the_steps_from_audit_to_review_run_without_the_test_rows_or_anything_before_the_split(
    tmp_path, monkeypatch
):
    spec = write_spec(tmp_path, loans())
    hedgerow.run(spec)
    write_spec(tmp_path, pd.concat([loans(), loans(200, seed=1, first_id=400)]))

    def learn_with_the_parts_alone(run, parts, spec, for_champion):
        (tmp_path / "loans.csv").unlink()
        shutil.rmtree(run.workspace.root / "store")
        for folder in run.folder.parent.iterdir():
            (folder / "split" / "test.parquet").unlink()
            for name in ("ingest/snapshot", "validate/rows", "validate/quarantine", "find_copies/copies"):
                (folder / f"{name}.parquet").unlink()
        return learn(run, parts, spec)

    monkeypatch.setattr(steps, "learn", learn_with_the_parts_alone)
    record = hedgerow.run(spec, no_test=True)
    assert record.status == "completed"
    assert record.changes.comparison.verdict != "not_compared"


@pytest.fixture
def sealed(tmp_path):
    rows = AllRows(path=tmp_path / "test.parquet", digest="0")
    pd.DataFrame({"key": [1]}).to_parquet(tmp_path / "keys.parquet")
    return SealedTest(
        sealed=rows, key_list=Artifact(path=tmp_path / "keys.parquet", digest="1"), content="2", rows=1
    )


def test_a_step_that_learns_is_refused_every_way_to_the_test_rows(sealed, tmp_path, monkeypatch):
    refused = []

    def smuggle(run, parts, spec, for_champion):
        record = run.record
        tables = ("snapshot", "rows", "copies", "test", "memory")
        renamed = [Artifact(path=tmp_path / "train.parquet", digest=record.digests[name]) for name in tables]
        for smuggled in (sealed, sealed.sealed, {"inside": [sealed]}, run, run.workspace, record, *renamed):
            with pytest.raises(TypeError, match="may read fitted rows only"):
                audit(run, smuggled, parts.problem, AuditSpec(), 0)
            refused.append(smuggled)
        return learn(run, parts, spec)

    monkeypatch.setattr(steps, "learn", smuggle)
    assert hedgerow.run(write_spec(tmp_path, loans())).status == "completed"
    assert len(refused) == 11


def test_the_test_file_opens_only_once_the_look_is_recorded(sealed, tmp_path):
    with Workspace.locked(tmp_path / "workspace") as workspace:
        with pytest.raises(PermissionError):
            workspace.ledger.unseal(sealed, "model")
        workspace.ledger.record_look(sealed, "model", Attempt("spec"), "0001")
        assert workspace.ledger.unseal(sealed, "model") == sealed.sealed
        with pytest.raises(PermissionError):
            workspace.ledger.unseal(sealed, "another model")


def test_for_a_type_checker_the_test_handle_is_no_artifact():
    assert not issubclass(SealedTest, Artifact)
    assert not issubclass(AllRows, Artifact)
    assert audit.__annotations__["train"] is Artifact

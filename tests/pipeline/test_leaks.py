"""Test rows influence nothing: whatever is done to them, all that was learned and decided stays the same."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pipelines import EVERY_FAMILY, artifact, loans, write_spec

import hedgerow
from hedgerow.flows import curing
from hedgerow.flows.steps import started, train
from hedgerow.schemas.handles import AllRows, Artifact, SealedTest
from hedgerow.schemas.problem import Problem
from hedgerow.schemas.spec import AuditSpec
from hedgerow.spec_file import load_job
from hedgerow.tasks.audit import Audited, audit
from hedgerow.tasks.ingest import Place
from hedgerow.tasks.split import Context
from hedgerow.tasks.step import Aside
from hedgerow.workspace.ledger import Attempt
from hedgerow.workspace.parquet import read_frame
from hedgerow.workspace.store import Out, load
from hedgerow.workspace.workspace import Change, Workspace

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


@pytest.mark.parametrize("way", [way for way in CASES if way != "time"])
def test_vandalising_the_test_rows_changes_only_the_test_score(way, tmp_path):
    vandalise_and_compare(way, tmp_path)


def test_so_it_is_by_time_and_under_prefect(tmp_path, prefect_server):
    vandalise_and_compare("time", tmp_path)


def vandalise_and_compare(way, tmp_path):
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
    learned = [
        {name: record.digests[record.scored_model if name == "model" else name] for name in LEARNED}
        for record in (first, second)
    ]
    assert learned[0] == learned[1]
    if way == "time":  # The last fit learns from the test rows, and is held against the tested model.
        assert first.digests["following"] == second.digests["following"]
        assert first.validation == second.validation and first.model.digest != second.model.digest
        return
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
    tested = artifact(hedgerow.run(spec), "test")["_row"]
    write_spec(tmp_path, pd.concat([loans(), loans(200, seed=1, first_id=400)]))

    audit, gone = curing.audit, []

    def audit_with_the_parts_alone(*arguments) -> Audited:
        (tmp_path / "loans.csv").unlink()
        for path in (tmp_path / "loans.hedgerow").rglob("*"):
            if path.is_file() and holds_a_test_row(path):
                gone.append(path)
                path.unlink()
        return audit.work(*arguments)

    def holds_a_test_row(path):
        if not path.read_bytes().startswith(b"PAR1"):
            return False
        rows = pd.read_parquet(path)
        return {"_row", "income"} <= set(rows) and rows["_row"].isin(tested).any()

    monkeypatch.setattr(curing, "audit", replace(audit, work=audit_with_the_parts_alone))
    record = hedgerow.run(spec, no_test=True)
    assert record.status == "completed" and len(gone) >= 6
    assert record.changes.comparison.verdict != "not_compared"


def test_a_step_that_learns_is_refused_every_way_to_the_test_rows(tmp_path):
    job = load_job(write_spec(tmp_path, loans()))
    with started(job) as run:
        train(run, Place(tmp_path))
        files, problem = run.files, load(run.files["problem"], Problem)
        context = Context(**{name: files[name] for name in Context.model_fields})
        sealed = SealedTest(sealed=files["test"], key_list=files["test_keys"], content="", rows=1)
        tables = ("snapshot", "rows", "copies", "test", "memory", "predictions")
        renamed = [Artifact(**dict(files[name].named("train.parquet"))) for name in tables]
        for smuggled in (sealed, sealed.sealed, {"inside": [sealed]}, Aside(sealed), *renamed):
            with pytest.raises(TypeError, match="may read fitted rows only"):
                run.do(audit, smuggled, problem, context, AuditSpec(), 0)
        for smuggled in (run, run.workspace, run.record, files["test"].path, lambda: sealed):
            with pytest.raises(TypeError, match="takes only values and handles"):
                run.do(audit, smuggled, problem, context, AuditSpec(), 0)
        assert run.do(audit, files["train"], problem, context, AuditSpec(), 0).rows == files["row_audit"]


def test_the_test_rows_are_read_only_once_the_look_is_committed(tmp_path, monkeypatch):
    spec, looks_when_read = write_spec(tmp_path, loans()), []
    tested = hedgerow.run(spec, no_test=True).digests["test"]

    def watched(file, *arguments):
        if file.digest == tested:
            looks_when_read.append(len(Workspace.open(tmp_path / "loans.hedgerow").ledger.looks))
        return read_frame(file, *arguments)

    monkeypatch.setattr("hedgerow.workspace.parquet.read_frame", watched)
    hedgerow.run(spec, no_cache=True)
    assert set(looks_when_read) == {1}


def test_the_ledger_unseals_the_test_rows_only_for_the_model_of_a_look(tmp_path):
    with Workspace.locked(tmp_path) as workspace:
        keys = Out(workspace.store).table("test_keys", pd.DataFrame({"key": [1]}, dtype="uint64"))
        sealed = SealedTest(sealed=AllRows.of(keys), key_list=keys, content="2", rows=1)
        with pytest.raises(PermissionError):
            workspace.ledger.unseal(sealed, "model")
        workspace.commit(
            lambda now: Change(look=(now.next_look(sealed, "model", Attempt("a"), "0001"), keys))
        )
        assert workspace.ledger.unseal(sealed, "model") == sealed.sealed
        with pytest.raises(PermissionError):
            workspace.ledger.unseal(sealed, "another model")

import json
import shutil

import pandas as pd
import pytest
from pipelines import ONE_TREE, artifact, command_here, kinds, loans, states, write_spec

import hedgerow
from hedgerow.schemas.spec import Spec
from hedgerow.schemas.spec_keys import modelling_digest
from hedgerow.workspace.workspace import Workspace


def at_depth(depth):
    return ONE_TREE | {"tree": ONE_TREE["tree"] | {"max_depth": [depth]}}


@pytest.mark.slow
def test_looks_and_specs_are_counted_and_limited(tmp_path):
    def run(depth, table=None, **options):
        return hedgerow.run(
            write_spec(tmp_path, table, search=at_depth(depth), evaluate={"max_specs": 2}), **options
        )

    def counted(record):
        return record.test.look, record.test.specs

    trial = run(1, loans(), no_test=True)
    assert (trial.status, trial.test, trial.champion) == ("completed", None, None)
    assert "predictions" not in trial.artifacts

    first = run(2)
    assert counted(first) == (1, 1)
    assert "test_reuse" not in kinds(first)

    second = run(3)
    assert counted(second) == (2, 2)
    assert "test_reuse" in kinds(second)
    assert {name for name, state in states(second).items() if state == "cached"} == {
        "ingest", "validate", "find_copies", "split", "audit",
    }  # fmt: skip

    third = run(1)
    assert (third.status, third.test, third.champion) == ("rejected", None, second.run)
    assert "max_specs" in third.reasons[0]
    assert third.artifacts["report"].exists()

    again = run(2)
    assert counted(again) == (1, 2), "the same model on the same rows is the same look"
    assert "look 1 (these test rows have had 2 looks)" in again.artifacts["report"].read_text("utf-8")
    assert counted(run(2, pd.concat([loans(), loans(20, 1, 400)]))) == (3, 2), "retraining is no new spec"
    assert run(1, resplit=True).status == "rejected", "a new generation forgets no look"
    fresh = run(1, pd.concat([loans(), loans(1000, 1, 1000)]))
    assert counted(fresh) == (4, 1), "most of the test rows are now new"
    assert fresh.split.generation == 2
    assert "resplit" in kinds(fresh)
    assert len(Workspace.open(tmp_path / "loans.hedgerow").ledger.looks) == 4

    listed = json.loads(command_here("runs", tmp_path / "loans.yaml", "--json").stdout)
    assert [run["test"] and run["test"]["look"] for run in listed] == [None, 1, 2, None, 1, 3, None, 4]


def test_a_broken_gate_rejects_the_run_and_spends_no_look(tmp_path, prefect_server):
    spec = write_spec(tmp_path, loans(), review={"gates": {"roc_auc": {"min": 0.99}}})
    done = command_here("run", spec, "--json")
    record = json.loads(done.stdout)
    assert (done.returncode, record["status"], record["test"], record["champion"]) == (
        3,
        "rejected",
        None,
        None,
    )
    assert Workspace.open(tmp_path / "loans.hedgerow").ledger.looks == ()


def test_only_keys_that_shape_the_model_make_another_spec():
    def digest(data=None, **sections):
        return modelling_digest(Spec.model_validate({"data": {"target": "y", **(data or {})}, **sections}))

    same = digest(
        {"source": "b.csv"}, name="x", search={"dask": "local", "effort": "standard"}, serve={"keep": 3}
    )
    assert same == digest()
    assert digest({"ignore": ["a", "b"]}) == digest({"ignore": ["b", "a"]})
    others = [digest({"ignore": "a"}), digest(seed=1), digest(search={"effort": "quick"}), digest()]
    assert len(set(others)) == len(others)


def test_a_new_source_column_makes_another_spec(tmp_path):
    def run(table):
        return hedgerow.run(write_spec(tmp_path, table, evaluate={"max_specs": 1}))

    table = loans()
    assert run(table).test.specs == 1
    tried = run(table.assign(burden=(table["debt"] / table["income"]).round(4)))
    assert (tried.status, tried.test) == ("rejected", None)
    assert "max_specs" in tried.reasons[0]
    later = run(pd.concat([table, loans(20, 1, 400)]).iloc[:, ::-1])
    assert (later.test.specs, later.test.looks) == (1, 2), "the order of the columns makes no other spec"


def test_a_renamed_spec_is_told_of_the_looks_next_door(tmp_path):
    spec = write_spec(tmp_path, loans())
    hedgerow.run(spec)
    shutil.copytree(tmp_path / "loans.hedgerow", tmp_path / "backup")
    assert "test_reuse" not in kinds(hedgerow.run(spec)), "a backup holds the same looks"
    shutil.rmtree(tmp_path / "backup")

    renamed = spec.rename(tmp_path / "loans_v2.yaml")
    assert "loans.hedgerow has taken 1 look at these test rows" in command_here("run", renamed).stdout

    renamed.write_text(renamed.read_text() + "workspace: loans.hedgerow\n")
    shutil.rmtree(tmp_path / "loans_v2.hedgerow")
    assert "test_reuse" not in kinds(hedgerow.run(renamed)), "the advice works"

    other = write_spec(tmp_path, loans(first_id=1000)).rename(tmp_path / "other.yaml")
    assert "test_reuse" not in kinds(hedgerow.run(other))


@pytest.mark.parametrize("folders", [["split"], ["split", "ledger"]], ids=["split", "ledger too"])
def test_an_older_split_beside_newer_runs_is_put_right(tmp_path, folders):
    def run(table):
        record = hedgerow.run(write_spec(tmp_path, table), no_test=True)
        return record, artifact(record, "assignments").set_index("_key")["part"]

    root, table = tmp_path / "loans.hedgerow", loans(600)
    run(table[:200])
    shutil.copytree(root, tmp_path / "old")
    second, before = run(table[:400])
    for name in folders:
        shutil.rmtree(root / name)
        shutil.copytree(tmp_path / "old" / name, root / name)
    third, after = run(table)
    assert "restored_split" in kinds(third) - kinds(second)
    assert third.run == "0003"
    assert after[before.index].equals(before)
    assert "restored_split" not in kinds(run(table)[0])

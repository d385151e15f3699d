import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from pipelines import artifact, command, command_here, loans, states, write_spec

import hedgerow
from hedgerow.disk import file_digest
from hedgerow.flows.launch import replay_here
from hedgerow.workspace.workspace import Change, Workspace

STEPS = [
    "ingest",
    "validate",
    "find_copies",
    "split",
    "audit",
    "search",
    "fit",
    "review",
    "evaluate",
    "report",
]


def imports_of(*arguments):
    line = [sys.executable, "-X", "importtime", "-m", "hedgerow", *map(str, arguments)]
    done = subprocess.run(line, capture_output=True, text=True, check=True)
    return done.stdout, set(re.findall(r"\| +(\w+)", done.stderr))


def contents(folder):
    return {path: file_digest(path) for path in folder.rglob("*") if path.is_file()}


def test_a_run_prints_a_summary_and_an_unchanged_one_loads_nothing_heavy(tmp_path, prefect_server):
    table = loans().astype({"income": object})
    table.loc[0, "income"], table.loc[1:2, "outcome"] = "about 40", None
    spec = write_spec(tmp_path, table)
    done = command_here("run", spec)
    assert done.returncode == 0, done.stderr
    assert "400 read: 1 quarantined, 2 unlabelled, 238 train, 80 validation, 79 test" in done.stdout
    assert re.search(
        r"Test +ROC AUC 0\.\d+ \(95% interval 0\.\d+ to 0\.\d+; a constant scores 0\.500\), look 1",
        done.stdout,
    )
    assert Path(done.stdout.split("Report")[-1].strip()).is_file()
    assert not re.search(r"INFO|WARNING|Traceback|\d\d:\d\d:\d\d", done.stderr)

    printed, imported = imports_of("run", spec, "--json")
    record = json.loads(printed)
    assert [step["name"] for step in record["steps"]] == STEPS
    assert {step["name"] for step in record["steps"] if step["state"] != "cached"} <= {"review", "report"}
    assert all(Path(path).is_absolute() and Path(path).is_file() for path in record["artifacts"].values())
    assert imported.isdisjoint({"pandas", "sklearn", "numba", "matplotlib", "scipy", "pandera"})
    snapshots = [
        path.stat().st_ino for path in tmp_path.glob("loans.hedgerow/runs/*/ingest/snapshot.parquet")
    ]
    assert len(snapshots) == 2 and len(set(snapshots)) == 1, "unchanged data is stored once"

    for reading in (["check", spec], ["runs", spec], ["report", spec]):
        assert "prefect" not in imports_of(*reading)[1]
    assert imports_of("--help")[1].isdisjoint({"prefect", "numpy", "pydantic"})


@pytest.mark.parametrize(
    "table, data, said",
    [
        (None, {}, "loans.csv"),
        (loans(), {"target": "outcom"}, 'Did you mean "outcome"?'),
        (loans().head(0), {}, "no rows"),
        (loans().assign(outcome="good"), {}, '"good"'),
        (loans().assign(id=lambda table: table["id"].replace("L00001", "L00002")), {}, '"L00002"'),
        (loans(), {"positive": "bat"}, 'Did you mean "bad"?'),
    ],
    ids=["no file", "target", "empty", "one class", "repeated id", "positive"],
)
def test_bad_input_names_its_cause(tmp_path, table, data, said):
    with pytest.raises(hedgerow.InputError, match=re.escape(said)):
        hedgerow.run(write_spec(tmp_path, table, data))


def test_bad_input_exits_2_with_one_message_and_a_failed_record(tmp_path, prefect_server):
    done = command("run", write_spec(tmp_path, loans(), {"target": "outcom"}), "--json")
    assert (done.returncode, json.loads(done.stdout)["status"]) == (2, "failed")
    assert done.stderr.count("Did you mean") == 1
    assert "Traceback" not in done.stderr


def test_a_dict_and_a_dataframe_give_what_the_files_give(tmp_path, monkeypatch):
    from_files = hedgerow.run(spec := write_spec(tmp_path / "files", loans()))
    written = yaml.safe_load(spec.read_text())
    del written["data"]["source"]
    monkeypatch.chdir(tmp_path)
    from_memory = hedgerow.run(written, loans())
    assert (from_memory.model, from_memory.test) == (from_files.model, from_files.test)
    predictions = artifact(from_memory, "predictions")
    assert list(predictions) == [
        "_key",
        "_row",
        "actual",
        "prediction",
        "probability_good",
        "probability_bad",
    ]
    assert states(from_memory)["evaluate"] == "completed"


@pytest.mark.usefixtures("prefect_server")
def test_a_run_is_reproduced_after_its_source_is_gone_and_a_mismatch_is_named(tmp_path, monkeypatch):
    hedgerow.run(spec := write_spec(tmp_path, loans(200)))
    second = hedgerow.run(write_spec(tmp_path, loans(300)))
    (tmp_path / "loans.csv").unlink()
    write_spec(tmp_path, seed=7)
    before = contents(tmp_path)
    done = command_here("reproduce", spec)
    assert (done.returncode, "Run 0002 is reproduced" in done.stdout) == (0, True), done.stderr
    assert contents(tmp_path) == before, "it is read-only"

    older = second.model_copy(update={"versions": second.versions | {"numpy": "1.0"}})
    Workspace.open(tmp_path / "loans.hedgerow").commit(lambda _: Change(record=older))
    monkeypatch.setattr("hedgerow.holdout.placement.mix", lambda words: words)
    replayed = replay_here(tmp_path / "loans.hedgerow", "2")
    assert (replayed.matching, replayed.differing) == (("validate",), "split")
    assert list(replayed.changed_versions) == ["numpy"]


def test_a_folder_of_other_files_is_not_taken_for_a_workspace(tmp_path):
    with pytest.raises(hedgerow.InputError, match="holds other files"):
        hedgerow.run(write_spec(tmp_path, loans(), workspace="."))

"""load, predict, runs and compare, for specs that are files and specs that are dicts."""

import json
import shutil
from contextlib import chdir

import pandas as pd
import pytest
from model.making import client_model, clients, spec_with
from pipelines import ONE_TREE, command_here, loans

import hedgerow

WEAK = {"name": "risk", "data": {"target": "outcome", "id": "id", "ignore": ["customer", "opened", "income"]}}
STRONG = WEAK | {"data": WEAK["data"] | {"ignore": ["customer", "opened"]}, "decision": {"cutoff": 0.2}}


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """The folder and records of a weak run, a strong one that is the champion, and a failed one."""
    folder, search = tmp_path_factory.mktemp("dicts"), {"search": ONE_TREE | {"folds": 3}}
    with chdir(folder):
        records = [
            hedgerow.run(WEAK | search, loans(900), no_test=True),
            hedgerow.run(STRONG | search, loans(900)),
        ]
        with pytest.raises(hedgerow.InputError):
            hedgerow.run(STRONG | search, loans(900).drop(columns="outcome"))
    return folder, records


def test_load_gives_the_champion_or_the_named_run_or_the_file(tmp_path):
    spec = spec_with(tmp_path, client_model(2), client_model(0))
    assert hedgerow.load(spec).classes == hedgerow.load(tmp_path / "clients.hedgerow").classes == ("-1", "1")
    assert hedgerow.load(spec, 2).classes == hedgerow.load(str(spec), run="0002").classes == ()
    copy = shutil.copy(tmp_path / "clients.hedgerow/runs/0002/fit/model.json", tmp_path / "any name")
    assert hedgerow.load(copy).classes == ()
    (tmp_path / "clients.json").write_text(json.dumps({"data": {"target": "y"}}))
    assert hedgerow.load(tmp_path / "clients.json").classes == ("-1", "1")
    with pytest.raises(hedgerow.InputError, match="has no runs"):
        hedgerow.load(copy, run=1)
    with pytest.raises(hedgerow.InputError, match='no run "7"'):
        hedgerow.load(spec, 7)


def test_a_rejected_run_loads_with_a_warning(tmp_path):
    with pytest.warns(UserWarning, match="run 0001 was rejected"):
        hedgerow.load(spec_with(tmp_path, client_model(), status="rejected"))


def test_dicts_score_as_their_frame_does(tmp_path):
    model, table = hedgerow.load(spec_with(tmp_path, client_model(2, ("linear",)))), clients(rows=30)
    expected = model.predict(table)
    rows = json.loads(table.to_json(orient="records", date_format="iso"))
    assert any(None in row.values() for row in rows)
    for data in (rows, table.to_dict("list"), table.to_dict()):
        pd.testing.assert_frame_equal(model.predict(data), expected)
    for singly in (rows, table.to_dict("records"), [row for _, row in table.iterrows()]):
        assert [model.predict(row)["probability_1"].item() for row in singly] == list(
            expected["probability_1"]
        )
    with pytest.raises(hedgerow.InputError, match="lists of one length"):
        model.predict({"age": [1, 2], "plan": ["basic"]})
    for lacking in ({}, {"plan": "basic"}):
        with pytest.raises(hedgerow.InputError, match='lacks "age"'):
            model.predict(lacking)


def test_the_commands_take_a_models_file_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spec = spec_with(tmp_path / "away", client_model(2, ("linear",)))
    shutil.copy(spec.with_suffix(".hedgerow") / "runs/0001/fit/model.json", "risk.json")
    clients(rows=9).to_csv("new.csv", index=False)
    expected = hedgerow.load(spec).predict("new.csv")
    shutil.rmtree("away")
    assert command_here("predict", "risk.json", "new.csv", "-o", "scores.parquet").returncode == 0
    pd.testing.assert_frame_equal(pd.read_parquet("scores.parquet"), expected)
    assert command_here("predict", "risk.json", "new.csv", "-o", "new.csv").returncode == 2
    assert "O'Neill" in command_here("explain", "risk.json").stdout
    assert 'FROM "risk"' in command_here("export", "risk.json", "--format", "sql").stdout


@pytest.mark.slow
def test_runs_made_from_dicts_are_listed_explained_and_exported(history, monkeypatch):
    folder, (weak, strong) = history
    monkeypatch.chdir(folder)
    listed = hedgerow.runs(STRONG)
    assert listed[["run", "status", "champion"]].to_numpy().tolist() == [
        ["0001", "completed", False],
        ["0002", "completed", True],
        ["0003", "failed", False],
    ]
    assert listed["test"].isna().tolist() == [True, False, True]
    assert listed["low"][1] == strong.test.metrics[strong.resolved.metric].low
    assert listed["validation"][0] == weak.validation.metrics[weak.resolved.metric].value
    assert "income" in hedgerow.load(WEAK).columns
    assert "completed, champion" in command_here("runs", "risk.hedgerow").stdout
    assert "Run 0002 (the champion)" in command_here("explain", "risk.hedgerow").stdout
    assert '"income"' in command_here("export", "risk.hedgerow", "--format", "rules").stdout


@pytest.mark.slow
def test_compare_pairs_the_validation_rows_and_opens_no_test_row(history, tmp_path):
    folder, (weak, strong) = history
    workspace = shutil.copytree(folder / "risk.hedgerow", tmp_path / "risk.hedgerow")
    for unwanted in ("store", "split", "runs/0002/ingest", "runs/0002/validate", "runs/0002/evaluate"):
        shutil.rmtree(workspace / unwanted)
    (workspace / "runs/0002/split/test.parquet").unlink()
    before = {path: path.read_bytes() for path in workspace.rglob("*") if path.is_file()}
    found = hedgerow.compare(workspace, 1, 2)
    assert (found.verdict, found.rows) == ("better", strong.rows.train + strong.rows.validation)
    assert found.low < found.difference < found.high
    for name, figure in found.metrics.items():  # Each at its own cut-off.
        scores = [record.validation.metrics[name].value for record in (weak, strong)]
        assert [figure.a, figure.b, figure.difference] == pytest.approx([*scores, scores[1] - scores[0]])
    assert found.changed.keys() == {"data.ignore", "decision.cutoff"}
    reverse = json.loads(command_here("compare", workspace, "2", "1", "--json").stdout)
    assert (reverse["verdict"], reverse["low"]) == ("worse", pytest.approx(-found.high))
    assert "within noise" in command_here("compare", workspace, "2", "2").stdout
    assert "has status failed" in command_here("compare", workspace, "2", "3").stderr
    assert {path: path.read_bytes() for path in workspace.rglob("*") if path.is_file()} == before

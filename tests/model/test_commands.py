"""The explain, predict and export commands."""

import csv
import os
import sqlite3
import sys
from contextlib import closing
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
from model.making import DEBT, MEMBERS, REGION, client_model, clients, fit, spec_with
from pipelines import command

import hedgerow
from hedgerow.cli import main
from hedgerow.tables.reading import files as table_files


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs a command on clients.yaml in the test's folder, and gives its exit code and all that it prints."""
    monkeypatch.chdir(tmp_path)

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", ["hedgerow", name, "clients.yaml", *arguments])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, "".join(capsys.readouterr())

    return run


def test_predict_uses_the_champion_and_says_what_it_met(cli, tmp_path):
    spec_with(tmp_path, client_model(), client_model(0))
    table = clients(rows=9, seed=1)
    table.loc[2, "age"], table.loc[[4, 5], REGION] = 3, "Mars\x1b[2J"
    table.to_csv("new.csv", index=False)
    code, said = cli("predict", "new.csv", "-o", "out/scores.parquet", "--reasons", "2")
    assert code == 0
    assert "9 rows to out/scores.parquet, scored by run 0001" in said
    assert 'row 3: age: "3.0" is below the minimum' in said
    assert 'such as "Mars\\x1b[2J", in 2 scored rows' in said
    expected = hedgerow.load("clients.hedgerow/runs/0001/fit/model.json").predict("new.csv", reasons=2)
    pd.testing.assert_frame_equal(pd.read_parquet("out/scores.parquet"), expected)
    assert cli("predict", "new.csv", "-o", "out/scores.csv", "--run", "2")[0] == 0
    assert list(pd.read_csv("out/scores.csv")) == ["id", "prediction", "undecided", "problem", "caution"]


def test_the_encoding_that_an_error_asks_for_needs_no_new_run(cli, tmp_path):
    spec_with(tmp_path, client_model())
    clients(rows=20).to_csv("new.csv", index=False, encoding="cp1252")
    assert "Set data.read.encoding" in cli("predict", "new.csv", "-o", "scores.csv")[1]
    spec_with(tmp_path, data={"source": "a.csv", "target": "y", "read": {"encoding": "cp1252"}})
    assert cli("predict", "new.csv", "-o", "scores.csv") == (
        0,
        "Wrote 20 rows to scores.csv, scored by run 0001.\n",
    )


def test_a_rejected_run_is_used_with_a_warning(cli, tmp_path):
    spec_with(tmp_path, client_model(), status="rejected")
    assert "Warning: run 0001 was rejected" in cli("export", "--format", "rules")[1]


def test_text_in_a_csv_cannot_become_a_formula(cli, tmp_path):
    ids = ["=1+1", "@SUM(A1)", "-2+3", "+cmd|x", "-7", "-1.5e3", "a=b", "＝1"]
    table = pd.DataFrame({"=id": ids, "@size": np.arange(8) - 4.5, "y": ["-1"] * 4 + ["=A1"] * 4})
    tree = ("tree", {"max_depth": 1, "min_leaf": 1})
    spec_with(tmp_path, fit(table, [tree], ("-1", "=A1"), id="=id"))
    table.assign(**{"@size": [*table["@size"][:7], "big"]}).to_csv("new.csv", index=False)
    assert cli("predict", "new.csv", "-o", "scores.csv", "--reasons", "1")[0] == 0
    with open("scores.csv", encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["'=id"] for row in rows] == [*(f"'{one}" for one in ids[:4]), *ids[4:7], "'＝1"]
    assert [row["prediction"] for row in rows] == ["-1"] * 4 + ["'=A1"] * 3 + [""]
    assert rows[7]["problem"].startswith("'@size")
    assert rows[0]["reason_1"] == "'@size"
    assert float(rows[0]["contribution_1"]) < 0
    cli("predict", "new.csv", "-o", "scores.parquet")
    assert pd.read_parquet("scores.parquet")["=id"].tolist() == ids


@pytest.mark.parametrize(
    ("source", "output", "why"),
    [
        ("new.csv", "weeks/../new.csv", "where the input is read"),
        ("new.csv", "link.csv", "where the input is read"),
        ("new.csv", "twin.csv", "where the input is read"),
        ("n*.csv", "next.csv", "where the input is read"),
        ("new.csv", "weeks/1.csv", "where the training table is read"),
        ("new.csv", "weeks/scores.csv", "where the training table is read"),
        ("new.csv", "clients.hedgerow/split/rows.parquet", "inside the workspace"),
        ("new.csv", "clients.yaml", "ends in .parquet or .csv"),
        ("nwe.csv", "out/scores.csv", 'Did you mean "new.csv"'),
    ],
)
def test_a_refusal_changes_no_file(cli, tmp_path, source, output, why):
    spec_with(tmp_path, client_model())
    os.mkdir("weeks")
    for name in ("new.csv", "weeks/1.csv"):
        clients(rows=3).to_csv(name, index=False)
    os.symlink("new.csv", "link.csv")
    os.link("new.csv", "twin.csv")
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
    code, said = cli("predict", source, "-o", output)
    assert (code, why in said) == (2, True), said
    assert {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")} == before


@pytest.mark.parametrize("output", ["scores.csv", "scores.parquet"])
def test_a_long_input_streams_and_a_late_failure_leaves_the_old_scores(cli, tmp_path, monkeypatch, output):
    spec_with(tmp_path, client_model())
    table = clients(rows=900)
    table.loc[899, "age"] = 3
    table.to_csv("new1.csv", index=False)
    assert cli("predict", "new*.csv", "-o", output)[0] == 0
    read = pd.read_csv if output.endswith("csv") else pd.read_parquet
    whole = read(output)
    monkeypatch.setattr(table_files, "BLOCK_CHARACTERS", 15_000)
    assert "row 900" in cli("predict", "new*.csv", "-o", output)[1]
    pd.testing.assert_frame_equal(read(output), whole)

    table.drop(columns="age").to_csv("new2.csv", index=False)
    code, said = cli("predict", "new*.csv", "-o", output)
    assert (code, 'new2.csv: lacks "age"' in said) == (2, True)
    pd.testing.assert_frame_equal(read(output), whole)
    assert not list(tmp_path.glob(".*"))


def test_explain_shows_the_loans_working_and_predict_the_undecided_rows(cli, tmp_path):
    table = pd.read_csv(files("hedgerow.examples") / "loans/loans.csv").rename(columns={"Decision": "y"})
    tree = ("tree", {"max_depth": 3, "min_leaf": 1, "splits": "multiway"})
    spec_with(tmp_path, fit(table, [tree], ("Reject", "Approve")))
    said = cli("explain")[1]
    remainders = [line.split()[-2] for line in said[said.index("remainder  ") :].splitlines()[1:4]]
    assert remainders == ["0.690", "0.275", "0.690"]
    assert "undecided between Reject and Approve" in said
    table.to_csv("new.csv", index=False)
    assert "undecided on 2 rows" in cli("predict", "new.csv", "-o", "scores.csv")[1]
    assert np.flatnonzero(pd.read_csv("scores.csv")["undecided"]).tolist() == [0, 7]


def test_a_deep_tree_stays_readable(cli, tmp_path):
    spec_with(tmp_path, fit(clients(0), [("tree", {"max_depth": 30, "min_leaf": 1})], id="id"))
    short, whole = cli("explain")[1], cli("explain", "--depth", "30")[1]
    assert short.count("\n") < 220 < 800 < whole.count("\n")
    assert "add --depth" in short
    assert "splits further" not in whole
    assert "+-- opened <= 19" in whole


def test_explain_shows_coefficients_or_members_and_the_importance(cli, tmp_path):
    spec_with(tmp_path, client_model(2, ("linear",)), client_model(2, ("boosted", "linear", "tree")))
    assert f"{REGION} = O'Neill" in cli("explain", "--run", "1")[1]
    said = cli("explain")[1]
    assert "Run 0002" in said
    assert f"{MEMBERS['boosted'][1]['rounds']} boosted trees" in said
    assert all(part in said for part in ("at weight 0.500", "max_depth: 4", "A linear model", "A tree of"))
    assert next(line for line in said.splitlines() if DEBT in line).split()[-2:] == ["0.200", "#" * 20]
    code, said = cli("export", "--format", "rules", "--run", "2")
    assert (code, "select: simplest" in said) == (2, True)


def test_the_real_command_exports_sql_that_runs_and_loads_no_prefect(tmp_path):
    spec, table = spec_with(tmp_path, client_model()), clients(rows=20)
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = command("export", spec, "--format", "sql", "--dialect", "sqlite", env=environment)
    assert "sqlglot" in done.stderr
    assert "prefect" not in done.stderr
    with closing(sqlite3.connect(":memory:")) as connection:
        table.to_sql("clients", connection)
        found = pd.read_sql(done.stdout, connection)
    expected = hedgerow.load(tmp_path / "clients.hedgerow/runs/0001/fit/model.json").predict(table)
    assert found["probability_1"].tolist() == pytest.approx(expected["probability_1"].tolist())

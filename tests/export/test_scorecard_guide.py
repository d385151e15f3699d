"""The guide's printed card, added up as a person would, against `predict` and the databases."""

import json
import re
from contextlib import chdir

import pandas as pd
import pytest
from guides import ROOT, follow
from pipelines import command_here

GUIDE = ROOT / "docs/guide/a-scorecard.md"
BLANKS = {"rule": "", "caution": ""}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """With the guide's own applicants, some of whom now leave a field out or give an unknown value."""
    folder = tmp_path_factory.mktemp("guide")
    (folder / "guide.md").write_text(GUIDE.read_text().partition("## Find out what it costs")[0])
    with chdir(folder):
        follow(folder / "guide.md")
        table = pd.read_csv("loans.csv")
        table.loc[:19, "duration_in_month"] = None
        table.loc[10:29, "housing"] = "houseboat"
        table.loc[30:34, "age_in_years"] = None
        table.to_csv("applications.csv", index=False)
        assert command_here("predict", "scorecard.yaml", "applications.csv", "-o", "s.csv").returncode == 0
    return folder


def points_for(value, lines):
    def fits(label):
        if pd.isna(value) or label == "missing":
            return pd.isna(value) and label == "missing"
        if isinstance(value, str):
            return json.dumps(value) in label
        over, up_to = (re.search(rf"{word} ([\d.]+)", label) for word in ("over", "up to"))
        return (not over or value > float(over[1])) and (not up_to or value <= float(up_to[1]))

    [points] = [p for p, label in lines if fits(label)] or [p for p, label in lines if "any other" in label]
    return points


def by_hand(text, table):
    totals = pd.Series(int(re.search(r"Start at (\d+) points", text)[1]), table.index)
    for name, block in re.findall(r"^(\w+) \(information value.*\n.*\n((?:  .*\n)+)", text, re.M):
        lines = [
            (int(cells[0]), cells[4]) for cells in (line.split(maxsplit=4) for line in block.splitlines())
        ]
        totals += [points_for(value, lines) for value in table[name]]
    most = int(re.search(r'It predicts "bad" at (\d+) points or fewer', text)[1])
    found = pd.DataFrame({"points": totals, "prediction": "good", "rule": ""})
    found.loc[totals <= most, "prediction"] = "bad"
    rules = re.findall(r'^  \d\. When (.*), predict "(\w+)": (.*)', text, re.M)
    assert (most, len(rules)) == (504, 2)
    for when, then, reason in reversed(rules):
        found.loc[table.eval(when), ["prediction", "rule"]] = then, reason
    return found


def test_the_card_by_hand_decides_as_predict_and_the_database_do(folder, database):
    table, scored = pd.read_csv(folder / "applications.csv"), pd.read_csv(folder / "s.csv").fillna(BLANKS)
    expected = by_hand((folder / "points.txt").read_text(), table)
    assert ((expected["points"] >= 505) & (expected["rule"] != "")).any()
    assert {504, 505} <= set(expected["points"])

    database.store(table, "applications")
    sql = (folder / "points.sql").read_text()
    if database.dialect != "postgres":
        options = "--format", "sql", "--table", "applications", "--dialect", database.dialect
        sql = command_here("export", folder / "scorecard.yaml", *options).stdout
    queried = database.query(sql).sort_values("loan").fillna(BLANKS)
    for found in (scored, queried):
        assert found[list(expected)].to_numpy().tolist() == expected.to_numpy().tolist()
    assert queried["caution"].tolist() == scored["caution"].tolist()
    assert scored["caution"][10] == 'duration_in_month is blank; housing: "houseboat" is unknown'
    assert scored.index[scored["caution"] != ""].tolist() == list(range(35))


def test_the_declared_bins_are_on_the_card_and_no_gap_gains_points(folder):
    text = (folder / "points.txt").read_text()
    for label in ("up to 12", "over 12, up to 24", "over 24, up to 36", "over 36", '"for free", "rent"'):
        assert f"  {label}\n" in text
    assert "bank_score" not in text
    whole, gapped = (pd.read_csv(folder / name)["points"] for name in ("scored.csv", "s.csv"))
    assert (gapped <= whole).all() and (gapped < whole).any()


def test_onnx_refuses_rules(folder):
    done = command_here("export", folder / "scorecard.yaml", "--format", "onnx", "-o", folder / "m.onnx")
    assert (done.returncode, "cannot hold decision.rules" in done.stderr) == (2, True)

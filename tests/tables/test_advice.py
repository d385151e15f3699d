"""`init` and `check` name what is wrong, and their advice works when it is followed."""

import json
import re

import numpy as np
import pandas as pd
import pytest
import yaml
from pipelines import command, command_here, loans, write_spec

import hedgerow

ROWS = "".join(f"{at % 7},{at % 3},{'ab'[at % 2]}\n" for at in range(30))


def checked(spec):
    done = command_here("check", spec, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def refusal(*arguments):
    done = command_here(*arguments)
    assert done.returncode == 2
    return " ".join(done.stderr.split())


def kinds(facts):
    return [finding["kind"] for finding in facts["findings"]]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (ROWS, ["--names", "p, q,y"]),
        (f"@relation r\n@attribute p numeric\n@data\n{ROWS}", ["--header-row", "3", "--names", "p,q,y"]),
        (f"p,q,y\n{ROWS}".replace(",", "~"), ["--separator", "~"]),
    ],
    ids=["no header", "arff", "separator"],
)
def test_init_has_the_options_that_its_messages_name(tmp_path, text, options):
    (tmp_path / "t.data").write_text(text)
    line = ["init", tmp_path / "t.data", "--target", "y", "-o", tmp_path / "t.yaml"]
    assert re.findall(r"--[a-z-]+", refusal(*line).partition("(for init")[2]) == options[::2]
    assert command_here(*line, *options).returncode == 0
    facts = checked(tmp_path / "t.yaml")
    assert list(facts["columns"]) == ["p", "q", "y"] and facts["rows"]["labelled"] == 30


def test_init_does_not_declare_away_a_doubt_about_numbers(tmp_path):
    table = {"opened": np.arange(30) * 7 % 50 + 45_000, "version": ["1.1", "1.10", "1.2"] * 10}
    pd.DataFrame(table).assign(y=["a", "b"] * 15).to_csv(tmp_path / "t.csv", index=False)
    command_here("init", tmp_path / "t.csv", "--target", "y", "-o", tmp_path / "t.yaml")
    assert kinds(checked(tmp_path / "t.yaml")) == ["day_numbers", "merged_spellings"]


def test_a_period_is_a_date_in_a_process_where_pandas_has_written_none(tmp_path):
    months = pd.period_range("2024-01", periods=4, freq="M")
    pd.DataFrame({"month": months, "y": list("abab")}).to_parquet(tmp_path / "t.parquet")
    (tmp_path / "t.yaml").write_text("data: {source: t.parquet, target: y}")
    facts = json.loads(command("check", tmp_path / "t.yaml", "--json").stdout)
    assert facts["columns"]["month"]["type"] == "date"


TABLE = loans(120).assign(outcome=["good"] * 100 + ["bad", "good"] * 10, own=["train"] * 100 + ["test"] * 20)
TABLE = TABLE.assign(w=(TABLE["outcome"] == "good") * 1, none=0, loss=(TABLE["outcome"] == "bad") * 7.5)
AMOUNTS = {"target": "loss", "task": "regression"}


@pytest.mark.parametrize(
    ("data", "split", "named"),
    [
        ({"weight": "w"}, {}, 'data.weight "w" is 0 in every row whose "outcome" is "bad"'),
        ({"weight": "none"}, {}, 'data.weight "none" is 0 in every labelled row'),
        (AMOUNTS | {"weight": "w"}, {}, 'data.weight "w" is 0 in every row whose "loss" is not 0'),
        ({"missing": ["BAD"]}, {}, 'data.missing removes 10 rows with "bad"'),
        (AMOUNTS | {"missing": [0, 7.5]}, {}, "is empty in every row, since data.missing removes 120 rows"),
        ({"columns": {"outcome": {"missing": ["bad"]}}}, {}, "data.columns.outcome.missing removes 10 rows"),
        ({"where": "w = 1"}, {}, 'data.where removes 10 rows with "bad"'),
        (AMOUNTS | {"where": "w = 1"}, {}, "is 0 in every row, since data.where removes"),
        ({"columns": {"w": {"min": 1}}}, {}, '10 rows: "w" is below the minimum'),
        ({"as_of": "opened", "outcome_after": "30d"}, {}, "can be fitted under data.outcome_after"),
        ({}, {"time": "opened"}, "can be fitted under split.time"),
        ({}, {"column": "own"}, "can be fitted under split.column"),
    ],
)
def test_check_names_whatever_leaves_nothing_to_learn(tmp_path, data, split, named):
    assert named in refusal("check", write_spec(tmp_path, TABLE, data, split=split))


def test_a_missing_code_that_takes_targets_is_told_until_it_is_moved(tmp_path):
    table = loans(60).assign(debt=[0, *range(1, 60)], outcome=np.arange(60) % 30 * 1.5)
    [finding] = checked(write_spec(tmp_path, table, {"missing": [0]}))["findings"]
    assert finding["kind"] == "targets_removed" and '2 rows with "0"' in finding["message"]
    facts = checked(write_spec(tmp_path, data={"columns": {"debt": {"missing": [0]}}}))
    assert (kinds(facts), facts["rows"]["unlabelled"], facts["columns"]["debt"]["missing"]) == ([], 0, 1)


def test_one_class_of_three_may_go_if_that_is_said(tmp_path):
    table = TABLE.assign(outcome=["good", "late"] * 50 + ["bad", "good"] * 10)
    assert "data.columns.outcome.missing" in refusal("check", write_spec(tmp_path, table, {"weight": "w"}))
    followed = {"weight": "w", "columns": {"outcome": {"missing": ["bad"]}}}
    assert not kinds(checked(write_spec(tmp_path, data=followed)))
    assert kinds(checked(write_spec(tmp_path, data={"where": "w = 1"}))) == ["targets_removed"]
    assert not kinds(checked(write_spec(tmp_path, table.replace("bad", "?"), {"missing": ["?"]})))


def test_an_unknown_family_gets_one_message(tmp_path):
    said = refusal("check", write_spec(tmp_path, loans(60), search={"families": ["forest"]}))
    assert "forest" in said and "Tuple" not in said


@pytest.mark.slow
def test_a_model_remembers_its_form_and_its_advice_works_through_the_commands(tmp_path):
    table = loans().assign(region=lambda t: t["region"].replace("east", "NA"))
    search = {"families": ["boosted"], "effort": "quick", "folds": "holdout", "boosted": {"rounds": 10}}
    data = {"columns": {"debt": {"monotone": "increasing"}}}
    spec = write_spec(tmp_path, table, data, search=search)
    assert command_here("run", spec).returncode == 0

    def predicted(name):
        done = command_here("predict", spec, tmp_path / name, "-o", tmp_path / "scores.csv")
        return " ".join(done.stdout.split())

    pd.read_csv(tmp_path / "loans.csv").to_csv(tmp_path / "saved.csv", index=False)
    assert '"region" is missing in' in predicted("saved.csv") and '"region"' not in predicted("loans.csv")
    model = hedgerow.load(spec)
    by_path, by_frame = map(model.predict, (tmp_path / "loans.csv", pd.read_csv(tmp_path / "loans.csv")))
    pd.testing.assert_frame_equal(by_frame, by_path)
    assert (list(by_path.attrs["changed_form"]), list(by_frame.attrs["changed_form"])) == ([], ["region"])

    advice = re.search("`(search: .*)`", refusal("export", spec, "--format", "rules"))[1]
    for verb in ("check", "run"):
        said = refusal(verb, write_spec(tmp_path, data=data | {"target": "outcom"}))
        assert 'Did you mean "outcome"' in said and "resplit" not in said
    write_spec(tmp_path, data=data, search=yaml.safe_load(advice)["search"] | {"effort": "quick"})
    assert command_here("run", spec, "--no-test").returncode == 0
    latest = hedgerow.runs(spec)["run"].max()
    assert command_here("export", spec, "--format", "rules", "--run", latest).returncode == 0


def test_the_advice_for_numbers_among_words_works(tmp_path):
    engines = [f"{1 + at / 10:.1f}" for at in range(42)] + ["2.0 Turbo", "1.6 TDI", "V8", 'V6 "S"'] * 4
    table = loans(len(engines)).assign(engine=engines)
    [finding] = checked(write_spec(tmp_path, table))["findings"]
    advised = yaml.safe_load(re.search(r"data.columns.engine: ({.*})", finding["message"])[1])
    for declared, missing in ((advised, 16), ({"type": "category"}, 0)):
        facts = checked(write_spec(tmp_path, data={"columns": {"engine": declared}}))
        column = facts["columns"]["engine"]
        assert (kinds(facts), column["type"], column["missing"]) == ([], declared["type"], missing)

"""A benchmark, rules, bins, fairness and stability in whole runs, against figures worked out here."""

import html
import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
import yaml
from pipelines import ONE_TREE, artifact, command_here, kinds, loans, write_spec
from sklearn.metrics import mean_squared_error, roc_auc_score

import hedgerow
from hedgerow.monitoring.monitor import monitor_job
from hedgerow.spec_file import load_job

CARD = {"families": ["scorecard"], "folds": "holdout", "scorecard": {"max_bins": [5], "max_columns": [3]}}
IGNORED = ["customer", "opened"]
RULES = [
    {"when": "arrears > 1", "then": "bad", "reason": "R01 Arrears"},
    {"when": "income > 70", "then": "good", "reason": "R02 Well off"},
]


def said(record, section):
    page = record.artifacts["report"].read_text(encoding="utf-8")
    [part] = re.findall(rf'id="{section}">(.*?)</(?:section|header)>', page, re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", part)).split())


def scored_for_test(record, table):
    return artifact(record, "predictions").merge(table, left_on="_key", right_on="id")


def card_run(folder, table, data=None, **sections):
    spec = write_spec(folder, table, data, **{"search": CARD} | sections)
    return spec, hedgerow.run(spec)


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    table, rng = loans(2500), np.random.default_rng(3)
    table["bureau"] = (10 * table["income"] + rng.normal(0, 150, 2500)).mask(rng.random(2500) < 0.05)
    table["arrears"] = rng.poisson(0.4, 2500)
    asked = {
        "decision": {"favourable": "good", "rules": RULES, "flag_share": 0.4},
        "evaluate": {"benchmark": "bureau", "segments": ["region"]},
    }
    return table, *card_run(
        tmp_path_factory.mktemp("bank"), table, {"ignore": [*IGNORED, "arrears"]}, **asked
    )


def test_the_benchmark_is_no_feature_and_is_compared_in_its_own_direction(bank):
    table, spec, record = bank
    rows = scored_for_test(record, table).dropna(subset="bureau")

    def scores(some):
        return [
            roc_auc_score(some["outcome"] == "bad", s) for s in (some["probability_bad"], -some["bureau"])
        ]

    ours, theirs = scores(rows)
    found = record.test.benchmark
    assert (found.name, found.value, found.difference) == (
        "bureau",
        *map(pytest.approx, (theirs, ours - theirs)),
    )
    assert 0 < found.low < found.difference < found.high
    assert "bureau" not in artifact(record, "train") and "bureau" not in hedgerow.load(spec).columns
    assert 'The model is better than "bureau"' in said(record, "verdict")
    assert f"on the {len(rows)} rows that it has a value for" in said(record, "decisions")
    figures = artifact(record, "segments").set_index(["segment", "metric"])["value"]
    assert figures["east", "benchmark_difference"] == pytest.approx(
        np.subtract(*scores(rows.query("region == 'east'")))
    )


def test_the_swap_sets_are_at_an_equal_approval_rate(bank):
    table, _, record = bank
    rows = scored_for_test(record, table).dropna(subset="bureau")
    free = rows[rows["rule"].isna()]
    now = free["prediction"] == "good"
    before = free["bureau"].rank(ascending=False) <= now.sum()
    for name, swapped in (("approved", free[now & ~before]), ("declined", free[~now & before])):
        figures = f"{len(swapped)} {len(swapped) / len(rows):.1%} {(swapped['outcome'] == 'bad').mean():.1%}"
        assert f"Newly {name} {figures}" in said(record, "decisions")


def test_rules_decide_first_and_count_in_every_rate(bank):
    table, spec, record = bank
    scores = hedgerow.load(spec).predict(table)
    late, rich = table["arrears"] > 1, table["income"] > 70
    assert (
        scores["rule"].fillna("").tolist()
        == np.select([late, rich], ["R01 Arrears", "R02 Well off"], "").tolist()
    )
    assert set(scores["prediction"][late]) == {"bad"} and set(scores["prediction"][rich & ~late]) == {"good"}
    one = hedgerow.load(spec).predict(table[late & rich].iloc[0].drop("opened").to_dict())
    assert one[["prediction", "rule"]].iloc[0].tolist() == ["bad", "R01 Arrears"]

    held = artifact(record, "held_out").merge(table, left_on="_key", right_on="id")
    flagged = (held["arrears"] > 1) | ((held["income"] <= 70) & (held["output_1"] > record.resolved.cutoff))
    assert flagged.mean() == pytest.approx(0.4, abs=0.025)
    assert re.search(
        rf" {flagged.mean():.0%} .* It rests on {len(held)} validation rows", said(record, "test")
    )

    rows = scored_for_test(record, table)
    is_bad, approved = rows["outcome"] == "bad", rows["prediction"] == "good"
    assert record.test.metrics["recall"].value == pytest.approx(1 - approved[is_bad].mean())
    figures = artifact(record, "segments").set_index(["segment", "metric"])["value"]
    assert figures["east", "flag_share"] == pytest.approx(1 - approved[rows["region"] == "east"].mean())
    caught, shown = rows["arrears"] > 1, said(record, "decisions")
    assert f"R01 Arrears {caught.sum()} {caught.mean():.1%} {is_bad[caught].mean():.1%}" in shown
    assert f"With the rules alone, {1 - caught.mean():.1%} of the rows would be approved" in shown
    assert f'at a rate of "bad" of {is_bad[~caught].mean():.1%}' in shown
    assert f"With the model too, {approved.mean():.1%} are, at {is_bad[approved].mean():.1%}" in shown


def test_the_monitor_counts_the_rules_too(bank, tmp_path):
    table, spec, _ = bank
    spec = shutil.copytree(spec.parent, tmp_path / "copy") / spec.name
    table = table[:400].assign(id=lambda rows: "new" + rows["id"])
    table.to_csv(tmp_path / "new.csv", index=False)
    assert (
        command_here("predict", spec, tmp_path / "new.csv", "-o", tmp_path / "s.csv", "--record").returncode
        == 0
    )
    flagged = pd.read_csv(tmp_path / "s.csv")["prediction"] == "bad"
    [period] = monitor_job(load_job(spec), table[["id", "outcome"]]).periods
    assert period.flag_share == pytest.approx(flagged.mean())
    assert period.metrics["recall"].value == pytest.approx(flagged[table["outcome"] == "bad"].mean())


def test_grades_and_forecasts_are_benchmarks_too_and_an_equal_one_is_not_proven(tmp_path):
    table = loans(900)
    risk = (50 - table["income"]) / 8 + (table["debt"] - 10) / 6
    table["grade"] = pd.qcut(risk, 7, list("ABCDEFG"))
    _, record = card_run(
        tmp_path / "grade", table, decision={"flag_share": 0.5}, evaluate={"benchmark": "grade"}
    )
    rows = scored_for_test(record, table)
    assert record.test.benchmark.value == pytest.approx(
        roc_auc_score(rows["outcome"] == "bad", rows["grade"].cat.codes)
    )
    assert "Not proven" in said(record, "verdict") and "drawn by lot" in said(record, "decisions")

    table = table.drop(columns="grade").assign(
        outcome=risk + np.random.default_rng(7).normal(size=900), plan=risk
    )
    record = hedgerow.run(
        write_spec(
            tmp_path / "plan",
            table,
            search=ONE_TREE | {"tree": {"max_depth": [2]}},
            evaluate={"benchmark": "plan"},
        )
    )
    rows, found = scored_for_test(record, table), record.test.benchmark
    assert found.value == pytest.approx(mean_squared_error(rows["outcome"], rows["plan"]) ** 0.5)
    assert found.difference == pytest.approx(found.value - record.test.metrics["rmse"].value)
    assert found.low < found.difference < found.high < 0 and 'worse than "plan"' in said(record, "verdict")


@pytest.mark.parametrize(
    ("data", "sections", "message"),
    [
        ({}, {"evaluate": {"benchmark": "dept"}}, 'evaluate.benchmark "dept" is not a column'),
        ({}, {"evaluate": {"benchmark": "outcome"}}, "evaluate.benchmark and data.target both name"),
        ({}, {"evaluate": {"benchmark": "opened"}}, "is read as date"),
        ({"derive": {"half": "debt / 2"}}, {"evaluate": {"benchmark": "debt"}}, '"half" is derived from it'),
        ({}, {"decision": {"favourable": "god"}}, 'Did you mean "good"'),
        ({}, {"decision": {"rules": [RULES[0]]}}, 'rule 1: "arrears" is not a column'),
        ({}, {"decision": {"rules": [RULES[1] | {"when": "outcome = 'bad'"}]}}, "names the target"),
        ({}, {"decision": {"rules": [RULES[1] | {"then": "refer"}]}}, '"refer" is not a class'),
        ({}, {"decision": {"cutoff_points": 56_000}}, "far off a scale"),
        ({}, {"decision": {"cutoff_points": 500, "cutoff": 0.2}}, "each set the cut-off"),
        ({"columns": {"debt": {"bins": [9, 5]}}}, {}, "must rise"),
        ({"columns": {"debt": {"bins": ["low"]}}}, {}, "is not a number"),
        ({"columns": {"debt": {"bins": [[1, 2]]}}}, {}, "Set its type to category"),
        ({"columns": {"region": {"bins": [["east"], ["East"]]}}}, {}, "twice"),
    ],
)
def test_a_slip_is_refused_before_the_search(tmp_path, data, sections, message):
    done = command_here("run", write_spec(tmp_path, loans(120), data, **sections))
    assert (done.returncode, message in " ".join(done.stderr.split())) == (2, True), done.stderr
    assert not list(tmp_path.glob("*/runs/*/search"))


def test_fitted_bins_paste_back_to_the_same_card_without_a_warning(tmp_path):
    table = loans(1200)
    table["since"] = pd.Timestamp("2020-01-01") + pd.to_timedelta((table.pop("debt") * 20).round(), unit="D")
    spec, _ = card_run(tmp_path, table)
    printed, before = command_here("explain", spec).stdout, hedgerow.load(spec).predict(table)
    pasted = yaml.safe_load(re.search(r"^data:\n(  .*\n)+", printed, re.M)[0])["data"]
    assert set(pasted["columns"]) == {"income", "since", "region"}
    spec, record = card_run(tmp_path / "pasted", table, json.loads(json.dumps(pasted, default=str)))
    assert hedgerow.load(spec).predict(table)["points"].tolist() == before["points"].tolist()
    assert "weak_bins" not in kinds(record)


def test_declared_bins_stay_whatever_they_hold_and_their_faults_are_named(tmp_path):
    table = loans(1200).assign(noise=np.random.default_rng(5).integers(0, 70, 1200))
    columns = {
        "noise": {"bins": [10, 20, 30, 40, 50, 60], "monotone": "increasing"},
        "debt": {"bins": [5, 45]},
        "region": {"bins": [["east", "Wset"]]},
    }
    spec, record = card_run(
        tmp_path, table, {"columns": columns}, search=CARD | {"scorecard": {"max_columns": [1]}}
    )
    card = command_here("export", spec, "--format", "rules").stdout
    lines = re.search(r"^noise .*\n.*\n((?:  .*\n?)+)", card, re.M)[1].splitlines()[:-1]
    points = [int(line.split()[0]) for line in lines]
    assert len(points) == 7 and points == sorted(points, reverse=True)
    assert '  "east", "Wset"\n' in card and '  "north", "south"\n' in card
    told = {one.columns[0]: one.message for one in record.findings if one.kind == "weak_bins"}
    assert "breaks the monotone rule" in told["noise"]
    assert "Nearly empty, and better merged with another: over 45" in told["debt"]
    assert 'No fitted row holds "Wset"' in told["region"]
    assert "bins_unused" in kinds(
        hedgerow.run(write_spec(tmp_path / "tree", table, {"columns": {"debt": columns["debt"]}}))
    )


@pytest.fixture(scope="module")
def approvals():
    table = loans(1500)
    table["sex"] = np.where(table["income"] < 46, "female", "male")
    table["grade"] = pd.qcut(table["income"], 3, list("CBA"))
    return table.assign(outcome=table["outcome"].map({"good": "approve", "bad": "decline"}))


@pytest.mark.parametrize("favourable", ["approve", None])
def test_fairness_follows_the_favourable_class_and_spares_a_risk_grade(tmp_path, approvals, favourable):
    data = {"positive": "approve", "ignore": [*IGNORED, "sex", "grade"]}
    decision = {"favourable": favourable, "cutoff_points": 490}
    spec, record = card_run(
        tmp_path, approvals, data, decision=decision, evaluate={"segments": ["sex", "grade"]}
    )
    rows = scored_for_test(record, approvals)
    shares = (rows["prediction"] == "approve").groupby(rows["sex"]).mean()
    _, by_sex, by_grade = re.split("By sex|By grade", said(record, "segments"))
    assert (
        f'of "female" are predicted "approve", against {shares["male"]:.0%} of "male": '
        f"a ratio of {shares['female'] / shares['male']:.2f}" in by_sex
    )
    assert "four-fifths" in by_sex and "four-fifths" not in by_grade
    assert ('are predicted "decline"' in by_sex) == ("decision.favourable" in by_sex) == (favourable is None)
    assert 'By "sex"' in said(record, "verdict")
    if favourable:
        model = hedgerow.load(spec)
        scores = model.predict(approvals, adverse=True)
        assert ((scores["points"] >= 490) == (scores["prediction"] == "approve")).all()
        assert approvals["income"][scores["reason_1"] == "income"].max() < 55
        blanked = model.predict(approvals.assign(income=None, region="west"), force=True)
        assert (blanked["probability_approve"] <= scores["probability_approve"]).all()


@pytest.mark.parametrize("labels", [("0", "1"), ("false", "true"), ("No", "Yes")])
def test_a_yes_is_positive_however_common_and_a_workspace_keeps_its_class(tmp_path, labels):
    table = loans(150)
    table["outcome"] = np.where(table["outcome"] == "good", labels[1], labels[0])
    assert (table["outcome"] == labels[1]).mean() > 0.5
    assert hedgerow.run(write_spec(tmp_path, table)).resolved.positive == labels[1]
    if labels[0] == "0":
        hedgerow.run(write_spec(tmp_path / "old", table, {"positive": "0"}))
        assert hedgerow.run(write_spec(tmp_path / "old", table)).resolved.positive == "0"


def test_stability_runs_from_the_fitted_rows_to_the_latest(tmp_path):
    table = loans(1500)
    table.loc[1200:, "income"] -= 12
    _, record = card_run(tmp_path, table, {"ignore": ["customer"]}, split={"time": "opened"})
    before, after = table["income"][:1200], table["income"][1200:]
    edges = [-np.inf, *np.quantile(before, np.arange(1, 10) / 10, method="inverted_cdf"), np.inf]
    old, new = (pd.cut(side, edges).value_counts(normalize=True, sort=False) for side in (before, after))
    shown = said(record, "data")
    assert f"income {((new - old) * np.log(new / old)).sum():.3f} large" in shown
    assert re.search(r"The score [\d.]+ large .* debt [\d.]+ small", shown)
    assert (
        f'1,200 fitted rows against the latest 300, from "opened" {table["opened"][1200]:%Y-%m-%d} on'
        in shown
    )


def test_by_time_the_model_in_use_keeps_the_rules_and_bins_and_the_benchmark_its_place(tmp_path):
    table = loans(900).assign(arrears=np.random.default_rng(4).poisson(0.4, 900))
    data = {"ignore": ["customer", "arrears"], "columns": {"income": {"bins": [40, 50, 60]}}}
    asked = {"decision": {"rules": RULES, "flag_share": 0.4}, "evaluate": {"benchmark": "debt"}}
    spec, record = card_run(tmp_path, table, data, split={"time": "opened"}, **asked)
    assert "tested_model" in record.artifacts and record.test.benchmark.name == "debt"
    scores = hedgerow.load(spec).predict(table)
    assert (scores["rule"] == "R01 Arrears").tolist() == (table["arrears"] > 1).tolist()
    assert (scores["prediction"] == "bad").mean() == pytest.approx(0.4, abs=0.08)
    lines = re.findall(
        r"^ +([+-]?\d+) +(\d+) .*  (over 40, up to 50)$", command_here("explain", spec).stdout, re.M
    )
    [(points, rows, label)] = lines
    assert f"{label} {points} {rows} " in said(record, "model")
    assert int(rows) == table["income"].between(40, 50, inclusive="right").sum()


def test_a_new_split_counts_the_test_rows_that_the_old_one_fitted_on(tmp_path):
    first = hedgerow.run(write_spec(tmp_path, loans(300)))
    second = hedgerow.run(write_spec(tmp_path, split={"seed": 1}), resplit=True)
    tested = artifact(second, "predictions")["_key"]
    count = len(tested) - tested.isin(artifact(first, "predictions")["_key"]).sum()
    assert f"! Test rows that were fitted on before --resplit {count}" in said(second, "split")
    assert "an earlier run fitted on" not in said(second, "split")
    assert f"fitted on {count} of these {len(tested)} test rows" in said(second, "verdict")
    assert "look 2 in this workspace, and the only one at this test set" in said(second, "verdict")

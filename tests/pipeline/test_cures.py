"""With nothing declared, what would make the score false is cured, or else there is no score."""

import numpy as np
import pandas as pd
import pytest
from accident_cases import ACCIDENTS, applicants, snapshots, try_accident
from pipelines import ONE_TREE, artifact, command_here, kinds, loans, states, write_spec
from waiting import posted

import hedgerow
from hedgerow.errors import InputError
from hedgerow.flows.launch import replay_here
from hedgerow.workspace.workspace import Workspace

BARE = {"target": "y", "id": None, "ignore": []}
LINEAR = {"families": "linear", "effort": "quick", "folds": "holdout"}


def panel():
    """Five rows for each of 400 customers, who each have a risk of their own."""
    rng = np.random.default_rng(0)
    people = applicants(400, rng).assign(customer_id=[f"C{at:06d}" for at in range(400)])
    odds = 2 * people["score"] + rng.normal(0, 3, 400)
    months = (
        people.assign(balance=rng.normal(size=400).round(2), y=1 * (odds > rng.logistic(size=400)))
        for _ in range(5)
    )
    return pd.concat(months, ignore_index=True)


def leaking(rows=600, **options):
    table = loans(rows, **options)
    return table.assign(closed_as=np.where(table["outcome"] == "bad", "written off", "repaid"))


def first_screen(record):
    return record.artifacts["report"].read_text("utf-8").partition("</header>")[0]


def cured(record):
    return [(cure.kind, cure.spec) for cure in record.cures]


def test_a_cure_is_told_in_the_terminal_the_report_the_record_and_the_ui(prefect_server, tmp_path):
    printed = command_here("run", write_spec(tmp_path, panel(), BARE, search=LINEAR)).stdout
    record = Workspace.open(tmp_path / "loans.hedgerow").finished_run()
    [cure] = record.cures
    assert (cure.kind, cure.columns) == ("hidden_groups", ("customer_id",))
    assert cure.uncured > cure.cured + 0.1
    assert (record.split.method, record.champion, record.doubts) == ("group", record.run, ())
    assert all(
        "split.group: customer_id" in " ".join(text.split()) for text in (printed, first_screen(record))
    )
    [flow_run] = posted(
        f"{prefect_server}/flow_runs/filter", {"flow_runs": {"id": {"any_": [record.flow_run]}}}
    )
    assert "Cured: hidden_groups" in flow_run["state"]["message"]


def test_a_chosen_split_is_remembered_and_can_be_declared_or_undone(tmp_path):
    table = panel()
    is_early = table["customer_id"] < "C000300"
    first = hedgerow.run(write_spec(tmp_path, table[is_early], BARE, search=LINEAR))
    again = hedgerow.run(tmp_path / "loans.yaml")
    assert states(again)["search"] == states(again)["split"] == "cached" and "survey" not in states(again)
    grown = hedgerow.run(write_spec(tmp_path, table, BARE, search=LINEAR))
    assert first.cures == again.cures == grown.cures and grown.status == "completed"

    declared = hedgerow.run(write_spec(tmp_path, None, BARE, search=LINEAR, **first.cures[0].spec))
    assert (declared.cures, declared.test.look, declared.test.specs) == ((), grown.test.look, 1)

    accept = {"accept": {"hidden_groups": "we only score <known> customers"}}
    spec = write_spec(tmp_path, None, BARE, search=LINEAR, audit=accept)
    hedgerow.run(spec, resplit=True)
    accepted = hedgerow.run(spec)
    assert (accepted.cures, accepted.split.method, accepted.status) == ((), "random", "completed")
    assert "we only score &lt;known&gt; customers" in first_screen(accepted)


def test_undoing_the_cure_of_a_remembered_split_needs_a_new_split(tmp_path):
    hedgerow.run(write_spec(tmp_path, panel(), BARE, search=LINEAR), no_test=True)
    with pytest.raises(InputError, match=r"undoes the cure for hidden_groups.*--resplit"):
        hedgerow.run(write_spec(tmp_path, None, BARE, audit={"accept": {"hidden_groups": "known"}}))


def test_a_random_split_that_proves_false_is_refused_and_a_new_split_cures_it(tmp_path):
    table = panel()
    spec = write_spec(tmp_path, table.head(400), BARE, search=LINEAR)
    first = hedgerow.run(spec)
    assert (first.cures, first.split.method) == ((), "random")

    ran = command_here("run", write_spec(tmp_path, table, BARE, search=LINEAR))
    workspace = Workspace.open(tmp_path / "loans.hedgerow")
    refused = workspace.finished_run()
    assert (ran.returncode, refused.test, refused.champion) == (3, None, first.run)
    assert "--resplit" in refused.reasons[0] and "Validation" not in ran.stdout
    assert (refused.model, refused.validation, "search" in states(refused)) == (None, None, False)
    with pytest.raises(InputError, match="was refused, and has no model"):
        hedgerow.load(spec, run=refused.run)
    assert replay_here(tmp_path / "loans.hedgerow", refused.run).differing is None
    assert "No test score" in first_screen(refused) and len(workspace.ledger.looks) == 1
    assert "cannot be champion" in command_here("promote", spec, "--run", refused.run).stderr
    assert len(hedgerow.load(spec).predict(table.head(5))) == 5

    mended = hedgerow.run(spec, resplit=True)
    assert (mended.split.method, mended.status) == ("group", "completed")


def test_a_declared_split_is_kept_and_is_refused_only_if_it_is_false(tmp_path):
    table = snapshots(np.random.default_rng(0)).table
    by_time = hedgerow.run(write_spec(tmp_path / "time", table, BARE, split={"time": "month"}, search=LINEAR))
    assert (by_time.cures, by_time.doubts, by_time.status) == ((), (), "completed")
    assert "survey" not in states(by_time)

    table["part"] = np.resize(["train"] * 5 + ["validation", "test"], len(table))
    own = hedgerow.run(write_spec(tmp_path / "own", table, BARE, split={"column": "part"}))
    assert own.test is None and "split.group: customer_id in place of split.column" in own.reasons[0]


def test_a_leak_is_left_out_without_moving_a_row_and_the_model_does_not_ask_for_it(tmp_path):
    table = leaking()
    spec = write_spec(tmp_path, table)
    record = hedgerow.run(spec)
    assert cured(record) == [("target_leak", {"data": {"ignore": ["closed_as"]}})]
    assert record.cures[0].uncured == 1 and record.test.metrics["roc_auc"].value < 0.95
    assert artifact(record, "train")["_key"].equals(artifact(record, "split.1/train")["_key"])
    assert hedgerow.load(spec).predict(loans(5))["prediction"].notna().all()
    assert replay_here(tmp_path / "loans.hedgerow", record.run).differing is None

    allowed = hedgerow.run(write_spec(tmp_path, audit={"allow_leaks": {"closed_as": "known"}}))
    assert (allowed.cures, allowed.test.specs, allowed.test.metrics["roc_auc"].value) == ((), 2, 1)


def test_a_column_that_rows_to_score_lack_is_left_out(tmp_path):
    table, today = loans(800), loans(100, seed=1, first_id=800).drop(columns="outcome")
    rng = np.random.default_rng(0)
    table["calls"] = rng.poisson(np.where(table["outcome"] == "bad", 3, 2))
    table["note"] = rng.choice(["a", "b"], 800)
    today.assign(calls=0, note=None).to_csv(tmp_path / "today.csv", index=False)
    record = hedgerow.run(write_spec(tmp_path, table, audit={"scoring_rows": "today.csv"}))
    assert cured(record) == [("target_leak", {"data": {"ignore": ["calls", "note"]}})]
    assert replay_here(tmp_path / "loans.hedgerow", record.run).differing is None


@pytest.mark.parametrize("key", ["id", None])
def test_a_column_that_was_rewritten_as_outcomes_arrived_is_left_out_for_good(tmp_path, key):
    table, rng = loans(800), np.random.default_rng(0)
    table["calls"] = rng.poisson(np.where(table["outcome"] == "bad", 3, 2))
    before = table.assign(outcome=table["outcome"].where(table.index < 600))
    before.loc[600:, "calls"] = 0
    data = {"id": key}
    first = hedgerow.run(write_spec(tmp_path, before, data))
    spec = write_spec(tmp_path, table, data)
    second = hedgerow.run(spec)
    assert (first.cures, cured(second)) == ((), [("target_leak", {"data": {"ignore": ["calls"]}})])
    assert (second.champion, second.test.specs) == (second.run, 1)
    assert command_here("runs", spec).stdout.count("in doubt") == 1
    assert "a correction, and no decline" in second.artifacts["report"].read_text("utf-8")
    assert hedgerow.run(spec, resplit=True).cures == second.cures


@pytest.mark.parametrize("name", ["oversampled", "interpolated"])
def test_made_up_rows_are_left_out_and_probabilities_match_the_real_rate(name):
    [make] = [one for one in ACCIDENTS if one.__name__ == name]
    tried = try_accident(make(np.random.default_rng(0)))
    assert tried["cured"] and abs(tried["predicted"] - tried["rate"]) < 0.025


def test_made_up_rows_that_cannot_be_told_from_real_ones_give_no_score(tmp_path):
    rng = np.random.default_rng(0)
    table = applicants(1000, rng, -2.5)
    made = table[table["y"] == 1].sample(800, replace=True, random_state=0)
    made[["score", "debt"]] = (made[["score", "debt"]] + rng.normal(0, 0.01, (800, 2))).round(3)
    record = hedgerow.run(write_spec(tmp_path, pd.concat([table, made]), BARE))
    assert (record.status, record.test, record.champion) == ("rejected", None, None)
    assert "cannot be told from the made ones" in record.reasons[0]


def test_a_first_run_with_no_skill_spends_no_look(tmp_path):
    table = loans(1000)
    table["outcome"] = np.random.default_rng(0).permutation(table["outcome"])
    record = hedgerow.run(write_spec(tmp_path, table))
    assert (record.status, record.test, record.champion) == ("rejected", None, None)
    assert "no skill" in record.reasons[0] and "No test score" in first_screen(record)


def test_a_faint_model_of_few_customers_is_not_refused_where_a_column_proves_the_signal():
    tried = try_accident(snapshots(np.random.default_rng(7)))
    assert not tried["refused"] and tried["true"] > 0.6


def test_a_table_that_begins_to_move_is_refused_and_keeps_nothing_of_its_search(prefect_server, tmp_path):
    rng = np.random.default_rng(0)
    table = applicants(2400, rng).assign(opened=pd.date_range("2020-01-01", periods=2400, freq="12h"))
    table["y"] = table["score"] + rng.normal(0, 0.5, 2400) + (table.index - 800).to_numpy().clip(0) / 800
    first = hedgerow.run(write_spec(tmp_path, table.head(800), BARE, search=LINEAR))
    record = hedgerow.run(write_spec(tmp_path, table, BARE, search=LINEAR))
    assert ([one.kind for one in record.refusals], record.champion) == (["time_matters"], first.run)
    assert (record.model, record.validation, {"model", "trials"} & record.artifacts.keys()) == (
        None,
        None,
        set(),
    )
    assert "Leaderboard" not in record.artifacts["report"].read_text("utf-8")


def test_an_impossible_code_is_read_as_missing_and_a_gap_of_minutes_is_refused(tmp_path):
    table = loans()
    table.loc[::10, "debt"] = -999
    record = hedgerow.run(write_spec(tmp_path / "code", table))
    assert [cure.kind for cure in record.cures] == ["placeholder"] and "placeholder" not in kinds(record)
    assert artifact(record, "rows")["debt"].min() >= 0

    spec = write_spec(tmp_path / "gap", loans(), split={"time": "opened", "gap": "6m"})
    assert "write 6mo" in hedgerow.run(spec).reasons[0]


def test_a_nearly_perfect_score_that_nothing_explains_is_given_with_and_without_its_columns(tmp_path):
    table = loans(1200)
    table["a"], table["b"], table["c"] = np.random.default_rng(1).integers(2, size=(3, 1200))
    table["outcome"] = np.where(table["a"] + table["b"] + table["c"] > 1, "bad", "good")
    record = hedgerow.run(write_spec(tmp_path, table, search=ONE_TREE))
    [warning] = [one for one in record.findings if one.severity == "warning"]
    assert (warning.kind, sorted(warning.columns), record.status) == (
        "too_good",
        ["a", "b", "c"],
        "completed",
    )
    assert warning.scores.uncured > 0.99 and warning.scores.cured < 0.6

    accepted = hedgerow.run(write_spec(tmp_path, audit={"accept": {"too_good": "it is a rule"}}))
    assert [one.severity for one in accepted.findings if one.kind == "too_good"] == ["info"]


def test_young_outcomes_among_the_test_rows_are_told_of_and_the_advice_works(tmp_path):
    table = loans(2000)
    table.loc[1650:, "outcome"] = table["outcome"].where(table.index % 4 == 0, "good")
    data, sections = {"ignore": ["customer"]}, {"split": {"time": "opened"}, "search": {"families": "linear"}}
    record = hedgerow.run(write_spec(tmp_path, table, data, **sections))
    [warning] = (one for one in record.findings if one.kind == "miscalibrated")
    assert "set data.as_of: opened and data.outcome_after" in warning.message

    data |= {"as_of": "opened", "outcome_after": "12mo"}
    cured = hedgerow.run(write_spec(tmp_path, None, data, **sections), resplit=True)
    assert (cured.status, "miscalibrated" in kinds(cured)) == ("completed", False)


def test_a_short_series_with_no_date_is_tested_on_its_last_rows(tmp_path):
    rng = np.random.default_rng(0)
    level = rng.normal(size=150).cumsum()
    table = pd.DataFrame({"x": level + rng.normal(0, 1, 150), "y": level}).round(2)
    record = hedgerow.run(write_spec(tmp_path, table, BARE, split={"time": "_row"}, search=LINEAR))
    assert (record.status, record.rows.test) == ("completed", 30)

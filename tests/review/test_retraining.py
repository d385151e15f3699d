"""Weeks in which the table or the spec goes wrong, under default review settings."""

import json
import runpy
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pipelines import command_here, kinds, loans, states, write_spec

import hedgerow
from hedgerow.workspace.workspace import Workspace

pytestmark = pytest.mark.slow
FIRST = loans(1000).assign(noise=np.random.default_rng(1).random(1000).round(3))


def grown(weeks=1):
    added = [loans(200, week, 800 + 200 * week) for week in range(1, weeks + 1)]
    noise = np.random.default_rng(2).random(200 * weeks).round(3)
    return pd.concat([FIRST, pd.concat(added).assign(noise=noise)], ignore_index=True)


def shuffled(column):
    return np.random.default_rng(0).permutation(column)


def found(record, kind):
    (finding,) = [finding for finding in record.findings if finding.kind == kind]
    return finding


@pytest.fixture(scope="module")
def first_week(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    assert "no_skill" not in kinds(hedgerow.run(write_spec(folder, FIRST)))
    return folder


@pytest.fixture
def folder(first_week, tmp_path):
    return shutil.copytree(first_week, tmp_path / "next week")


def test_a_shuffled_target_is_rejected_with_the_count_and_a_few_corrections_pass(folder):
    table = grown()
    done = command_here("run", write_spec(folder, table.assign(outcome=shuffled(table["outcome"]))), "--json")
    record = json.loads(done.stdout)
    assert (done.returncode, record["status"], record["champion"]) == (3, "rejected", "0001")
    parts = pd.read_parquet(folder / "loans.hedgerow/runs/0001/split/assignments.parquet")
    is_fitted = table["id"].isin(parts["_key"][parts["part"] != "test"])
    changed = (is_fitted & (table["outcome"] != shuffled(table["outcome"]))).sum()
    assert f'"outcome" has changed in {changed} of the 800 rows' in record["reasons"][0]

    table.loc[:15, "outcome"] = table["outcome"].map({"bad": "good", "good": "bad"})
    corrected = hedgerow.run(write_spec(folder, table))
    assert (corrected.champion, kinds(corrected) & {"labels_changed", "drift"}) == (corrected.run, set())


def test_rows_without_labels_are_told_of_and_pass_when_they_fill_in(folder):
    table = grown()
    waiting = hedgerow.run(write_spec(folder, table.assign(outcome=table["outcome"][:1000])))
    assert "200 rows arrived since" in waiting.changes.comparison.message
    assert "200 with no label yet" in waiting.changes.comparison.message
    assert hedgerow.run(write_spec(folder, table)).status == "completed"


@pytest.mark.parametrize(
    ("labels", "words"), [(shuffled, "no longer follows"), (lambda _: "good", "one value")]
)
def test_a_delivery_whose_own_labels_are_wrong_is_rejected(folder, labels, words):
    table = grown(2)
    table.loc[1000:, "outcome"] = labels(table["outcome"][1000:])
    record = hedgerow.run(write_spec(folder, table))
    assert (record.status, words in found(record, "labels_changed").message) == ("rejected", True)


def test_a_model_without_skill_is_never_champion_even_as_the_first(folder, tmp_path):
    blind = {"ignore": ["customer", "opened", "income", "debt", "region"]}
    second = hedgerow.run(write_spec(folder, data=blind))
    assert (second.status, second.champion, second.test) == ("rejected", "0001", None)
    assert found(second, "no_skill").message in second.reasons[0]
    alone = hedgerow.run(write_spec(tmp_path, FIRST, blind))
    assert (alone.status, alone.champion, alone.test) == ("rejected", None, None)


def test_a_simpler_and_worse_spec_is_promoted_with_a_paired_warning(folder):
    record = hedgerow.run(write_spec(folder, data={"ignore": ["customer", "opened", "income"]}))
    assert record.champion == record.run
    assert "200 rows that both runs held out" in found(record, "worse_than_champion").message


def test_a_broken_feed_among_the_test_rows_stays_refused_until_it_is_accepted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(table):
        data = {"ignore": ["customer"]}
        return hedgerow.run(write_spec(tmp_path, table, data, split={"time": "opened"}))

    def broken(table, rows):
        return table.assign(income=table["income"].mask(table.index.isin(rows), table["income"] * 12))

    run(FIRST)
    for weeks in (1, 2):
        record = run(broken(grown(weeks), range(1000, 1200)))
        assert (record.status, found(record, "broken_feed").columns) == ("rejected", ("income",))
        assert "200 rows that run 0002 first saw" in record.reasons[0]
        assert "look broken" in record.changes.comparison.message
    assert "check_feed" in states(record)
    assert not any("check_feed" in path.parts for path in record.artifacts.values()), "it hands on no file"
    assert run(grown(2)).champion == "0004"

    real = run(broken(grown(3), range(1400, 2000)))
    assert command_here(*shlex.split(real.reasons[0].split("`")[-2])[1:]).returncode == 0
    assert "broken_feed" not in kinds(run(broken(grown(4), range(1400, 2000))))


def test_a_recomputed_column_without_an_id_is_named_and_nothing_is_compared(tmp_path):
    for week in (1, 2):
        table = grown(week).drop(columns="id")
        table["days_open"] = np.random.default_rng(0).integers(900, size=1400)[: len(table)] + 7 * week
        record = hedgerow.run(write_spec(tmp_path, table, {"id": None}))
    assert (record.champion, record.changes.comparison.verdict) == ("0001", "not_compared")
    assert 'with another "days_open"' in record.changes.comparison.message
    assert "new keys" in record.reasons[0]


def test_a_test_score_below_the_constants_is_a_warning_on_the_first_screen(tmp_path):
    table = FIRST.copy()
    table.loc[800:, "outcome"] = table["outcome"].map({"bad": "good", "good": "bad"})
    record = hedgerow.run(write_spec(tmp_path, table, {"ignore": ["customer"]}, split={"time": "opened"}))
    assert (record.status, found(record, "below_constant").severity) == ("completed", "warning")
    assert "worse than a constant prediction" in record.artifacts["report"].read_text().split("</header>")[0]


@pytest.mark.usefixtures("prefect_server")
def test_a_run_waits_for_sign_off_which_goes_into_the_ledger_and_the_report(folder):
    spec = write_spec(folder, grown(), review={"promote": "manual"})
    record = hedgerow.run(spec)
    assert (record.status, record.champion, record.test.look) == ("completed", "0001", 2)
    assert "awaits sign-off" in command_here("runs", spec).stdout
    assert command_here("promote", spec, "--run", "2", "--by", "A <b>", "--note", "Read it").returncode == 0
    last = Workspace.open(folder / "loans.hedgerow").ledger.promotions[-1]
    assert (last.run, "A <b>" in last.sentence, last.note) == ("0002", True, "Read it")
    page = Path(command_here("report", spec).stdout.strip()).read_text()
    assert "A &lt;b&gt;" in page and "Read it" in page and "waits for sign-off" not in page
    assert command_here("reproduce", spec).returncode == 0


def test_a_short_replay(tmp_path):
    weeks = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "weeks.py"))
    with weeks["quick_runs"]() as run:
        tally = weeks["Replay"](tmp_path, "group", "tree", run).play(4, bad_every=2, fall_every=4)
    assert tally == weeks["Tally"](bad_weeks=4, bad_batches=1, falls=1)

"""`data.related`, through whole runs and the commands that follow them."""

import json
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from pipelines import artifact, command_here, kinds, states, write_spec

import hedgerow
from hedgerow.errors import InputError

pytestmark = pytest.mark.slow
PAYMENTS = {"source": "payments.csv", "key": "customer", "time": "paid", "windows": ["30d", "all"]}
DATA = {"ignore": "customer", "as_of": "opened", "positive": "bad", "related": {"payments": PAYMENTS}}


def borrowers(rows=400, first=0):
    """Only the payments before a loan opened tell its outcome. Those after it give the outcome away."""
    rng, ids = np.random.default_rng(first), np.arange(first, first + rows)
    opened = pd.Timestamp("2024-06-01") + pd.to_timedelta(ids % 90, unit="D")
    lateness = rng.gamma(2, 3, rows)
    is_bad = lateness + rng.normal(0, 2.5, rows) > 7
    loans = pd.DataFrame({"id": ids, "customer": [f"C{number}" for number in ids], "opened": opened})
    loans = loans.assign(income=rng.normal(50, 9, rows).round(1), outcome=np.where(is_bad, "bad", "good"))
    payments = pd.concat(
        loans[["customer"]].assign(
            paid=opened + pd.Timedelta(days=day),
            days_late=(lateness + rng.normal(0, 2, rows)).round(1) if day < 0 else is_bad * 90.0,
        )
        for day in (-70, -40, -10, 0, 20)
    )
    return loans, payments


def write(folder, loans, payments, **data):
    spec = write_spec(folder, loans, DATA | data)
    payments.to_csv(folder / "payments.csv", index=False)
    return spec


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    loans, payments = borrowers()
    payments.iloc[0, 1] = pd.NaT
    broken = pd.DataFrame({"customer": ["C1"], "paid": "2024-01-01 00:00:00", "days_late": "lots"})
    spec = write(tmp_path_factory.mktemp("history"), loans, pd.concat([payments, broken]))
    return spec, hedgerow.run(spec), loans, payments


@pytest.fixture
def copied(first, tmp_path):
    shutil.copytree(first[0].parent, tmp_path, dirs_exist_ok=True)
    return tmp_path / first[0].name, *first[1:]


def test_history_predicts_and_the_future_stays_out(first):
    spec, record, *_ = first
    assert 0.75 < record.test.metrics["roc_auc"].value < 0.97
    assert states(record)["features"] == states(record)["ingest_related"] == "completed"
    made = artifact(record, "features")
    assert len(made) == record.rows.train + record.rows.validation
    assert made["payments.count_all"].max() == 3
    assert artifact(record, "payments.quarantine")["value"].tolist() == ["lots"]
    assert "found a match" in next(one.message for one in record.findings if one.kind == "related_match")
    assert "in the last 30d" in record.artifacts["report"].read_text()
    assert (
        'the mean of "days_late" in the last 30d' in command_here("export", spec, "--format", "rules").stdout
    )
    assert json.loads(command_here("check", spec, "--json").stdout)["related"]["payments"]["matched"] == 400


def test_predict_gives_what_the_test_rows_got_from_any_source(first, tmp_path, monkeypatch):
    spec, record, loans, payments = first
    tested, model = artifact(record, "predictions"), hedgerow.load(spec)
    rows = loans.iloc[tested["_row"] - 1].drop(columns="outcome")
    assert set(model.columns) == {"income", "customer", "opened"}
    for scores in (model.predict(rows, reasons=1), model.predict(rows, 1, related={"payments": payments})):
        assert scores["probability_bad"].tolist() == tested["probability_bad"].tolist()
        assert scores["reason_1"].mode()[0].startswith("payments.days_late_")
    with pytest.raises(InputError, match="--related payments=SOURCE"):
        hedgerow.load(record.artifacts["model"]).predict(rows)

    with closing(sqlite3.connect(tmp_path / "bank.db")) as database:
        rows.to_sql("today", database, index=False)
        payments.to_sql("paid", database, index=False)
    monkeypatch.setenv("BANK", f"sqlite:///{tmp_path / 'bank.db'}")
    source = {"url_env": "BANK", "query": "select * from loans"}
    on_database = write_spec(
        tmp_path, None, DATA | {"source": source}, workspace=str(spec.with_suffix(".hedgerow"))
    )
    payments.to_parquet(tmp_path / "other.parquet")
    for given in (tmp_path / "other.parquet", "select * from paid"):
        asked = [
            "--query",
            "select * from today",
            "--related",
            f"payments={given}",
            "-o",
            tmp_path / "out.parquet",
        ]
        result = command_here("predict", on_database, *asked)
        assert f"{len(rows)} of {len(rows)} scored rows found a match" in result.stdout, result.stderr
        assert pd.read_parquet(tmp_path / "out.parquet")["probability_bad"].equals(tested["probability_bad"])


def test_the_date_format_that_predict_advises_for_a_related_table_works(copied):
    spec, _, loans, payments = copied
    payments = payments.assign(paid=payments["paid"].map(lambda day: day.replace(day=min(day.day, 12))))
    expected = hedgerow.load(spec).predict(loans, related={"payments": payments}, force=True)
    rewritten = payments.assign(paid=payments["paid"].dt.strftime("%d/%m/%Y"))
    write(spec.parent, loans, rewritten)
    asked = ["predict", spec, spec.parent / "loans.csv", "-o", spec.parent / "out.parquet"]
    assert "data.related.payments.columns.paid.format" in command_here(*asked).stderr
    declared = PAYMENTS | {"columns": {"paid": {"format": "%d/%m/%Y"}}}
    write(spec.parent, loans, rewritten, related={"payments": declared})
    assert command_here(*asked, "--force").returncode == 0  # The moved dates look like a stale table.
    assert pd.read_parquet(asked[4])["probability_bad"].tolist() == expected["probability_bad"].tolist()


def test_a_run_is_reproduced_after_pruning_and_without_its_sources(copied):
    spec = copied[0]
    for table in spec.parent.glob("*.csv"):
        table.unlink()
    assert command_here("prune", spec, "--keep", "1").returncode == 0
    result = command_here("reproduce", spec)
    assert (result.returncode, "features" in result.stdout) == (0, True)


def test_the_history_of_test_rows_changes_neither_the_choice_of_features_nor_the_model(copied):
    spec, record, loans, payments = copied
    sealed = loans["customer"].iloc[artifact(record, "predictions")["_row"] - 1]
    chosen = {"related": {"payments": PAYMENTS | {"windows": None}}}
    payments = payments.assign(channel="card")
    noise = pd.DataFrame({"customer": np.tile(sealed, 60), "days_late": -5.0, "channel": "cash"})
    noise["paid"] = pd.Timestamp("2015-01-01") + pd.to_timedelta(noise.index * 7, unit="min")
    models = [
        hedgerow.run(write(spec.parent, loans, table, **chosen), no_test=True).model.digest
        for table in (payments, pd.concat([payments[~payments["customer"].isin(sealed)], noise]))
    ]
    assert models[0] == models[1]


def test_a_later_week_is_monitored_and_then_reviewed_against_the_champion(copied):
    spec, _, loans, payments = copied
    new_loans, new_payments = borrowers(300, first=1_000)
    loans, payments = pd.concat([loans, new_loans]), pd.concat([payments, new_payments])
    write(spec.parent, loans, payments)
    new_loans.drop(columns="outcome").to_csv(spec.parent / "new.csv", index=False)
    scored = command_here("predict", spec, spec.parent / "new.csv", "-o", spec.parent / "out.csv", "--record")
    assert (scored.returncode, scored.stderr) == (0, "")
    periods = json.loads(command_here("monitor", spec, "--json").stdout)["periods"]
    assert sum(period["labelled"] for period in periods) == 300
    assert not [alert for period in periods for alert in period["alerts"]]

    record = hedgerow.run(spec, no_test=True)
    assert record.changes.comparison.verdict != "not_compared"
    longer = {"payments": PAYMENTS | {"windows": ["60d"]}}
    other = hedgerow.run(write(spec.parent, loans, payments, related=longer), no_test=True)
    assert other.changes.champion_on_new_rows == record.changes.champion_on_new_rows
    assert not {"drift", "broken_feed", "new_columns"} & kinds(record)
    delayed = {"payments": PAYMENTS | {"known_after": "15d"}}
    record = hedgerow.run(write(spec.parent, loans, payments, related=delayed), no_test=True)
    assert "computes in another way" in record.changes.comparison.message
    fewer = hedgerow.run(
        write(spec.parent, loans, payments, related=delayed, ignore=["customer", "payments.count_all"]),
        no_test=True,
    )
    assert "payments.count_all" not in artifact(fewer, "features")


@pytest.mark.parametrize("is_telling", [True, False])
def test_a_score_that_rests_on_a_table_without_time_is_shown_beside_the_score_without_it(
    tmp_path, is_telling
):
    loans, rng = borrowers()[0], np.random.default_rng(1)
    trace = (loans["outcome"] == "bad") + rng.normal(0, 0.7, len(loans))
    today = loans[["customer"]].assign(calls=trace if is_telling else rng.normal(size=len(loans)))
    related = {"today": {"source": "payments.csv", "key": "customer"}}
    spec = write(tmp_path, loans if is_telling else loans.assign(income=trace), today, related=related)
    said = " ".join(command_here("run", spec).stdout.split())
    assert ('The score rests on "today", joined as it stands today' in said) == is_telling
    record = hedgerow.run(spec)
    assert ("Depends on" in record.artifacts["report"].read_text()) == is_telling
    for found in (one.evidence for one in record.findings if one.kind == "related_undated"):
        assert found["without"] < 0.6 < 0.75 < found["with"]

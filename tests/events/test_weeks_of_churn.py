"""From a raw order log to scores in the database, through the commands."""

import json
import subprocess
import sys
import time
from datetime import date, timedelta

import pandas as pd
import pytest
import sqlalchemy as sa
from pipelines import artifact, command_here, kinds, loans, write_spec
from shops import succeeds, write_churn

import hedgerow
from hedgerow.events.example_log import order_log
from hedgerow.flows.runtime.schedules import deployments_of
from hedgerow.monitoring.monitor import monitor_job
from hedgerow.serving.scheduled import score_as_asked
from hedgerow.spec_file import load_job
from hedgerow.workspace.workspace import Workspace


def connect(url, monkeypatch):
    monkeypatch.setenv("SHOP", url)
    return sa.create_engine(url, poolclass=sa.NullPool)


def kill_half_way(database, *arguments):
    """A trigger holds the write at its hundredth row, when the batch's old rows are already deleted."""
    with database.begin() as connection:
        connection.exec_driver_sql(
            "CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
            "PERFORM pg_advisory_xact_lock(27); RETURN NEW; END $$; CREATE TRIGGER hold BEFORE INSERT "
            "ON churn FOR EACH ROW WHEN (NEW.batch_row = 100) EXECUTE FUNCTION hold()"
        )
    with database.begin() as holder:
        holder.exec_driver_sql("SELECT pg_advisory_xact_lock(27)")
        with subprocess.Popen([sys.executable, "-m", "hedgerow", *map(str, arguments)]) as writer:
            while not holder.exec_driver_sql("SELECT count(*) FROM pg_locks WHERE NOT granted").scalar():
                assert writer.poll() is None
                time.sleep(0.1)
            writer.kill()
    with database.begin() as connection:
        connection.exec_driver_sql("DROP FUNCTION hold CASCADE")


@pytest.mark.slow
def test_three_weeks_on_postgresql_with_a_write_killed_half_way(tmp_path, postgres_url, monkeypatch):
    database, spec = connect(postgres_url, monkeypatch), write_churn(tmp_path, within="7d")
    log, parts = order_log(date(2024, 7, 1), 700), []
    mondays = ["2024-06-03", "2024-06-10", "2024-06-17"]

    def scores():
        return pd.read_sql("select * from churn order by batch, batch_row", database)

    for week, monday in enumerate(mondays):
        delivered = log[log["ordered"] <= monday]
        delivered.to_sql("orders", database, if_exists="replace", index=False)
        parts.append(artifact(hedgerow.run(spec), "assignments").set_index("_key")["part"])
        predict = ("predict", spec, "--as-of", monday, "--to-table", "churn", "--record")
        succeeds(*predict)
        if week == 1:
            before = scores()
            kill_half_way(database, *predict)
            pd.testing.assert_frame_equal(scores(), before)
            assert "They replace" in succeeds(*predict)
        assert sum(period.labelled > 0 for period in monitor_job(load_job(spec)).periods) >= min(week, 1)

    outcomes = []
    for monday, rows in scores().groupby("as_of"):
        days = (pd.to_datetime(log["ordered"]) - pd.Timestamp(monday)).dt.days
        assert sorted(rows["customer"]) == sorted(set(log["customer"][days.between(-90, -1)]))
        outcomes += [~rows["customer"].isin(log["customer"][days.between(0, 6)])]
    periods = monitor_job(load_job(spec)).periods
    quiet = sum(one.actual * one.labelled for one in periods if one.labelled)
    assert len(outcomes) == 3 and quiet == pytest.approx(outcomes[0].sum() + outcomes[1].sum())
    fitted = parts[0].index[parts[0].isin(["train", "validation"])]
    assert not (parts[-1][fitted] == "test").any()
    assert not [
        file for file in tmp_path.rglob("*") if file.is_file() and postgres_url.encode() in file.read_bytes()
    ]


def test_a_log_is_checked_trained_replayed_and_scored_on_a_schedule(tmp_path, monkeypatch):
    database, today = connect(f"sqlite:///{tmp_path}/shop.db", monkeypatch), date.today()
    log = order_log(today, 300).assign(customer=lambda rows: rows["customer"].str[1:].astype(int))
    is_late = (log.index % 40 == 0) & (log["ordered"] < str(today - timedelta(100)))
    log[~is_late].to_sql("orders", database, index=False)
    spec = write_churn(tmp_path, serve={"predict": {"table": "scores", "cron": "0 7 * * *"}})
    dates = json.loads(succeeds("check", spec, "--json"))["dates"]
    first = hedgerow.run(spec)
    assert first.rows.read == sum(one["rows"] for one in dates) and dates[-1]["outcome"] is None
    assert first.resolved.positive == "True"
    assert not first.doubts and not kinds(first) & {"partly_delivered", "group_overlap", "copies"}

    log[is_late].to_sql("orders", database, index=False, if_exists="append")
    assert "late_events" in kinds(hedgerow.run(spec)) - kinds(first)
    assert "is reproduced" in succeeds("reproduce", spec)

    job = load_job(spec)
    assert [one.name for one in deployments_of([(spec, job)])] == ["churn scores"]
    for _ in range(2):
        list(score_as_asked(job, Workspace.open(job.workspace), "0002"))
    scores = pd.read_sql("select * from scores", database)
    assert scores["customer"].dtype == "int64" and scores["customer"].is_unique
    assert set(scores["as_of"]) == {str(today)}

    stale = command_here("predict", spec, "--as-of", today + timedelta(30), "-o", tmp_path / "later.csv")
    assert "looks quieter" in stale.stderr
    with pytest.raises(hedgerow.InputError, match=r"data\.outcome was"):
        hedgerow.run(write_churn(tmp_path, within="21d"))


def test_init_offers_a_spec_for_a_log_and_it_passes_check(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    order_log(date(2024, 7, 1), 200).to_csv("orders.csv", index=False)
    succeeds("init", "orders.csv")
    events = load_job("orders.yaml").spec.data.related["events"]
    assert (list(events.key), events.time) == (["customer"], "ordered")
    assert "immature" in succeeds("check", "orders.yaml")
    loans(50).drop(columns="opened").to_csv("loans.csv", index=False)
    assert "--target" in command_here("init", "loans.csv").stderr


def test_files_and_queries_go_to_a_table_with_the_columns_that_are_kept(tmp_path, monkeypatch):
    database = connect(f"sqlite:///{tmp_path}/bank.db", monkeypatch)
    asked = {"query": "select * from waiting", "table": "scores", "url_env": "SHOP", "keep": "branch"}
    spec = write_spec(tmp_path, loans(), serve={"predict": asked})
    hedgerow.run(spec)
    new = loans(60, 1, 1_000).assign(branch="007")
    for name, rows in (("a", new[:20]), ("b", new[20:50]), ("a again", new[:20][::-1])):
        rows.to_csv(path := tmp_path / f"{name}.csv", index=False)
        succeeds("predict", spec, path, "--to-table", "scores", "--url-env", "SHOP", "--keep", "branch")
    new[50:].to_sql("waiting", database, index=False)
    job = load_job(spec)
    for _ in range(2):
        list(score_as_asked(job, Workspace.open(job.workspace), "0001"))
    scores = pd.read_sql("select * from scores", database)
    assert sorted(scores["id"]) == new["id"].tolist() and set(scores["branch"]) == {"007"}
    assert (
        '"brunch"' in command_here("predict", spec, path, "-o", tmp_path / "x.csv", "--keep", "brunch").stderr
    )


def test_a_table_that_has_its_rows_is_labelled_replayed_and_monitored_from_the_events(tmp_path):
    log = order_log(date(2024, 7, 1), 200)
    log.to_csv(tmp_path / "orders.csv", index=False)
    calls = log[::3].rename(columns={"ordered": "called"})[["customer", "called", "channel"]]
    calls[calls["called"] < "2024-03"].to_csv(tmp_path / "loans.csv", index=False)
    (later := calls[calls["called"].between("2024-04", "2024-05")]).to_csv(tmp_path / "new.csv", index=False)
    data = {
        "related": {"orders": {"source": "orders.csv", "key": "customer", "time": "ordered"}},
        "outcome": {"of": "orders", "within": "30d", "value": "count(*)"},
        "as_of": "called",
        "id": None,
        "ignore": [],
    }
    spec = write_spec(tmp_path, None, data, search={"families": "tree", "tree": {"max_depth": [2]}})
    assert hedgerow.run(spec).resolved.task == "regression"
    assert "is reproduced" in succeeds("reproduce", spec)
    succeeds("predict", spec, tmp_path / "new.csv", "-o", tmp_path / "scores.csv", "--record")
    pairs = later.merge(log, on="customer")
    days = (pd.to_datetime(pairs["ordered"]) - pd.to_datetime(pairs["called"])).dt.days
    [april] = monitor_job(load_job(spec)).periods
    assert april.actual == pytest.approx(days.between(0, 29).sum() / len(later))


@pytest.mark.slow
@pytest.mark.usefixtures("prefect_server")
def test_serve_scores_on_its_own_schedule_and_trains_nothing(tmp_path, monkeypatch):
    database = connect(f"sqlite:///{tmp_path}/shop.db", monkeypatch)
    order_log(date.today(), 200).to_sql("orders", database, index=False)
    spec = write_churn(tmp_path, serve={"predict": {"table": "scores", "cron": "* * * * *"}})
    hedgerow.run(spec)
    line = [sys.executable, "-m", "hedgerow", "serve", spec]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as served:
        try:
            ending = next(
                said for said in served.stdout if "Prefect UI" not in said and "next runs" not in said
            )
        finally:
            served.terminate()
    assert "Completed. Wrote" in ending
    assert set(pd.read_sql("select run from scores", database)["run"]) == {"0001"}
    assert len(hedgerow.runs(spec)) == 1


def test_a_key_of_two_columns_heads_the_scores(tmp_path):
    order_log(date(2024, 7, 1), 100).to_csv(tmp_path / "orders.csv", index=False)
    spec = write_churn(tmp_path, "orders.csv")
    spec.write_text(spec.read_text().replace("key: customer", "key: [customer, channel]"))
    assert hedgerow.run(spec).status == "completed"
    succeeds("predict", spec, "--as-of", "2024-07-01", "-o", tmp_path / "scores.csv")
    scores = pd.read_csv(tmp_path / "scores.csv")
    assert list(scores.columns[:3]) == ["customer", "channel", "as_of"]
    assert not scores.duplicated(["customer", "channel"]).any() and scores["prediction"].notna().all()

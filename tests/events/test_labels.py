"""Rows and labels from events, against a slow oracle."""

from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from hedgerow.errors import InputError
from hedgerow.events import outcomes
from hedgerow.events.example_log import order_log
from hedgerow.events.table import made_table
from hedgerow.features.aggregates import history_of
from hedgerow.features.choice import attach
from hedgerow.features.delivery import by_day, delivered_until
from hedgerow.features.known import microseconds
from hedgerow.features.preparation import prepare, with_related
from hedgerow.features.related import read_related
from hedgerow.schemas.data_spec import DataSpec, RelatedSpec
from hedgerow.schemas.spec import Spec
from hedgerow.tables import pieces
from hedgerow.tables.reading.sources import read_source

SPANS = {
    "1mo": pd.DateOffset(months=1),
    "10d": pd.Timedelta("10D"),
    "36h": pd.Timedelta("36h"),
    "2d": pd.Timedelta("2D"),
}
VALUES = {
    "count(*) = 0": lambda own: own.empty,
    "count(*)": len,
    "sum(amount)": lambda own: own["amount"].sum(min_count=1),
    "coalesce(sum(amount) FILTER (WHERE channel = 'WEB'), 0)": lambda own: own["amount"][
        own["channel"].str.lower() == "web"
    ].sum(),
}


def awkward_log(seed, style, size=150):
    """The events as they are written, and with the last moment in UTC at which each may have happened."""
    rng = np.random.default_rng(seed)
    times = pd.Timestamp("2024-01-20") + pd.to_timedelta(rng.integers(0, 140 * 4, size) * 6, unit="h")
    hours = rng.choice([0, 5, -11], size) if style == "zones" else np.zeros(size, int)
    written = {
        "days": times.strftime("%Y-%m-%d"),
        "times": times.strftime("%Y-%m-%d %H:%M:%S"),
        "zones": times.strftime("%Y-%m-%dT%H:%M:%S") + [f"{hour:+03d}:00" for hour in hours],
    }[style]
    log = pd.DataFrame(
        {
            "who": rng.choice(["7", "007", "A1", "a1", "b", "c", "o'd", None], size),
            "at": written,
            "amount": np.where(rng.random(size) < 0.2, np.nan, rng.normal(20, 30, size).round(2)),
            "channel": rng.choice(["Web", "web", "shop"], size),
        }
    )
    known = times - pd.to_timedelta(hours, unit="h")
    return log, times.floor("D") + pd.Timedelta("1D") - pd.Timedelta("1us") if style == "days" else known


def spec_of(value="count(*) = 0", within="10d", snapshots=None, related=None, **data):
    table = {"source": "log.csv", "key": "who", "time": "at"} | (related or {})
    data |= {
        "target": "y",
        "related": {"log": table},
        "outcome": {"of": "log", "within": within, "value": value},
    }
    if "source" not in data:
        data["snapshots"] = {"of": "log", "every": "1mo"} | (snapshots or {})
    return Spec.model_validate({"data": data}).table


def as_read(frame):
    return read_source(DataSpec(target=""), Path(), frame).frame


def as_log(frame):
    return read_related("log", RelatedSpec(source="", key="who"), Path(), frame)


def made(log, spec, source=None):
    return made_table(None if source is None else as_read(source), {"log": as_log(log)}, spec)


def labels_by_row(frame):
    as_of = pd.to_datetime(frame["as_of"], utc=True).dt.tz_localize(None)
    labels = frame["y"].to_numpy(float, na_value=np.nan)
    return dict(zip(zip(frame["who"].astype(str).str.lower(), as_of, strict=True), labels, strict=True))


@pytest.mark.parametrize("seed", range(12))
def test_rows_and_labels_are_the_oracles(seed, monkeypatch):
    monkeypatch.setattr(outcomes, "_PAIRS_AT_ONCE", 100)
    if seed % 2:
        monkeypatch.setattr(pieces, "PIECE_CELLS", 60)
    rng = np.random.default_rng(seed)
    log, known = awkward_log(seed, ["days", "times", "zones"][seed % 3])
    value, (every, within) = list(VALUES)[seed % 4], rng.choice(["1mo", "10d", "36h"], 2)
    active, delay = rng.choice([None, "1mo", "10d"]), rng.choice([None, "2d"])
    first, until = pd.Timestamp("2024-01-31"), pd.Timestamp("2024-06-01")
    snapshots = {"every": every, "from": "2024-01-31", "active_within": active}
    spec = spec_of(value, within, snapshots, {"known_after": delay}, complete_until="2024-06-01")

    expected = {}
    for as_of in (date for step in range(100) if (date := first + SPANS[every] * step) <= until):
        cutoff = as_of - SPANS[delay] if delay else as_of
        for who, own in log.assign(known=known).groupby(log["who"].str.lower()):
            earlier = own["known"][own["known"] < cutoff]
            if len(earlier[earlier >= cutoff - SPANS[active]] if active else earlier):
                end = as_of + SPANS[within]
                window = own[(own["known"] >= as_of) & (own["known"] < end)]
                expected[who, as_of] = float(VALUES[value](window)) if end <= until else np.nan
    assert labels_by_row(made(log, spec).frame) == pytest.approx(expected, nan_ok=True)


def test_a_busy_keys_labels_are_the_same_when_its_windows_come_a_few_at_a_time(monkeypatch):
    log = awkward_log(0, "days", 600)[0]
    log["who"] = log["who"].mask(log.index % 3 > 0, "a1")
    spec = spec_of("last(amount) - first(amount)", snapshots={"every": "10d"})
    whole, held, within = made(log, spec).frame, [], outcomes.Outcome._within
    monkeypatch.setattr(pieces, "PIECE_CELLS", 160)
    monkeypatch.setattr(outcomes.Outcome, "_within", lambda *job: held.append(len(job[1])) or within(*job))
    pd.testing.assert_frame_equal(made(log, spec).frame, whole, check_exact=True)
    assert max(held) < 200 and whole["y"].nunique() > 20


def with_history(log, spec):
    table = prepare(made(log, spec).frame, spec, None)
    table, typed = with_related(table, "log", as_log(log), spec.data, None, None)
    early = table.rows[table.rows["as_of"] <= "2024-04-01"]
    attached = attach("log", typed.events, early, table.contract, spec.data)
    features = history_of(attached.events, early, attached.contract.related["log"].features)[0]
    return pd.DataFrame(features, early["snapshot_id"]).astype(str), early["y"].tolist()


@pytest.mark.parametrize("style", ["days", "times"])
def test_rewriting_the_future_moves_labels_but_no_row_and_no_feature(style):
    (log, known), (other, later) = awkward_log(0, style), awkward_log(1, style, 400)
    other["who"] = other["who"].replace("b", "newcomer")
    spec = spec_of("count(*)", snapshots={"from": "2024-02-01"})
    features, labels = with_history(log, spec)
    again, relabelled = with_history(
        pd.concat([other[later >= "2024-04-01"], log[known < "2024-04-01"]]), spec
    )
    pd.testing.assert_frame_equal(features, again)
    assert labels != relabelled


def test_a_table_that_has_its_rows_gets_their_labels():
    log = pd.DataFrame(
        {"who": ["a", "a", "b", "b"], "at": ["2024-01-05", "2024-01-15", "2024-01-04", "2024-03-03"]}
    )
    rows = pd.DataFrame(
        {"who": ["a", "A", "b", "new", None, "b"], "as_of": [*["2024-01-05"] * 5, "2024-03-01"]}
    )
    frame = made(log, spec_of("count(*)", source="rows.csv"), rows).frame
    assert frame["y"].fillna(-1).tolist() == [1, 1, 0, 0, -1, -1]
    assert frame["snapshot_id"][:2].tolist() == ["a@2024-01-05", "a@2024-01-05#2"]


def test_an_event_that_comes_twice_counts_once_and_an_ignored_column_can_be_read():
    log, _ = awkward_log(0, "days")
    log["n"] = [f"E{number}" for number in log.index]
    spec = spec_of("sum(amount)", related={"id": "n", "ignore": "amount"})
    twice = labels_by_row(made(pd.concat([log, log[:50]]), spec).frame)
    assert twice == pytest.approx(labels_by_row(made(log, spec).frame), nan_ok=True)


@pytest.mark.parametrize(("days", "share"), [(1, 0.1), (6, 0.3), (25, 0.1), (20, 0.5)])
def test_days_that_are_partly_delivered_are_not_read_as_churn(days, share):
    whole = order_log(date(2024, 6, 1), 2_000).rename(columns={"customer": "who", "ordered": "at"})
    is_late = pd.to_datetime(whole["at"]) >= pd.Timestamp("2024-06-01") - pd.Timedelta(days=days)
    partial = whole[~is_late | (np.random.default_rng(0).random(len(whole)) < share)]
    spec = spec_of(snapshots={"every": "2d", "from": "2024-04-01", "active_within": "30d"})
    truth, found = (labels_by_row(made(log, spec).frame) for log in (whole, partial))
    known = {row: label for row, label in found.items() if not np.isnan(label)}
    assert len(known) > 1_000 and all(truth[row] == label for row, label in known.items())


def test_a_whole_log_is_complete_to_its_end_and_a_stray_date_does_not_lengthen_it():
    for month in range(1, 13):
        times = pd.to_datetime(order_log(date(2024, month, 9), 500, month)["ordered"])
        assert delivered_until(by_day(microseconds(times))) == times.max()
    with_stray = pd.concat([times, pd.Series([pd.Timestamp("2042-01-01")])])
    assert delivered_until(by_day(microseconds(with_stray))) == times.max()


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("sum(amont)", 'Did you mean "amount"'),
        ("amount > 3", "one value for a window|does not sum up"),
        ("count(*) > (SELECT 1)", "beyond one window"),
        ("sum(amount) OVER ()", "beyond one window"),
        ("count(*) > random()", "chance"),
        ("max(read_text('x'))", "reads a file"),
        ("list(amount)", "a class, a count or an amount"),
    ],
)
def test_a_value_that_is_no_summary_of_the_window_is_refused(value, message):
    with pytest.raises(InputError, match=message):
        made(awkward_log(0, "days")[0], spec_of(value))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"snapshots": {"of": "logs"}}, 'Did you mean "log"'),
        ({"related": {"time": None}}, "Set related.log.time"),
        ({"outcome_after": "1d"}, "shorter than"),
        ({"id": "who"}, "Remove id"),
    ],
)
def test_keys_that_cannot_work_together_are_refused(data, message):
    with pytest.raises(ValidationError, match=message):
        spec_of(**data)

"""What a related row's time stands for, and that each event counts once."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pipelines import command_here, write_spec

from features.histories import PAYMENTS, linear_model, tables, with_payments
from hedgerow.errors import InputError
from hedgerow.features.scoring_rows import RelatedTables
from hedgerow.scoring.scorer import Scorer

TICK = pd.Timedelta(seconds=1)
STORED = {
    "typed": lambda times: times,
    "text": lambda times: times.map(pd.Timestamp.isoformat),
    "moved to UTC": lambda times: times.tz_convert("UTC"),
    "text in UTC": lambda times: times.tz_convert("UTC").strftime("%Y-%m-%dT%H:%M:%SZ"),
}


def counts(asked, paid, **keys):
    """How many of one customer's payments are known at each moment, and the kinds of finding."""
    main = pd.DataFrame({"customer": "a", "asked": asked, "y": np.arange(len(asked))})
    rows, _, findings = with_payments(main, pd.DataFrame({"payer": "a", "paid": paid}), windows="all", **keys)
    return rows["payments.count_all"].tolist(), {one.kind for one in findings} - {"related_match"}


@pytest.mark.parametrize(
    ("zone", "stored", "every"),
    [
        ("Europe/Paris", "text", "D"), ("America/New_York", "typed", "D"), ("Europe/London", "text", "D"),
        ("Asia/Kolkata", "moved to UTC", "D"), ("America/Santiago", "text in UTC", "D"), ("UTC", "text", "D"),
        ("Australia/Sydney", "text", "MS"), ("America/Denver", "moved to UTC", "QS"),
        ("Europe/Paris", "typed", "W-MON"),
    ],
)  # fmt: skip
def test_a_local_period_is_known_the_moment_that_it_is_over(zone, stored, every):
    starts = pd.date_range("2024-01-01", "2025-01-01", freq=every).tz_localize(
        zone, nonexistent="shift_forward"
    )
    ends = starts[1:]
    found, _ = counts(ends.append(ends - TICK), STORED[stored](starts[:-1]))
    assert found == [*range(1, len(ends) + 1), *range(len(ends))]


def test_days_of_several_zones_are_never_known_early():
    days = pd.date_range("2024-10-20", periods=20)
    paris, tokyo = (days.tz_localize(zone) for zone in ("Europe/Paris", "Asia/Tokyo"))
    paid = [day.isoformat() for day in (*paris[:-1], *tokyo[:-1])]
    assert counts(paris[1:] - TICK, paid)[0] == list(range(1, 38, 2))


def test_summer_time_that_training_never_saw_is_allowed_for():
    days = pd.date_range("2024-01-01", "2024-12-31", tz="Europe/London")
    main = pd.DataFrame({"customer": "a", "asked": days[10:40], "y": range(30)})
    payments = pd.DataFrame({"payer": "a", "paid": days})
    rows, contract, _ = with_payments(main, payments, {"features": "payments.count_all"})
    model = linear_model(rows, contract)
    scorer = Scorer(model, contract, related=RelatedTables.of(contract, None, {"payments": payments}))
    scores = pd.concat(scorer.chunks(pd.DataFrame({"customer": "a", "asked": days[1:] - TICK}), Path()))
    expected = model.score(pd.DataFrame({"payments.count_all": np.arange(len(days) - 1.0)}))
    assert scores["prediction"].tolist() == expected[:, 0].tolist()


@pytest.mark.parametrize("stored", ["typed", "text"])
def test_a_time_of_day_with_a_zone_is_a_moment(stored):
    times = pd.date_range("2024-03-01 08:00", periods=25, tz="Europe/Paris")
    assert counts(times + TICK, STORED[stored](times)) == (list(range(1, 26)), set())


def test_times_that_only_look_like_midnights_can_be_declared_moments():
    times = pd.date_range("2024-03-01 23:00", periods=25, tz="UTC")
    assert counts(times + TICK, times) == (list(range(25)), {"related_periods"})
    assert counts(times + TICK, times, period="moment") == (list(range(1, 26)), set())


@pytest.mark.parametrize(
    ("paid", "keys", "expected"),
    [
        (["2024-02", "2024-03"], {}, [1, 1, 2]),
        (["Feb 2024", "March 2024"], {}, [1, 1, 2]),
        ([202402, 202403], {"columns": {"paid": {"format": "%Y%m"}}}, [1, 1, 2]),
        (["2023", "2024"], {"columns": {"paid": {"format": "%Y"}}}, [1, 1, 1]),
        (["2023Q4", "2024Q1"], {}, [1, 1, 2]),
        (["2023 Q4", "Q1 2024"], {}, [1, 1, 2]),
        (["2024-03-04/2024-03-10", "2024-03-11/2024-03-17"], {}, [1, 2, 2]),
        (["2024-03", "2024-03-10"], {}, [1, 1, 2]),
        (["2024-02", "2024-03"], {"known_after": "20d"}, [0, 1, 1]),
        (["2024-02-15", "2024-03-05"], {"period": "month"}, [1, 1, 2]),
        (["2024-01-01", "2024-02-01", "2024-03-01"], {}, [2, 2, 3]),
        (["2024-01-01", "2024-02-01", "2024-03-01"], {"period": "day"}, [3, 3, 3]),
        (["2024-01-01", "2024-02-01", "2024-03-01"], {"known_after": "1mo"}, [2, 2, 2]),
        (["2024-03-14 12:00", "2024-03-31 12:00"], {"period": "day"}, [1, 1, 2]),
        (["2024-01-31", "2024-02-29", "2024-03-31"], {}, [2, 2, 3]),
    ],
)
def test_a_period_is_known_when_it_is_over(paid, keys, expected):
    assert counts(["2024-03-15", "2024-03-31 23:59", "2024-04-01"], paid, **keys)[0] == expected


@pytest.mark.parametrize("zone", ["Etc/GMT+12", "America/New_York", "Asia/Tokyo", "Pacific/Kiritimati"])
def test_where_only_one_table_has_a_zone_no_zone_leaks(zone):
    asked = pd.DatetimeIndex(["2024-03-10 09:07", "2024-03-12 09:07"])
    paid = asked[:1] + TICK
    assert counts(asked.tz_localize(zone), paid) == ([0, 1], {"related_zones"})
    assert counts(asked, paid.tz_localize(zone)) == ([0, 1], {"related_zones"})


@pytest.mark.parametrize("styles", [("zones", "zones"), ("times", "days"), ("days", "mixed")])
def test_ordinary_times_and_events_draw_no_finding(styles):
    findings = with_payments(*tables(0, *styles))[2]
    assert {one.kind for one in findings if one.kind.startswith("related")} == {"related_match"}


def test_check_says_what_it_takes_the_times_for(tmp_path):
    main, payments = tables()
    payments.assign(paid=payments["paid"].str[:7]).to_csv(tmp_path / "payments.csv", index=False)
    data = {"target": "y", "id": None, "ignore": [], "as_of": "asked", "related": {"payments": PAYMENTS}}
    spec = write_spec(tmp_path, main, data)
    assert "counts once its month is over" in " ".join(command_here("check", spec).stdout.split())


def ledger(ids):
    rng = np.random.default_rng(0)
    main = pd.DataFrame({"customer": [f"c{at}" for at in range(20)], "asked": "2024-06-01", "y": range(20)})
    paid = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 140, 100), unit="D")
    payments = {"payer": np.tile(main["customer"], 5), "paid": paid, "amount": rng.gamma(2, 30, 100).round(2)}
    return main, pd.DataFrame(payments | ids)


@pytest.mark.parametrize("keys", [{}, {"id": "ref"}, {"ignore": "ref"}])
@pytest.mark.parametrize("ids", [[f"P{at:04}" for at in range(100)], range(5_000, 5_100)])
def test_an_event_delivered_twice_counts_once_and_its_id_is_no_feature(ids, keys):
    main, payments = ledger({"ref": ids})
    twice = pd.concat([payments, payments[30:90], payments[40:50]]).sample(frac=1, random_state=0)
    (once, contract, quiet), (rows, _, findings) = (with_payments(main, t, **keys) for t in (payments, twice))
    pd.testing.assert_frame_equal(rows, once)
    assert not [name for name in rows if "ref" in name]
    assert [one.evidence for one in (*quiet, *findings) if one.kind == "related_copies"] == [{"rows": 70}]

    model = linear_model(once, contract)
    scorer = Scorer(model, contract, related=RelatedTables.of(contract, None, {"payments": twice}))
    assert pd.concat(scorer.chunks(main, Path()))["prediction"].tolist() == model.score(once)[:, 0].tolist()


def test_equal_events_with_no_id_all_count():
    main, payments = ledger({})
    rows, contract, _ = with_payments(main, pd.concat([payments, payments[:20]]))
    assert (set(rows["payments.count_all"]), contract.related["payments"].id) == ({6}, None)


def test_under_a_declared_id_a_later_version_changes_nothing():
    main, payments = ledger({"ref": range(100)})
    later = payments.assign(paid=payments["paid"] + pd.Timedelta(days=3), amount=0)
    once, rows = (
        with_payments(main, table, id="ref")[0] for table in (payments, pd.concat([later, payments]))
    )
    pd.testing.assert_frame_equal(rows, once)
    with pytest.raises(InputError, match="is also its key or time"):
        with_payments(main, payments, id="payer")


@pytest.mark.parametrize("mark", [",", ".", " ", "'", "\xa0"])
def test_a_key_matches_with_or_without_marks_between_its_thousands(mark):
    plain = [999, 2_100, 1_234_567]
    grouped = [f"{key:,}".replace(",", mark) for key in plain]
    for ours, theirs in ((plain, grouped), (grouped, plain)):
        main = pd.DataFrame({"customer": [*ours, f"21{mark}00"], "asked": "2024-03-10", "y": range(4)})
        rows = with_payments(main, pd.DataFrame({"payer": theirs, "paid": "2024-01-05"}))[0]
        assert rows["payments.count_all"].tolist() == [1, 1, 1, 0]

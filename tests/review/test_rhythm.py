"""A missed delivery is told from the pauses that a table has by its nature."""

import numpy as np
import pandas as pd
import pytest

from hedgerow.review.rhythm import Rhythm, silence

MONDAY = pd.Timestamp("2025-06-02")
EVERY_DAY = pd.date_range("2024-01-01", MONDAY - pd.Timedelta(days=1))
WORKING = pd.bdate_range("2024-01-01", EVERY_DAY[-1]).difference(
    pd.to_datetime(["2024-12-24", "2024-12-25", "2024-12-26", "2025-01-01", "2025-04-18", "2025-04-21"])
)
MONDAYS = EVERY_DAY[EVERY_DAY.day_of_week == 0]


def numbered(days):
    return days.to_numpy("datetime64[D]").astype(np.int64)


def table(days, rate=60, seed=0):
    return np.repeat(numbered(days), np.random.default_rng(seed).poisson(rate, len(days)))


def without(days, first, last):
    return days[(days < first) | (days > last)]


def judged(events, after, lag=0):
    """Of rows that are due so many days `after` Monday. The sound table ended a month before."""
    monday = numbered(pd.DatetimeIndex([MONDAY]))[0]
    usually_due = np.repeat(np.arange(monday - 300, monday - 28), 20)
    sound = Rhythm(*np.unique(events[events < monday - 28 - lag], return_counts=True))
    return silence(
        Rhythm(*np.unique(events, return_counts=True)), monday + np.resize(after, 140), sound, usually_due
    )


MISSED = {
    "every day": (table(EVERY_DAY), range(7)),
    "working days": (table(WORKING), range(5)),
    "working days, a week on": (table(WORKING), [7]),
    "every Monday": (table(MONDAYS, 400), range(7)),
    "a month's rows": (table(EVERY_DAY), range(-23, 7)),
    "a trickle comes": (np.r_[table(EVERY_DAY), numbered(pd.date_range(MONDAY, periods=7))], range(7)),
    "stray later dates": (np.r_[table(EVERY_DAY), 30_000, 30_001], range(7)),
    "the next week came": (table(EVERY_DAY.union(pd.date_range("2025-06-09", periods=7))), range(7)),
    "after an earlier outage": (table(without(EVERY_DAY, "2025-02-01", "2025-02-14")), range(7)),
}
SOUND = {
    "a long weekend unexported": (table(EVERY_DAY), [4]),
    "a weekend": (table(WORKING), [0]),
    "three holidays": (table(WORKING), [3]),
    "a weekly delivery is late": (table(MONDAYS, 400), [3]),
    "monthly, and three weeks late": (table(pd.date_range("2024-01-01", "2025-05-01", freq="MS"), 900), [20]),
    "a few rows a day": (table(EVERY_DAY, 2.5), [5]),
    "it closed last year too": (table(without(EVERY_DAY, "2024-06-03", "2024-06-16")), range(14)),
    "misdated rows": (table(EVERY_DAY), [0] * 69 + [400]),
    "an old pause": (table(without(EVERY_DAY, "2025-02-01", "2025-02-14")), range(-120, -108)),
}


@pytest.mark.parametrize("case", MISSED)
def test_a_missed_week_is_clear(case):
    assert judged(*MISSED[case]).is_clear


@pytest.mark.parametrize("case", SOUND)
def test_a_pause_of_its_own_is_not(case):
    found = judged(*SOUND[case])
    assert not (found and found.is_clear)


def test_a_table_that_always_lags_is_stale_only_beyond_its_lag():
    assert judged(table(EVERY_DAY), [6], lag=7) is None
    assert judged(table(EVERY_DAY), [13], lag=7).is_clear


@pytest.mark.parametrize("share", [0.05, 0.3, 0.6, 0.8])
def test_bursts_on_random_days_are_never_a_missed_delivery(share):
    for seed in range(50):
        days = EVERY_DAY[np.random.default_rng(seed).random(len(EVERY_DAY)) < share]
        found = judged(table(days, seed=seed), [0])
        assert not (found and found.is_clear)


def test_a_monthly_table_that_has_stopped_is_clear():
    assert judged(table(pd.date_range("2024-01-01", "2025-05-01", freq="MS"), 900), [45]).is_clear

"""Whether a related table has fallen silent, judged by its own rhythm. It needs only a count for each day."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from hedgerow.features.few_keys import FEWEST_JUDGED
from hedgerow.learners.interface import Flags, Ints
from hedgerow.review.symptoms import LEAST_VALUES

_LATE_DAYS, _CLEARLY_LATE_DAYS = 2, 7
"""Beyond twice the longest silence that the table has known."""
_YEAR = 364
_REGULAR = 0.85
"""A weekday is one of the table's own if it has rows in this share of weeks, which allows for holidays."""
_FEWEST_WEEKS = 4
_MOST_OF_A_WEEK = 2 / 3
"""Christmas takes three working days of five, and a long weekend four days of seven."""
_GRACE_DAYS = 4
"""A weekly delivery may be late by less."""
_TRICKLE = 0.05
_LEAST_MISSING = 30
_LEAST_SHARE = 0.05
"""Fewer of our rows may just be misdated."""


@dataclass(frozen=True)
class Rhythm:
    """How many rows became known on each day that had any. Days count from 1970, and rise."""

    days: Ints
    counts: Ints

    def silences(self, due: Ints) -> Ints:
        """For each of these days that has any row up to it, the days since the last."""
        last = self.days.searchsorted(due, "right") - 1
        return np.asarray((due - self.days[last])[last >= 0])

    @cached_property
    def longest_pause(self) -> float:
        """In its last year, leaving out the stray dates at either end."""
        first, last = self.days[self.counts.cumsum().searchsorted(np.array([0.01, 0.99]) * self.counts.sum())]
        days = self.days[(self.days >= max(first, last - 400)) & (self.days <= last)]
        return float(np.diff(days).max(initial=1))

    @cached_property
    def delivered(self) -> Ints:
        """The days that hold more than a trickle, against the same weekday of the eight weeks before."""
        counts = pd.Series(self.counts, self.days)
        before = [counts.reindex(self.days - 7 * weeks, fill_value=0) for weeks in range(1, 9)]
        return np.asarray(self.days[self.counts > _TRICKLE * np.median(before, axis=0)])

    def last_delivered(self, due: Ints) -> Ints:
        """Up to each of these days. One that comes before all rows is its own answer."""
        at = self.delivered.searchsorted(due, "right") - 1
        return np.where(at >= 0, self.delivered[at], due)

    def weekdays(self, last: int) -> Flags:
        """From Monday, those on which it delivered nearly every week, in the year up to this day."""
        days = self.delivered[(self.delivered > last - _YEAR) & (self.delivered <= last)]
        # Its first rows may be far apart, as when it holds only the history of today's customers.
        weeks = (last - int(np.quantile(days, 0.1)) + 1) // 7
        held = np.bincount((days[days > last - 7 * weeks] + 3) % 7, minlength=7)
        return np.asarray((held >= _REGULAR * weeks) & (weeks >= _FEWEST_WEEKS))

    def rows_between(self, after: int, last: int) -> int:
        return int(self.counts[(self.days > after) & (self.days <= last)].sum())


class Silence(NamedTuple):
    days: int
    is_clear: bool


def silence(today: Rhythm, due: Ints, usual: Rhythm, usually_due: Ints) -> Silence | None:
    """`due` holds the day up to which each of our rows may read the table; `usually_due` is oldest first."""
    if not (len(today.days) and len(usual.days)) or min(len(due), len(usually_due)) < FEWEST_JUDGED:
        return None
    return _missed_delivery(today, due, usual, usually_due) or _long_silence(today, due, usual, usually_due)


def _missed_delivery(today: Rhythm, due: Ints, usual: Rhythm, usually_due: Ints) -> Silence | None:
    """A busy table with days of its own, such as every working day, lacks most of a week of them."""
    last = today.last_delivered(due)
    # A pause that the sound table had too, and came out of, is no news.
    is_news = (due > usual.delivered[-1]) | (last < usual.last_delivered(due))
    waiting = np.flatnonzero(is_news & (due - last > _GRACE_DAYS))
    fewest = max(LEAST_VALUES, _LEAST_SHARE * len(due))
    if len(waiting) < fewest:
        return None
    days, rows = np.unique(last[waiting], return_counts=True)
    began = int(days[rows.argmax()])
    if not (weekdays := today.weekdays(began)).any():
        return None

    def missed(after: Ints | int, before: Ints) -> Ints:
        first = np.minimum(after + 1, before).astype("datetime64[D]")
        return np.asarray(np.busday_count(first, before.astype("datetime64[D]"), weekdays.tolist()))

    # A table that always lags ours shows it in our latest rows alone.
    latest = usually_due[-FEWEST_JUDGED:]
    lag = np.median(missed(usual.last_delivered(latest), latest))
    past = today.delivered[(today.delivered <= began) & (today.delivered > began - _YEAR - 21)]
    pauses = missed(past[:-1], past[1:])
    # One outage excuses no other, but a closure may come back every year.
    excused = max(np.sort(pauses)[-2], pauses[abs(past[:-1] - (began - _YEAR)) <= 14].max(initial=0))
    least = max(lag + math.ceil(_MOST_OF_A_WEEK * weekdays.sum()), excused + 1)
    ours = due[waiting][last[waiting] == began]
    late = ours[(missed(began, ours) >= least) & (missed(began, ours - _GRACE_DAYS + 1) > 0)]
    lacking = today.rows_between(began - 7, began) * least / weekdays.sum()
    if len(late) < fewest or lacking < _LEAST_MISSING:
        return None
    return Silence(int(np.median(late)) - began - 1, is_clear=True)


def _long_silence(today: Rhythm, due: Ints, usual: Rhythm, usually_due: Ints) -> Silence | None:
    """Any table, however sparse, is silent for twice as long as it ever was."""
    now, before = today.silences(due), usual.silences(usually_due)
    if min(len(now), len(before)) < FEWEST_JUDGED:
        return None
    longest = float(max(np.quantile(before, 0.99), np.median(before[-FEWEST_JUDGED:]), usual.longest_pause))
    if (days := float(np.quantile(now, 0.75))) <= 2 * longest + _LATE_DAYS:
        return None
    return Silence(int(days), days > 2 * max(longest, today.longest_pause) + _CLEARLY_LATE_DAYS)

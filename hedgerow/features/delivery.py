"""How far a log of events can be taken to be complete, judged by how many each day holds."""

from collections.abc import Iterable
from datetime import datetime

import numpy as np
import pandas as pd
from scipy.special import xlogy

from hedgerow.features.known import DAY
from hedgerow.learners.interface import Ints

_STRAY_SHARE = 0.01
_LONGEST_TAIL = 60
_WEEKS_COMPARED = 4
_THIN = 0.75
"""Of what the same weekdays held in the weeks before."""
_BEYOND_CHANCE = 4.0**2
_MARGIN = 2
"""Chance blurs the day on which a longer tail begins."""
_QUIET = 0.05
"""A tail is not thin if this share of the last year's stretches of its length held as little."""


def by_day(moments: Ints) -> pd.DataFrame:
    """The `size`, `min` and `max` of each day's moments, by the day's number. `merged_days` joins several."""
    return pd.Series(moments).groupby(moments // DAY).agg(["size", "min", "max"])


def merged_days(days: Iterable[pd.DataFrame]) -> pd.DataFrame:
    each = pd.concat([by_day(np.zeros(0, np.int64)), *days])
    return each.groupby(level=0).agg({"size": "sum", "min": "min", "max": "max"})


def as_datetime(moment: int) -> datetime:
    return pd.Timestamp(int(moment), unit="us").to_pydatetime()


def delivered_until(days: pd.DataFrame) -> datetime | None:
    """The latest event's time; or an earlier one, where the log ends in stray dates or in thin days.

    To stop too early only makes the newest rows wait. To stop too late reads missing events as none.
    """
    if days.empty:
        return None
    first = int(days.index[0])
    counts = _without_strays(np.bincount(days.index - first, days["size"]).astype(np.int64))
    end = first + len(counts) - (thin := _thin_days(counts))
    return as_datetime(end * DAY if thin else days["max"][days.index < end].max())


def _without_strays(counts: Ints) -> Ints:
    """A few events after a silence far longer than any before have mistyped dates."""
    days = np.flatnonzero(counts)
    pauses, later = np.diff(days), counts.sum() - counts[days].cumsum()[:-1]
    is_late = later <= max(_STRAY_SHARE * counts.sum(), 1)
    is_stray = is_late & (pauses > max(2 * pauses[~is_late].max(initial=0), 7))
    return counts[: days[is_stray.argmax()] + 1] if is_stray.any() and not is_late.all() else counts


def _thin_days(counts: Ints) -> int:
    """The length of the tail that most clearly holds too few events, or 0."""
    counts = counts[-365 - _LONGEST_TAIL :]
    clearest, found = _BEYOND_CHANCE, 0
    for length in range(1, min(_LONGEST_TAIL, len(counts) // 3) + 1):
        weeks = min((len(counts) - length) // 7, _WEEKS_COMPARED)
        if not weeks:
            break
        weekdays = counts[-length - 7 * weeks : -length].reshape(weeks, 7).mean(axis=0)
        tail, due = counts[-length:], np.resize(weekdays, length)
        held, usual = tail.sum(), due.sum()
        earlier = np.convolve(counts[:-length], np.ones(length), "valid")
        # A season fades slowly, and a delivery breaks off.
        is_abrupt = tail[:7].sum() < _THIN * due[:7].sum()
        if is_abrupt and held < _THIN * usual and held < np.quantile(earlier, _QUIET):
            deviance = 2 * (xlogy(held, held / usual) + usual - held)
            clearest, found = max((clearest, found), (deviance, length))
    return min(found + _MARGIN, len(counts) - 1) if found > 1 else found

"""The columns that may say when each row happened: dates, and periods written as numbers or as text."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hedgerow.learners.interface import Floats
from hedgerow.tables.typing.numbers import has_fractions
from hedgerow.text import name_pieces

_FEWEST_MOMENTS = 3
_FILLED_SHARE = 0.9
_UNDATED_SHARE = 0.02
_MOST_YEARS = 40
_YEAR = 366 * 86_400e6
_SAMPLED_ROWS = 2_000
_OF_A_THING = {
    "birth", "birthday", "birthdate", "dob", "born", "built", "blt", "founded", "manufactured",
    "since", "first", "earliest", "last", "expiry", "expires",
}  # fmt: skip
"""Words for a date that describes the row's subject, and does not say when the row happened."""
_PERIODS = {"year", "yr", "quarter", "qtr", "month", "week", "day", "period", "wave", "vintage", "cohort"}
_COUNTING = {"no", "nr", "num", "number", "id", "idx", "index", "time", "fiscal", "report", "snapshot"}
_PERIOD_TEXT = re.compile(r"(?i)(?:FY)?((?:19|20)\d\d)\W?[QWHMP](\d\d?)|[QWHMP](\d\d?)\W?((?:19|20)\d\d)")
_NUMBER_FORMATS = {4: "%Y", 6: "%Y%m", 8: "%Y%m%d"}


@dataclass(frozen=True)
class Clock:
    name: str
    moments: Floats
    """In order of time, with NaN for a blank. Those of dates count microseconds."""
    is_date: bool = True
    """False for periods that have an order and no place in the calendar."""
    format: str | None = None
    """What the spec must declare before the column is read as dates."""
    can_split: bool = True
    """False for periods written as text, such as 2024W07, which `split.time` does not take."""

    @property
    def is_complete(self) -> bool:
        """Whether so few rows lack it that they may be quarantined."""
        return bool(np.isnan(self.moments).mean() <= _UNDATED_SHARE)


def find_clocks(rows: pd.DataFrame, most_years: float = _MOST_YEARS) -> list[Clock]:
    """The latest first: that is when the row was complete, and earlier dates only describe it."""
    found = (_as_clock(str(name), rows[name]) for name in rows)
    clocks = [clock for clock in found if clock and _is_usable(clock, most_years)]
    return sorted(clocks, key=lambda clock: (not clock.is_date, -np.nanmean(clock.moments)))


def _as_clock(name: str, values: pd.Series) -> Clock | None:
    pieces = set(name_pieces(name))
    if pieces & _OF_A_THING or name.startswith("_") or values.dtype.kind == "b":
        return None
    step = max(1, len(values) // _SAMPLED_ROWS)
    numbers = ordered_values(values)
    if numbers is None:
        return _from_text(name, values, values.iloc[::step])
    if values.dtype.kind == "M":
        return Clock(name, numbers)
    sample = numbers[::step][~np.isnan(numbers[::step])]
    if not len(sample) or has_fractions(sample):
        return None
    written = _NUMBER_FORMATS.get(len(f"{sample.max():.0f}"))
    if written and (written != "%Y" or pieces & _PERIODS) and _are_dates(sample, written):
        moments = ordered_values(_as_dates(values, written))
        assert moments is not None
        return Clock(name, moments, format=written)
    is_counted = pieces & _PERIODS and pieces <= _PERIODS | _COUNTING
    # Days of the week or of the month come round again.
    return Clock(name, numbers, False) if is_counted and ("day" not in pieces or sample.max() > 31) else None


def _are_dates(numbers: Floats, written: str) -> bool:
    """The extremes go first, since they rule out nearly every amount at little cost."""
    tried = (np.array([numbers.min(), numbers.max()]), numbers)
    return all(_as_dates(pd.Series(some), written).notna().all() for some in tried)


def _as_dates(numbers: pd.Series, written: str) -> pd.Series:
    codes, distinct = pd.factorize(numbers)
    dates = pd.to_datetime([f"{number:.0f}" for number in distinct], format=written, errors="coerce")
    plausible = dates.where((dates.year >= 1900) & (dates.year < 2100))
    return pd.Series(plausible.array.take(codes, allow_fill=True))


def _from_text(name: str, values: pd.Series, sample: pd.Series) -> Clock | None:
    if not all(pd.isna(text) or _PERIOD_TEXT.fullmatch(str(text)) for text in sample.unique()):
        return None
    codes, distinct = pd.factorize(values)
    matches = [_PERIOD_TEXT.fullmatch(str(text)) for text in distinct]
    order = [100 * int(m[1] or m[4]) + int(m[2] or m[3]) if m else np.nan for m in matches]
    return Clock(name, np.array([*order, np.nan])[codes], is_date=False, can_split=False)


def _is_usable(clock: Clock, most_years: float) -> bool:
    known = clock.moments[~np.isnan(clock.moments)]
    if len(known) < _FILLED_SHARE * len(clock.moments) or len(pd.unique(known)) < _FEWEST_MOMENTS:
        return False
    # Dates spread over a lifetime are those of births or buildings.
    span = float(np.ptp(np.quantile(known, [0.02, 0.98])))
    return not clock.is_date or span <= most_years * _YEAR or _is_a_calendar(known)


def _is_a_calendar(moments: Floats) -> bool:
    """Evenly spaced, with as many rows at each, as in a long series."""
    distinct, counts = np.unique(moments, return_counts=True)
    steps = np.diff(distinct)
    return bool(np.ptp(counts[1:-1]) == 0 and steps.max() < 1.5 * steps.min())


def ordered_values(values: pd.Series) -> Floats | None:
    """Numbers or dates as floats, with NaN for a blank; None for a column that has no order."""
    if values.dtype.kind == "M":
        return np.where(values.isna(), np.nan, values.to_numpy("datetime64[us]").view(np.int64))
    return values.to_numpy(np.float64, na_value=np.nan) if values.dtype.kind in "iuf" else None

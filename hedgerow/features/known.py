"""When an event is known: the one rule for history and labels, and how a table shows what its times mean.

A time may stand for a moment, or for the day, week, month, quarter or year that it begins. A period is
known when it is over, by the clock of the place where it was written. `export/sql_related.py` has the same
rule in SQL.
"""

from collections.abc import Collection, Iterator
from enum import IntEnum
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from hedgerow.features import zones
from hedgerow.learners.interface import Flags, Ints
from hedgerow.schemas.contract import SEVERAL_ZONES, Contract, Period, RelatedContract
from hedgerow.schemas.data_spec import RelatedSpec
from hedgerow.schemas.fields import usual_length
from hedgerow.schemas.findings import Finding
from hedgerow.tables.arrow_types import TEXT, TIMESTAMP, matching
from hedgerow.tables.typing.cells import Cells
from hedgerow.tables.typing.dates import QUARTER
from hedgerow.tables.typing.forms import ZONE

WRITTEN = "_written"
"""The column that says how each event's time is written."""
HOUR = 3_600_000_000
DAY = 24 * HOUR
"""In microseconds, as all moments are here."""
ZONE_STEP = HOUR // 4
"""Every zone's midnight is a multiple of this."""
INTO_THE_DAY = 13 * HOUR
"""After a local midnight, from Hawaii to New Zealand, UTC has the same date."""
MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
_LONGEST_DAYS: dict[Period, int] = {"year": 366, "quarter": 92, "month": 31, "week": 7}
_FURTHEST_WEST, _FURTHEST_EAST = 12, 14
"""Hours from UTC."""
_SECOND = 1_000_000
_NEARLY_ALL = 0.98
_MANY_ROWS = 20


class Written(IntEnum):
    PLAIN_TIME = 0
    IN_UTC = 1
    WITH_OFFSET = 2
    LOCAL_MIDNIGHT = 3
    DAY = 4
    WEEK = 5
    MONTH = 6
    QUARTER = 7
    YEAR = 8


_PERIODS = {
    Written.WEEK: r"^\d{4}-\d\d-\d\d/\d{4}-\d\d-\d\d$",
    Written.MONTH: r"^(\d{4}-\d\d?|\d\d?/\d{4}|\pL+[ -]\d{4})$",
    Written.QUARTER: f"^{QUARTER}$",
}


def microseconds(moments: pd.Series) -> Ints:
    return np.asarray(moments.to_numpy("datetime64[us]").view(np.int64))


def known_at(events: pd.DataFrame, table: RelatedContract) -> Ints:
    """The last moment at which each event may have happened, on the clock of `as_of`.

    It is history to a row if this is strictly before the row's `as_of` less `known_after`. `events` are
    the table's typed rows, and `table` has been through `with_timing`. An event without a time gets no
    meaningful value.
    """
    assert table.time
    times = microseconds(events[table.time])
    if table.zones:
        is_day = times % ZONE_STEP == 0
    elif table.daily:
        is_day = times % DAY == 0
    elif WRITTEN in events:
        is_day = events[WRITTEN].to_numpy() >= Written.DAY
    else:  # As format 2 stored them, when every such time was a moment.
        is_day = np.zeros(len(times), np.bool_)
    known = times + is_day * (DAY - 1)
    if table.zones:
        known[is_day] += _summer_time(times[is_day], table.zones, None)
    if table.period:
        days = _days(times, table.zones)
        first, after = _period_of(days, table.period)
        ends = after * DAY - 1
        if table.zones:
            ends += is_day * (times - days * DAY + _summer_time(times, table.zones, table.period))
        known = np.where(is_day & (days == first), ends, known) if table.also_days else ends
    return np.asarray(known + table.zone_doubt * HOUR)


def how_written(
    times: NDArray[np.datetime64], column: pa.ChunkedArray, marks: Collection[str], date_format: str | None
) -> NDArray[np.int8]:
    """A `Written` for each cell of a column whose values are `times`, and which has these marks of zone."""
    found, moments = np.zeros(len(times), np.int8), times.astype("M8[us]").view(np.int64)
    if column.type == TIMESTAMP:
        return found
    if pa.types.is_timestamp(column.type):
        local = microseconds(column.to_pandas().dt.tz_localize(None))
        found[:] = np.where(local == moments, Written.IN_UTC, Written.WITH_OFFSET)
        found[local % DAY == 0] = Written.LOCAL_MIDNIGHT
        return found
    # Only a time that could be a midnight, or whose zone is in question, needs a look at its text.
    found[:] = Written.IN_UTC if "zone" in marks else Written.PLAIN_TIME
    looked_at = (moments % (ZONE_STEP if "zone" in marks else DAY) == 0) | (len(marks) > 1)
    if looked_at.any():
        cells = Cells.of(column.filter(looked_at))
        found[looked_at] = cells.by_row(_forms(cells.text.cast(TEXT), date_format))
    return found


def tally_times(events: pd.DataFrame, time: str) -> pd.Series:
    """All that `with_timing` reads of some events, as counts that can be added up.

    No time between two quarters of an hour is a midnight, so each counts as a second past the first.
    """
    quarters, rest = np.divmod(microseconds(events[time]), ZONE_STEP)
    codes = (2 * quarters + (rest > 0)) * len(Written) + events[WRITTEN].to_numpy()
    return pd.Series(codes).value_counts(sort=False)


def with_timing(
    table: RelatedContract, asked: RelatedSpec, tally: pd.Series, forms: Collection[Written], main: Contract
) -> RelatedContract:
    """With what its times stand for. Only the tallied events' values decide, and all events' `forms`."""
    halves, written = np.divmod(tally.index.to_numpy(np.int64), len(Written))
    times, counts = halves // 2 * ZONE_STEP + halves % 2 * _SECOND, tally.to_numpy(np.int64)
    found: dict[str, Any] = {"daily": False, "zones": (), "period": None, "also_days": False}
    at_midnight = (times % DAY == 0) | (written == Written.LOCAL_MIDNIGHT)
    if asked.period != "moment":
        is_daily = bool(2 * counts[at_midnight].sum() >= counts.sum())
        found["zones"] = _zones(times, written) if is_daily else _hidden_zones(times, written, counts)
        found["daily"] = is_daily or bool(found["zones"])
    if asked.period in _LONGEST_DAYS or (asked.period == "day" and not at_midnight.all()):
        found["period"] = asked.period
    elif asked.period is None and max(forms, default=Written.DAY) > Written.DAY:
        period = max(forms).name.lower()
        found |= {"period": period, "also_days": min(forms) <= Written.DAY and period != "week"}
    elif asked.period is None and found["daily"]:
        found["period"] = _period_begun(_days(times, found["zones"]), counts, asked)
    return table.model_copy(update=found | {"zone_doubt": _zone_doubt(forms, main)})


def timing_findings(
    name: str, table: RelatedContract, asked: RelatedSpec, main: Contract
) -> Iterator[Finding]:
    """What was assumed, where it holds events back for longer than a user may expect."""
    of = f'"{table.time}" in "{name}"'
    if table.period and not asked.period:
        message = (
            f"{of} is taken to name a {table.period}, so a row counts once its {table.period} is over. "
            f"If each row is known on its own date, set data.related.{name}.period: day."
        )
        yield Finding(kind="related_periods", severity="info", message=message)
    elif set(table.zones) - {"UTC"} and not asked.period:
        message = (
            f"{of} is taken to hold local midnights, so a row counts once its day is over. "
            f"If they are exact times, set data.related.{name}.period: moment."
        )
        yield Finding(kind="related_periods", severity="info", message=message)
    if table.zone_doubt:
        message = (
            f'{of} and the main table\'s "{main.moment}" are not all written with a time zone, so each of '
            f"its rows counts {table.zone_doubt} hours later, which is safe in any zone. To use those hours "
            "too, write both with a zone, or both without."
        )
        yield Finding(kind="related_zones", severity="info", message=message)


@cache
def clock_changes(names: tuple[str, ...], period: Period | None) -> tuple[dict[int, int], list[int]]:
    """By their starts, how much longer than in UTC some periods last; and the times of day of all starts.

    Where the zones disagree, the longest counts.
    """
    days = zones.DAYS.view(np.int64)
    first, after = _period_of(days, period or "day")
    whole = (first == days) & (after < len(days))
    changes = [pd.Series([], dtype=np.int64)]
    for offsets in map(zones.offsets, zones.named(names)):
        changes.append(pd.Series(offsets[after[whole]] - offsets[whole], (days * DAY + offsets)[whole]))
    longest = pd.concat(changes).groupby(level=0).max()
    starts, longer = longest.index.to_numpy(np.int64), longest.to_numpy()
    odd = dict(zip(starts[longer != 0].tolist(), longer[longer != 0].tolist(), strict=True))
    return odd, np.unique(starts % DAY).tolist()


def _summer_time(starts: Ints, names: tuple[str, ...], period: Period | None) -> Ints:
    """In a zone that is not among those named, any period may have an hour more."""
    odd, usual = clock_changes(names, period)
    at = pd.Index(list(odd), dtype=np.int64).get_indexer(pd.Index(starts))
    return np.where(np.isin(starts % DAY, usual), np.array([*odd.values(), 0])[at], HOUR)


def _days(times: Ints, names: tuple[str, ...]) -> Ints:
    return (times + (INTO_THE_DAY if names else 0)) // DAY


def _period_of(days: Ints, period: Period) -> tuple[Ints, Ints]:
    """The first day of each one's period, and of the next. A week begins on the day itself."""
    if period not in MONTHS_IN:
        return days, days + (7 if period == "week" else 1)
    months = days.astype("M8[D]").astype("M8[M]").view(np.int64)
    months = months - months % MONTHS_IN[period]
    first, after = (
        (months + later).astype("M8[M]").astype("M8[D]").view(np.int64) for later in (0, MONTHS_IN[period])
    )
    return first, after


def _forms(text: pa.Array, date_format: str | None) -> NDArray[np.int8]:
    is_zoned = matching(text, ZONE)
    tests = {
        Written.LOCAL_MIDNIGHT: is_zoned & matching(text, r"[T ]0?0:00[0:.]* ?[^\d:.]"),
        Written.IN_UTC: is_zoned & matching(text, r"(Z|UTC|[+-]00(:?00)?)$"),
        Written.WITH_OFFSET: is_zoned,
        Written.PLAIN_TIME: matching(text, r"\d:\d\d"),
        **{form: matching(text, pattern) for form, pattern in _PERIODS.items()},
    }
    directives = {part[:1] for part in (date_format or "%d").split("%")[1:]}
    shown = (("WUV", Written.WEEK), ("dej", Written.DAY), ("mbB", Written.MONTH), ("Yy", Written.YEAR))
    otherwise = next((form for letters, form in shown if directives & set(letters)), Written.DAY)
    return np.select(list(tests.values()), list(tests), otherwise).astype(np.int8)


def _is_zoned(written: Any) -> Flags:
    return np.asarray((written > Written.PLAIN_TIME) & (written < Written.DAY))


def _zones(times: Ints, written: NDArray[np.int8]) -> tuple[str, ...]:
    """Of a column of days. None if it is written without."""
    midnights = times[_is_zoned(written) & ((written == Written.LOCAL_MIDNIGHT) | (times % DAY == 0))]
    return (zones.zones_of(midnights) or (SEVERAL_ZONES,)) if len(midnights) else ()


def _hidden_zones(times: Ints, written: NDArray[np.int8], counts: Ints) -> tuple[str, ...]:
    """Of local midnights that were moved to UTC, as a database does: they share one or two times of day."""
    total = counts.sum()
    if (written == Written.WITH_OFFSET).any() or counts[times % ZONE_STEP == 0].sum() < _NEARLY_ALL * total:
        return ()
    clocks = np.sort(np.bincount(times % DAY // ZONE_STEP, counts, minlength=2))[-2:]
    # Without a zone, only a step at each change of summer time shows it.
    is_telling = _is_zoned(written).any() or clocks[0] > (1 - _NEARLY_ALL) * total
    if clocks.sum() < _NEARLY_ALL * total or not is_telling or not _are_enough(times, total):
        return ()
    return zones.zones_of(times)


def _period_begun(days: Ints, counts: Ints, asked: RelatedSpec) -> Period | None:
    """The longest period that nearly every day begins, unless `known_after` waits for its end already."""
    total = counts.sum()
    if not _are_enough(days, total):
        return None
    for period, longest in _LONGEST_DAYS.items():
        if period == "week":
            weekdays = np.bincount((days + 4) % 7, counts, 7)  # From Sunday; 1970 began on a Thursday.
            begun = weekdays[:2].max() * (len(pd.unique(days)) > 3 and total >= _MANY_ROWS)
        else:
            begun = counts[_period_of(days, period)[0] == days].sum()
        if begun >= _NEARLY_ALL * total:
            is_awaited = asked.known_after and usual_length(asked.known_after).days + 1 >= longest
            return None if is_awaited else period
    return None


def _are_enough(dates: Ints, rows: int) -> bool:
    """To make a pattern."""
    return len(pd.unique(dates)) >= (2 if rows >= _MANY_ROWS else 3)


def _zone_doubt(forms: Collection[Written], main: Contract) -> int:
    """By how many hours a time without a zone may be out against one that has been moved to UTC."""
    sources = main.raw_columns([main.moment]) if main.moment else []
    ours = {mark for name in sources if name in main.forms for mark in main.forms[name].marks}
    theirs = {bool(_is_zoned(form)) for form in forms}
    if "no zone" in ours and True in theirs:
        return _FURTHEST_EAST
    return _FURTHEST_WEST if "zone" in ours and False in theirs else 0

"""A row for each key and date, for those who were active by then."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from hedgerow.errors import InputError
from hedgerow.features.known import WRITTEN, Written, microseconds
from hedgerow.features.timeline import Timeline, distinct_keys
from hedgerow.limits import MAX_ROWS
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.data_spec import AS_OF, SnapshotsSpec
from hedgerow.schemas.fields import Months, Span, spell_time, usual_length
from hedgerow.tables.names import find

_MOST_DATES = 20_000
_MONDAY, _JANUARY = datetime(1900, 1, 1), datetime(1600, 1, 1)
_FEWER = "Lengthen data.snapshots.every, or set a later from or a shorter active_within."


def snapshot_dates(log: Timeline, asked: SnapshotsSpec, until: datetime) -> pd.Series:
    """Without `from` they follow the calendar, so that they stay the same whatever is added to the log."""
    first = log.rows[log.table.time].min().to_pydatetime()
    ready = first + (asked.active_within or timedelta(microseconds=1))
    origin = asked.start or (_JANUARY if isinstance(asked.every, Months) else _MONDAY)
    begin = asked.start or ready
    low, high = ((end - origin) // usual_length(asked.every) for end in (begin, until))
    if high - low > _MOST_DATES:
        raise InputError(
            f"data.snapshots gives {high - low:,} dates, and the limit is {_MOST_DATES:,}. {_FEWER}"
        )
    dates = (origin + _times(asked.every, step) for step in range(max(low - 2, 0), high + 3))
    found = pd.Series([date for date in dates if begin <= date <= until], dtype="datetime64[us]")
    if found.empty:
        raise InputError(
            f'data.snapshots gives no date: they would begin at {spell_time(begin)}, and "{asked.of}" runs '
            f"from {spell_time(first)} to {spell_time(until)}. Set an earlier data.snapshots.from."
        )
    return found


def active_rows(log: Timeline, written: pd.DataFrame, dates: pd.Series, within: Span | None) -> pd.DataFrame:
    """The key and `as_of`, by date. `written` holds the log's keys as its source has them.

    A key is active if an event of its own was known in time, and so would count in its history.
    """
    keys, by_name = np.arange(len(log.keys)), np.asarray(log.keys.argsort())
    cutoffs = dates - log.table.known_after if log.table.known_after else dates
    starts, active, count = log.start(keys), [], 0
    for at, cutoff in enumerate(microseconds(cutoffs)):
        opening = log.reach(keys, microseconds(cutoffs.iloc[[at]] - within)) if within else starts
        active.append(by_name[(log.reach(keys, cutoff) > opening)[by_name]])
        if (count := count + len(active[-1])) > MAX_ROWS:
            raise InputError(f"data.snapshots gives more than {MAX_ROWS:,} rows, the limit. {_FEWER}")
    first_events = log.rows["_row"].to_numpy()[log.order[starts[np.concatenate(active)]]] - 1
    rows = pd.DataFrame(
        {
            ours: written[find(theirs, written.columns)].array.take(first_events)
            for ours, theirs in log.table.key.items()
        }
    )
    as_of = pd.Series(np.repeat(dates.to_numpy("datetime64[us]"), [len(one) for one in active]))
    # On the log's own clock, so that no hours are held back for an unknown zone.
    is_zoned = log.rows[WRITTEN].between(Written.IN_UTC, Written.LOCAL_MIDNIGHT).any()
    return rows.assign(**{AS_OF: as_of.dt.tz_localize("UTC") if is_zoned else as_of})


def row_ids(rows: pd.DataFrame, key: Sequence[str], contract: Contract) -> pd.Series:
    """As in c042@2024-06-01, from typed rows. Further rows of one key and moment are numbered."""
    codes, keys = distinct_keys(rows, key, [contract.columns[name] for name in key])
    when, moments = pd.factorize(rows[contract.moment], use_na_sentinel=False)
    whose = keys.str.replace("\x1f", "|").append(pd.Index(["?"], dtype="str")).take(codes)
    spelled = pd.Index(["@?" if pd.isna(one) else f"@{spell_time(one)}" for one in moments], dtype="str")
    ids = pd.Series(whose + spelled.take(when), rows.index, dtype="str")
    turn = ids.groupby(ids).cumcount() + 1
    return ids.where(turn == 1, ids + "#" + turn[turn > 1].astype("str"))


def _times(span: Span, count: int) -> Span:
    return Months(span.count * count) if isinstance(span, Months) else span * count

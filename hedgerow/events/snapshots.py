"""A row for each key and date, for those who were active by then."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from hedgerow.errors import InputError
from hedgerow.features.delivery import as_datetime
from hedgerow.features.event_table import Events
from hedgerow.features.keys import distinct_keys
from hedgerow.features.known import Written, microseconds
from hedgerow.features.timeline import Timeline
from hedgerow.holdout.hashing import Digests
from hedgerow.limits import MAX_ROWS
from hedgerow.schemas.contract import Contract, RelatedContract
from hedgerow.schemas.data_spec import AS_OF, SnapshotsSpec
from hedgerow.schemas.fields import Months, Span, spell_time, usual_length
from hedgerow.tables.raw_pieces import RawPieces

_MOST_DATES = 20_000
_MONDAY, _JANUARY = datetime(1900, 1, 1), datetime(1600, 1, 1)
_FEWER = "Lengthen data.snapshots.every, or set a later from or a shorter active_within."


def snapshot_dates(log: Events, asked: SnapshotsSpec, until: datetime) -> pd.Series:
    """Without `from` they follow the calendar, so that they stay the same whatever is added to the log."""
    first = as_datetime(log.days["min"].iloc[0])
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


def active_rows(log: Events, written: RawPieces, dates: pd.Series, within: Span | None) -> pd.DataFrame:
    """The key and `as_of`, by date. Each key is spelled as in its first event in the log's source, `written`.

    A key is active if an event of its own was known in time, and so would count in its history.
    """
    cutoffs = dates - log.table.known_after if log.table.known_after else dates
    active, firsts = [np.zeros(0, np.uint64)] * len(dates), []
    jobs = ((events, log.table, cutoffs, within) for events in log.frames(["_row", *log.table.key.values()]))
    for found, first in log.spread(_active_in, jobs):
        active = [_united(*both) for both in zip(active, found, strict=True)]
        firsts.append(first[["_key", "_known", "_row"]].assign(name=log.their_keys(first).array))
        if sum(map(len, active)) > MAX_ROWS:
            raise InputError(f"data.snapshots gives more than {MAX_ROWS:,} rows, the limit. {_FEWER}")
    first = pd.concat(firsts).sort_values(["_known", "_row"]).drop_duplicates("_key").sort_values("name")
    by_name = pd.Index(first["_key"])
    places = np.concatenate([np.sort(by_name.get_indexer(pd.Index(keys))) for keys in active])
    numbers = first["_row"].to_numpy()[places]
    rows = pd.DataFrame(
        {ours: written.cells(theirs, numbers) for ours, theirs in log.table.key.items()}, copy=False
    )
    as_of = pd.Series(np.repeat(dates.to_numpy("datetime64[us]"), [len(one) for one in active]))
    # On the log's own clock, so that no hours are held back for an unknown zone.
    is_zoned = any(Written.IN_UTC <= form <= Written.LOCAL_MIDNIGHT for form in log.forms)
    return rows.assign(**{AS_OF: as_of.dt.tz_localize("UTC") if is_zoned else as_of})


def _active_in(
    events: pd.DataFrame, table: RelatedContract, cutoffs: pd.Series, within: Span | None
) -> tuple[list[Digests], pd.DataFrame]:
    """The keys that these events make active on each date, and each key's first event."""
    timeline = Timeline(events, table)
    timeline.settle_ties()
    keys = np.arange(len(timeline.keys))
    starts, active = timeline.start(keys), []
    for at, cutoff in enumerate(microseconds(cutoffs)):
        opening = timeline.reach(keys, microseconds(cutoffs.iloc[[at]] - within)) if within else starts
        active.append(timeline.keys[timeline.reach(keys, cutoff) > opening])
    starts = starts[timeline.start(keys + 1) > starts]
    return active, events.iloc[timeline.order[starts]].assign(_known=timeline.known[starts])


def _united(held: Digests, more: Digests) -> Digests:
    """Of sorted keys. Partitions come in their order, so only the last that are `held` can recur."""
    settled = held.searchsorted(more[0]) if len(more) else len(held)
    return np.concatenate([held[:settled], np.union1d(held[settled:], more)])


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

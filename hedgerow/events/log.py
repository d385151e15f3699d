"""A related table as rows and labels are made from it: typed, and placed in time by history's own rules."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import starmap
from pathlib import Path

import numpy as np

from hedgerow.errors import InputError
from hedgerow.features.delivery import delivered_until
from hedgerow.features.event_table import Events, Spread
from hedgerow.features.related import Shelves, validate_related
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.data_spec import ColumnSpec, DataSpec
from hedgerow.tables.names import RESERVED, find
from hedgerow.tables.pieces import Scratch
from hedgerow.tables.raw_pieces import RawPieces


def read_log(
    name: str,
    snapshot: RawPieces,
    data: DataSpec,
    main: Contract,
    reads: Collection[str] = (),
    scratch: Path | None = None,
    spread: Spread = starmap,
) -> Events:
    """With the columns that it `reads`, even ignored ones. A slip in any other column loses no event."""
    asked, names = data.related[name], [one for one in snapshot.columns if one not in RESERVED]
    ignored = {find(one, names) for one in asked.ignore}
    declared = {found: rules for one, rules in asked.columns.items() if (found := find(one, names))}
    columns = dict.fromkeys(reads, ColumnSpec())
    columns |= {one: rules for one, rules in declared.items() if one in reads or one not in ignored}
    unread = tuple(one for one in names if one not in columns)
    narrow = asked.model_copy(update={"ignore": unread, "columns": columns})
    data, shelf = data.model_copy(update={"related": {name: narrow}}), Scratch(scratch)
    events = validate_related(name, snapshot, data, main, None, Shelves(shelf, shelf)).events
    log = replace(events, spread=spread).timed(asked)
    if log.known_days.empty:
        raise InputError(f'No row of "{name}" has both a key and a time. Check data.related.{name}.')
    return log


def complete_until(log: Events) -> datetime:
    """Events from here on may still be on their way."""
    until = delivered_until(log.days)
    assert until
    return until - log.table.known_after if log.table.known_after else until


def lags_behind(log: Events, date: datetime) -> bool:
    """Whether the log falls silent before `date`, for longer than it ever did in its last year."""
    until = complete_until(log)
    days = log.days.index.to_numpy(np.int64).view("datetime64[D]")
    days = days[(days <= np.datetime64(until)) & (days > np.datetime64(until - timedelta(days=400)))]
    longest = int(np.diff(days.view(np.int64)).max(initial=1))
    needed = date - log.table.known_after if log.table.known_after else date
    delivered = until + log.table.known_after if log.table.known_after else until
    return needed - delivered > timedelta(days=longest + 1)

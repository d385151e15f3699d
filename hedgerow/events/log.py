"""A related table as rows and labels are made from it: typed, and placed in time by history's own rules."""

from collections.abc import Collection
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from hedgerow.errors import InputError
from hedgerow.features.delivery import delivered_until
from hedgerow.features.known import with_timing
from hedgerow.features.related import validate_related
from hedgerow.features.timeline import Timeline
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.data_spec import ColumnSpec, DataSpec
from hedgerow.tables.names import RESERVED, find


def read_log(
    name: str, snapshot: pd.DataFrame, data: DataSpec, main: Contract, reads: Collection[str] = ()
) -> Timeline:
    """With the columns that it `reads`, even ignored ones. A slip in any other column loses no event."""
    asked, names = data.related[name], [one for one in snapshot.columns if one not in RESERVED]
    ignored = {find(one, names) for one in asked.ignore}
    declared = {found: rules for one, rules in asked.columns.items() if (found := find(one, names))}
    columns = dict.fromkeys(reads, ColumnSpec())
    columns |= {one: rules for one, rules in declared.items() if one in reads or one not in ignored}
    unread = tuple(one for one in names if one not in columns)
    narrow = asked.model_copy(update={"ignore": unread, "columns": columns})
    typed = validate_related(name, snapshot, data.model_copy(update={"related": {name: narrow}}), main, None)
    log = Timeline(typed.rows, with_timing(typed.contract, asked, typed.rows, main), main)
    if not len(log.order):
        raise InputError(f'No row of "{name}" has both a key and a time. Check data.related.{name}.')
    return log


def complete_until(log: Timeline) -> datetime:
    """Events from here on may still be on their way."""
    until = delivered_until(log.rows[log.table.time])
    assert until
    return until - log.table.known_after if log.table.known_after else until


def lags_behind(log: Timeline, date: datetime) -> bool:
    """Whether the log falls silent before `date`, for longer than it ever did in its last year."""
    until = complete_until(log)
    days = np.unique(log.rows[log.table.time].dropna().to_numpy("datetime64[D]"))
    days = days[(days <= np.datetime64(until)) & (days > np.datetime64(until - timedelta(days=400)))]
    longest = int(np.diff(days.view(np.int64)).max(initial=1))
    needed = date - log.table.known_after if log.table.known_after else date
    delivered = until + log.table.known_after if log.table.known_after else until
    return needed - delivered > timedelta(days=longest + 1)

"""Whether a related table looks broken: in its new rows' values, or as stale, doubled or cut off from ours.

Its rows are tried, and not the features made of them, which move with the calendar and dilute a bad week.
"""

from collections.abc import Collection, Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from hedgerow.features.event_table import Events
from hedgerow.features.few_keys import FEWEST_JUDGED
from hedgerow.features.known import DAY, microseconds
from hedgerow.holdout.hashing import mix, row_digests
from hedgerow.holdout.memory import positions
from hedgerow.learners.interface import Flags, Ints
from hedgerow.review.feed import CHANCE, LATEST_ROWS, MOST_ROWS, Break, UsualRows, spread_over, tails_of
from hedgerow.review.rhythm import Rhythm, silence
from hedgerow.review.symptoms import chance_of
from hedgerow.schemas.problem import Input
from hedgerow.tables.pieces import stacked
from hedgerow.text import counted, percent

_DOUBLED = 0.25
"""A table that is loaded twice has one half."""
_MOST_CELLS = 2**23


class UsualHistory:
    """A related table while it was sound, and our `rows` of that time, oldest first."""

    def __init__(self, name: str, events: Events, rows: pd.DataFrame, columns: Collection[str]) -> None:
        """Only the values of `columns` are tried."""
        self._name, self._events, self._rows, self._columns = name, events, rows, columns

    def breaks_since(self, today: Events, rows: pd.DataFrame, moment: str | None) -> Iterator[Break]:
        """Of a later run's whole table, `placed`. Each delivery is tried alone, and so are the old rows."""
        is_new = positions(rows["_key"], self._rows["_key"]) < 0
        if moment:
            is_new |= (rows[moment] > self._rows[moment].max()).to_numpy()
        for run, delivery in rows[is_new].groupby("_delivery"):
            yield from self._absent(
                today, delivery, f"the {counted(len(delivery), 'row')} that run {run} first saw"
            )
        if len(old := rows[~is_new].tail(LATEST_ROWS)):
            yield from self._absent(today, old, "the latest rows that the champion had")
        yield from self._in_new_rows(today, rows)

    def breaks(self, today: Events, rows: pd.DataFrame, which: str) -> Iterator[Break]:
        """In what these `rows` of ours, which `which` names, know of the table as it is `today`."""
        if rows.empty:
            return
        is_many = today.own_keys(rows).nunique() >= FEWEST_JUDGED
        for one in (*self._absent(today, rows, which), *self._in_new_rows(today, rows)):
            yield one._replace(is_clear=one.is_clear and is_many)

    def _absent(self, today: Events, rows: pd.DataFrame, which: str) -> list[Break]:
        return [*self._stale(today, rows, which), *self._lost(today, rows, which)]

    def _stale(self, today: Events, rows: pd.DataFrame, which: str) -> Iterator[Break]:
        if not today.table.time:
            return
        if found := silence(_rhythm(today), _due(today, rows), *self._timing):
            phrase = (
                f"has next to no rows from the {counted(found.days, 'day')} before the later ones, "
                "as if it had not been refreshed"
            )
            yield Break(self._name, which, phrase, found.is_clear)

    def _lost(self, today: Events, rows: pd.DataFrame, which: str) -> Iterator[Break]:
        now, before = today.matched(rows), self._matched_when(rows)
        chance = chance_of(int((~now).sum()), len(now), int((~before).sum()), len(before))
        if now.mean() < 2 / 3 * before.mean() and chance < CHANCE:
            # Where many have no history anyway, a batch may hold just those.
            is_clear = (before.mean() >= 0.9 and now.mean() < 0.5) or today.respelled(rows) > len(rows) / 4
            phrase = f"has a match for {percent(now.mean())} of them, from {percent(before.mean())}"
            yield Break(self._name, which, phrase, bool(is_clear))

    def _in_new_rows(self, today: Events, rows: pd.DataFrame) -> Iterator[Break]:
        theirs, share = self._events, _share(today)
        kinds = {name: today.table.columns[name].type for name in _value_columns(today)}
        shared = [
            name for name in _value_columns(theirs) if kinds.get(name) == theirs.table.columns[name].type
        ]
        seen, compared = _seen(today, rows), [*shared, "_group"]
        digests = pd.Series(row_digests(seen, compared))
        turn = digests.groupby(digests).cumcount().to_numpy()
        distinct = pd.Index(digests.unique())
        had, keys = np.zeros(len(distinct), np.int64), np.sort(seen["_group"].unique())
        for old in theirs.frames(shared, keys):
            old = _thinned(old, theirs, share)
            found = distinct.get_indexer(pd.Index(row_digests(old[old["_group"].isin(keys)], compared)))
            had += np.bincount(found[found >= 0], minlength=len(had))
        if not (is_new := turn >= had[distinct.get_indexer(pd.Index(digests))]).any():
            return
        count = counted(int(is_new.sum()), "new row" if share == 1 else "sampled new row")
        which = f'the {count} of "{self._name}"'
        yield from self._doubled(turn[is_new] > 0, compared, which)
        for one in self._values.breaks(seen.loc[is_new, compared], which):
            yield one._replace(column=f"{self._name}.{one.column}")

    def _doubled(self, is_copy: Flags, columns: list[str], which: str) -> Iterator[Break]:
        usual = self._seen.tail(MOST_ROWS).duplicated(columns).to_numpy()
        for size in (len(is_copy), *tails_of(len(is_copy))) if len(usual) else ():
            copies = int(is_copy[-size:].sum())
            if (
                copies / size >= _DOUBLED + 2 * usual.mean()
                and chance_of(copies, size, int(usual.sum()), len(usual)) < CHANCE
            ):
                phrase = (
                    f"repeats another row in {percent(copies / size)} of them, from {percent(usual.mean())}, "
                    "as if it had been loaded twice"
                )
                rows = which if size == len(is_copy) else f"the last {size:,} of {which}"
                yield Break(self._name, rows, phrase, is_clear=True)
                return

    def _matched_when(self, rows: pd.DataFrame) -> Flags:
        """History builds up, so rows of an earlier time are held against ours of that time."""
        if self._events.table.time:
            ours, theirs = self._timing[1], _due(self._events, rows)
            if theirs.min() < ours[-LATEST_ROWS:].min():
                until = np.flatnonzero(ours <= max(theirs.max(), ours.min()))
                alike = np.union1d(until[ours[until] >= theirs.min()], until[-FEWEST_JUDGED:])
                return self._events.matched(self._rows.iloc[alike[spread_over(len(alike), LATEST_ROWS)]])
        return self._matched

    @cached_property
    def _timing(self) -> tuple[Rhythm, Ints]:
        return _rhythm(self._events), _due(self._events, self._rows)

    @cached_property
    def _matched(self) -> Flags:
        return self._events.matched(self._rows.tail(LATEST_ROWS))

    @cached_property
    def _seen(self) -> pd.DataFrame:
        return _seen(self._events, self._rows)

    @cached_property
    def _values(self) -> UsualRows:
        columns = self._events.table.columns
        return UsualRows(self._seen, [Input(name=name, type=columns[name].type) for name in self._columns])


def _value_columns(events: Events) -> list[str]:
    table = events.table
    return [
        name for name in table.columns if name in events.pieces.columns and name not in table.key.values()
    ]


def _share(events: Events) -> float:
    """Of a long table's rows, how many are tried."""
    return min(_MOST_CELLS / max(len(events) * len(events.pieces.columns), 1), 1)


def _thinned(rows: pd.DataFrame, events: Events, share: float) -> pd.DataFrame:
    """With their key as `_group`. Chosen by key and time, so that a row and its copies are, in every run."""
    if share < 1:
        times = microseconds(rows[events.table.time]).view(np.uint64) if events.table.time else np.uint64(0)
        rows = rows[mix(mix(rows["_key"].to_numpy()) ^ times) < np.uint64(share * 2.0**64)]
    return rows.rename(columns={"_key": "_group"})


def _seen(events: Events, rows: pd.DataFrame) -> pd.DataFrame:
    """The related rows that ours knew, oldest first."""
    known = events.seen(events.asking(rows), ["_row", *_value_columns(events)])
    seen = stacked([_thinned(some, events, _share(events)) for some in known])
    return seen.sort_values(["_known", "_row"], ignore_index=True)


def _rhythm(events: Events) -> Rhythm:
    return Rhythm(events.known_days.index.to_numpy(), events.known_days["size"].to_numpy())


def _due(events: Events, rows: pd.DataFrame) -> Ints:
    """The day up to which each of our rows may read the table."""
    return microseconds(events.moments(rows)[1]) // DAY

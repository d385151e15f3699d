"""Whether a related table looks broken: in its new rows' values, or as stale, doubled or cut off from ours.

Its rows are tried, and not the features made of them, which move with the calendar and dilute a bad week.
"""

from collections.abc import Collection, Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from hedgerow.features.aggregates import Lookup
from hedgerow.features.known import DAY, microseconds
from hedgerow.features.timeline import Timeline, respelled
from hedgerow.holdout.hashing import row_digests
from hedgerow.holdout.memory import positions
from hedgerow.learners.interface import Flags, Ints
from hedgerow.review.batch import FEWEST_ROWS
from hedgerow.review.feed import CHANCE, LATEST_ROWS, MOST_ROWS, Break, UsualRows, tails_of
from hedgerow.review.rhythm import Rhythm, silence
from hedgerow.review.symptoms import chance_of
from hedgerow.schemas.problem import Input
from hedgerow.text import counted, percent

_DOUBLED = 0.25
"""A table that is loaded twice has one half."""


class UsualHistory:
    """A related table while it was sound, and our `rows` of that time, oldest first."""

    def __init__(self, name: str, timeline: Timeline, rows: pd.DataFrame, columns: Collection[str]) -> None:
        """Only the values of `columns` are tried."""
        self._name, self._timeline, self._rows, self._columns = name, timeline, rows, columns

    def breaks_since(self, today: Timeline, rows: pd.DataFrame, moment: str | None) -> Iterator[Break]:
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
        yield from self._in_new_rows(Lookup(today, rows))

    def breaks(self, today: Timeline, rows: pd.DataFrame, which: str) -> Iterator[Break]:
        """In what these `rows` of ours, which `which` names, know of the table as it is `today`."""
        if rows.empty:
            return
        is_many = len(today.own_keys(rows)[1]) >= FEWEST_ROWS
        for one in (*self._absent(today, rows, which), *self._in_new_rows(Lookup(today, rows))):
            yield one._replace(is_clear=one.is_clear and is_many)

    def _absent(self, today: Timeline, rows: pd.DataFrame, which: str) -> list[Break]:
        return [*self._stale(today, rows, which), *self._lost(Lookup(today, rows), rows, which)]

    def _stale(self, today: Timeline, rows: pd.DataFrame, which: str) -> Iterator[Break]:
        if not today.table.time:
            return
        if found := silence(_rhythm(today), _due(today, rows), *self._timing):
            phrase = (
                f"has next to no rows from the {counted(found.days, 'day')} before the later ones, "
                "as if it had not been refreshed"
            )
            yield Break(self._name, which, phrase, found.is_clear)

    def _lost(self, lookup: Lookup, rows: pd.DataFrame, which: str) -> Iterator[Break]:
        now, before = lookup.matched, self._lookup.matched[-LATEST_ROWS:]
        chance = chance_of(int((~now).sum()), len(now), int((~before).sum()), len(before))
        if now.mean() < 2 / 3 * before.mean() and chance < CHANCE:
            # Where many have no history anyway, a batch may hold just those.
            is_clear = (before.mean() >= 0.9 and now.mean() < 0.5) or respelled(lookup.timeline, rows) > len(
                rows
            ) / 4
            phrase = f"has a match for {percent(now.mean())} of them, from {percent(before.mean())}"
            yield Break(self._name, which, phrase, bool(is_clear))

    def _in_new_rows(self, lookup: Lookup) -> Iterator[Break]:
        theirs, ours = self._timeline, lookup.timeline
        shared = [
            name
            for name, column in theirs.table.columns.items()
            if name in theirs.rows and name in ours.rows and ours.table.columns[name].type == column.type
        ]
        seen = _seen(lookup)
        digests = pd.Series(row_digests(seen, shared))
        turn = digests.groupby(digests).cumcount().to_numpy()
        known = pd.Series(row_digests(theirs.rows, shared)).value_counts()
        is_new = turn >= known.reindex(digests, fill_value=0).to_numpy()
        if not is_new.any():
            return
        which = f'the {counted(int(is_new.sum()), "new row")} of "{self._name}"'
        yield from self._doubled(turn[is_new] > 0, shared, which)
        for one in self._values.breaks(seen.loc[is_new, [*shared, "_group"]], which):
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

    @cached_property
    def _timing(self) -> tuple[Rhythm, Ints]:
        return _rhythm(self._timeline), _due(self._timeline, self._rows)

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(self._timeline, self._rows)

    @cached_property
    def _seen(self) -> pd.DataFrame:
        return _seen(self._lookup)

    @cached_property
    def _values(self) -> UsualRows:
        columns = self._timeline.table.columns
        return UsualRows(self._seen, [Input(name=name, type=columns[name].type) for name in self._columns])


def _seen(lookup: Lookup) -> pd.DataFrame:
    """The related rows that ours knew, oldest first, with their key as `_group`."""
    timeline, places = lookup.timeline, lookup.seen()
    places = places[np.lexsort((timeline.order[places], timeline.known[places]))]
    rows = timeline.rows.iloc[timeline.order[places]].reset_index(drop=True)
    return rows.assign(_group=row_digests(rows, list(timeline.table.key.values())))


def _rhythm(timeline: Timeline) -> Rhythm:
    return Rhythm.of(timeline.known // DAY)


def _due(timeline: Timeline, rows: pd.DataFrame) -> Ints:
    """The day up to which each of our rows may read the table."""
    return microseconds(timeline.moments(rows)[1]) // DAY

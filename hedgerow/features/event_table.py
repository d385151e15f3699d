"""A related table's typed rows, however many. Each question is put to one partition of them at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import starmap
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from hedgerow.features.delivery import by_day, merged_days
from hedgerow.features.keys import NO_KEY, digests_of, loosely, spelled_keys
from hedgerow.features.known import WRITTEN, Written, microseconds, tally_times, with_timing
from hedgerow.features.timeline import placed
from hedgerow.holdout.hashing import Digests
from hedgerow.learners.interface import Flags
from hedgerow.schemas.contract import Contract, RelatedContract
from hedgerow.schemas.data_spec import RelatedSpec
from hedgerow.tables.arrow_types import TEXT
from hedgerow.tables.pieces import Piece, Scratch, SortedPieces, writing

_MOST_CODED = 200
Spread = Callable[[Callable[..., Any], Iterable[tuple[Any, ...]]], Iterator[Any]]
"""As `itertools.starmap`, but perhaps on other machines."""


class Days(NamedTuple):
    written: pd.DataFrame
    known: pd.DataFrame


@dataclass(frozen=True)
class Events:
    pieces: SortedPieces
    """`_row`, `_key` (a digest), the typed columns that are not ignored, and WRITTEN, of every valid row."""
    table: RelatedContract
    main: Contract
    spread: Spread = starmap
    is_narrowed: bool = False
    """Whether it holds little more than the events of the rows that are to be scored."""
    all_days: Days | None = None
    """Then, those of the whole table, if they were read."""

    @classmethod
    def of(cls, pieces: Sequence[Piece], table: RelatedContract, main: Contract) -> Self:
        plain = [name for name, column in table.columns.items() if column.type == "text"]
        return cls(SortedPieces(pieces, "_key", [*plain, *table.key.values()]), table, main)

    @classmethod
    def stored(cls, paths: Sequence[Path], table: RelatedContract, main: Contract) -> Self:
        pieces = list(map(Piece, paths))
        with pieces[0].open() as file:
            if "_key" not in file.schema_arrow.names:  # Format 2 kept one file, in the source's order.
                pieces = [Scratch()(writing(keyed(file.read().to_pandas(), table, main), "_key"))]
        return cls.of(pieces, table, main)

    def __len__(self) -> int:
        return len(self.pieces)

    @property
    def placing(self) -> list[str]:
        """The columns that say whose an event is, and when it was known."""
        return [name for name in ("_key", self.table.time, WRITTEN) if name and name in self.pieces.columns]

    def frames(self, columns: Sequence[str] = (), keys: Digests | None = None) -> Iterator[pd.DataFrame]:
        """One at least. Given sorted `keys`, it skips the groups of rows that hold none of them."""
        groups = None if keys is None else self.pieces.holding(keys)
        for partition in [*self.pieces.partitions(groups)] or [[]]:
            yield self.pieces.read(partition, [*self.placing, *columns])

    def own_keys(self, rows: pd.DataFrame) -> pd.Series:
        """Of the main table's rows."""
        return spelled_keys(rows, list(self.table.key), [self.main.columns[name] for name in self.table.key])

    def their_keys(self, events: pd.DataFrame) -> pd.Series:
        return _their_keys(events, self.table, self.main)

    def moments(self, rows: pd.DataFrame) -> "tuple[pd.Series[Any], pd.Series[Any]]":
        """Each row's `as_of`, and the moment before which a related row must be known to count."""
        if not self.table.time:
            return (pd.Series(np.ones(len(rows), "datetime64[us]")),) * 2
        as_of = rows[self.main.moment].fillna(pd.Timestamp(0)).reset_index(drop=True)
        return as_of, as_of - self.table.known_after if self.table.known_after else as_of

    def asking(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Each row's `_key`, `as_of` and `cutoff`, with its place as the index.

        It is sorted by key and time, in which order searches are far quicker.
        """
        keys, (as_of, cutoff) = digests_of(self.own_keys(rows)), self.moments(rows)
        if self.table.time:
            keys[rows[self.main.moment].isna().to_numpy()] = NO_KEY
        asked = pd.DataFrame({"_key": keys, "as_of": as_of, "cutoff": cutoff})
        return asked.take(np.lexsort((microseconds(cutoff), keys)))

    def seen(self, asked: pd.DataFrame, columns: Sequence[str] = ()) -> Iterator[pd.DataFrame]:
        """The events that any of those `asking` knew, each with when it became known as `_known`."""
        last = asked.drop_duplicates("_key", keep="last")
        keys = pd.Index(last["_key"])
        cutoffs = np.append(microseconds(last["cutoff"]), np.iinfo(np.int64).min)
        for events in self.frames(columns, keys.to_numpy()):
            is_usable, known = placed(events, self.table)
            is_seen = is_usable & (known < cutoffs[keys.get_indexer(pd.Index(events["_key"]))])
            yield events.assign(_known=known)[is_seen]

    def matched(self, rows: pd.DataFrame) -> Flags:
        """Whether each of the main table's rows knew any event."""
        asked, found = self.asking(rows), np.zeros(len(rows), bool)
        keys, cutoffs = asked["_key"].to_numpy(), microseconds(asked["cutoff"])
        for events in self.frames(keys=keys):
            is_usable, known = placed(events, self.table)
            first = pd.Series(known[is_usable]).groupby(events["_key"].to_numpy()[is_usable]).min()
            if len(first):
                own = slice(keys.searchsorted(first.index[0]), keys.searchsorted(first.index[-1], "right"))
                at = first.index.to_numpy().searchsorted(keys[own])
                is_known = (first.index.to_numpy()[at] == keys[own]) & (first.to_numpy()[at] < cutoffs[own])
                found[asked.index[own][is_known]] = True
        return found

    def respelled(self, rows: pd.DataFrame) -> int:
        """How many rows match no key, but would if leading zeros, case and spaces did not count."""
        codes, distinct = self.own_keys(rows).factorize()
        ours, loose = pd.Index(digests_of(pd.Series(distinct))), digests_of(loosely(pd.Series(distinct)))
        loose_codes, loose_keys = pd.factorize(loose)
        is_found, is_alike = np.zeros((2, len(ours) + 1), bool)
        for events in self.frames(list(self.table.key.values())):
            events = events[np.diff(events["_key"], prepend=NO_KEY) != 0].drop_duplicates("_key")
            is_found[owners := ours.get_indexer(pd.Index(events["_key"]))] = True
            # A key of theirs that is also one of ours has an owner, and is no other's misspelling.
            strangers = digests_of(loosely(self.their_keys(events[owners < 0])))
            is_alike[pd.Index(loose_keys).get_indexer(pd.Index(strangers))] = True
        return int(np.append(~is_found[:-1] & is_alike[loose_codes], False)[codes].sum())

    def timed(self, asked: RelatedSpec, rows: pd.DataFrame | None = None) -> Self:
        """With what its times stand for, as all its events show or only those that these `rows` knew."""
        time = self.table.time
        assert time
        # Every midnight is taken for a day, so that nothing from a row's own day decides whether it is.
        cautious = replace(self, table=self.table.model_copy(update={"daily": True}))
        tally = pd.Series([], dtype=np.int64)
        for events in self.frames() if rows is None else cautious.seen(self.asking(rows)):
            tally = tally.add(tally_times(events[events[time].notna()], time), fill_value=0)
        return replace(self, table=with_timing(self.table, asked, tally, self.forms, self.main))

    @property
    def forms(self) -> set[Written]:
        """The ways in which its times are written."""
        forms: set[int] = set()
        for groups in self.pieces.partitions():
            events = self.pieces.read(groups, self.placing[1:])
            forms |= {*events[WRITTEN][events[self.table.time].notna()].unique().tolist()}
        return set(map(Written, forms))

    @cached_property
    def days(self) -> pd.DataFrame:
        """Its times as they are written, `by_day`."""
        if self.all_days:
            return self.all_days.written
        return merged_days(by_day(microseconds(one[self.table.time].dropna())) for one in self.frames())

    @cached_property
    def known_days(self) -> pd.DataFrame:
        """The moments at which the events that can match a row became known, `by_day`."""
        if self.all_days:
            return self.all_days.known
        each = (placed(events, self.table) for events in self.frames())
        return merged_days(by_day(known[is_usable]) for is_usable, known in each)


def keyed(rows: pd.DataFrame, table: RelatedContract, main: Contract) -> pa.Table:
    """Typed rows as they are stored."""
    columns = {"_key": pa.array(digests_of(_their_keys(rows, table, main)))}
    for name, values in rows.items():
        column = pa.array(values, from_pandas=True)
        # Each group of rows would list them all.
        has_many = values.dtype == "category" and not 0 < len(values.cat.categories) <= _MOST_CODED
        columns[str(name)] = column.cast(TEXT) if has_many else column
    return pa.table(columns)


def _their_keys(events: pd.DataFrame, table: RelatedContract, main: Contract) -> pd.Series:
    return spelled_keys(events, list(table.key.values()), [main.columns[name] for name in table.key])

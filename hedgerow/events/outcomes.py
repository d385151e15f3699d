"""Each row's label: `data.outcome.value` over its key's events in [as_of, as_of + within).

The timeline finds each window, as it does for history, and DuckDB computes the SQL over batches of them.
A range join would pair each row with all of its key's events.
"""

from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from hedgerow.errors import InputError
from hedgerow.features.derived import SEALED
from hedgerow.features.event_table import Events
from hedgerow.features.keys import NO_KEY, digests_of
from hedgerow.features.known import microseconds
from hedgerow.features.timeline import Timeline, placed
from hedgerow.holdout.periods import too_young
from hedgerow.learners.interface import Ints
from hedgerow.schemas.contract import RelatedContract
from hedgerow.schemas.data_spec import AS_OF, OutcomeSpec
from hedgerow.sql.expressions import column_name, parse_summary
from hedgerow.tables.arrow_types import TEXT
from hedgerow.tables.names import RESERVED, find, resolve
from hedgerow.tables.pieces import stacked

_KEY = "data.outcome.value"
_ADVICE = "It must give one value for a window's events, as in count(*) = 0 or coalesce(sum(amount), 0)."
_PAIRS_AT_ONCE = 1_000_000
_MOST_THREADS = 4
_DECIMALS = 9
"""The order in which a day's events are added changes a sum's last digits."""


@dataclass(frozen=True)
class Outcome:
    asked: OutcomeSpec
    sql: str
    """Over columns c0, c1 and so on, and as_of."""
    reads: tuple[str, ...]

    @classmethod
    def of(cls, asked: OutcomeSpec, header: Collection[str]) -> "Outcome":
        tree, reads = parse_summary(asked.value, _KEY), list[str]()
        names = [name for name in header if name not in RESERVED]
        for column in list(tree.find_all(exp.Column)):
            name = column_name(column)
            name = name if find(name, names) else name.removeprefix(f"{asked.of}.")
            if find(name, names) or not find(name, [AS_OF]):
                found = resolve(name, names, f"{_KEY}:", f'"{asked.of}"')
                reads += [] if found in reads else [found]
                column.replace(exp.column(f"c{reads.index(found)}"))
        return cls(asked, tree.sql("duckdb", comments=False), tuple(reads))

    def labels(self, log: Events, rows: pd.DataFrame, moment: str, until: datetime) -> pa.ChunkedArray:
        """Null for a row without a key or a date, and for one whose window is open after `until`."""
        as_of, keys = rows[moment].fillna(until).reset_index(drop=True), digests_of(log.own_keys(rows))
        is_known = (keys != NO_KEY) & ~too_young(as_of, self.asked.within, until)
        windows = pd.DataFrame({"_key": keys, "opens": as_of, "closes": as_of + self.asked.within})
        windows = windows[is_known].sort_values(["_key", "opens"])
        columns, none = [*log.placing, "_row", *self.reads], np.zeros(0, np.int64)
        found = [self._computed(self._read(log.pieces.read([], columns)), none, none, none.view("M8[us]"))]
        position, count = np.zeros(len(rows), np.int64), 1
        for places, values in log.spread(self._within, _jobs(log, windows, columns)):
            position[places] = np.arange(count, count + len(places))
            found, count = [*found, *values], count + len(places)
        return _plain(pa.chunked_array(found).take(pa.array(position, mask=~np.asarray(is_known))))

    def _read(self, events: pd.DataFrame) -> dict[str, pa.Array]:
        return {f"c{at}": pa.array(events[name], from_pandas=True) for at, name in enumerate(self.reads)}

    def _within(
        self, rows: pd.DataFrame, table: RelatedContract, windows: pd.DataFrame
    ) -> tuple[Ints, list[pa.Array]]:
        """The index of the windows that hold any of these events, which must be all of theirs, and values."""
        log = Timeline(rows, table)
        log.settle_ties()
        keys = log.find(windows["_key"].to_numpy())
        starts, ends = (log.reach(keys, microseconds(windows[edge])) for edge in ("opens", "closes"))
        eventful, events = np.flatnonzero(ends > starts), self._read(rows)
        sizes, moments = (ends - starts)[eventful], windows["opens"].to_numpy("datetime64[us]")

        def over(batch: tuple[int, int]) -> pa.Array:
            own, counts = eventful[slice(*batch)], sizes[slice(*batch)]
            place = np.repeat(np.arange(len(own)), counts)
            within = np.arange(len(place)) + np.repeat(starts[own] - counts.cumsum() + counts, counts)
            return self._computed(events, log.order[within], place, moments[own][place])

        cuts = np.flatnonzero(np.diff(sizes.cumsum() // _PAIRS_AT_ONCE, prepend=-1)).tolist()
        with ThreadPoolExecutor(min(pa.cpu_count(), _MOST_THREADS)) as pool:
            found = list(pool.map(over, pairwise([*cuts, len(eventful)])))
        return windows.index.to_numpy()[eventful], found

    def _computed(self, events: dict[str, pa.Array], taken: Ints, place: Ints, as_of: np.ndarray) -> pa.Array:
        """One value for each place. Of no events, the one value that SQL gives."""
        pairs = pa.table({"place": place, AS_OF: as_of, **{n: one.take(taken) for n, one in events.items()}})
        columns = (
            f"CAST({name} AS VARCHAR) COLLATE NOCASE AS {name}"
            if kind == TEXT or pa.types.is_dictionary(kind)
            else name
            for name, kind in zip(pairs.column_names, pairs.schema.types, strict=True)
        )
        grouped = "GROUP BY place ORDER BY place" if len(pairs) else ""
        try:
            # On one thread a window's events are read in order of time, so every run gives the same.
            with duckdb.connect(config={"threads": 1} | SEALED) as database:
                database.register("pairs", pairs)
                query = f"SELECT {self.sql} FROM (SELECT {', '.join(columns)} FROM pairs) {grouped}"
                values = database.sql(query).to_arrow_table().column(0).combine_chunks()
        except duckdb.Error as error:
            said = str(error).splitlines()[0][:200]
            for at, name in enumerate(self.reads):
                said = said.replace(f'"c{at}"', f'"{name}"')
            raise InputError(f"{_KEY} cannot be computed ({said}). {_ADVICE}") from None
        if not len(pairs) and len(values) != 1:
            raise InputError(f"{_KEY} does not sum up the events. {_ADVICE}")
        return values


def _jobs(log: Events, windows: pd.DataFrame, columns: list[str]) -> Iterator[tuple[Any, ...]]:
    """Windows with all their events, since SQL cannot be added up. A busy key's come a few at a time."""
    keys = windows["_key"].to_numpy()
    waiting = [windows.iloc[stretch.within(keys)] for stretch in log.pieces.stretches()]
    while waiting:
        if (some := waiting.pop()).empty:
            continue
        first, last = some["opens"].min(), some["opens"].max()
        # To divide windows that mostly overlap would spare little.
        may_divide = 2 * (last - first) > some["closes"].min() - first and last > first
        if (events := _events_in(log, some, columns, may_divide)) is None:
            is_early = some["opens"] <= first + (last - first) // 2
            waiting += [some[is_early], some[~is_early]]
        else:
            yield events, log.table, some
            del events


def _events_in(
    log: Events, windows: pd.DataFrame, columns: list[str], may_refuse: bool
) -> pd.DataFrame | None:
    spans = windows.groupby("_key").agg({"opens": "min", "closes": "max"})
    opens, closes = (np.append(microseconds(spans[edge]), 0) for edge in ("opens", "closes"))
    held, count = [], 0
    for events in log.frames(columns, spans.index.to_numpy()):
        (is_usable, known), own = placed(events, log.table), spans.index.get_indexer(pd.Index(events["_key"]))
        held.append(events[is_usable & (known >= opens[own]) & (known < closes[own])])
        if (count := count + len(held[-1])) > 2 * log.pieces.rows_at_once and may_refuse:
            return None
    return stacked(held)


def _plain(values: pa.ChunkedArray) -> pa.ChunkedArray:
    kind = values.type
    if pa.types.is_boolean(kind):
        return values
    if pa.types.is_string(kind) or kind == TEXT:
        return values.cast(TEXT)
    if not (pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)):
        raise InputError(f"{_KEY} must give a class, a count or an amount, and gives {kind}. Change it.")
    numbers = values.cast(pa.float64(), safe=False)
    return pc.if_else(pc.is_finite(numbers), pc.round(numbers, _DECIMALS), None)

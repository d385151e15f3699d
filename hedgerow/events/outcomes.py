"""Each row's label: `data.outcome.value` over its key's events in [as_of, as_of + within).

The timeline finds each window, as it does for history, and DuckDB computes the SQL over batches of them.
A range join would pair each row with all of its key's events.
"""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from hedgerow.errors import InputError
from hedgerow.features.derived import SEALED
from hedgerow.features.known import microseconds
from hedgerow.features.timeline import Timeline
from hedgerow.holdout.periods import too_young
from hedgerow.learners.interface import Ints
from hedgerow.schemas.data_spec import AS_OF, OutcomeSpec
from hedgerow.sql.expressions import column_name, parse_summary
from hedgerow.tables.arrow_types import TEXT
from hedgerow.tables.names import RESERVED, find, resolve

_KEY = "data.outcome.value"
_ADVICE = "It must give one value for a window's events, as in count(*) = 0 or coalesce(sum(amount), 0)."
_PAIRS_AT_ONCE = 2_000_000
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

    def labels(self, log: Timeline, rows: pd.DataFrame, moment: str, until: datetime) -> pa.ChunkedArray:
        """Null for a row without a key or a date, and for one whose window is open after `until`."""
        as_of, keys = rows[moment].fillna(until), log.find(rows)
        order = np.lexsort((microseconds(as_of), keys))  # Searches are far quicker in the timeline's order.
        starts, ends = np.empty((2, len(rows)), np.int64)
        for places, edge in ((starts, as_of), (ends, as_of + self.asked.within)):
            places[order] = log.reach(keys[order], microseconds(edge)[order])
        is_known = (log.own_keys(rows)[0] >= 0) & ~too_young(as_of, self.asked.within, until)
        eventful = order[(is_known & (ends > starts))[order]]
        sizes, moments = (ends - starts)[eventful], as_of.to_numpy("datetime64[us]")
        events = {f"c{at}": pa.array(log.rows[name], from_pandas=True) for at, name in enumerate(self.reads)}

        def over(batch: tuple[int, int]) -> pa.Array:
            own, counts = eventful[slice(*batch)], sizes[slice(*batch)]
            place = np.repeat(np.arange(len(own)), counts)
            within = np.arange(len(place)) + np.repeat(starts[own] - counts.cumsum() + counts, counts)
            return self._computed(events, log.order[within], place, moments[own][place])

        cuts = np.flatnonzero(np.diff(sizes.cumsum() // _PAIRS_AT_ONCE, prepend=-1)).tolist()
        with ThreadPoolExecutor(min(pa.cpu_count(), _MOST_THREADS)) as pool:
            of_none, *found = pool.map(over, [(0, 0), *pairwise([*cuts, len(eventful)])])
        position = np.zeros(len(rows), np.int64)
        position[eventful] = np.arange(1, len(eventful) + 1)
        return _plain(pa.chunked_array([of_none, *found]).take(pa.array(position, mask=~is_known)))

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

"""Of a long related table, reads only what a few rows that are to be scored need."""

import re
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hedgerow.features.delivery import by_day, merged_days
from hedgerow.features.event_table import Days
from hedgerow.features.keys import loosely, spelled_keys
from hedgerow.features.known import WRITTEN, how_written, known_at, microseconds
from hedgerow.schemas.contract import Contract, RelatedContract
from hedgerow.schemas.data_spec import Among, DataSpec, Query
from hedgerow.tables.arrow_types import Mask, mask
from hedgerow.tables.names import find
from hedgerow.tables.reading.files import SourceBlock
from hedgerow.tables.reading.sources import source_blocks
from hedgerow.tables.typing.cells import Cells, whole_numbers
from hedgerow.tables.typing.columns import dates_of
from hedgerow.tables.typing.forms import marks_of

MOST_ROWS = 20_000
FEWEST_JUDGED = 30
"""A smaller batch may be a few odd cases, and is never refused. For a larger one, scoring asks whether the
whole table is up to date, which takes all its times."""
SHORT_TABLE = 100_000
_EVIDENCE = 500
"""Rows of each block of text that are kept whoever's they are, to show its decimal mark."""


class FewKeys:
    """It goes by one column of the key, and keeps other spellings too, so that they can be reported."""

    def __init__(self, table: RelatedContract, main: Contract, ours: str, rows: pd.DataFrame) -> None:
        self._table, self._missing, self._column = table, main.missing, main.columns[ours]
        self._is_judged = len(rows) >= FEWEST_JUDGED
        spelled = loosely(spelled_keys(rows, [ours], [self._column]).dropna().drop_duplicates())
        if self._column.type == "number":
            spelled = spelled.str.removesuffix(".0")
        self._spelled = pa.array(spelled)
        numbers = {int(key or 0) for key in spelled if re.fullmatch("(-?[0-9]{1,19})?", key)}
        names = None if self._column.type == "number" else tuple(spelled)
        self._among = Among(table.key[ours], tuple(sorted(n for n in numbers if abs(n) < 2**63)), names)
        self._days: list[Days] = []
        self.is_narrowed = False

    @classmethod
    def of(cls, table: RelatedContract, main: Contract, rows: pd.DataFrame) -> "FewKeys | None":
        named = (ours for ours in table.key if main.columns[ours].type in ("category", "text"))
        whole = (
            ours
            for ours in table.key
            if main.columns[ours].type == "number"
            and not ((rows[ours] % 1 > 0) | (rows[ours].abs() >= 2**53)).any()
        )
        ours = next(chain(named, whole), None)
        return cls(table, main, ours, rows) if ours and len(rows) <= MOST_ROWS else None

    @property
    def days(self) -> Days | None:
        """Those of the whole table, if its times were read."""
        return Days(*map(merged_days, zip(*self._days, strict=True))) if self._days else None

    def blocks(self, data: DataSpec, folder: Path, frame: pd.DataFrame | None) -> Iterator[SourceBlock]:
        def read(among: Among | None) -> Generator[SourceBlock, None, None]:
            yield from source_blocks(data, folder, frame, in_pieces=True, among=among)

        if self._is_judged or not isinstance(data.source, Query):
            with closing(read(None)) as blocks:
                head = _head(blocks)
                self.is_narrowed = sum(len(block.table) for block in head) > SHORT_TABLE
                # Only Parquet can leave rows unread.
                if not self.is_narrowed or self._is_judged or head[0].separator or frame is not None:
                    yield from map(self._narrowed, chain(head, blocks)) if self.is_narrowed else head
                    return
        self.is_narrowed = True
        yield from map(self._narrowed, read(self._among))

    def _narrowed(self, block: SourceBlock) -> SourceBlock:
        names = block.table.column_names
        key, time = find(self._among.column, names), find(self._table.time or "", names)
        if self._is_judged and self._table.time and time:
            self._days.append(self._days_of(block.table[time]))
        kept = self._is_theirs(block.table[key]) if key else np.zeros(len(block.table), bool)
        if block.separator:
            kept = kept | (np.arange(len(kept)) < _EVIDENCE)
        return replace(block, table=block.table.filter(kept))

    def _is_theirs(self, column: pa.ChunkedArray) -> Mask:
        if column.type == pa.int64():
            return mask(pc.is_in(column, pa.array(self._among.numbers, pa.int64())))
        cells = Cells.of(column)
        if self._column.type == "number":
            return cells.by_row(np.isin(cells.numbers.values, self._among.numbers) | cells.numbers.two_ways)
        keys = pd.DataFrame({"key": whole_numbers(cells.text).to_pandas()})
        spelled = loosely(spelled_keys(keys, ["key"], [self._column]))
        return cells.by_row(mask(pc.is_in(pa.array(spelled), self._spelled)))

    def _days_of(self, written: pa.ChunkedArray) -> Days:
        time = self._table.time
        assert time
        column = self._table.columns[time]
        cells = Cells.of(written, (*self._missing, *column.missing))
        times = dates_of(cells, column)[cells.codes]
        forms = how_written(times, written, marks_of(cells, column), column.format)
        events = pd.DataFrame({time: times, WRITTEN: forms}).dropna()
        return Days(by_day(microseconds(events[time])), by_day(known_at(events, self._table)))


def _head(blocks: Iterator[SourceBlock]) -> list[SourceBlock]:
    """All of a short table, and otherwise more rows than one has."""
    head, rows = [], 0
    while rows <= SHORT_TABLE and (block := next(blocks, None)):
        head.append(block)
        rows += len(block.table)
    return head

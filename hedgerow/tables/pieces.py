"""A table of any length as Parquet pieces, of which only a few need to be in memory."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from hedgerow.learners.interface import Ints

PIECE_CELLS = 2**22
"""Sets the memory that a related table takes, and changes no value."""
_PIECES_AT_ONCE = 3
_GROUPS_IN_A_PIECE, _LEAST_GROUP = 64, 8
_HELD_BYTES = 2**25
LAST_DIGEST = 2**64 - 1
_NULLABLE = {pa.bool_(): pd.BooleanDtype()}


@dataclass(frozen=True)
class Piece:
    source: Path | pa.Buffer
    owner: object = None
    """What must live for as long as the file is read."""

    def open(self, coded: Collection[str] = ()) -> pyarrow.parquet.ParquetFile:
        return pyarrow.parquet.ParquetFile(self.source, pre_buffer=False, read_dictionary=list(coded) or None)


Write = Callable[[Path | pa.NativeFile], None]
Keep = Callable[[Write], Piece]


class Scratch:
    """Keeps the first pieces in memory, and the rest in a folder that goes when the last of them does."""

    def __init__(self, parent: Path | None = None) -> None:
        self._parent, self._held, self._count = parent, 0, 0

    def __call__(self, write: Write) -> Piece:
        if self._held < _HELD_BYTES:
            write(stream := pa.BufferOutputStream())
            self._held += stream.tell()
            return Piece(stream.getvalue())
        self._count += 1
        write(path := Path(self._folder.name, f"{self._count}.parquet"))
        return Piece(path, self._folder)

    @cached_property
    def _folder(self) -> TemporaryDirectory[str]:
        return TemporaryDirectory(prefix="hedgerow-", dir=self._parent)


def piece_rows(columns: int) -> int:
    return max(PIECE_CELLS // max(columns, 1), 1)


def writing(table: pa.Table, by: str | None = None) -> Write:
    """If it is to be sorted `by` a column of digests, in groups of rows that each say which they hold."""
    coded = [one.name for one in table.schema if pa.types.is_dictionary(one.type)]
    options: dict[str, object] = {"row_group_size": max(len(table), 1), "write_statistics": False}
    if by:
        # With the row's place in its last bits a digest is sorted many times faster, and nearly as well.
        last_bits = np.uint64(2 ** len(table).bit_length() - 1)
        places = np.sort(table[by].to_numpy() & ~last_bits | np.arange(len(table), dtype=np.uint64))
        table = table.take(places & last_bits)
        group = max(-(-len(table) // _GROUPS_IN_A_PIECE), PIECE_CELLS // 1_024, _LEAST_GROUP)
        options = {"row_group_size": group, "write_statistics": [by], "store_schema": False}
    return partial(
        pyarrow.parquet.write_table,
        table,
        compression="lz4",
        use_dictionary=coded,
        column_encoding={"_row": "DELTA_BINARY_PACKED"},
        write_batch_size=2**16,
        **options,
    )


class Group(NamedTuple):
    low: int
    high: int
    piece: int
    place: int
    rows: int


class Stretch(NamedTuple):
    """The digests from `low` to `high`, both included."""

    low: int
    high: int

    def within(self, digests: np.ndarray) -> slice:
        """Of sorted digests."""
        ends = digests.searchsorted(np.uint64(self.low)), digests.searchsorted(np.uint64(self.high), "right")
        return slice(*map(int, ends))


class SortedPieces:
    """Pieces that are each sorted `by` the same digests."""

    def __init__(self, pieces: Sequence[Piece], by: str, plain: Collection[str] = ()) -> None:
        """Text is read as categories, unless it is `plain`."""
        self._pieces, self._by, self.groups = pieces, by, list[Group]()
        for number, piece in enumerate(pieces):
            with piece.open() as file:
                facts, schema = file.metadata, file.schema_arrow
            for place in range(facts.num_row_groups):
                if rows := facts.row_group(place).num_rows:
                    held = facts.row_group(place).column(schema.get_field_index(by)).statistics
                    self.groups.append(Group(held.min, held.max, number, place, rows))
        self.groups.sort()
        self.columns: list[str] = schema.names
        self._coded = [one.name for one in schema if pa.types.is_string(one.type) and one.name not in plain]
        self.rows_at_once = _PIECES_AT_ONCE * piece_rows(len(self.columns))

    def __len__(self) -> int:
        return sum(group.rows for group in self.groups)

    def holding(self, digests: np.ndarray) -> list[Group]:
        """The groups that may hold any of these sorted digests."""
        lows, highs = (np.array([group[end] for group in self.groups], np.uint64) for end in (0, 1))
        is_held = digests.searchsorted(highs, "right") > digests.searchsorted(lows)
        return [self.groups[at] for at in np.flatnonzero(is_held)]

    def partitions(self, groups: Iterable[Group] | None = None) -> Iterator[list[Group]]:
        """Neighbouring groups, as many as fit in memory. A digest with very many rows fills several."""
        held, rows = list[Group](), 0
        for group in self.groups if groups is None else groups:
            if held and rows + group.rows > self.rows_at_once:
                yield held
                held, rows = [], 0
            held.append(group)
            rows += group.rows
        if held:
            yield held

    def stretches(self) -> list[Stretch]:
        """They divide no digest's rows, so one with very many makes its stretch longer than a partition."""
        lows = sorted({0, *[groups[0].low for groups in self.partitions()][1:]})
        return list(map(Stretch, lows, [*(low - 1 for low in lows[1:]), LAST_DIGEST]))

    def whole(self, stretch: Stretch, columns: Sequence[str]) -> pd.DataFrame:
        groups = [one for one in self.groups if one.low <= stretch.high and one.high >= stretch.low]
        frames = (self.read(some, [self._by, *columns]) for some in [*self.partitions(groups)] or [[]])
        return stacked(
            [rows[rows[self._by].between(np.uint64(stretch.low), np.uint64(stretch.high))] for rows in frames]
        )

    def read(self, groups: Iterable[Group], columns: Sequence[str]) -> pd.DataFrame:
        columns, places, tables = list(dict.fromkeys(columns)), dict[int, list[int]](), []
        for group in groups:
            places.setdefault(group.piece, []).append(group.place)
        for piece, own in sorted(places.items()) or [(0, [])]:
            with self._pieces[piece].open(self._coded) as file:
                tables.append(file.read_row_groups(sorted(own), columns, use_threads=False))
        rows: pd.DataFrame = pa.concat_tables(tables).to_pandas(
            types_mapper=_NULLABLE.get, split_blocks=True, use_threads=False
        )
        return rows


def stacked(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """As pd.concat, but categories stay categories."""
    if len(frames := [frame for frame in frames if len(frame)] or frames[:1]) == 1:
        return frames[0].reset_index(drop=True)
    columns = {
        name: pd.api.types.union_categoricals([one[name].cat.remove_unused_categories() for one in frames])
        if kind == "category"
        else pd.concat([one[name] for one in frames], ignore_index=True)
        for name, kind in frames[0].dtypes.items()
    }
    return pd.DataFrame(columns, copy=False)


def turns(sorted_values: np.ndarray) -> Ints:
    """Each value's place among its equals.

    >>> turns(np.array([4, 4, 7, 9, 9, 9])).tolist()
    [0, 1, 0, 0, 1, 2]
    """
    return np.arange(len(sorted_values)) - sorted_values.searchsorted(sorted_values)

"""The snapshot of a source of any length.

Its pieces are cut by counting rows, so a source that has grown at its end gives the same earlier pieces.
"""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hedgerow.learners.interface import Ints
from hedgerow.schemas.findings import Finding
from hedgerow.tables.arrow_types import CODED, TEXT, as_kind, common_kind, decoded, is_worth_coding, mask
from hedgerow.tables.names import RESERVED, UNNAMED, find, fold, name_columns
from hedgerow.tables.pieces import Keep, Piece, piece_rows, writing
from hedgerow.tables.reading.files import SourceBlock
from hedgerow.tables.reading.layout import SET_ASIDE
from hedgerow.tables.reading.sources import joined_blocks, layout_findings

SAMPLE_CELLS = 2**21
FIRST_ROWS = 20_000
_FIRST_OF_EACH = 200
"""Rows of each file, and values of each column."""
_ATTRS = b"PANDAS_ATTRS"
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class RawPieces:
    """Whatever the pieces' size, it gives the same columns, of the same types."""

    def __init__(self, pieces: Sequence[Piece], findings: Iterable[Finding] = ()) -> None:
        self.pieces, self.findings, self._sizes = pieces, tuple(findings), list[int]()
        spelled: dict[str, str] = {}
        held: dict[str, set[str]] = {}
        separators: dict[str, str | None] = {}
        for piece in pieces:
            with piece.open() as stored:
                schema = stored.schema_arrow
                self._sizes.append(stored.metadata.num_rows)
            spelled |= {fold(name): name for name in schema.names if fold(name) not in spelled}
            for file in json.loads(schema.metadata[_ATTRS])["files"]:
                own = (fold(name) for name in schema.names if name not in file["lacks"])
                held.setdefault(file["name"], set()).update(own)
                separators[file["name"]] = file["separator"]
        own_names = [name for name in spelled.values() if name not in RESERVED]
        name_columns(own_names, "The files together", None)
        self.columns = [*own_names, "_source", "_fault", "_row"]
        # A piece leaves out a column that has neither a name nor a value in it.
        named = [name for name in own_names if not name.startswith(UNNAMED)]
        self.files: list[dict[str, Any]] = [
            {"name": name, "separator": separator, "lacks": [c for c in named if fold(c) not in held[name]]}
            for name, separator in separators.items()
        ]

    @classmethod
    def of(cls, blocks: Iterable[SourceBlock], keep: Keep) -> "RawPieces":
        pieces, aside, names, done = [], [], dict[str, None](), 0
        for some in _in_pieces(blocks):
            table, attrs = joined_blocks(some, done)
            table = pa.table(list(map(_compact, table.columns)), names=table.column_names)
            pieces.append(keep(writing(table.replace_schema_metadata({_ATTRS: json.dumps(attrs)}))))
            faults = table.select(["_row", "_source", "_fault"])
            aside.append(faults.filter(pc.is_in(faults["_fault"], pa.array(SET_ASIDE, TEXT))).to_pandas())
            names |= dict.fromkeys(table.column_names)
            done += len(table)
        return cls(pieces, layout_findings(list(names), pd.concat(aside, ignore_index=True)))

    def __len__(self) -> int:
        return sum(self._sizes)

    def tables(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        for piece in self.pieces:
            yield self._conformed(_read(piece, columns or self.columns), self._surveyed[1])

    @property
    def sample(self) -> pa.Table:
        """All of a short table. Of a long one, rows from throughout it, from each file and in each column."""
        return self._surveyed[0]

    def cells(self, name: str, rows: Ints) -> Any:
        """Those of a column, by `_row`, as an array for a DataFrame."""
        name = find(name, self.columns) or name
        distinct, back = np.unique(rows, return_inverse=True)
        ends, found = np.cumsum(self._sizes), []
        for table, end in zip(self.tables([name]), ends, strict=True):
            places = distinct[(distinct > end - len(table)) & (distinct <= end)] - (end - len(table) + 1)
            found += decoded(table.take(places))[name].chunks
        values = pa.chunked_array(found, decoded(table[:0])[name].type).take(back)
        return values.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get).array

    @cached_property
    def _surveyed(self) -> tuple[pa.Table, dict[str, pa.DataType]]:
        share = max(SAMPLE_CELLS // (len(self.columns) - 3 or 1), FIRST_ROWS) / max(len(self), 1)
        taken, seen = [], Counter[tuple[str, str]]()
        witnesses: dict[str, list[pa.ChunkedArray]] = {name: [] for name in self.columns}
        for piece in self.pieces:
            table = _read(piece, self.columns)
            for name, found in witnesses.items():
                found.append(_witness(table[name]))
            taken.append(table if share >= 1 else decoded(table.filter(_is_sampled(table, share, seen))))
        kinds = {name: common_kind(found) for name, found in witnesses.items()}
        taken = [self._conformed(table, kinds) for table in taken]
        return taken[0] if len(taken) == 1 else pa.concat_tables(map(decoded, taken)), kinds

    @staticmethod
    def _conformed(table: pa.Table, kinds: dict[str, pa.DataType]) -> pa.Table:
        names = table.column_names
        return pa.table(
            [
                column if (column.type, kinds[name]) == (CODED, TEXT) else as_kind([column], kinds[name])
                for name, column in zip(names, table.columns, strict=True)
            ],
            names=names,
        )


def _in_pieces(blocks: Iterable[SourceBlock]) -> Iterator[list[SourceBlock]]:
    held, room, size = list[SourceBlock](), 0, 0
    for block in blocks:
        rest = block.table
        if not size:
            room = size = piece_rows(rest.num_columns - 1)
        while len(rest) > room:
            yield [*held, replace(block, table=rest[:room])] if room else held
            held, room, rest = [], size, rest[room:]
        held.append(replace(block, table=rest))
        room -= len(rest)
    yield held


def _compact(column: pa.ChunkedArray) -> pa.Array:
    values = column.combine_chunks()
    return values.dictionary_encode() if is_worth_coding(column) else values


def _read(piece: Piece, columns: Sequence[str]) -> pa.Table:
    with piece.open() as file:
        stored = {fold(name): name for name in file.schema_arrow.names}
        own = {name: stored[fold(name)] for name in columns if fold(name) in stored}
        table, gap = file.read(list(own.values()), use_threads=False), pa.nulls(file.metadata.num_rows, TEXT)

    def usual(name: str) -> pa.ChunkedArray | pa.Array:
        column = table[own[name]] if name in own else gap
        if pa.types.is_dictionary(column.type):
            return column.cast(TEXT if name == "_fault" else CODED)
        return column.cast(TEXT) if column.type in (pa.string(), pa.null()) else column

    return pa.table(list(map(usual, columns)), names=list(columns))


def _witness(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A value that asks as much of a type as the whole column does."""
    if column.null_count == len(column):
        return pa.chunked_array([], TEXT)
    if column.type in (TEXT, CODED):
        return pa.chunked_array([[""]], TEXT)
    return pa.chunked_array([pa.array([pc.max(pc.abs(column) if column.type == pa.int64() else column)])])


def _is_sampled(table: pa.Table, share: float, seen: Counter[tuple[str, str]]) -> np.ndarray:
    """By the rows' numbers and by counts in `seen`, so that the pieces' size decides nothing."""
    rows = table["_row"].to_numpy()
    chosen = (rows <= FIRST_ROWS) | (rows.astype(np.uint64) * _GOLDEN < np.uint64(share * 2.0**64))

    def take_first(of: tuple[str, str], among: pa.ChunkedArray) -> None:
        first = np.flatnonzero(mask(among.combine_chunks()))[: _FIRST_OF_EACH - seen[of]]
        chosen[first] = True
        seen[of] += len(first)

    for name in table.column_names:
        if seen["column", name] < _FIRST_OF_EACH:
            take_first(("column", name), table[name].is_valid())
    files, sources = pd.factorize(table["_source"].to_pandas())
    starts = np.searchsorted(files, np.arange(len(sources) + 1))
    for source, start, end in zip(sources, starts, starts[1:], strict=False):
        chosen[start : min(end, start + max(_FIRST_OF_EACH - seen["file", source], 0))] = True
        seen["file", source] += end - start
    return np.asarray(chosen)

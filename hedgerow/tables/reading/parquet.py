"""Reads a Parquet file, with the columns that are kept outside its data: a counted index, and partitions."""

from collections.abc import Iterator
from pathlib import PurePath
from typing import IO
from urllib.parse import unquote

import numpy as np
import pandas.core.arrays.arrow.extension_types  # noqa: F401  # Or Arrow reads a period as its ordinal.
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from hedgerow.limits import BATCH_CELLS, check_rows, check_unpacked
from hedgerow.schemas.data_spec import Among
from hedgerow.tables.arrow_types import TEXT, as_text, simplified
from hedgerow.tables.names import find, fold, name_columns
from hedgerow.tables.reading.layout import Request

_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def count_rows(stream: IO[bytes]) -> int:
    return int(pyarrow.parquet.read_metadata(stream).num_rows)


def read_parquet(stream: IO[bytes], name: str, size: int, request: Request) -> Iterator[pa.Table]:
    coded = _check_size(pyarrow.parquet.ParquetFile(stream).metadata, name, size, request)
    # In nanoseconds, the default, the old encoding of timestamps wraps round after the year 2262.
    file = pyarrow.parquet.ParquetFile(
        stream, pre_buffer=False, coerce_int96_timestamp_unit="us", read_dictionary=coded
    )
    stored = file.schema_arrow.names
    outside = _counted_index(file) | _partitions(name)
    header = [*stored, *(column for column in outside if fold(column) not in map(fold, stored))]
    # pandas stores an unnamed index under this name.
    names = {
        header[at]: column
        for at, column in name_columns(header, name, request.only).items()
        if not column.startswith("__index_level_")
    }
    wanted = [column for column in stored if column in names]
    groups = _groups_with(file, request.among) if request.among and not _counted_index(file) else None
    batches = file.iter_batches(BATCH_CELLS // max(len(names), 1), groups, columns=wanted)
    done = spelled_out = 0
    is_empty = not file.metadata.num_rows or groups == []
    for batch in [pa.RecordBatch.from_pylist([], file.schema_arrow)] if is_empty else batches:
        held = {column: batch[column] for column in wanted}
        for column in (one for one in held.values() if pa.types.is_dictionary(one.type)):
            lengths = pc.binary_length(as_text(simplified(column.dictionary)))
            spelled_out += pc.sum(lengths.take(column.indices)).as_py() or 0
        check_unpacked(name, spelled_out, size)
        held |= {column: _rows(outside[column], done, len(batch)) for column in names.keys() - held.keys()}
        columns = {column: simplified(held[key]) for key, column in names.items()}
        done += len(batch)
        yield pa.table({**columns, "_fault": pa.nulls(len(batch), TEXT)})


def _groups_with(file: pyarrow.parquet.ParquetFile, among: Among) -> list[int] | None:
    """The groups of rows whose least and greatest numbers have a wanted one between them."""
    facts, name = file.metadata, find(among.column, file.schema_arrow.names)
    if name is None or not pa.types.is_integer(file.schema_arrow.field(name).type):
        return None
    at = [facts.schema.column(at).path for at in range(facts.num_columns)].index(name)
    ranges = (facts.row_group(group).column(at).statistics for group in range(facts.num_row_groups))
    return [
        group
        for group, held in enumerate(ranges)
        if not (held and held.has_min_max) or any(held.min <= number <= held.max for number in among.numbers)
    ]


def _check_size(facts: pyarrow.parquet.FileMetaData, name: str, size: int, request: Request) -> list[int]:
    """Gives the columns of text that may stand for far more than they take, and so must be read as codes."""
    if request.is_held_whole:
        check_rows(name, facts.num_rows)
    groups = [facts.row_group(at) for at in range(facts.num_row_groups)]
    check_unpacked(
        name, max(sum(one.total_byte_size for one in groups), facts.num_rows * facts.num_columns), size
    )
    return [
        at
        for at in range(facts.num_columns)
        if facts.schema.column(at).physical_type == "BYTE_ARRAY"
        and "." not in facts.schema.column(at).path
        and sum(one.column(at).total_compressed_size for one in groups) < max(2 * facts.num_rows, 2**21)
    ]


def _counted_index(file: pyarrow.parquet.ParquetFile) -> dict[str, range]:
    """Of an index that counts in even steps, pandas stores only the ends."""
    levels = (file.schema_arrow.pandas_metadata or {}).get("index_columns", ())
    named = [level for level in levels if isinstance(level, dict) and level["name"] is not None]
    counted = {str(level["name"]): range(level["start"], level["stop"], level["step"]) for level in named}
    return {name: values for name, values in counted.items() if len(values) == file.metadata.num_rows}


def _partitions(path: str) -> dict[str, str | None]:
    """
    >>> _partitions("year=2024/city=New%20York/part-0.parquet")
    {'year': '2024', 'city': 'New York'}
    """
    pairs = (folder.split("=", 1) for folder in PurePath(path).parent.parts if "=" in folder)
    return {unquote(key): None if value == _NO_PARTITION else unquote(value) for key, value in pairs}


def _rows(column: range | str | None, start: int, count: int) -> pa.Array:
    if isinstance(column, range):
        return pa.array(column.start + column.step * np.arange(start, start + count))
    return pa.repeat(pa.scalar(column, TEXT), count)

"""Reads a Parquet file, with the columns that are kept outside its data: a counted index, and partitions."""

from collections.abc import Iterator
from pathlib import PurePath
from typing import IO
from urllib.parse import unquote

import numpy as np
import pandas.core.arrays.arrow.extension_types  # noqa: F401  # Or Arrow reads a period as its ordinal.
import pyarrow as pa
import pyarrow.parquet

from hedgerow.limits import BATCH_CELLS
from hedgerow.tables.arrow_types import TEXT, simplified
from hedgerow.tables.names import fold, name_columns
from hedgerow.tables.reading.layout import Request

_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def read_parquet(stream: IO[bytes], name: str, request: Request) -> Iterator[pa.Table]:
    # In nanoseconds, the default, the old encoding of timestamps wraps round after the year 2262.
    file = pyarrow.parquet.ParquetFile(stream, pre_buffer=False, coerce_int96_timestamp_unit="us")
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
    batches = file.iter_batches(BATCH_CELLS // max(len(names), 1), columns=wanted)
    done = 0
    for batch in batches if file.metadata.num_rows else [file.read()]:
        held = {column: batch[column] for column in wanted}
        held |= {column: _rows(outside[column], done, len(batch)) for column in names.keys() - held.keys()}
        columns = {column: simplified(held[key]) for key, column in names.items()}
        done += len(batch)
        yield pa.table({**columns, "_fault": pa.nulls(len(batch), TEXT)})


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

"""Takes a snapshot of a source as it is written, before any typing."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hedgerow.errors import InputError
from hedgerow.limits import check_rows
from hedgerow.schemas.data_spec import DataSpec
from hedgerow.schemas.findings import Finding
from hedgerow.tables.arrow_types import TEXT, is_worth_coding, joined
from hedgerow.tables.names import UNNAMED, fold, name_columns, tidy
from hedgerow.tables.reading.files import SourceBlock, read_blocks
from hedgerow.tables.reading.layout import SET_ASIDE, Request
from hedgerow.tables.reading.room import within_memory
from hedgerow.text import quoted_list

_NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}


@dataclass(frozen=True)
class Snapshot:
    frame: pd.DataFrame
    """The source's columns, `_row`, `_source` and `_fault`. Text that repeats is held as a category.

    `attrs["files"]` gives each file's `name`, its `separator` (None for a typed format) and the columns
    that it `lacks`. `attrs["headers"]` is JSON of each name as it was last written, by its fold.
    """
    findings: tuple[Finding, ...]


def read_source(data: DataSpec, folder: Path, frame: pd.DataFrame | None = None) -> Snapshot:
    """Reads `frame` if one is given, else `data.source`, whose paths start from `folder`."""
    table, attrs = joined_blocks(_gathered(within_memory(source_blocks(data, folder, frame))))
    snapshot = table.drop_columns("_row").to_pandas(types_mapper=_NULLABLE.get)
    snapshot = pd.concat([snapshot, table.select(["_row"]).to_pandas()], axis=1)
    snapshot.attrs = attrs
    return Snapshot(snapshot, tuple(layout_findings(list(snapshot.columns), snapshot)))


def source_blocks(
    data: DataSpec, folder: Path, frame: pd.DataFrame | None = None, **how: Any
) -> Iterator[SourceBlock]:
    """`how` has further fields of a `Request`."""
    source = (data.source or None) if frame is None else frame
    if source is None:
        raise InputError("data.source is missing. Give a path, a glob, a URL or a query.")
    return read_blocks(source, folder, Request(data.read, {fold(data.target)}, **how))


def joined_blocks(batches: list[SourceBlock], rows_before: int = 0) -> tuple[pa.Table, dict[str, Any]]:
    """A snapshot's columns and its `attrs`."""
    columns = _columns(batches)
    faults = columns.pop("_fault")
    name_columns(list(columns), "The files together", None)
    positions = {name: at for at, name in enumerate(dict.fromkeys(batch.source for batch in batches))}
    files = np.repeat([positions[batch.source] for batch in batches], [len(batch.table) for batch in batches])
    sources = pa.DictionaryArray.from_arrays(files, pa.array(positions, TEXT))
    rows = np.arange(rows_before + 1, rows_before + len(files) + 1)
    held: dict[str, set[str]] = {}
    for batch in batches:
        held.setdefault(batch.source, set()).update(map(fold, batch.table.column_names))
    attrs = {
        "files": [
            {"name": name, "separator": separator, "lacks": [c for c in columns if fold(c) not in held[name]]}
            for name, separator in {batch.source: batch.separator for batch in batches}.items()
        ],
        # As one string, since pandas copies `attrs` whenever a column is taken.
        "headers": json.dumps({fold(name): name for b in batches for name in b.table.column_names}),
    }
    return pa.table(columns | {"_source": sources, "_fault": faults, "_row": rows}), attrs


def _gathered(batches: Iterator[SourceBlock]) -> list[SourceBlock]:
    """With text that repeats as categories, coded while the next batch is read, to save time and memory."""
    coded: dict[str, bool] = {}

    def compacted(batch: SourceBlock) -> SourceBlock:
        columns = dict(zip(batch.table.column_names, batch.table.columns, strict=True))
        for name, column in columns.items():
            if column.type == TEXT and len(column) and not name.startswith(("_fault", UNNAMED)):
                if fold(name) not in coded:
                    coded[fold(name)] = is_worth_coding(column)
                columns[name] = column.dictionary_encode() if coded[fold(name)] else column
        return replace(batch, table=pa.table(columns))

    pending, rows = [], 0
    with ThreadPoolExecutor(1) as pool:
        for batch in batches:
            pending.append(pool.submit(compacted, batch))
            rows += len(batch.table)
            check_rows(batch.source, rows)
    return [future.result() for future in pending]


def _columns(batches: list[SourceBlock]) -> dict[str, pa.ChunkedArray]:
    """Matched by name, under their first spelling, without those that have neither name nor values."""
    spelled: dict[str, str] = {}
    pieces: dict[str, dict[int, pa.ChunkedArray]] = {}
    for at, batch in enumerate(batches):
        for name, column in zip(batch.table.column_names, batch.table.columns, strict=True):
            pieces.setdefault(spelled.setdefault(fold(name), tidy(name)), {})[at] = column
    gaps = [pa.chunked_array([pa.nulls(len(batch.table))]) for batch in batches]
    columns = {
        name: joined([held.get(at, gap) for at, gap in enumerate(gaps)]) for name, held in pieces.items()
    }
    return {
        name: column
        for name, column in columns.items()
        if not (name.startswith(UNNAMED) and _is_blank(column))
    }


def _is_blank(column: pa.ChunkedArray) -> bool:
    return column.type == TEXT and not pc.any(pc.not_equal(pc.utf8_trim_whitespace(column), "")).as_py()


def layout_findings(columns: list[str], snapshot: pd.DataFrame) -> Iterator[Finding]:
    """`snapshot` needs only the rows that were set aside."""
    if unnamed := tuple(name for name in columns if name.startswith(UNNAMED)):
        # One before all the others is the index that pandas and R write. Any other may be a row's overflow.
        yield Finding(
            kind="unnamed_columns",
            severity="info" if unnamed == (f"{UNNAMED}1",) else "warning",
            columns=unnamed,
            message=f"Values without a name in the header are read as {quoted_list(unnamed)}. "
            "If they only number the rows, list them under data.ignore.",
        )
    faults = snapshot["_fault"].dropna()
    for fault in sorted(set(faults.unique()) & set(SET_ASIDE)):
        rows = faults.index[faults == fault]
        row, source = snapshot["_row"][rows[0]], snapshot["_source"][rows[0]]
        more = f", with {len(rows) - 1:,} more" if len(rows) > 1 else ""
        message = f"Row {row:,} ({source}) is a {fault.replace('_', ' ')}, not data, and was set aside{more}."
        yield Finding(kind=fault, severity="info", message=message)

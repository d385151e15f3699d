"""Opens a source, be it files, a URL, a query or a DataFrame, and hands each to the reader of its format."""

import io
import json
import lzma
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hedgerow.errors import InputError
from hedgerow.limits import BATCH_CELLS, MAX_CELL_BYTES, MAX_LINE_CHARACTERS, check_unpacked
from hedgerow.schemas.data_spec import Among, Query
from hedgerow.tables.arrow_types import TEXT, from_objects, from_series, table_of
from hedgerow.tables.names import name_columns
from hedgerow.tables.reading.delimited import read_delimited
from hedgerow.tables.reading.fingerprint import is_url, local_files
from hedgerow.tables.reading.layout import Request
from hedgerow.tables.reading.packing import Sizes, unpacked
from hedgerow.tables.reading.parquet import count_rows, read_parquet
from hedgerow.text import did_you_mean

BLOCK_CHARACTERS = 2**23
FRAME_NAME = "the DataFrame"
_PARQUET = (".parquet", ".pq")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_JSON_LINES = (".jsonl", ".ndjson", ".json")
_OTHER_FORMATS = {
    ".sas7bdat": "SAS", ".xpt": "SAS", ".sav": "SPSS", ".dta": "Stata", ".rds": "R", ".rdata": "R",
    ".feather": "Feather", ".arrow": "Arrow", ".orc": "ORC", ".avro": "Avro", ".pkl": "Pickle",
    ".xml": "XML", ".html": "HTML",
}  # fmt: skip
_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException, OSError)


@dataclass(frozen=True)
class SourceBlock:
    """Some rows of one file: its columns, then `_fault`."""

    source: str
    table: pa.Table
    separator: str | None = None
    """None for a typed format."""
    rows_to_come: int = 0
    """About how many more the file holds, where that can be told."""


def read_blocks(
    source: str | Path | Query | pd.DataFrame, folder: Path, request: Request
) -> Iterator[SourceBlock]:
    if isinstance(source, pd.DataFrame):
        return _read_dataframe(source, request)
    return (
        _read_query(source, folder, request.among)
        if isinstance(source, Query)
        else _read_files(str(source), folder, request)
    )


def _read_query(query: Query, folder: Path, among: Among | None) -> Iterator[SourceBlock]:
    from hedgerow.sql.database import narrowed, read_query  # SQLAlchemy loads slowly.

    for header, rows in read_query(narrowed(query, folder, among) if among else query, folder):
        columns = zip(*rows, strict=True) if rows else [()] * len(header)
        yield SourceBlock(
            "the query", table_of(header, list(map(from_objects, columns)), "data.source.query", None)
        )


def _read_files(source: str, folder: Path, request: Request) -> Iterator[SourceBlock]:
    """Every file that a path, a glob or a URL names, in order. Each gives one batch at least."""
    sizes = Sizes()
    if is_url(source):
        from hedgerow.tables.reading.remote import downloads  # aiohttp loads slowly.

        with closing(downloads(source)) as copies:
            for name, path in copies:
                yield from _read_file(path, name, request, sizes)
        return
    files = local_files(source, folder)
    if not files:
        raise InputError(_not_found(source, folder))
    for name, path in files.items():
        yield from _read_file(path, name, request, sizes)


def _read_dataframe(frame: pd.DataFrame, request: Request) -> Iterator[SourceBlock]:
    """A DataFrame's columns, and any named level of its index."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame
    names = name_columns([str(name) for name in frame.columns], FRAME_NAME, request.only)
    step = BATCH_CELLS // max(len(names), 1)
    for start in range(0, max(len(frame), 1), step):
        rows = frame.iloc[start : start + step]
        try:
            columns = {name: from_series(rows.iloc[:, at]) for at, name in names.items()}
        except UnicodeEncodeError as error:
            raise InputError(f"{FRAME_NAME}: {error.object[:40]!a} is not valid text. Correct it.") from None
        yield _checked(SourceBlock(FRAME_NAME, pa.table({**columns, "_fault": pa.nulls(len(rows), TEXT)})))


def _not_found(source: str, folder: Path) -> str:
    path = folder / os.path.expanduser(source.removeprefix("file://"))
    if os.path.isdir(path):
        return f"{path} is a folder. Name a file in it, or several, as in {source.rstrip('/')}/*.csv."
    neighbours = [name for name in local_files("*", path.parent) if not name.endswith((".yaml", ".yml"))]
    hint = did_you_mean(path.name, neighbours) if neighbours else "Check the path."
    return f"{path}: {'no file matches' if '*' in source else 'there is no such file'}. {hint}"


def _read_file(path: Path, name: str, request: Request, sizes: Sizes) -> Iterator[SourceBlock]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"{path}: cannot be opened ({error.strerror}). Check its permissions.") from None
    try:
        with file, ExitStack() as stack:
            size = os.fstat(file.fileno()).st_size
            check_unpacked(name, size, size)
            sizes.check(path, name, request.is_held_whole)
            stream, suffix = unpacked(file, name)
            stack.enter_context(stream)
            separator, in_all, rows = None, None, 0
            if suffix in _PARQUET:
                in_all, tables = count_rows(stream), read_parquet(stream, name, size, request)
            elif suffix in _WORKBOOKS:
                from hedgerow.tables.reading.workbook import (
                    read_workbook,
                )  # An MLflow folder lacks its library.

                in_all, tables = 0, read_workbook(stream, name, request)
            elif suffix in _JSON_LINES:
                tables = _read_json_lines(_blocks(stream, name, request.options.encoding), name, request)
            elif suffix in _OTHER_FORMATS:
                raise InputError(
                    f"{name}: {_OTHER_FORMATS[suffix]} files are not read. Save the table as Parquet or CSV."
                )
            else:
                separator, tables = read_delimited(
                    _blocks(stream, name, request.options.encoding), name, request
                )
            for table in tables:
                rows += len(table)
                reached = size if file.closed else file.tell()
                expected = rows * size // max(reached, 1) if in_all is None else in_all
                yield _checked(SourceBlock(name, table, separator, max(expected - rows, 0)))
    except UnicodeError:
        raise InputError(
            f"{name}: is not text in {request.options.encoding}. Set data.read.encoding (for init, "
            "--encoding): files from Excel are often cp1252 or utf-16. A workbook needs its own extension."
        ) from None
    except _DAMAGE as error:
        raise InputError(
            f"{name}: is damaged, or is not what its extension says ({str(error).rstrip('.')}). "
            "Export it again."
        ) from None


def _blocks(stream: IO[bytes], name: str, encoding: str) -> Iterator[str]:
    """The text in blocks of whole lines, every line end a line feed."""
    try:
        text = io.TextIOWrapper(stream, encoding)
    except LookupError:
        raise InputError(
            f'data.read.encoding "{encoding}" is not known. Try utf-8, cp1252 or utf-16.'
        ) from None
    while True:
        block, rest = text.read(BLOCK_CHARACTERS), text.readline(MAX_LINE_CHARACTERS)
        if len(rest) == MAX_LINE_CHARACTERS:
            raise InputError(
                f"{name}: has a line of over {MAX_LINE_CHARACTERS:,} characters, the limit. "
                "Check that it is a table, with one row on each line."
            )
        yield (block + rest).removeprefix("\ufeff")
        if not rest:
            return


def _checked(batch: SourceBlock) -> SourceBlock:
    for name, column in zip(batch.table.column_names, batch.table.columns, strict=True):
        is_large = column.type == TEXT and column.get_total_buffer_size() > MAX_CELL_BYTES
        longest = pc.max(pc.binary_length(column)).as_py() if is_large else None
        if name != "_fault" and (longest or 0) > MAX_CELL_BYTES:
            raise InputError(
                f'{batch.source}: column "{name}" has a cell of {longest:,} bytes, and the limit is '
                f"{MAX_CELL_BYTES:,}. Shorten it, or leave the column out of the export."
            )
    return batch


def _read_json_lines(blocks: Iterator[str], where: str, request: Request) -> Iterator[pa.Table]:
    """A table for each block. A key that a line lacks is a missing value."""
    for number, block in enumerate(blocks):
        lines = [line for line in block.split("\n") if line.strip()]
        parsed = list(map(_object, lines))
        records = [record or {} for record in parsed]
        if number == 0 and not any(records):
            raise InputError(
                f'{where}: is not JSON Lines. Write one object on each line, as in {{"age": 40}}.'
            )
        keys = list(dict.fromkeys(key for record in records for key in record))
        columns = {
            name: from_objects([record.get(keys[at]) for record in records])
            for at, name in name_columns(keys, where, request.only).items()
        }
        faults = [
            f"not a JSON object: {line}" if record is None else None
            for line, record in zip(lines, parsed, strict=True)
        ]
        yield pa.table({**columns, "_fault": pa.array(faults, TEXT)})


def _object(line: str) -> dict[str, Any] | None:
    try:
        value = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None

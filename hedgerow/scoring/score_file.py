"""Writes scores as Parquet or CSV: the whole file or none, and never over a table that is read."""

import glob
import itertools
import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
from fsspec.utils import glob_translate

from hedgerow.disk import put_in_place
from hedgerow.errors import InputError
from hedgerow.schemas.job import Job
from hedgerow.tables.reading.fingerprint import is_url, local_files

_FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r])"
_SIGNED_NUMBER = r"^[+-]([\d.,]+([eE][+-]?\d+)?%?)?$"


def check_output(path: Path, job: Job | None, source: str | None, folder: Path) -> None:
    """Refuses a place where scores would replace, or later be read as, the input or the training table."""
    if path.suffix.lower() not in (".csv", ".parquet") or path.is_dir():
        raise InputError(f"{path}: scores go to a file whose name ends in .parquet or .csv.")
    if job and path.resolve().is_relative_to(job.workspace):
        raise InputError(
            f"{path} is inside the workspace, which holds runs alone. Write the scores elsewhere."
        )
    training = []
    if job:
        training += [("training table", job.spec.data.source, job.folder)]
        training += [("related table", table.source, job.folder) for table in job.spec.data.related.values()]
    for what, named, root in [("input", source, folder), *training]:
        if isinstance(named, str) and not is_url(named) and _is_among(path, named, root):
            raise InputError(
                f"{path} is where the {what} is read from ({named}). Write the scores elsewhere."
            )


def write_scores(chunks: Iterable[pd.DataFrame], path: Path) -> None:
    """There must be one chunk at least, and all must have the same columns."""
    tables: Iterator[pa.Table] = (pa.Table.from_pandas(chunk, preserve_index=False) for chunk in chunks)
    is_csv = path.suffix.lower() == ".csv"
    tables = map(_without_formulas, tables) if is_csv else tables
    first, path = next(tables), path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".scores-{secrets.token_hex(6)}.draft")
    writer_of = pyarrow.csv.CSVWriter if is_csv else pyarrow.parquet.ParquetWriter
    try:
        # While the rows are scored the file has no name, so that not even a kill leaves it behind.
        with tempfile.TemporaryFile(dir=path.parent) as nameless:
            with writer_of(nameless, first.schema) as writer:
                for table in itertools.chain([first], tables):
                    writer.write_table(table)
            nameless.seek(0)
            with draft.open("xb") as file:
                shutil.copyfileobj(nameless, file)
        put_in_place(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def _is_among(path: Path, source: str, folder: Path) -> bool:
    """Whether a path or glob names this file, or would once it exists."""
    if path.exists() and any(path.samefile(file) for file in local_files(source, folder).values()):
        return True
    named = os.path.expanduser(source.removeprefix("file://"))
    pattern = os.path.realpath(os.path.join(glob.escape(str(folder.resolve())), named))
    # Only a whole part of a path may be **, and elsewhere it means *.
    pattern = re.sub(r"(?<=[^/*])\*{2,}|\*{2,}(?=[^/*])|\*{3,}", "*", Path(pattern).as_posix())
    return bool(re.match(glob_translate(pattern), path.resolve().as_posix()))


def _without_formulas(table: pa.Table) -> pa.Table:
    columns = [_as_text(column) if column.type == pa.large_string() else column for column in table.columns]
    return pa.table(columns, names=_as_text(pa.array(table.column_names)).to_pylist())


def _as_text(cells: pa.Array) -> pa.Array:
    """With an apostrophe before whatever a spreadsheet would run.

    >>> _as_text(pa.array(["=1+1", "-1", "-1+A1", "a=b"])).to_pylist()
    ["'=1+1", '-1', "'-1+A1", 'a=b']
    """
    runs = pc.match_substring_regex(cells, _FORMULA)
    if not pc.any(runs).as_py():
        return cells
    runs = pc.and_not(runs, pc.match_substring_regex(cells, _SIGNED_NUMBER))
    return pc.if_else(runs, pc.utf8_replace_slice(cells, 0, 0, "'"), cells)

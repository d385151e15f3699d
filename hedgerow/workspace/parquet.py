"""Parquet artifacts, checked against their schemas as they are written."""

import json
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import pyarrow.parquet

from hedgerow.schemas.handles import Handle


def write_frame(path: Path, frame: pd.DataFrame) -> None:
    """The file's name says which schema it has. A related table's is as in payments.quarantine.parquet."""
    from hedgerow.schemas.frames import FRAMES  # Commands that only read need no pandera.

    schema = path.stem.rpartition(".")[2]
    # A snapshot is mostly short texts, which are packed sooner with their lengths set apart.
    texts = [column for column, kind in frame.dtypes.items() if kind == "str" and schema == "snapshot"]
    # Arrow writes on one core. Its defaults take twice as long, for a file only a little smaller.
    FRAMES[schema].validate(frame, inplace=True).to_parquet(
        path,
        index=False,
        compression="lz4",
        use_dictionary=[column for column, kind in frame.dtypes.items() if kind == "category"],
        column_encoding=dict.fromkeys(texts, "DELTA_LENGTH_BYTE_ARRAY") or None,
        write_statistics=False,
        write_batch_size=2**16,
    )


def read_frame(artifact: Handle, columns: Sequence[str] | None = None) -> pd.DataFrame:
    if columns is not None:
        return pd.read_parquet(artifact.path, columns=list(dict.fromkeys(columns)))
    # pandas would scan it as a dataset, in small batches that are then copied together.
    with pyarrow.parquet.ParquetFile(artifact.path, pre_buffer=False) as file:
        table = file.read()
    frame: pd.DataFrame = table.to_pandas()
    frame.attrs = json.loads((table.schema.metadata or {}).get(b"PANDAS_ATTRS", "{}"))
    return frame


def columns_of(artifact: Handle) -> list[str]:
    return list(pyarrow.parquet.read_schema(artifact.path).names)


def read_widened(parts: Sequence[Handle], table: Handle, names: Sequence[str]) -> pd.DataFrame:
    """The parts' rows with `_row` and these columns. An ignored one comes from the whole `table`."""
    wanted, held = list(dict.fromkeys(["_row", *names])), set(columns_of(parts[0]))
    own = pd.concat([read_frame(part, [name for name in wanted if name in held]) for part in parts])
    return own.merge(read_frame(table, ["_row", *(name for name in wanted if name not in held)]), on="_row")

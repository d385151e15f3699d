"""Brings typed sources to a few Arrow types: text, integer, float, boolean, timestamp and duration."""

import json
from collections.abc import Collection, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hedgerow.tables.names import name_columns

Mask = NDArray[np.bool_]
TEXT = pa.large_string()
CODED = pa.dictionary(pa.int32(), TEXT)
TIMESTAMP = pa.timestamp("us")
_EXACT_INTEGERS = 2**53
_SAMPLE_ROWS = 20_000


def mask(flags: pa.Array) -> Mask:
    """Arrow's booleans as NumPy's, with null as false."""
    flags = flags.fill_null(False) if flags.null_count else flags
    return np.asarray(flags.to_numpy(zero_copy_only=False), dtype=bool)


def matching(text: pa.Array, pattern: str) -> Mask:
    # Compiling a pattern can take longer than all else that is done to a short column.
    return mask(pc.match_substring_regex(text, pattern)) if len(text) else np.zeros(0, bool)


def byte_range(text: pa.Array) -> tuple[int, int]:
    """Bounds on the bytes in some text: a far quicker way to rule characters out than a search."""
    data = np.frombuffer(text.buffers()[2] or b"", np.uint8)
    return int(data.min(initial=255)), int(data.max(initial=0))


def repeats(column: pa.ChunkedArray, distinct_share: float) -> bool:
    """Whether less than this share of its first values are distinct."""
    sample = column.slice(0, _SAMPLE_ROWS).drop_null()
    return len(sample.unique()) < distinct_share * len(sample)


def is_worth_coding(column: pa.ChunkedArray) -> bool:
    """Few categories are quicker to write and read than their text; many are slower."""
    return column.type == TEXT and repeats(column, 0.2)


def simplified(column: pa.Array) -> pa.Array:
    """The column in one of those types. Times keep their zone, which shows the midnights among them."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return simplified(column.cast(kind.value_type))
    if isinstance(kind, pa.ExtensionType):  # pandas's periods and intervals.
        return from_series(pd.Series(kind.to_pandas_dtype().__from_arrow__(column)))
    if pa.types.is_boolean(kind):
        return column
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return column.cast(pa.timestamp("us", getattr(kind, "tz", None)), safe=False)
    if pa.types.is_time(kind):
        return pc.replace_substring_regex(column.cast(TEXT), r"\.0+$", "")
    if pa.types.is_duration(kind):
        return column.cast(pa.duration("us"), safe=False)
    if pa.types.is_floating(kind) or (pa.types.is_decimal(kind) and kind.scale > 0):
        # Through text, so that a 32-bit 0.1 is the 0.1 that a CSV file would hold.
        wide = column if kind == pa.float64() else column.cast(TEXT).cast(pa.float64())
        return pc.if_else(pc.is_nan(wide), None, wide)
    try:
        return column.cast(pa.int64() if pa.types.is_integer(kind) else TEXT)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return pa.array(map(spell, column.to_pylist()), TEXT)


def from_objects(values: Sequence[Any]) -> pa.Array:
    """Python values as one column: of their own type if they share one, else as text."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {int, float} or kinds in ({str}, {bool}, {date}, {timedelta}):
        try:
            return simplified(pa.array(values))
        except (pa.ArrowInvalid, OverflowError):
            pass  # Integers too long for 64 bits keep their digits as text.
    return pa.array(map(spell, values), TEXT)


def from_series(values: pd.Series) -> pa.Array:
    if isinstance(values.dtype, pd.CategoricalDtype | pd.PeriodDtype | pd.IntervalDtype | pd.SparseDtype):
        values = values.astype(object)
    if values.dtype == object or values.dtype.kind == "c":
        return from_objects(values.astype(object).where(values.notna(), None).tolist())
    return simplified(pa.array(values))


def table_of(
    header: Sequence[str], columns: Sequence[pa.Array], where: str, only: Collection[str] | None
) -> pa.Table:
    """The named columns, with no row at fault."""
    named = {name: columns[at] for at, name in name_columns(header, where, only).items()}
    return pa.table({**named, "_fault": pa.nulls(len(columns[0]) if columns else 0, TEXT)})


def spell(value: Any) -> str | None:
    """A value as text that reads back as the same value.

    >>> spell(2.0), spell(1.234), spell(datetime(2024, 3, 25))
    ('2', '1.2340', '2024-03-25')
    """
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, float | np.floating | Decimal):
        text = _spell_number(value)
        # A fourth decimal shows that the point does not separate thousands.
        return f"{text}0" if text and text[-4:-3] == "." and "e" not in text.lower() else text
    if isinstance(value, datetime):
        return value.date().isoformat() if value.timetz() == time() else value.isoformat(" ")
    if isinstance(value, np.timedelta64):
        return str(pd.Timedelta(value))
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False, default=str)
    return value.hex() if isinstance(value, bytes) else str(value)


def as_text(column: pa.Array) -> pa.Array:
    """A simplified column as a text file would hold it, with 1.0 as "1"."""
    if pa.types.is_floating(column.type):
        return pa.array(map(_spell_number, column.to_pylist()), TEXT)
    if pa.types.is_boolean(column.type):
        return pc.if_else(column, "True", "False").cast(TEXT)
    if pa.types.is_timestamp(column.type):
        return pc.replace_substring_regex(column.cast(TIMESTAMP).cast(TEXT), r"( 00:00:00)?\.000000$", "")
    if pa.types.is_duration(column.type):
        return pa.array(map(spell, column.to_pylist()), TEXT)
    return column.cast(TEXT)


def decoded(table: pa.Table) -> pa.Table:
    """With text in place of its codes."""
    return table.cast(pa.schema(one.with_type(TEXT) if one.type == CODED else one for one in table.schema))


def joined(pieces: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    """The pieces of one column, in a type that holds them all."""
    return as_kind(pieces, common_kind(pieces))


def common_kind(pieces: Sequence[pa.ChunkedArray]) -> pa.DataType:
    filled = [piece for piece in pieces if piece.null_count < len(piece)]
    kinds = {piece.type for piece in filled}
    kind = next(iter(kinds)) if len(kinds) == 1 else TEXT
    if kinds == {pa.int64(), pa.float64()}:
        largest = max(pc.max(pc.abs(piece)).as_py() for piece in filled if piece.type == pa.int64())
        kind = pa.float64() if largest <= _EXACT_INTEGERS else TEXT
    return kind


def as_kind(pieces: Sequence[pa.ChunkedArray], kind: pa.DataType) -> pa.ChunkedArray:
    def converted(chunk: pa.Array) -> pa.Array:
        if chunk.null_count == len(chunk):
            return pa.nulls(len(chunk), kind)
        if kind == TEXT and chunk.type not in (TEXT, CODED):
            return pa.array(map(spell, chunk.to_pylist()), TEXT)
        return chunk if chunk.type == kind else chunk.cast(kind)

    return pa.chunked_array([converted(chunk) for piece in pieces for chunk in piece.chunks], kind)


def _spell_number(value: Any) -> str | None:
    if value is None or value != value:
        return None
    return str(int(value)) if abs(value) < 1e21 and value == int(value) else str(value)

"""Refuses a table that a run could not hold, before the system ends the process without a word."""

import sys
from collections.abc import Iterator
from functools import cache

from hedgerow.errors import InputError
from hedgerow.tables.reading.files import SourceBlock

# A run's peak memory, from benchmarks/scale.py.
_BYTES_TO_START, _BYTES_A_ROW, _BYTES_A_CELL = 600 * 2**20, 200, 22
_SHORT_CELL, _COPIES_OF_LONG_TEXT = 32, 3
_ALWAYS_FITS = 2**25


def within_memory(blocks: Iterator[SourceBlock]) -> Iterator[SourceBlock]:
    """Stops as soon as the rows so far, and those that their file has yet to give, are too many."""
    rows = spent = 0
    for block in blocks:
        cells = len(block.table) * (columns := block.table.num_columns - 1)
        long_text = max(0, block.table.nbytes - _SHORT_CELL * cells)
        spent += _BYTES_A_ROW * len(block.table) + _BYTES_A_CELL * cells + _COPIES_OF_LONG_TEXT * long_text
        rows += len(block.table)
        expected = rows + block.rows_to_come
        needed = spent * expected // max(rows, 1)
        if needed > _ALWAYS_FITS and _BYTES_TO_START + needed > memory():
            fitting = max(0, memory() - _BYTES_TO_START) * rows // spent
            raise InputError(
                f"{block.source}: the table has {_rounded(expected):,} rows or more, of {columns:,} columns. "
                f"A run on those needs about {(_BYTES_TO_START + needed) / 2**30:.1f} GiB of memory, and "
                f"there are {memory() / 2**30:.1f} GiB here. Export fewer columns, or at most "
                f"{_rounded(fitting):,} rows, or use a machine or container with more memory. "
                "If it is a log of events, put it under data.related, which is read in pieces."
            )
        yield block


@cache
def memory() -> int:
    """The bytes that this process may use."""
    import duckdb  # It knows the limits of containers, and takes four fifths by default.

    with duckdb.connect() as database:
        [[taken]] = database.sql("select parse_formatted_bytes(current_setting('memory_limit'))").fetchall()
    whole = int(taken) * 5 // 4
    if sys.platform == "win32":
        return whole
    import resource

    allowed = resource.getrlimit(resource.RLIMIT_AS)[0]
    return whole if allowed == resource.RLIM_INFINITY else min(whole, allowed)


def _rounded(rows: int) -> int:
    """Down, to two digits.

    >>> _rounded(1_299_000)
    1200000
    """
    step: int = 10 ** max(len(str(rows)) - 2, 0)
    return rows - rows % step

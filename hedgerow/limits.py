"""The largest tables that hedgerow reads. Each limit lies well above real use."""

from hedgerow.errors import InputError

MAX_COLUMNS = 10_000
MAX_ROWS = 100_000_000
MAX_CLASSES = 500
MAX_CELL_BYTES = 2**20
MAX_LINE_CHARACTERS = 2**24
MAX_UNPACKED_BYTES = 2**34
MAX_WORKBOOK_BYTES = 2**31
MAX_SHEET_CELLS = 100_000_000
"""As many as calamine will read."""
MAX_PACKING_RATIO = 200
ALWAYS_UNPACKED_BYTES = 2**28
LARGEST_NUMBER = 3.4e38
"""Learners hold numbers in 32 bits."""
BATCH_CELLS = 2**22
"""How much of a typed table is read at once."""


def check_unpacked(where: str, unpacked: int, packed: int, most: int = MAX_UNPACKED_BYTES) -> None:
    """Refuses a file that is too large, or that swells as no real table does."""
    limit = min(most, max(ALWAYS_UNPACKED_BYTES, MAX_PACKING_RATIO * packed))
    if unpacked > limit:
        advice = "Use a sample." if limit == most else "If it really is a table, save it as CSV, unpacked."
        raise InputError(
            f"{where}: unpacks to more than {limit // 2**20:,} MiB, the limit for this file. {advice}"
        )


def check_rows(where: str, rows: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"{where}: takes the table past {MAX_ROWS:,} rows, the limit. Use a sample.")

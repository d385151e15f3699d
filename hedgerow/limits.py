"""The largest tables that hedgerow reads. Each limit lies well above real use."""

from hedgerow.errors import InputError

MAX_COLUMNS = 10_000
MAX_ROWS = 100_000_000
MAX_CLASSES = 500
MAX_CELL_BYTES = 2**20
MAX_LINE_CHARACTERS = 2**24
MAX_UNPACKED_BYTES = 2**34
MAX_WORKBOOK_BYTES = 2**31
MAX_SHEET_CELLS = 200_000_000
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
        raise InputError(
            f"{where}: unpacks to more than {limit // 2**20:,} MiB, the limit for this file. "
            "Unpack it yourself, or save the table as Parquet or as several files."
        )

"""Column names: when two are the same, and which a table may have."""

import unicodedata
from collections.abc import Collection, Sequence

from hedgerow.errors import InputError
from hedgerow.limits import MAX_COLUMNS
from hedgerow.text import did_you_mean

RESERVED = ("_row", "_source", "_fault", "_key", "_group", "_problem")
UNNAMED = "unnamed column "


def tidy(name: str) -> str:
    """With composed accents and single spaces."""
    return " ".join(unicodedata.normalize("NFC", name).replace("\ufeff", "").split())


def fold(name: str) -> str:
    """What all spellings of a name share.

    >>> fold(" Loan  ID ")
    'loan id'
    """
    return tidy(name).casefold()


def name_columns(header: Sequence[str], where: str, only: Collection[str] | None) -> dict[int, str]:
    """The names of the columns to read, as written, by position: all, or those whose fold is in `only`."""
    if len(header) > MAX_COLUMNS:
        raise InputError(
            f"{where}: has {len(header):,} columns, and the limit is {MAX_COLUMNS:,}. Export fewer columns."
        )
    names = {at: cell if tidy(cell) else f"{UNNAMED}{at + 1}" for at, cell in enumerate(header)}
    names = {at: name for at, name in names.items() if only is None or fold(name) in only}
    first: dict[str, int] = {}
    for at, name in names.items():
        if fold(name) in RESERVED:
            raise InputError(f'{where}: column {at + 1} is named "{name}", a reserved name. Rename it.')
        if first.setdefault(fold(name), at) != at:
            raise InputError(
                f'{where}: columns {first[fold(name)] + 1} and {at + 1} are both named "{name}". '
                "Rename one of them or, if this line is not the header, set data.read.header_row (for init, "
                "--header-row)."
            )
    return names


def find(name: str, columns: Collection[str]) -> str | None:
    """The column that a name means, whatever its case and spaces, and its accents if only one fits."""
    if name in columns:
        return name
    for key in (fold, _unaccented):
        wanted = key(name)
        matches = [column for column in columns if key(column) == wanted]
        if len(matches) == 1:
            return matches[0]
    return None


def resolve(name: str, columns: Collection[str], key: str, where: str, noun: str = "column") -> str:
    """The column that the spec names under `key`."""
    found = find(name, columns)
    if found is None:
        unsplit = noun == "column" and len(columns) == 1
        hint = (
            " If that is several columns, set data.read.separator (for init, --separator)." if unsplit else ""
        )
        if not all(column.isprintable() for column in columns):
            hint = " If those names look garbled, set data.read.encoding, as to utf-16-le."
        raise InputError(f'{key} "{name}" is not a {noun} of {where}. {did_you_mean(name, columns)}{hint}')
    return found


def _unaccented(name: str) -> str:
    return "".join(
        char for char in unicodedata.normalize("NFD", fold(name)) if not unicodedata.combining(char)
    )

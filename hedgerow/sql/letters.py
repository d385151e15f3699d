"""Unicode's rules for case and accents, as tables for the databases whose own functions know only ASCII."""

import unicodedata
from functools import cache

FOLDS = {"İ": "i\u0307", "ẞ": "ss", "ß": "ss", "ς": "σ", "µ": "μ", "ﬁ": "fi", "ﬂ": "fl"}
"""The letters in use that categories fold otherwise than to their lower case."""
ACCENTS = "\u0300-\u036f\u3099-\u309a"
COMMONEST = {one: one for one in "etaoinsrhldcumfpgwybvkxjqz0123456789"}
"""Put first in a table, since a search for a letter that is not there reads all of it."""
_CASED = range(0x80, 0x1F000)


@cache
def lower_case() -> dict[str, str]:
    """One letter for one, as in DuckDB. Python's own rules look at neighbours, and can give several."""
    return {one: one.lower()[0] for one in map(chr, _CASED) if one.lower() != one}


@cache
def upper_case() -> dict[str, str]:
    letters = (one for one in map(chr, _CASED) if one.upper() != one)
    pairs = ((one, one.upper() if len(one.upper()) == 1 else one.title()) for one in letters)
    return {one: upper for one, upper in pairs if len(upper) == 1 and upper != one} | {"ß": "ẞ"}


@cache
def compositions() -> dict[str, str]:
    """By an accent and then its letter, an order that no editor will compose."""
    table = {}
    for letter in map(chr, range(0x80, 0x3100)):
        parts = unicodedata.decomposition(letter).split()
        if len(parts) == 2 and "<" not in parts[0] and unicodedata.is_normalized("NFC", letter):
            table[chr(int(parts[1], 16)) + chr(int(parts[0], 16))] = letter
    return table


def lowered(text: str) -> str:
    """
    >>> lowered("İZMİR ΟΔΟΣ"), folded("Straße")
    ('izmir οδοσ', 'strasse')
    """
    return "".join(one.lower()[0] for one in text)


def folded(text: str) -> str:
    """As `Dialect.folded` gives it."""
    return lowered(text.translate(str.maketrans(FOLDS)))

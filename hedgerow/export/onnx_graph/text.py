"""Matches text as `predict` does, whatever its case and the spaces around it.

ONNX's own operator for case needs a locale, which servers often lack, so regular expressions do it.
"""

import operator
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import reduce

from hedgerow.export.onnx_graph.graph import Value
from hedgerow.tables.typing.cells import SPACES

_LONGEST_PATTERN = 20_000
"""Well within what RE2 will compile."""


def matches(text: Value, pattern: str) -> Value:
    spaces = f"[{_literal(SPACES)}]*"
    return text.op("RegexFullMatch", pattern=f"{spaces}(?:{pattern}){spaces}")


def among(text: Value, names: Iterable[str], any_case: bool = True) -> Value:
    patterns: list[list[str]] = [[]]
    length = 0
    for spelling in (one for name in names for one in (_spellings(name) if any_case else [_literal(name)])):
        if (length := length + len(spelling)) > _LONGEST_PATTERN and patterns[-1]:
            patterns.append([])
            length = len(spelling)
        patterns[-1].append(spelling)
    flags = "i" if any_case else ""
    return reduce(operator.or_, (matches(text, f"(?{flags}:{'|'.join(some)})") for some in patterns))


def position_among(text: Value, names: Sequence[str]) -> Value:
    """From 0, and -1 for none. One expression finds each bit, so 1,000 names take 10."""
    position = matches(text, "").as_number() * 0 - 1
    for bit in (2**power for power in range(len(names).bit_length())):
        position += among(text, (name for at, name in enumerate(names, 1) if at & bit)).as_number() * bit
    return position


def _spellings(name: str) -> list[str]:
    """
    >>> _spellings("7"), _spellings("Maß")
    (['7(?:\\\\.(?:00?|0{4,}))?'], ['Ma\\\\x{df}', 'mass'])
    """
    if re.fullmatch(r"[+-]?[0-9]+", name):
        return [_literal(name) + r"(?:\.(?:00?|0{4,}))?"]  # Programs write 1.0 for 1.
    cases = [name] if name.lower() == name.casefold() else [name, name.casefold()]
    forms = dict.fromkeys(unicodedata.normalize(form, case) for case in cases for form in ("NFC", "NFD"))
    return [_literal(form) for form in forms]


def _literal(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9]", lambda found: f"\\x{{{ord(found[0]):x}}}", text)

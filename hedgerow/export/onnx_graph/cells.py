"""Matches text and reads ISO dates as `predict` does, for which ONNX has no operators to rely on.

Its own operator for case needs a locale, which servers often lack, so regular expressions do it.
"""

import operator
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import reduce

import numpy as np

from hedgerow.export.onnx_graph.graph import Value
from hedgerow.sql.letters import lower_case, lowered
from hedgerow.tables.typing.cells import SPACES

_LONGEST_PATTERN = 20_000
"""Well within what RE2 will compile."""
DAY = 86_400e6
"""In microseconds."""
_TIME = r"([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d{1,9})?)?( ?(Z|[+-]([01]\d|2[0-3])(:?[0-5]\d)?))?"
_ISO = rf"\d{{4}}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])([T ]{_TIME})?"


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


def in_any_case(word: str) -> str:
    """A pattern for the cells that an expression takes for this word: those with the same lower case."""
    if re.fullmatch(r"[+-]?[0-9]+", word):
        return _spellings(word)[0]
    pattern = ""
    for letter in lowered(word):
        cases = [letter, *(upper for upper, lower in lower_case().items() if lower == letter)]
        cases += [letter.upper()] if letter.isascii() else []
        forms = dict.fromkeys(unicodedata.normalize(form, one) for one in cases for form in ("NFC", "NFD"))
        pattern += f"(?:{'|'.join(map(_literal, forms))})"
    return pattern


def _spellings(name: str) -> list[str]:
    """
    >>> _spellings("7"), _spellings("Maß")
    (['7(?:\\\\.(?:00?|0{4,}))?'], ['Ma\\\\x{df}', 'ma(?:ss|\\\\x{df})'])
    """
    if re.fullmatch(r"[+-]?[0-9]+", name):
        return [_literal(name) + r"(?:\.(?:00?|0{4,}))?"]  # Programs write 1.0 for 1.
    cases = [name, name.casefold()] if name.lower() != name.casefold() else [name]
    forms = dict.fromkeys(unicodedata.normalize(form, case) for case in cases for form in ("NFC", "NFD"))
    return [re.sub("(?i)ss", r"(?:ss|\\x{df})", _literal(form)) for form in forms]


def _literal(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9]", lambda found: f"\\x{{{ord(found[0]):x}}}", text)


def read_dates(text: Value) -> Value:
    """Microseconds since 1970 began, from text such as 2024-03-25 or 2024-03-25T09:30+02; otherwise NaN."""
    is_iso = text.op("RegexFullMatch", pattern=_ISO)
    # A spare last row keeps the pieces' shape when there are no rows.
    padded = is_iso.choose(text, "1970-01-01").op("Concat", np.array(["1970-01-01"]), axis=0)
    start, time = _pieces(padded, "T", "00:00")
    date, time = _pieces(start, " ", time)
    for mark in "Z+- ":
        time = _pieces(time, mark, "")[0]
    zone = _pieces(padded, "+", "")[1].op("StringConcat", _pieces(padded, "-", "", 4)[3])
    zone = text.graph.op("StringConcat", "0", zone)
    year, month, day, hour, minute, second, zone_hours, zone_minutes = (
        piece.as_number().op("Slice", np.array([0]), np.array([-1]))
        for piece in (*_pieces(date, "-", "", 3), *_pieces(time, ":", "0", 3), *_pieces(zone, ":", "0"))
    )
    is_compact = text.op("RegexFullMatch", pattern=r".*[+-]\d{4}")
    ahead = is_compact.choose(zone_hours // 100 * 60 + zone_hours % 100, zone_hours * 60 + zone_minutes)
    minute += text.op("RegexFullMatch", pattern=r".*\+.*").choose(ahead * -1, ahead)
    days = month_start(year, month) + day - 1
    is_date = is_iso & (days < month_start(year, month + 1))
    microseconds = days * DAY + (hour * 60 + minute) * 60e6 + (second * 1e9).op("Round") // 1000
    return is_date.choose(microseconds, np.nan)


def calendar_day(days: Value) -> tuple[Value, Value, Value]:
    """The year, month and day, from whole days since 1970-01-01."""
    # Months of the mean length are never more than a few days out.
    months, year = days // (365.2425 / 12), days * 0 + 1970
    months += (days >= month_start(year, months + 2)).as_number()
    months -= (days < month_start(year, months + 1)).as_number()
    return year + months // 12, months % 12 + 1, days - month_start(year, months + 1) + 1


def _pieces(text: Value, mark: str, spare: Value | str, count: int = 2) -> list[Value]:
    """The first pieces between the marks. `spare` stands in for a last one that the text lacks."""
    split = text.op("StringConcat", mark).op("StringConcat", spare).op("StringSplit", delimiter=mark)
    return [split.column(at) for at in range(count)]


def month_start(year: Value, month: Value) -> Value:
    """Days since 1970-01-01. Years are counted from March, so that a leap day comes last."""
    year, month = year + (month - 3) // 12, (month - 3) % 12
    return year * 365 + year // 4 - year // 100 + year // 400 + (month * 153 + 2) // 5 - 719_468

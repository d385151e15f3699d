"""Reads numbers as people write them.

Most spellings have one reading, whatever the file. Only one like 1.234 or 1,234 needs the decimal mark.
"""

import unicodedata
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from hedgerow.tables.arrow_types import TEXT, Mask, mask, matching
from hedgerow.tables.typing.clocks import parse_durations

Mark = Literal[".", ","]
UNKNOWN, POINT, COMMA = 0, 1, 2
MARKS: tuple[Mark | None, ...] = (None, ".", ",")

_PLAIN = r"^[+-]?((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|(?i:inf|infinity))$"
CURRENCY = r"(?:US|[ACR])?\p{Sc}|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|SEK|NOK|DKK|PLN|kr\.?|zł|Kč"
_CODES = {
    "US$": "USD", "A$": "AUD", "C$": "CAD", "R$": "BRL", "€": "EUR", "£": "GBP", "¥": "JPY", "₹": "INR",
    "zł": "PLN", "Kč": "CZK", "kr.": "kr",
}  # fmt: skip
_SHARED_SIGNS = {"$": ("USD", "CAD", "AUD"), "kr": ("SEK", "NOK", "DKK")}
_NIL = rf"^(?:{CURRENCY}) *[-–]$|^[-–] *(?:{CURRENCY})$"
_DRESSED = rf"^([^\pL]|[eE]|{CURRENCY})*\pN([^\pL]|{CURRENCY})*$|{_NIL}"
_TWO_WAYS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_WITH_POINT = r"^[+-]?(\d*|[1-9]\d{0,2}(,\d{2,3})*,\d{3}|[1-9]\d{0,2}([ '’]\d{3})+)(\.\d*)?([eE][+-]?\d+)?$"
_WITH_COMMA = r"^[+-]?(\d*|[1-9]\d{0,2}([. '’]\d{3})+)(,\d+)?([eE][+-]?\d+)?$"


@dataclass(frozen=True)
class Numbers:
    values: NDArray[np.float64]
    """NaN where there is no number. Where `two_ways`, the mark is read as the decimal mark."""
    marks: NDArray[np.int8]
    """The decimal mark that each value shows or, where `two_ways`, the mark that it holds."""
    two_ways: Mask
    percent: Mask
    dressed: Mask
    """Whether it has separators, brackets or a sign of currency or percent."""

    @cached_property
    def read(self) -> Mask:
        return ~np.isnan(self.values)


def parse_numbers(values: pa.Array) -> Numbers:
    """
    >>> parse_numbers(pa.array(["1.234,5", "($12)", "7%", "about 40"], TEXT)).values.tolist()
    [1234.5, -12.0, 0.07, nan]
    """
    size = len(values)
    found = Numbers(np.full(size, np.nan), np.zeros(size, np.int8), *np.zeros((3, size), bool))
    if values.type != TEXT:
        if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
            found.values[:] = _floats(values)
        elif pa.types.is_duration(values.type):
            found.values[:] = parse_durations(values)
        return found
    if are_plain(values.slice(0, 100)):  # Failing on a long column is slow.
        with suppress(pa.ArrowInvalid):
            found.values[:] = _floats(_without_lettered(values))
    rest = np.flatnonzero(np.isnan(found.values) & mask(values.is_valid()))
    is_plain = matching(values.take(rest), _PLAIN)
    plain, rest = rest[is_plain], rest[~is_plain]
    found.values[plain] = _floats(values.take(plain))
    if len(rest) < size - values.null_count:
        _mark_points(values, found)
    rest = rest[matching(values.take(rest), r"[\d-]|[^ -~]")]  # Spares plain words the slow pattern.
    rest = rest[matching(values.take(rest), _DRESSED)]
    if len(rest):
        found.values[rest], found.marks[rest], found.two_ways[rest], found.percent[rest] = _dressed(
            values.take(rest)
        )
        found.dressed[rest] = ~np.isnan(found.values[rest])
    return found


def currencies(values: pa.Array, numbers: Numbers) -> dict[str, Mask]:
    """The values in each currency, under one name for all the ways to write it."""
    found: dict[str, Mask] = {}
    if numbers.dressed.any():
        written = pc.extract_regex(values, f"(?P<sign>{CURRENCY})").flatten()[0]
        for sign in written.filter(numbers.dressed).drop_null().unique().to_pylist():
            name = _CODES.get(unicodedata.normalize("NFKC", sign), sign)
            found[name] = found.get(name, False) | (mask(pc.equal(written, sign)) & numbers.dressed)
    return found


def one_currency(names: Collection[str]) -> bool:
    """Whether they can all be the same money.

    >>> one_currency({"$", "CAD"}), one_currency({"USD", "CAD"}), one_currency({"$", "EUR"})
    (True, False, False)
    """
    readings = [set(_SHARED_SIGNS.get(name, [name])) for name in names]
    return not readings or bool(set.intersection(*readings))


def are_plain(text: pa.Array) -> bool:
    """Whether the values are numbers as a program writes them, with at most some words such as NA."""
    try:
        return bool(np.isfinite(_floats(_without_lettered(text))).any())
    except pa.ArrowInvalid:
        return False


def _mark_points(text: pa.Array, plain: Numbers) -> None:
    """Notes which of the numbers read so far have a point, and which of those are like 1.234."""
    point = pc.find_substring(text, ".").fill_null(-1).to_numpy()
    pointed = ~np.isnan(plain.values) & (point >= 0)
    plain.marks[:] = pointed * np.int8(POINT)
    ends = np.frombuffer(text.buffers()[1], np.int64)[text.offset :][: len(text) + 1]
    rows = np.flatnonzero(pointed & (np.diff(ends) - point == 4) & (point <= 4))
    # This is _TWO_WAYS, told from a few bytes: a search would take longer than parsing the column.
    data, starts = np.frombuffer(text.buffers()[2], np.uint8), ends[rows]
    signed, point = data[starts] < ord("."), point[rows]  # Both signs sort before the point and the digits.
    has_exponent = np.maximum(data[starts + point + 1], data[starts + point + 2]) > ord("9")
    plain.two_ways[rows] = (point - signed <= 3) & (data[starts + signed] > ord("0")) & ~has_exponent


def _without_lettered(text: pa.Array) -> pa.Array:
    lettered = pc.greater(text, ":")  # Letters sort after digits.
    return pc.if_else(lettered, None, text) if pc.any(lettered).as_py() else text


def _dressed(text: pa.Array) -> tuple[NDArray[np.float64], NDArray[np.int8], Mask, Mask]:
    """Numbers with separators, signs of currency or percent, or an accountant's minus."""
    if not pc.all(pc.string_is_ascii(text)).as_py():
        text = pc.replace_substring_regex(pc.utf8_normalize(text, "NFKC"), "[−–]", "-")
    percent = matching(text, r"%\)?$")
    for pattern, replacement in (
        (_NIL, "0"),  # A spreadsheet's accounting format shows zero as "$ -".
        (rf"^([(+-]?) *(?:{CURRENCY}) *| *(?:{CURRENCY}|%)(\)?)$", r"\1\2"),
        (r"^\(([^+-]+)\)$|^([^+-]+)-$", r"-\1\2"),
    ):
        text = pc.replace_substring_regex(text, pattern, replacement)
    two_ways, with_point, with_comma = (
        matching(text, form) for form in (_TWO_WAYS, _WITH_POINT, _WITH_COMMA)
    )
    comma = np.where(two_ways, mask(pc.match_substring(text, ",")), with_comma & ~with_point)
    marks = np.where(comma, COMMA, np.where(two_ways | (with_point & ~with_comma), POINT, UNKNOWN))
    text = pc.if_else(comma, pc.replace_substring(pc.replace_substring(text, ".", ""), ",", "."), text)
    text = pc.replace_substring_regex(text, "[, '’]", "")
    if percent.any():
        # In the text, so that 7% is exactly the number 0.07.
        text = pc.if_else(percent, pc.replace_substring_regex(text, "^(.+)$", r"\1e-2"), text)
    read = (with_point | with_comma) & matching(text, _PLAIN)
    return (
        _floats(pc.if_else(read, text, None)),
        (marks * read).astype(np.int8),
        two_ways & read,
        percent & read,
    )


def _floats(values: pa.Array) -> NDArray[np.float64]:
    return np.asarray(values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))


def has_fractions(numbers: ArrayLike) -> bool:
    """A blank has none. The first few values settle it for most columns of amounts.

    >>> has_fractions([1, np.nan, -2]), has_fractions([*range(500), -0.5])
    (False, True)
    """
    values = np.asarray(numbers, np.float64)
    return any((np.floor(some) < some).any() for some in (values[:100], values))

"""A column as its distinct values, so that each is cleaned and parsed once."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hedgerow.tables.arrow_types import TEXT, Mask, as_text, byte_range, mask, repeats, simplified
from hedgerow.tables.typing.numbers import Numbers, are_plain, currencies, parse_numbers

_SHEET_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!")
NOT_A_VALUE = (
    frozenset(
        ("", "na", "n/a", "n.a.", "<na>", "nan", "nat", "null", "\\n", "none", "-", "--", "–", "—", "?", ".")
    )
    | {"0000-00-00", "0000-00-00 00:00:00"}
    | {error.lower() for error in _SHEET_ERRORS}
)
"""Missing among numbers, dates and booleans. Among categories, NA and None are real values."""
BLANKS = ("", *sorted(_SHEET_ERRORS))
"""Missing among categories and text too."""

SPACES = " \t\n\r\v\f\0\xa0\u2007\u2009\u200b\u202f\u3000\ufeff"


@dataclass(frozen=True)
class Cells:
    values: pa.Array
    """Trimmed, with composed accents; null where missing. A value may be listed more than once."""
    codes: NDArray[Any]
    """Each row's position in `values`."""
    one_each: bool = False
    """Whether `values` are the rows themselves, in order."""
    listed: Self | None = None
    """The values that the user's spellings of missing took out, if any."""

    @classmethod
    def of(cls, column: pa.ChunkedArray, missing: Collection[str] = ()) -> Self:
        """`missing` holds the user's own spellings of a missing value."""
        # Plain numbers are quicker to parse than to compare.
        plain = column.type == TEXT and are_plain(column.slice(0, 100))
        if not plain and not pa.types.is_dictionary(column.type) and repeats(column, 0.95):
            column = column.dictionary_encode()
        values = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
        one_each = not pa.types.is_dictionary(values.type)
        if one_each:
            codes = np.arange(len(values))
        else:
            codes = values.indices.cast(pa.int64())
            codes = (codes.fill_null(len(values.dictionary)) if codes.null_count else codes).to_numpy()
            values = simplified(pa.concat_arrays([values.dictionary, pa.nulls(1, values.dictionary.type)]))
            used = np.zeros(len(values), bool)
            used[codes] = True
            values = _without(values, pa.array(~used))
        if values.type == TEXT:
            values = _cleaned(values)
        if missing:
            spelled = pc.utf8_lower(pa.array([marker.strip() for marker in missing], TEXT))
            listed = pc.is_in(pc.utf8_lower(whole_numbers(as_text(values))), whole_numbers(spelled))
            if pc.any(listed).as_py():
                taken = cls(_without(values, pc.invert(listed)), codes, one_each)
                return cls(_without(values, listed), codes, one_each, taken)
        return cls(values, codes, one_each)

    @cached_property
    def text(self) -> pa.Array:
        return as_text(self.values)

    @cached_property
    def filled(self) -> Mask:
        return mask(self.values.is_valid())

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        """How many rows hold each value."""
        return np.bincount(self.codes, minlength=len(self.values))

    @cached_property
    def numbers(self) -> Numbers:
        return parse_numbers(self.values)

    @cached_property
    def currencies(self) -> dict[str, Mask]:
        return currencies(self.values, self.numbers)

    def seconds(self, parse: Callable[[pa.Array], NDArray[np.float64]]) -> NDArray[np.float64]:
        """What a parser of times or durations reads. Text that can hold none is spared its patterns."""
        is_typed = self.values.type != TEXT
        if is_typed or (
            byte_range(self.values)[1] >= ord(":")
            and any(pc.any(pc.match_substring(self.values, sign)).as_py() for sign in (":", " day", "T"))
        ):
            return parse(self.values)
        return np.full(len(self.values), np.nan)

    def by_row(self, per_value: NDArray[Any]) -> NDArray[Any]:
        return per_value if self.one_each else per_value[self.codes]

    def rows(self, among: Mask) -> int:
        """How many rows hold one of these values."""
        return int(np.count_nonzero(among) if self.one_each else self.counts @ among)

    def distinct(self, among: Mask) -> int:
        return int(pc.count_distinct(self.values.filter(among)).as_py())

    def example(self, among: Mask) -> str:
        return str(as_text(self.values.filter(among).slice(0, 1))[0])

    def unread(self, read: Mask) -> Mask:
        """The values that a parser did not read, and that do not stand for a missing one."""
        unread = self.filled & ~read
        if unread.any():
            lowered = pc.utf8_lower(as_text(self.values.filter(unread)))
            unread[unread] = ~mask(pc.is_in(lowered, pa.array(NOT_A_VALUE, TEXT)))
        return unread


def whole_numbers(text: pa.Array) -> pa.Array:
    """With 1.0 as 1, since programs write one for the other."""
    if not pc.any(pc.match_substring(text, ".0")).as_py():
        return text
    return pc.replace_substring_regex(text, r"^([+-]?\d+)\.(0|00|0{4,})$", r"\1")


def _cleaned(text: pa.Array) -> pa.Array:
    least, greatest = byte_range(text)
    if least <= ord(" ") or greatest > 127:
        text = pc.utf8_trim(text, SPACES)
    if greatest > 127:
        text = pc.utf8_normalize(text, "NFC")
    if least <= ord("#"):
        text = _without(text, pc.is_in(text, pa.array(_SHEET_ERRORS, TEXT)))
    return _without(text, pc.equal(text, ""))


def _without(values: pa.Array, dropped: pa.Array) -> pa.Array:
    return pc.if_else(dropped, None, values) if pc.any(dropped).as_py() else values

"""Converts one column to its type, the same way for training and for scoring."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from hedgerow.errors import InputError
from hedgerow.limits import LARGEST_NUMBER
from hedgerow.schemas.contract import ColumnContract
from hedgerow.tables.arrow_types import TEXT, Mask, matching
from hedgerow.tables.typing.categories import as_written, parse_booleans, spelled_as
from hedgerow.tables.typing.cells import Cells, whole_numbers
from hedgerow.tables.typing.clocks import parse_durations, parse_times
from hedgerow.tables.typing.dates import Dates, from_day_numbers, parse_dates, swapped
from hedgerow.tables.typing.numbers import COMMA, POINT, UNKNOWN

_FEWEST_TO_TELL = 4
_SAMPLED_VALUES = 5_000
_DAY_OR_MONTH_FIRST = r"^\d\d?[-/.]\d\d?[-/.]\d\d"


@dataclass(frozen=True)
class Converted:
    values: Any
    """An array that a DataFrame takes, missing wherever a value failed."""
    failed: dict[str, Mask] = field(default_factory=dict)
    """The rows that failed, by rule."""

    def failing(self, rule: str, rows: Mask) -> "Converted":
        """With these rows of numbers failed too."""
        if not rows.any():
            return self
        failed = self.failed | {rule: self.failed.get(rule, False) | rows}
        return Converted(np.where(rows, np.nan, self.values), failed)


def convert(cells: Cells, column: ColumnContract, marks: NDArray[np.int8] | int = POINT) -> Converted:
    """`marks` is the decimal mark, for all rows or for each."""
    if column.type == "number":
        return _numbers(cells, column, marks)
    if column.type == "date":
        dates = dates_of(cells, column)
        return Converted(dates[cells.codes], _failed(cells, type=cells.unread(~np.isnat(dates))))
    if column.type == "time":
        seconds = cells.seconds(parse_times)
        return Converted(seconds[cells.codes], _failed(cells, type=cells.unread(~np.isnan(seconds))))
    if column.type == "boolean":
        true, false = parse_booleans(cells, digits=True)
        values = pd.arrays.BooleanArray(true[cells.codes], ~(true | false)[cells.codes])
        return Converted(values, _failed(cells, type=cells.unread(true | false)))
    if column.type == "category":
        return Converted(spelled_as(as_written(cells), cleaned(column.values or ())))
    text = cells.text if pa.types.is_integer(cells.values.type) else whole_numbers(cells.text)
    return Converted((text if cells.one_each else text.take(cells.codes)).to_pandas().array)


def dates_of(cells: Cells, column: ColumnContract) -> Dates:
    dates = parse_dates(cells.values, column.format)
    if not column.day_numbers:
        return dates
    return np.where(np.isnat(dates), from_day_numbers(cells.numbers.values), dates)


def numbers_of(cells: Cells, column: ColumnContract) -> NDArray[np.float64]:
    numbers = cells.numbers
    return (
        np.where(numbers.read, numbers.values, cells.seconds(parse_durations))
        if column.duration
        else numbers.values
    )


def bare_percentages(cells: Cells) -> Mask | None:
    """The bare values up to 1, if larger ones show that a column of percentages has lost its signs."""
    numbers, small = cells.numbers, bare_fractions(cells)
    large = cells.rows(~numbers.percent & (np.abs(numbers.values) > 1))
    # With no sign left it takes fewer, though a few fractions may truly pass 100%.
    return small if large * (1 if numbers.percent.any() else 9) > cells.rows(small) else None


def bare_fractions(cells: Cells) -> Mask:
    size = np.abs(cells.numbers.values)
    return np.asarray(~cells.numbers.percent & (size > 0) & (size <= 1))


def cells_of(values: Sequence[str]) -> Cells:
    """Values from the spec, to be read as the table's are."""
    return Cells.of(pa.chunked_array([values], TEXT))


def cleaned(values: Sequence[str]) -> list[str]:
    return list(as_written(cells_of(values)).categories) if values else []


def mark_votes(cells: Cells, files: NDArray[Any] | int = 0, count: int = 1) -> NDArray[np.intp]:
    """For each file, how many more rows show a decimal point than a decimal comma."""
    numbers = cells.numbers
    point, comma = ((numbers.marks == mark) & ~numbers.two_ways for mark in (POINT, COMMA))
    if count == 1:
        return np.array([cells.rows(point) - cells.rows(comma)])
    return np.bincount(files, cells.by_row(point.astype(np.int8) - comma), count).astype(np.intp)


def elected(votes: NDArray[np.intp], otherwise: NDArray[np.int8] | int = UNKNOWN) -> NDArray[np.int8]:
    return np.select([votes > 0, votes < 0], [POINT, COMMA], otherwise).astype(np.int8)


def refuse_swapped_dates(
    cells: Cells,
    name: str,
    date_format: str | None,
    files: NDArray[Any],
    sources: Sequence[str],
    is_stored: bool = False,
) -> None:
    """Refuses a file with day and month the other way round, in which 03/04 would be misread in silence.

    A format that `is_stored` in a model cannot be changed.
    """
    other = swapped(date_format)
    if other is None:
        return
    dates = parse_dates(cells.values, date_format)
    unread = np.isnat(dates)
    if not cells.unread(~unread).any():
        return
    unread_swapped = np.isnat(parse_dates(cells.values, other))
    only_swapped = unread & ~unread_swapped
    against, backing = (
        np.bincount(files, which[cells.codes], len(sources))
        for which in (only_swapped, unread_swapped & ~unread)
    )
    for file in np.flatnonzero((against > 1) & (against > backing)).tolist():
        example = cells.text[cells.codes[only_swapped[cells.codes] & (files == file)][0]]
        raise InputError(
            f'{sources[file]}: "{name}" has dates such as "{example}", which fit "{other}", but the '
            f'format of the column is "{date_format}". Save them in that format or as 2024-03-25'
            + ("." if is_stored else f", or set data.columns.{name}.format to the right one.")
        )


def refuse_half_converted(cells: Cells, name: str, files: NDArray[Any], sources: Sequence[str]) -> None:
    """A spreadsheet that expects the other order rewrites 03/04 as a wrong date, and leaves 25/03 as text."""
    if (
        cells.values.type != TEXT
        or not matching(cells.values.slice(0, _SAMPLED_VALUES), _DAY_OR_MONTH_FIRST).any()
    ):
        return
    spellings = {mark: matching(cells.values, rf"^\d\d?[{mark}]\d\d?[{mark}]\d\d") for mark in "/.-"}
    spellings["ISO"] = matching(cells.values, r"^\d{4}-\d\d-\d\d")
    if sum(one.any() for one in spellings.values()) < 2:
        return
    early = matching(cells.values, r"^(\d{4}-)?(0?[1-9]|1[0-2])[-/.](0?[1-9]|1[0-2])(\D|$)")
    for rewritten, left in permutations(spellings.values(), 2):
        turned, stayed, unlike = (
            np.bincount(files, which[cells.codes], len(sources))
            for which in (rewritten & early, left & ~early, np.where(early, left, rewritten))
        )
        for file in np.flatnonzero((np.minimum(turned, stayed) >= _FEWEST_TO_TELL) & (unlike == 0)).tolist():
            raise InputError(
                f'{sources[file]}: "{name}" has dates such as "{cells.example(rewritten & early)}" up to '
                f'the 12th of a month, and "{cells.example(left & ~early)}" for all later days. A '
                "spreadsheet does that when it exchanges day and month. Use the original export, or import "
                "the column as text."
            )


def _failed(cells: Cells, **values: Mask) -> dict[str, Mask]:
    return {rule: failing[cells.codes] for rule, failing in values.items() if failing.any()}


def _numbers(cells: Cells, column: ColumnContract, marks: NDArray[np.int8] | int) -> Converted:
    numbers, read = cells.numbers, numbers_of(cells, column)
    size = np.abs(read)
    # Among percentages a bare 0.12 is a fraction, but a bare 12 could be either.
    odd = ~numbers.percent & (size > 1) if column.percent else numbers.percent & (size > 0)
    failed = _failed(cells, type=cells.unread(~np.isnan(read)), finite=size > LARGEST_NUMBER, percent=odd)
    values = cells.by_row(read + 0.0)  # The sum makes -0 the same as 0.
    if numbers.two_ways.any():
        two_ways = cells.by_row(numbers.two_ways)
        grouped = two_ways & (cells.by_row(numbers.marks) != marks)
        scale = np.where(cells.by_row(numbers.percent)[grouped], 100, 1)
        values[grouped] = np.round(values[grouped] * scale * 1000) / scale
        if (unsettled := two_ways & (marks == UNKNOWN)).any():
            failed["decimal"] = unsettled
    for rows in failed.values():
        values[rows] = np.nan
    return Converted(values, failed)

"""Infers a column's type, and the task, from all of its values, so that the rows' order decides nothing."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hedgerow.schemas.data_spec import ColumnType, Task
from hedgerow.schemas.findings import Finding
from hedgerow.tables.arrow_types import TEXT, Mask, byte_range, matching
from hedgerow.tables.typing.categories import parse_booleans
from hedgerow.tables.typing.cells import Cells
from hedgerow.tables.typing.clocks import parse_durations, parse_times
from hedgerow.tables.typing.dates import DATE_LIKE, formats_that_fit, parse_dates, swapped
from hedgerow.text import quoted_list

_STRAY_SHARE = 0.1
_FEW_VALUES = 20
_MOST_CLASS_CODES = 10
_SHORT_YEAR = r"^\d\d?([-/.]\d\d?[-/.]|[- ]?[A-Za-z]{3}[- ]?)\d\d\b"
_UNIT = r"( [^\d\s]{1,8}|[^\d\s.,+]{1,3})"
_WITH_UNIT = (
    rf"^([+-]?\d[\d.,]*{_UNIT}|[A-Z]{{0,3}}\p{{Sc}} ?-?\d[\d.,]*{_UNIT}?|[A-Z]{{3}} ?-?\d+[.,][\d.,]+)$"
)
"""As in 5 kg, HK$5k or ZAR 5.00. Without decimals the last would be a code, like SKU 500."""
_DOUBTFUL_YEAR = np.datetime64("2031", "Y")
"""The latest that a day of the month can be mistaken for."""


def is_empty(cells: Cells) -> bool:
    """Whether the column holds nothing but one spelling of a missing value, if that."""
    first = Cells(cells.values.take(np.flatnonzero(cells.filled)[:1]), cells.codes[:0])
    return not first.unread(~first.filled).any() and cells.distinct(cells.filled) <= 1


def infer_type(cells: Cells) -> ColumnType:
    kind = cells.values.type
    if pa.types.is_timestamp(kind):
        return "date"
    if kind == pa.bool_():
        return "boolean"
    if pa.types.is_floating(kind) or pa.types.is_duration(kind):
        return "number"
    if _mostly(cells, cells.numbers.read) and not _are_codes(cells):
        return "number"
    if is_boolean(cells):
        return "boolean"
    if _mostly(cells, matching(cells.text, DATE_LIKE)) and _mostly(cells, _dates_in_either_order(cells)):
        return "date"
    # One value past 24 hours shows that the column does not hold times of day.
    times = ~np.isnan(cells.seconds(parse_times))
    if _mostly(cells, times) and not matching(cells.text.filter(~times), r"^-?\d+:[0-5]\d| day").any():
        return "time"
    if _mostly(cells, ~np.isnan(cells.seconds(parse_durations))):
        return "number"
    rows, distinct = cells.rows(cells.filled), cells.distinct(cells.filled)
    if rows >= 10 and 2 * distinct > rows:
        words = pc.mean(pc.count_substring(cells.text, " ")).as_py() + 1
        if distinct >= 0.95 * rows or (words >= 5 and distinct > _FEW_VALUES):
            return "text"
    return "category"


def is_boolean(cells: Cells) -> bool:
    """Whether it holds only words for true and false. A third word, even None, makes it a category."""
    true, false = parse_booleans(cells, digits=False)
    if not (true | false).any() or cells.unread(true | false).any():
        return False
    # A lone F or N is more likely a code than a boolean.
    spelled_out = matching(cells.text, "(?i)^(true|false|yes|no)$").any()
    return bool(
        (spelled_out or (true.any() and false.any())) and not matching(cells.text, "(?i)^none$").any()
    )


def infer_task(cells: Cells, target: str) -> tuple[Task, list[Finding]]:
    """Regression for numbers, unless they are two, or few and whole as class codes are."""
    if infer_type(cells) != "number":
        return "classification", []
    if holds_durations(cells):
        return "regression", []
    values = np.unique(cells.numbers.values[cells.numbers.read])
    if len(values) <= 2:
        return "classification", []
    if len(values) > _FEW_VALUES or (values != values.round()).any():
        return "regression", []
    numbered = len(values) <= (_MOST_CLASS_CODES if abs(values[0]) <= 1 else _MOST_CLASS_CODES // 2)
    repeated = cells.rows(cells.numbers.read) >= 2 * len(values)
    task: Task = "classification" if numbered and repeated else "regression"
    message = (
        f'"{target}" holds {len(values)} whole numbers, from {values[0]:g} to {values[-1]:g}, which could be '
        f"classes or amounts. The task is taken to be {task}; set data.task to confirm or change it."
    )
    return task, [Finding(kind="task_inferred", severity="info", columns=(target,), message=message)]


def doubts(cells: Cells, column: str) -> Iterator[Finding]:
    """Says why a column that looks like numbers or dates is read as categories or text."""
    if cells.values.type != TEXT:
        return
    read, rows = cells.numbers.read, cells.rows(cells.filled)
    dated = matching(cells.values, DATE_LIKE) & ~matching(cells.values, r"^\d{4}-\d\d$")  # Or a season.
    if 2 * cells.rows(dated) > rows:
        message = (
            f'"{column}" looks like dates, but no one format reads it. To use it as dates, set '
            f'data.columns.{column}.format, as in "%m.%d.%Y" or "%b-%y".'
        )
        yield Finding(kind="mixed_values", severity="warning", columns=(column,), message=message)
        return
    if 2 * cells.rows(read) > rows and cells.distinct(read) > _FEW_VALUES and cells.unread(read).any():
        cause = f'mixes numbers with values such as "{cells.example(cells.unread(read))}"'
        advice = f"set data.columns.{column}.type to number, and list spellings of missing under data.missing"
    else:
        with_unit = matching(cells.values, _WITH_UNIT)
        if cells.rows(with_unit) < (1 - _STRAY_SHARE) * rows or cells.distinct(with_unit) < 4:
            return
        cause = f'has units beside its numbers, as in "{cells.example(with_unit)}"'
        units = pc.replace_substring_regex(cells.values.filter(with_unit), r" ?[+-]?\d[\d.,]* ?", "").unique()
        advice = "move the unit to the header"
        if len(units) > 1:
            advice = (
                f"convert {quoted_list(sorted(units.to_pylist()))} to one unit, and move it to the header"
            )
    message = f'"{column}" {cause}, so it is not read as numbers. To use it as numbers, {advice}.'
    yield Finding(kind="mixed_values", severity="warning", columns=(column,), message=message)


def short_years(cells: Cells, column: str, date_format: str | None) -> Iterator[Finding]:
    """Warns of years that are likely wrong: a birth in 55, or 24/03/31 with the year first."""
    if cells.values.type != TEXT or not (short := matching(cells.values, _SHORT_YEAR)).any():
        return
    dates = parse_dates(cells.values.filter(short), date_format)
    years = dates[~np.isnat(dates)].astype("datetime64[Y]")
    if len(years) and years.max() >= _DOUBTFUL_YEAR:
        message = (
            f'"{column}" has two-digit years, some of which are read as late as {years.max()}. If that is '
            f"wrong, export four digits or, if the year comes first, set data.columns.{column}.format."
        )
        yield Finding(kind="short_years", severity="warning", columns=(column,), message=message)


def holds_durations(cells: Cells) -> bool:
    if cells.values.type != TEXT:
        return bool(pa.types.is_duration(cells.values.type))
    plain = cells.rows(cells.numbers.read)
    return (
        2 * plain < cells.rows(cells.filled) and cells.rows(~np.isnan(cells.seconds(parse_durations))) > plain
    )


def _mostly(cells: Cells, read: Mask) -> bool:
    """Whether the values that were not read are slips, rather than a sign of another type."""
    if not read.any():
        return False
    unread = cells.unread(read)
    good, bad = cells.rows(read), cells.rows(unread)
    if bad <= 1:
        return good >= 3 * bad
    if cells.distinct(read) <= _FEW_VALUES:
        # A recurring word on a short scale is one of its steps, as in 1, 2, 3, "4 or more".
        return bad <= _STRAY_SHARE * (good + bad) and bad < 3 * cells.distinct(unread)
    return bad <= _STRAY_SHARE * (good + bad) or (bad < good and cells.distinct(unread) <= 3)


def _dates_in_either_order(cells: Cells) -> Mask:
    date_format = formats_that_fit(cells)[0]
    read = ~np.isnat(parse_dates(cells.values, date_format))
    read[~read] = ~np.isnat(parse_dates(cells.values.filter(~read), swapped(date_format)))
    return read


def _are_codes(cells: Cells) -> bool:
    """Whole numbers with leading zeros, or more digits than a number keeps, are names. So is 10E1."""
    if cells.numbers.marks.any():
        return False
    has_letters = cells.values.type == TEXT and byte_range(cells.values)[1] >= ord("E")
    if has_letters and 2 * cells.rows(matching(cells.values, r"^\d+E\d+$")) > cells.rows(cells.filled):
        return True
    huge = np.abs(cells.numbers.values) >= 2**53
    if 2 * cells.rows(huge) > cells.rows(cells.filled):
        return bool(matching(cells.text, r"^\d{16,}$").any())
    padded = cells.values.filter(pc.starts_with(cells.values, "0")) if cells.values.type == TEXT else None
    return padded is not None and bool(matching(padded, r"^0\d+$").any())

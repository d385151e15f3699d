"""Infers a column's type, and the task, from all of its values, so that the rows' order decides nothing."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hedgerow.schemas.data_spec import ColumnType, Task
from hedgerow.schemas.findings import Finding
from hedgerow.tables.arrow_types import TEXT, Mask, byte_range, matching
from hedgerow.tables.key_names import is_a_label
from hedgerow.tables.typing.categories import parse_booleans
from hedgerow.tables.typing.cells import Cells
from hedgerow.tables.typing.clocks import parse_durations, parse_times
from hedgerow.tables.typing.dates import DATE_LIKE, formats_that_fit, parse_dates, swapped
from hedgerow.tables.typing.numbers import has_fractions

STRAY_SHARE = 0.1
FEW_VALUES = 20
_MOST_CLASS_CODES = 10
_MOST_THINGS, _ROWS_OF_A_THING = 200, 4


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
        if distinct >= 0.95 * rows or (words >= 5 and distinct > FEW_VALUES):
            return "text"
    return "category"


def numbers_things(cells: Cells, name: str) -> bool:
    """Whether a column of numbers only tells a few shops, products or places apart, each in many rows."""
    if not is_a_label(name) or has_fractions(cells.numbers.values):
        return False
    things = cells.distinct(cells.numbers.read)
    return 2 < things <= _MOST_THINGS and cells.rows(cells.numbers.read) >= _ROWS_OF_A_THING * things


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
    if len(values) > FEW_VALUES or (values != values.round()).any():
        return "regression", []
    numbered = len(values) <= (_MOST_CLASS_CODES if abs(values[0]) <= 1 else _MOST_CLASS_CODES // 2)
    repeated = cells.rows(cells.numbers.read) >= 2 * len(values)
    task: Task = "classification" if numbered and repeated else "regression"
    message = (
        f'"{target}" holds {len(values)} whole numbers, from {values[0]:g} to {values[-1]:g}, which could be '
        f"classes or amounts. The task is taken to be {task}; set data.task to confirm or change it."
    )
    return task, [Finding(kind="task_inferred", severity="info", columns=(target,), message=message)]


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
    if cells.distinct(read) <= FEW_VALUES:
        # A recurring word on a short scale is one of its steps, as in 1, 2, 3, "4 or more".
        return bad <= STRAY_SHARE * (good + bad) and bad < 3 * cells.distinct(unread)
    return bad <= STRAY_SHARE * (good + bad) or (bad < good and cells.distinct(unread) <= 3)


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

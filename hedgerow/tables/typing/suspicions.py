"""Findings on columns that are read without a fault, and yet may not mean what they say."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from numpy.typing import NDArray

from hedgerow.schemas.contract import ColumnContract
from hedgerow.schemas.findings import Finding
from hedgerow.tables.arrow_types import TEXT, as_text, matching
from hedgerow.tables.rules import declared_numbers
from hedgerow.tables.typing.cells import Cells
from hedgerow.tables.typing.dates import DATE_LIKE, DAY_NUMBERS, parse_dates
from hedgerow.tables.typing.infer import FEW_VALUES, STRAY_SHARE
from hedgerow.tables.typing.numbers import has_fractions, one_currency
from hedgerow.text import counted, quoted_list

_NAMED_AS_DATE = re.compile(
    r"(?i)date|datum|fecha|birth|born|expir|(^|[\W_])(dob|dt|day|at|on|due|since|start|end|when|time)$"
    r"|(open|clos|creat|join|appli|issu|start|sign|hir|updat|order|shipp|register)ed$"
)
_RECENT_DAYS = (36_526, 49_310)
"""From 2000 to 2034: few amounts keep within so narrow a band."""
_MOST_COMPARED = 20_000
_MOST_LISTED = 10
_SHORT_YEAR = r"^\d\d?([-/.]\d\d?[-/.]|[- ]?[A-Za-z]{3}[- ]?)\d\d\b"
_UNIT = r"( [^\d\s]{1,8}|[^\d\s.,+]{1,3})"
_WITH_UNIT = (
    rf"^([+-]?\d[\d.,]*{_UNIT}|[A-Z]{{0,3}}\p{{Sc}} ?-?\d[\d.,]*{_UNIT}?|[A-Z]{{3}} ?-?\d+[.,][\d.,]+)$"
)
"""As in 5 kg, HK$5k or ZAR 5.00. Without decimals the last would be a code, like SKU 500."""
_CODE = r"^(\d+[xX*#_?]{2,}|\d{3,}[xX*#_?]|\d+\. .*)$"
"""One whose last digits are hidden, as in 860xx, or a numbered label, as in "2. Married"."""
_DOUBTFUL_YEAR = np.datetime64("2031", "Y")
"""The latest that a day of the month can be mistaken for."""
_NINES = [10**digits - less for digits in range(2, 16) for less in (1, 2, 3)]
_REPEATED = [digit * (10**digits // 9) for digits in range(4, 13) for digit in (1, 6, 7, 8)]
_FRACTIONS = [round(10**digits - step, 2) for digits in range(2, 12) for step in (0.1, 0.01)]
_POSITIVE = [*_NINES, *_REPEATED, *_FRACTIONS, 77, 88, 777, 888, 32_767, 65_535, 2**31 - 1, 2**32 - 1]
CODES = np.array([*_POSITIVE, *(-code for code in _POSITIVE), -1, -7, -8, -9, -32_768, -(2**31)], np.float64)
_DAYS = ["0001-01-01", "1753-01-01", "1800-01-01", "1899-12-30", "1899-12-31", "1900-01-01", "1970-01-01"]
_DAYS += ["2099-12-31", "2999-12-31", "9999-01-01", "9999-09-09", "9999-12-31"]
_DATE_CODES = np.array(_DAYS, "M8[D]").astype(np.float64)
_LEAST_NEGATIVE_CODE = -9
_FEWEST_ROWS = 3
_NEIGHBOURS = 50
_SPIKE = 5
"""Times the rows of any value near it."""
_GAP = 3
"""Times the widest gap among the outermost honest values."""
_FAR = 10
"""Times the honest values' whole range, from which on any repeated value is taken for a code."""
_LEAST_DATE_GAP = 3_650


def suspicions(cells: Cells, column: str) -> Iterator[Finding]:
    """Why an undeclared column of numbers may hold dates or codes instead."""
    yield from _day_numbers(cells, column)
    yield from _merged_spellings(cells, column)


def mixed_currencies(cells: Cells, column: str) -> Iterator[Finding]:
    # Whoever writes C$ in some rows means another dollar by a bare $ in others.
    if not one_currency({"USD" if name == "$" else name for name in cells.currencies}):
        message = (
            f'"{column}" holds amounts in {quoted_list(sorted(cells.currencies))}, which are read as plain '
            "numbers. Convert them to one currency."
        )
        yield Finding(kind="mixed_values", severity="warning", columns=(column,), message=message)


def _day_numbers(cells: Cells, column: str) -> Iterator[Finding]:
    values, is_named = cells.numbers.values, bool(_NAMED_AS_DATE.search(column))
    least, most = DAY_NUMBERS if is_named else _RECENT_DAYS
    inside = (values >= least) & (values <= most)
    if cells.numbers.dressed.any() or cells.rows(inside) <= 0.95 * cells.rows(cells.numbers.read):
        return
    if is_named or (cells.distinct(inside) >= 10 and not has_fractions(values[inside])):
        message = (
            f'"{column}" may hold dates as a spreadsheet\'s day numbers, but is read as plain numbers. '
            f"Set data.columns.{column}.type to date if so, and otherwise to number."
        )
        yield Finding(
            kind="day_numbers", severity="warning" if is_named else "info", columns=(column,), message=message
        )


def _merged_spellings(cells: Cells, column: str) -> Iterator[Finding]:
    """One program writes one number one way, so 1.1 beside 1.10 suggests two codes."""
    if cells.values.type != TEXT or len(cells.values) > _MOST_COMPARED:
        return
    plain = cells.numbers.read & ~cells.numbers.dressed
    text = pc.replace_substring_regex(cells.values.filter(plain), r"^\+|\.0*$", "")
    spelled = pd.Series(cells.numbers.values[plain], text.to_pandas())
    spelled = spelled[~spelled.index.duplicated() & (spelled != 0) & ~spelled.index.str.startswith(".")]
    twins = spelled[spelled.duplicated(keep=False)].sort_values(kind="stable").index
    # Amounts seldom repeat, and two programs may have written them.
    if len(twins) and (2 * len(spelled) <= cells.rows(plain) or max(map(len, twins)) > 15):
        message = (
            f'In "{column}", "{twins[0]}" and "{twins[1]}" are read as one number. Set '
            f"data.columns.{column}.type to category if they are different codes, and otherwise to number."
        )
        yield Finding(kind="merged_spellings", severity="warning", columns=(column,), message=message)


def placeholders(cells: Cells, values: NDArray[Any], name: str, column: ColumnContract) -> Iterator[Finding]:
    """Codes such as -999 or 9999-12-31 that stand for a missing value, among the rows' `values`."""
    is_date = column.type == "date"
    if not cells.one_each and not cells.numbers.two_ways.any():
        # Rows of one spelling have one value, so each spelling is looked at once.
        row_of = np.zeros(len(cells.values), np.intp)
        row_of[cells.codes] = np.arange(len(values))
        distinct, places = np.unique(_as_numbers(values[row_of]), return_inverse=True)
        counts = np.bincount(places, cells.counts).astype(np.intp)
    else:
        distinct, counts = np.unique(_as_numbers(values), return_counts=True)
    known = ~np.isnan(distinct) & (counts > 0)
    codes = _codes(distinct[known], counts[known], is_date)
    if codes := [code for code in codes if _is_allowed(code, column)]:
        rows = np.isin(_as_numbers(values), codes)
        written = sorted(as_text(cells.values.take(np.unique(cells.codes[rows])).unique()).to_pylist())[:8]
        listed = (
            text if re.fullmatch(r"-?[\d.]+", text) else json.dumps(text)
            for text in [*column.missing, *written]
        )
        message = (
            f'"{name}" holds {quoted_list(written)} in {counted(int(rows.sum()), "row")}, which looks like a '
            f"code for a missing value but is read as a real one. If it is a code, set "
            f"data.columns.{name}.missing: [{', '.join(listed)}]."
        )
        real = distinct[known & ~np.isin(distinct, codes)]
        # A high code may be a true cap, but no such date or negative amount is real.
        is_sure = is_date or (max(codes) <= _LEAST_NEGATIVE_CODE and real.min() >= 0)
        yield Finding(
            kind="placeholder",
            severity="warning" if is_sure else "info",
            columns=(name,),
            message=message,
            cure={"data": {"columns": {name: {"missing": [*written]}}}} if is_sure else {},
        )


def _is_allowed(code: float, column: ColumnContract) -> bool:
    """A value that the contract quarantines is never read as a real one."""
    value = code * (86_400e6 if column.type == "date" else 1)
    least, most = (declared_numbers([bound], column) if bound else [] for bound in (column.min, column.max))
    is_within = all(value >= bound for bound in least) and all(value <= bound for bound in most)
    return is_within and (column.values is None or value in declared_numbers(column.values, column))


def _as_numbers(values: NDArray[Any]) -> NDArray[np.float64]:
    if values.dtype.kind != "M":
        return values
    return np.where(np.isnat(values), np.nan, values.astype("M8[D]").astype(np.float64))


def _codes(distinct: NDArray[np.float64], counts: NDArray[np.intp], is_date: bool) -> list[float]:
    """Judged by gaps and counts alone, which need no assumption about the honest values' shape."""
    distinct, counts = _telling(distinct, counts, _DATE_CODES if is_date else CODES)
    repeated = np.flatnonzero(counts >= 2)
    usual = repeated[np.isin(distinct[repeated], _DATE_CODES if is_date else CODES)]
    honest, honest_counts = np.delete(distinct, usual), np.delete(counts, usual)
    if not len(honest):
        return []
    found = []
    # From the middle outwards, so that 97 and 98 are known to be honest by the time that 99 is judged.
    for at in usual[np.argsort(np.abs(distinct[usual] - honest[len(honest) // 2]))]:
        code, rows = float(distinct[at]), counts[at]
        if not _stands_out(code, rows, honest, honest_counts, is_date):
            place = honest.searchsorted(code)
            honest, honest_counts = np.insert(honest, place, code), np.insert(honest_counts, place, rows)
        elif rows >= _FEWEST_ROWS or abs(code) > 9_000:
            found.append(code)
    for end, rest in ((0, honest[1:]), (-1, honest[:-1])) if len(honest) > 10 else ():
        is_far = np.abs(rest[[0, -1]] - honest[end]).min() > _FAR * (rest[-1] - rest[0])
        # Zero is an amount like any other, however far from the rest.
        if is_far and honest_counts[end] >= _FEWEST_ROWS and honest[end]:
            found.append(float(honest[end]))
    return found


def _telling(
    distinct: NDArray[np.float64], counts: NDArray[np.intp], codes: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """Only the ends, the middle and the codes' neighbours decide, so a long column is spared the rest."""
    places = np.unique([0, len(distinct) // 2, len(distinct), *distinct.searchsorted(codes)])
    kept = np.unique(places[:, None] + np.arange(-2 * _NEIGHBOURS, 2 * _NEIGHBOURS))
    kept = kept[(kept >= 0) & (kept < len(distinct))]
    return distinct[kept], counts[kept]


def _stands_out(
    code: float, rows: int, honest: NDArray[np.float64], counts: NDArray[np.intp], is_date: bool
) -> bool:
    if len(honest) == 1 and abs(code) < 900:
        return False  # Two values are a flag.
    if not is_date and code < 0 <= honest[0]:
        return code < -1 or len(honest) >= 5 or honest[0] > 0  # -1, 0, 1 may be a scale.
    place = int(honest.searchsorted(code))
    near = slice(max(place - _NEIGHBOURS, 0), place + _NEIGHBOURS)
    if (
        not is_date
        and np.mean(np.round(np.abs(honest[near]) * 100) % 100 == 99) + np.mean(honest[near] % 10 == 9) > 0.5
    ):
        return False  # A price list.
    is_spike = rows >= _SPIKE * counts[near].max()
    if 0 < place < len(honest):
        return bool(is_spike and (is_date or abs(code) > 900 or code < -90))
    edge = honest[-10:] if place else honest[:10]
    gap = np.abs(edge - code).min()
    return bool(is_spike or gap >= max(_GAP * np.diff(edge).max(initial=0), _LEAST_DATE_GAP * is_date))


def doubts(cells: Cells, column: str, missing: Sequence[str] = ()) -> Iterator[Finding]:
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
    if 2 * cells.rows(read) > rows and cells.distinct(read) > FEW_VALUES and cells.unread(read).any():
        cause = f'mixes numbers with values such as "{cells.example(cells.unread(read))}"'
        strays = sorted(cells.values.filter(cells.unread(read)).unique().to_pylist())
        advice = f"correct those {len(strays):,} values in the source"
        if len(strays) <= _MOST_LISTED:
            listed = ", ".join(json.dumps(text, ensure_ascii=False) for text in [*missing, *strays])
            lines = f"data.columns.{column}: {{type: number, missing: [{listed}]}}"
            advice = f"with those values as missing, set {lines}"
        advice += ". If they are all categories, set its type to category"
    else:
        with_unit = matching(cells.values, _WITH_UNIT) & ~matching(cells.values, _CODE)
        if cells.rows(with_unit) < (1 - STRAY_SHARE) * rows or cells.distinct(with_unit) < 4:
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

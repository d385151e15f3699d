"""Finds codes such as -999 or 9999-12-31 that stand for a missing value."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow.schemas.contract import ColumnContract
from hedgerow.schemas.findings import Finding
from hedgerow.tables.arrow_types import as_text
from hedgerow.tables.typing.cells import Cells
from hedgerow.text import counted, quoted_list

_NINES = [10**digits - less for digits in range(2, 16) for less in (1, 2, 3)]
_REPEATED = [digit * (10**digits // 9) for digits in range(4, 13) for digit in (1, 6, 7, 8)]
_FRACTIONS = [round(10**digits - step, 2) for digits in range(2, 12) for step in (0.1, 0.01)]
_POSITIVE = [*_NINES, *_REPEATED, *_FRACTIONS, 77, 88, 777, 888, 32_767, 65_535, 2**31 - 1, 2**32 - 1]
CODES = np.array([*_POSITIVE, *(-code for code in _POSITIVE), -1, -7, -8, -9, -32_768, -(2**31)], np.float64)
_DAYS = ["0001-01-01", "1753-01-01", "1800-01-01", "1899-12-30", "1899-12-31", "1900-01-01", "1970-01-01"]
_DAYS += ["2099-12-31", "2999-12-31", "9999-01-01", "9999-09-09", "9999-12-31"]
_DATE_CODES = np.array(_DAYS, "M8[D]").astype(np.float64)
_FEWEST_ROWS = 3
_NEIGHBOURS = 50
_SPIKE = 5
"""Times the rows of any value near it."""
_GAP = 3
"""Times the widest gap among the outermost honest values."""
_FAR = 10
"""Times the honest values' whole range, from which on any repeated value is taken for a code."""
_LEAST_DATE_GAP = 3_650


def placeholders(cells: Cells, values: NDArray[Any], name: str, column: ColumnContract) -> Iterator[Finding]:
    """`values` are the rows' numbers or dates."""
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
    if codes := _codes(distinct[known], counts[known], is_date):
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
        yield Finding(kind="placeholder", severity="warning", columns=(name,), message=message)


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

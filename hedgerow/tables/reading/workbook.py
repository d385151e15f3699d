"""Reads one sheet of an Excel or OpenDocument workbook."""

import re
import zipfile
from collections.abc import Iterable, Iterator
from typing import IO, Any, NamedTuple

import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from hedgerow.errors import InputError
from hedgerow.limits import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES, check_unpacked
from hedgerow.tables.arrow_types import TEXT, from_objects, spell
from hedgerow.tables.names import fold, name_columns, resolve
from hedgerow.tables.reading.formulas import column_number, uncalculated
from hedgerow.tables.reading.layout import (
    HEAD_ROWS,
    SET_ASIDE,
    Request,
    check_header,
    extent,
    header_of,
    labels,
    picked,
    set_aside,
    without_empty_rows,
)
from hedgerow.text import quoted_list

_Range = tuple[tuple[int, int], tuple[int, int]]


class _Table(NamedTuple):
    sheet: CalamineSheet
    header: list[str]
    start: int
    """The first row of data, from 0."""


def read_workbook(file: IO[bytes], where: str, request: Request) -> Iterator[pa.Table]:
    archive = zipfile.ZipFile(file) if zipfile.is_zipfile(file) else None
    if archive:
        _check_size(archive, where)
    file.seek(0)
    try:
        sheet, header, start = _choose_sheet(CalamineWorkbook.from_filelike(file), where, request)
    except CalamineError as error:
        if "Cell limit" in str(error):
            raise _too_large(where, archive) from None
        raise InputError(
            f"{where}: cannot be opened as a workbook ({error}). Save it again as .xlsx, without a password."
        ) from None
    rows = sheet.to_python(skip_empty_area=False)
    _unmerge(sheet.merged_cell_ranges or [], header, rows, start)
    rows = rows[start:]
    check_header(header, list(map(_spelled, rows[:HEAD_ROWS])), where, request)
    names = name_columns(header, where, request.only)
    formulas = _blanked(uncalculated(archive, sheet.name) if archive else (), rows, start, names, len(header))
    columns = [
        from_objects([None if row[place] == "" else row[place] for row in rows])
        for place in range(len(header))
    ]
    faults = pa.array(map(formulas.get, range(len(rows))), TEXT)
    for batch in set_aside(
        [without_empty_rows(pa.table([*columns, faults], names=[*labels(header), "_fault"]))]
    ):
        if cell := next((one for one in batch["_fault"].drop_null().to_pylist() if one not in SET_ASIDE), ""):
            raise InputError(
                f"{where}: {cell} holds a formula that has never been calculated, so it has no value. "
                "Open the file in a spreadsheet and save it, or have the script write the values."
            )
        yield picked(batch, names)


def _blanked(
    cells: Iterable[tuple[int, int, str]],
    rows: list[list[Any]],
    start: int,
    names: dict[int, str],
    width: int,
) -> dict[int, str]:
    """Empties these cells among the `rows`, which begin at `start`. Gives one of them for each such row."""
    found, filled = {}, len(rows)
    for row, place, cell in cells:
        if row >= start and place in names:
            if row - start < filled:
                rows[row - start][place] = ""
            found[row - start] = f'cell {cell}, in "{names[place]}",'
    # The last row may hold totals without a label. Any other row of formulas alone is data.
    *others, last = sorted(found) or [0]
    if last >= filled or (last == filled - 1 and all(cell == "" for cell in rows[last])):
        found.pop(last, None)
    if others and others[-1] >= filled:
        found[filled] = found[others[-1]]
        rows.append([""] * width)
    return found


def _check_size(archive: zipfile.ZipFile, where: str) -> None:
    members = archive.infolist()
    unpacked, packed = sum(m.file_size for m in members), sum(m.compress_size for m in members)
    check_unpacked(where, unpacked, packed, MAX_WORKBOOK_BYTES)


def _too_large(where: str, archive: zipfile.ZipFile | None = None) -> InputError:
    """A sheet is read as a full rectangle, so one stray cell far away would exhaust the memory."""
    corners: list[tuple[bytes, bytes]] = []
    for opened in map(archive.open, archive.namelist()) if archive else ():
        with opened as sheet:
            corners += re.findall(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', sheet.read(4096))
    furthest = b"".join(max(corners, key=lambda one: column_number(one[0]) * int(one[1]), default=()))
    reach = f"reaches to cell {furthest.decode()}, and " if furthest else ""
    return InputError(
        f"{where}: a sheet {reach}spans more than {MAX_SHEET_CELLS:,} cells, the limit. "
        "Delete any stray cells beyond the table, or save it as CSV."
    )


def _choose_sheet(book: CalamineWorkbook, where: str, request: Request) -> _Table:
    """The named sheet, or the only one with the wanted columns."""
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    wanted, header_row = request.options.sheet, request.options.header_row
    if wanted is not None and (not request.scoring or fold(wanted) in map(fold, names)):
        names = [resolve(wanted, [sheet.name for sheet in sheets], "data.read.sheet", where, "sheet")]
    found, heads, start = {}, {}, (header_row or 1) - 1
    for name in names:
        sheet = book.get_sheet_by_name(name)
        if sheet.end and (sheet.end[0] + 1) * (sheet.end[1] + 1) > MAX_SHEET_CELLS:
            raise _too_large(where)
        head = list(map(_spelled, sheet.to_python(skip_empty_area=False, nrows=start + HEAD_ROWS)[start:]))
        if any(map(extent, head[:1] if header_row else head)):
            header, above = header_of(head, request)
            found[name], heads[name] = _Table(sheet, header, start + above), head
    if not found:
        place = f"row {header_row}, which data.read.header_row names, is empty" if header_row else "is empty"
        raise InputError(f"{where}: {place}. It needs a row of column names, and rows below it.")
    hits = {name: sum(fold(cell) in request.names for cell in one.header) for name, one in found.items()}
    tied = [name for name in found if hits[name] == max(hits.values())]
    best = [
        name
        for name in tied
        if not any(_lists(heads[name], found[one].header) for one in tied if one != name)
    ] or tied
    if len(best) > 1:
        advice = (
            "Save the one to score in a file of its own."
            if request.scoring
            else "Set data.read.sheet (for init, --sheet)."
        )
        raise InputError(f"{where}: the table could be in any of the sheets {quoted_list(best)}. {advice}")
    return found[best[0]]


def _lists(rows: list[list[str]], header: list[str]) -> bool:
    """Whether most of these names stand below each other, as in a data dictionary."""
    names = {fold(name) for name in header} - {""}
    listed = max(len(names & set(map(fold, column))) for column in zip(*rows, strict=True))
    return listed > max(min(len(names), len(rows)) / 2, 1)


def _unmerge(ranges: list[_Range], header: list[str], rows: list[list[Any]], start: int) -> None:
    """Gives each cell of a merged range its value. The data begin at row `start`."""
    first = next((at for at, name in enumerate(header) if name), 0)
    for (top, left), (bottom, right) in ranges:
        if top >= len(rows) or left >= min(len(header), len(rows[top])):
            continue
        value = rows[top][left]
        if top < start <= bottom + 1 and left == right:
            header[left] = header[left] or spell(value) or ""
        # Words that run on from the first column are a heading, a note or the label of a total.
        end = left + 1 if left <= first and isinstance(value, str) else min(right + 1, len(header))
        for row in rows[top : bottom + 1] if top >= start else ():
            row[left:end] = [value] * (end - left)


def _spelled(row: list[Any]) -> list[str]:
    return [spell(cell) or "" for cell in row]

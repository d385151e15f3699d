"""Reads one sheet of an Excel or OpenDocument workbook."""

import re
import zipfile
from collections.abc import Iterator
from typing import IO, Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from hedgerow.errors import InputError
from hedgerow.limits import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES, check_unpacked
from hedgerow.tables.arrow_types import TEXT, from_objects, spell
from hedgerow.tables.names import fold, name_columns, resolve
from hedgerow.tables.reading.layout import (
    HEAD_ROWS,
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


def read_workbook(file: IO[bytes], where: str, request: Request) -> Iterator[pa.Table]:
    if zipfile.is_zipfile(file):
        _check_size(zipfile.ZipFile(file), where)
    file.seek(0)
    try:
        header, rows = _choose_sheet(CalamineWorkbook.from_filelike(file), where, request)
    except CalamineError as error:
        raise InputError(
            f"{where}: cannot be opened as a workbook ({error}). Save it again as .xlsx, without a password."
        ) from None
    check_header(header, list(map(_spelled, rows[:HEAD_ROWS])), where, request)
    columns = [
        from_objects([None if row[place] == "" else row[place] for row in rows])
        for place in range(len(header))
    ]
    table = pa.table([*columns, pa.nulls(len(rows), TEXT)], names=[*labels(header), "_fault"])
    names = name_columns(header, where, request.only)
    for batch in set_aside([without_empty_rows(table)]):
        yield picked(batch, names)


def _check_size(archive: zipfile.ZipFile, where: str) -> None:
    """A sheet is read as a full rectangle, so one stray cell far away would exhaust the memory."""
    members = archive.infolist()
    unpacked, packed = sum(m.file_size for m in members), sum(m.compress_size for m in members)
    check_unpacked(where, unpacked, packed, MAX_WORKBOOK_BYTES)
    for member in (member for member in members if member.filename.startswith("xl/worksheets/")):
        with archive.open(member) as sheet:
            corner = re.search(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', sheet.read(4096))
        if corner:
            width = sum((letter - 64) * 26**at for at, letter in enumerate(reversed(corner[1])))
            if width * int(corner[2]) > MAX_SHEET_CELLS:
                raise InputError(
                    f"{where}: a sheet reaches to cell {corner[1].decode()}{int(corner[2])}, and the limit "
                    f"is {MAX_SHEET_CELLS:,} cells. Delete the rows and columns beyond the table."
                )


def _choose_sheet(book: CalamineWorkbook, where: str, request: Request) -> tuple[list[str], list[list[Any]]]:
    """The header and the rows below it in the named sheet, or in the only one with the wanted columns."""
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    wanted, header_row = request.options.sheet, request.options.header_row
    if wanted is not None and (not request.scoring or fold(wanted) in map(fold, names)):
        names = [resolve(wanted, [sheet.name for sheet in sheets], "data.read.sheet", where, "sheet")]
    found = {}
    for name in names:
        sheet = book.get_sheet_by_name(name)
        rows = sheet.to_python(skip_empty_area=False)
        start = (header_row or 1) - 1
        head = [_spelled(row) for row in rows[start : start + HEAD_ROWS]]
        if any(map(extent, head[:1] if header_row else head)):
            header, above = header_of(head, request)
            _unmerge(sheet.merged_cell_ranges or [], header, rows, start + above)
            found[name] = (sum(fold(cell) in request.names for cell in header), header, rows[start + above :])
    if not found:
        place = f"row {header_row}, which data.read.header_row names, is empty" if header_row else "is empty"
        raise InputError(f"{where}: {place}. It needs a row of column names, and rows below it.")
    most = max(hits for hits, _, _ in found.values())
    best = [name for name in found if found[name][0] == most]
    if len(best) > 1:
        advice = (
            "Save the one to score in a file of its own."
            if request.scoring
            else "Set data.read.sheet (for init, --sheet)."
        )
        raise InputError(f"{where}: the table could be in any of the sheets {quoted_list(best)}. {advice}")
    return found[best[0]][1:]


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

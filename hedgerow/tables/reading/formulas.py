"""Finds the formulas that have no result: a script wrote them, and no spreadsheet has run since."""

import re
import zipfile
from collections.abc import Iterator
from xml.etree import ElementTree

_FORMULA = re.compile(
    rb'<(?:\w+:)?c (?=[^>]*?\br="([A-Z]+)(\d+)")([^>]*)>\s*<(?:\w+:)?f\b(?:[^>]*/>|[^>]*>[^<]*</[\w:]+>)\s*'
    rb"(?:<(?:\w+:)?v>([^<]*))?"
)
_ANY_FORMULA = re.compile(rb"[<:]f[ >]")
_STEP = 2**22


def column_number(letters: bytes) -> int:
    """
    >>> column_number(b"A"), column_number(b"AB")
    (1, 28)
    """
    return sum((letter - 64) * 26**at for at, letter in enumerate(reversed(letters)))


def uncalculated(archive: zipfile.ZipFile, sheet: str) -> Iterator[tuple[int, int, str]]:
    """Each one's row and column, from 0, and its cell's name. Only .xlsx and .xlsm show them."""
    if not {"xl/workbook.xml", "xl/_rels/workbook.xml.rels"} <= set(archive.namelist()):
        return
    book, links = (
        ElementTree.fromstring(archive.read(f"xl/{part}"))
        for part in ("workbook.xml", "_rels/workbook.xml.rels")
    )
    ids = {
        value
        for one in book.iterfind(".//{*}sheet")
        if one.get("name") == sheet
        for key, value in one.items()
        if key.endswith("}id")
    }
    targets = [
        link.attrib["Target"].removeprefix("/").removeprefix("xl/") for link in links if link.get("Id") in ids
    ]
    # XlsxWriter stores 0 for every result, and asks for a calculation.
    zeros_are_doubted = any(one.get("fullCalcOnLoad") in ("1", "true") for one in book.iterfind("{*}calcPr"))
    found, zeros = [], []
    for part in (
        name for name in archive.namelist() if name.lower().removeprefix("xl/") in map(str.lower, targets)
    ):
        with archive.open(part) as stream:
            rest = b""
            while block := stream.read(_STEP):
                rows, _, rest = (rest[-_STEP:] + block).rpartition(b"row>")
                for letters, row, attributes, result in (
                    _FORMULA.findall(rows) if _ANY_FORMULA.search(rows) else ()
                ):
                    if not result and b't="str"' not in attributes:
                        found.append((letters, row))
                    elif zeros_are_doubted := zeros_are_doubted and result == b"0":
                        zeros.append((letters, row))
    for letters, row in found + zeros * zeros_are_doubted:
        yield int(row) - 1, column_number(letters) - 1, (letters + row).decode()

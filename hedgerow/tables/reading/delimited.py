"""Reads CSV and its kin as text, a block at a time."""

import csv
import io
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from statistics import multimode

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from hedgerow.errors import InputError
from hedgerow.limits import MAX_CELL_BYTES, MAX_LINE_CHARACTERS
from hedgerow.tables.arrow_types import TEXT
from hedgerow.tables.names import fold, name_columns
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
from hedgerow.text import counted

_SEPARATORS = (",", ";", "\t", "|")
_NAMED = {"\\t": "\t", "tab": "\t", "space": " "}
_PADDING = re.compile(r'("[^"]*")|^[ \t]+|[ \t]+$|([ \t]+)', re.MULTILINE)
csv.field_size_limit(max(csv.field_size_limit(), 4 * MAX_LINE_CHARACTERS))


@dataclass(frozen=True)
class _Form:
    separator: str
    header: list[str]
    """Up to the last column that has a name or values."""
    width: int
    """The fields in a row, with any empty ones at its end."""
    header_lines: int
    spaced: bool
    """Whether spaces may stand before an opening quote, which Arrow does not allow."""
    fit: tuple[int, bool, float, int]
    """Greater for the separator that suits the file better."""
    aligned: bool
    """Whether any run of spaces is one separator."""
    below: list[list[str]]
    """The first rows of data."""


def read_delimited(blocks: Iterator[str], where: str, request: Request) -> tuple[str, Iterator[pa.Table]]:
    """The separator and the rows of a text that comes in blocks of whole lines."""
    head = next(blocks, "")
    form = _find_form(head, where, request)
    body = "".join(head.split("\n", form.header_lines)[form.header_lines :])
    check_header(form.header, form.below, where, request)
    names = name_columns(form.header, where, request.only)
    blocks = itertools.chain([body], blocks)
    tables = set_aside(_tables(map(_squeezed, blocks) if form.aligned else blocks, form, where))
    return form.separator, (picked(table, names) for table in tables)


def _find_form(head: str, where: str, request: Request) -> _Form:
    header_row, declared = request.options.header_row, request.options.separator
    declared = _NAMED.get(declared or "", declared)
    if declared is not None and (len(declared) != 1 or not declared.isascii() or declared in '"\r\n\0'):
        raise InputError(
            f'data.read.separator is "{declared}". Give one ASCII character, such as ";" or "\\t".'
        )
    if not header_row and (arff := re.match(r"(?is)(?:\s*%[^\n]*)*+\s*@relation\s.*?\n\s*@data\b", head)):
        line = arff[0].count("\n") + 1
        raise InputError(
            f"{where}: is in Weka's ARFF format. Save the table as CSV, or set data.read.header_row to "
            f"{line} and list its attributes under data.read.names (for init, --header-row and --names)."
        )
    stated = re.match(r'"?sep=([\t -~])"?\n', head)
    if declared and not request.scoring:
        separators = [declared]
    else:
        separators = [stated[1]] if stated else [*([declared] if declared else []), *_SEPARATORS]
    skipped = header_row - 1 if header_row else int(bool(stated))
    last = skipped + 10 * HEAD_ROWS
    lines = [f"{line}\n" for line in head.split("\n", last)[skipped:last]]
    forms = [_form_with(separator, lines, skipped, request) for separator in separators]
    if None in forms:
        place = f"line {header_row}, which data.read.header_row names, is empty" if header_row else "is empty"
        raise InputError(f"{where}: {place}. It needs a line of column names, and rows below it.")
    best = max(filter(None, forms), key=lambda form: form.fit)
    # Spaces stand inside names and values too, so they are tried only when nothing else fits.
    hits, several, agreement, _ = best.fit
    if (
        len(separators) > 1
        and not (hits and agreement)
        and (other := _form_with(" ", lines, skipped, request))
    ):
        return other if other.fit[2] > 0.5 and other.fit[:3] > (hits, several, agreement) else best
    return best


def _form_with(separator: str, lines: list[str], skipped: int, request: Request) -> _Form | None:
    exact = _form_of(separator, lines, skipped, request, aligned=False)
    if separator != " " or (squeezed := list(map(_squeezed, lines))) == lines:
        return exact
    aligned = _form_of(separator, squeezed, skipped, request, aligned=True)
    # Two spaces may also enclose a missing value, but then the header has no gaps.
    return exact if exact and aligned and all(exact.header[1:]) and exact.fit > aligned.fit else aligned


def _form_of(separator: str, lines: list[str], skipped: int, request: Request, aligned: bool) -> _Form | None:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")
    records = [(row, reader.line_num) for row in itertools.islice(reader, HEAD_ROWS)]
    rows = [row for row, _ in records]
    if not any(map(extent, rows[:1] if request.options.header_row else rows)):
        return None
    header, start = header_of(rows, request)
    end = records[start - 1][1] if start else 0
    below, header_line = [row for row in rows[start:] if extent(row)], lines[max(end - 1, 0)]
    header = _as_written(header, header_line, separator)
    if not request.options.names and _has_row_names(header, below, separator, lines[end:]):
        header = ["", *header]
    named = extent(header)
    widths = multimode(len(row) for row in below) or [len(header)]
    width = len(header) if len(header) in widths else widths[0]
    used = int(np.median([extent(row) for row in below])) if below else 0
    if width < named or used > len(header):
        width = len(header)
    spaced = f"{separator} " in header_line or any(f'{separator} "' in line for line in lines)
    hits = sum(fold(cell) in request.names for cell in header)
    agreement = sum(len(row) == width for row in below) / len(below) if below else 1
    header = header[: min(max(named, used), width)]
    fit = (hits, named > 1, agreement, named)
    return _Form(separator, header, width, skipped + end, spaced and separator != " ", fit, aligned, below)


def _as_written(header: list[str], line: str, separator: str) -> list[str]:
    """With the spaces that begin a name, unless one follows every separator."""
    written = next(csv.reader([line], delimiter=separator), [])
    is_same = [cell.lstrip(" ") for cell in written] == header
    return written if is_same and not all(cell.startswith(" ") for cell in written[1:]) else header


def _has_row_names(header: list[str], rows: list[list[str]], separator: str, lines: list[str]) -> bool:
    """R starts each row with its name, and leaves that column out of the header."""
    if len(header) < 2 or not rows or multimode(map(len, rows)) != [len(header) + 1]:
        return False
    # A decimal comma makes one field more as well, so among commas only R's quotes are proof.
    is_marked = separator != "," or lines[0].startswith('"')
    return is_marked and len({row[0] for row in rows}) == len(rows) and any(row[-1].strip() for row in rows)


def _squeezed(text: str) -> str:
    """
    >>> _squeezed('  1.5   "New  York" a ')
    '1.5 "New  York" a'
    """
    return _PADDING.sub(lambda found: found[1] or (" " if found[2] else ""), text)


def _tables(blocks: Iterator[str], form: _Form, where: str) -> Iterator[pa.Table]:
    lines_before, unfinished = form.header_lines, ""
    for block in blocks:
        text, unfinished = unfinished + (block if block.endswith("\n") else f"{block}\n"), ""
        table = _parse_regular(text, form)
        lines = text.count("\n") if table is None or '"' in text else len(table)
        ragged: list[pyarrow.csv.InvalidRow] = []
        if table is None or len(table) < lines:
            whole = _whole_records(text, form, where, lines_before) if '"' in text else len(text)
            text, unfinished, lines = text[:whole], text[whole:], text.count("\n", 0, whole)
            if table is None or unfinished:
                table, ragged = _parse_ragged(text, form)
        lines_before += lines
        if len(unfinished) > MAX_CELL_BYTES:
            break
        yield without_empty_rows(_with_faults(table, ragged, form))
    if unfinished:
        raise _stray_quote(where, lines_before + 1)


def _parse_regular(text: str, form: _Form) -> pa.Table | None:
    """The quick way, on all cores, if every row has the right number of fields."""
    try:
        return _parse(text, form, None)
    except pa.ArrowInvalid:
        return None


def _parse_ragged(text: str, form: _Form) -> tuple[pa.Table, list[pyarrow.csv.InvalidRow]]:
    """The rows with the right number of fields, and the others."""
    ragged = []

    def keep(row: pyarrow.csv.InvalidRow) -> str:
        ragged.append(row)
        return "skip"

    return _parse(text, form, keep), ragged


def _parse(text: str, form: _Form, on_ragged: Callable[[pyarrow.csv.InvalidRow], str] | None) -> pa.Table:
    quoted = '"' in text
    if form.spaced and quoted:
        rewritten = io.StringIO()
        rows = csv.reader(io.StringIO(text), delimiter=form.separator, skipinitialspace=True)
        csv.writer(rewritten, delimiter=form.separator, lineterminator="\n").writerows(rows)
        text = rewritten.getvalue()
    # A last row, dropped below, is lost in any quote that is left open, so the rows come up short.
    data = f"{text}{form.separator * (form.width - 1)}\n".encode()
    names = [str(at) for at in range(form.width)]
    # Ragged rows are numbered only by a single thread, and a long row fits only in a single block.
    block_size = len(data) if on_ragged else max(2**20, 2**12 * form.width)
    table = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=not on_ragged, block_size=block_size),
        pyarrow.csv.ParseOptions(
            delimiter=form.separator,
            newlines_in_values=quoted,
            ignore_empty_lines=False,
            invalid_row_handler=on_ragged,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, TEXT),
            null_values=[""],
            strings_can_be_null=True,
            check_utf8=False,
        ),
    )
    return table.slice(0, len(table) - 1)


def _whole_records(text: str, form: _Form, where: str, lines_before: int) -> int:
    """Where the last complete record ends. Refuses a stray quote that would swallow the rows below it."""
    stream = io.StringIO(text)
    reader = csv.reader(stream, delimiter=form.separator, skipinitialspace=form.spaced, strict=True)
    end = 0
    while end < len(text):
        first = reader.line_num + 1
        try:
            next(reader)
        except csv.Error as error:
            if "end of data" in str(error):
                break
            if reader.line_num > first:
                raise _stray_quote(where, lines_before + first) from None
        end = stream.tell()
    return end


def _stray_quote(where: str, line: int) -> InputError:
    return InputError(
        f'{where}, line {line:,}: a quote (") opens a value and is not closed, so the rows below would be '
        "lost in it. Close or remove the quote."
    )


def _with_faults(table: pa.Table, ragged: Sequence[pyarrow.csv.InvalidRow], form: _Form) -> pa.Table:
    """With each ragged row in its place, as empty cells and a fault that holds its text."""
    used = len(form.header)
    faults = pa.nulls(len(table), TEXT)
    for extra in table.columns[used:]:
        said = pc.utf8_replace_slice(extra, 0, 0, "a value beyond the last column: ")
        faults = pc.coalesce(faults, pc.if_else(pc.equal(pc.utf8_trim_whitespace(extra), ""), None, said))
    table = table.select(range(used)).rename_columns(labels(form.header)).append_column("_fault", faults)
    if not ragged:
        return table
    is_ragged = np.zeros(len(table) + len(ragged), dtype=bool)
    is_ragged[[row.number - 1 for row in ragged]] = True
    table = table.take(pa.array(np.cumsum(~is_ragged) - 1, mask=is_ragged))
    reasons = [
        f"{counted(row.actual_columns, 'field')} instead of {form.width}: {row.text}"
        if row.text.strip(f'{form.separator}" \t\x1a')
        else None
        for row in ragged
    ]
    faults = pc.replace_with_mask(table.column(used).combine_chunks(), is_ragged, pa.array(reasons, TEXT))
    return table.set_column(used, "_fault", faults)

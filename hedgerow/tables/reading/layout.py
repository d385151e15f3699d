"""Where the table lies in a sheet or a text file: its header, and the rows in it that are not data."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import dropwhile, zip_longest
from statistics import multimode

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hedgerow.errors import InputError
from hedgerow.schemas.data_spec import Among, ReadOptions
from hedgerow.tables.arrow_types import TEXT, as_text, mask, matching
from hedgerow.tables.names import fold
from hedgerow.tables.typing.cells import NOT_A_VALUE
from hedgerow.tables.typing.numbers import parse_numbers
from hedgerow.text import counted, quoted_list

HEAD_ROWS = 100
TOTALS, UNITS, HEADER = "totals_row", "units_row", "repeated_header"
SET_ASIDE = (TOTALS, UNITS, HEADER)
"""The faults of rows that were never meant as data. Each is also its rule in the quarantine."""

_TOTAL = re.compile(
    r"(?i)(grand |sub-?)?(totals?|totale|totaal|total général|sum|summe|somme|suma|gesamt\w*)[\W\d]*(all)?"
    r"|(grand )?totals? ?[(:].*"
)
_NEAR_TOTAL = re.compile(r"(?i)\b(totals?|sum|all|overall)\b")
_STATISTIC = re.compile(r"(?i)(average|avg|mean|median|count|min|max|minimum|maximum)\W*")
_FOOT_ROWS = 4
_LABEL_COLUMNS = 3
_FIGURE = re.compile(r"\W{0,4}\d[\d\W]*([eE][+-]?\d+)?")


@dataclass(frozen=True)
class Request:
    """What a reader is asked for."""

    options: ReadOptions
    names: Collection[str]
    """Folded names that the header should hold, by which it is found."""
    scoring: bool = False
    """Reads those names alone, and takes the separator and the sheet as hints from another file."""
    target: str | None = None
    """The one of `options.names` that a file to score may lack."""
    in_pieces: bool = False
    """Whether the table is kept in pieces, and so may have any number of rows."""
    among: Among | None = None

    @property
    def is_held_whole(self) -> bool:
        return not (self.scoring or self.in_pieces)

    @property
    def only(self) -> Collection[str] | None:
        return self.names if self.scoring else None


def extent(row: Sequence[str]) -> int:
    """The position of the last filled cell, from 1."""
    return next((at for at in range(len(row), 0, -1) if row[at - 1].strip()), 0)


def header_of(rows: Sequence[Sequence[str]], request: Request) -> tuple[list[str], int]:
    """The names of the columns, and how many of these first rows stand above the data."""
    given, header_row = request.options.names, request.options.header_row
    at = 0 if header_row else find_header(rows, request.names)
    hits = sum(fold(cell) in request.names for cell in rows[at])
    for upper in () if given or header_row else (at, at - 1):
        joined = _two_rows(rows, upper, request.names)
        gain = sum(fold(cell) in request.names for cell in joined) - hits
        if joined and (
            gain > 0 or (gain == 0 and _lacks_names(rows[at], rows[at + 1] if upper == at else ()))
        ):
            return joined, upper + 2
    if not given or (request.scoring and 2 * hits > len(request.names)):
        return list(rows[at]), at + 1
    start = int(bool(header_row))
    if request.target and max(map(extent, rows[start:]), default=0) < len(given):
        fewer = tuple(name for name in given if fold(name) != fold(request.target))
        # A text file shows its empty fields, so an empty last column is told from an absent one.
        given = given if len(given) in multimode(map(len, rows[start:])) else fewer
    return list(given), start


def check_header(header: Sequence[str], below: Sequence[Sequence[str]], where: str, request: Request) -> None:
    """Refuses declared names that do not fit the rows, and a header that is only the first row of data."""
    below = [row for row in below if extent(row)]
    if not below:
        return
    if request.options.names:
        fields = max(multimode(map(len, below)))
        if fields < len(header) or np.median([extent(row) for row in below]) > len(header):
            raise InputError(
                f"{where}: its rows have {counted(fields, 'field')}, but data.read.names lists "
                f"{len(request.options.names):,}. Name every column, in order, or set data.read.separator."
            )
        return
    folded = [fold(cell) for cell in header]
    if not request.names or any(get_close_matches(name, folded, 1, 0.8) for name in request.names):
        return
    figures = [[bool(_FIGURE.fullmatch(cell.strip())) for cell in row] for row in (header, *below)]
    recurring = sum(
        any(row[at : at + 1] == [cell] for row in below) for at, cell in enumerate(header) if cell
    )
    if (any(figures[0]) and figures[0] in figures[1:]) or 2 * recurring > len(header):
        raise InputError(
            f"{where}: seems to have no header, since its first row holds {quoted_list(header)}. Add a line "
            "of names, or list them under data.read.names (for init, --names a,b,c)."
        )


def find_header(rows: Sequence[Sequence[str]], names: Collection[str]) -> int:
    """The position of the header among a file's first rows, of which one at least is filled.

    >>> find_header([["Loans"], [], ["age", "y"], ["40", "bad"]], {"y"})
    2
    """
    extents = {at: extent(row) for at, row in enumerate(rows) if extent(row)}
    usual = max(multimode(extents.values()))
    wide = [at for at in extents if extents[at] >= usual]
    hits = {at: sum(fold(cell) in names for cell in rows[at]) for at in extents}
    named = [at for at in extents if hits[at] and (at <= wide[0] or not _is_data(rows, at, wide[0], names))]
    if named:
        return max(named, key=lambda at: (hits[at], extents[at] >= usual, -at))
    return next(
        at for at in extents if 2 * sum(bool(cell.strip()) for cell in rows[at]) > usual or at == wide[0]
    )


def labels(header: Sequence[str]) -> list[str]:
    """Names for the columns until they are `picked`: the header's, which may repeat, but never _fault."""
    return ["" if cell == "_fault" else cell for cell in header]


def picked(table: pa.Table, names: dict[int, str]) -> pa.Table:
    """The columns at these positions under these names, and the faults."""
    return table.select([*names, table.num_columns - 1]).rename_columns([*names.values(), "_fault"])


def without_empty_rows(table: pa.Table) -> pa.Table:
    """The rows that have a filled cell or a fault."""
    empty = np.flatnonzero(table["_fault"].is_null().to_numpy())
    for column in table.columns:
        cells = column if len(empty) == len(table) else column.take(empty)
        blank = pc.equal(pc.utf8_trim_whitespace(cells), "") if cells.type == TEXT else cells.is_null()
        empty = empty[blank.fill_null(True).to_numpy()]
        if not len(empty):
            return table
    keep = np.ones(len(table), dtype=bool)
    keep[empty] = False
    return table.filter(keep)


def set_aside(batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """One file's batches, with its units row, its totals rows and any repeated headers marked."""
    held = None
    for batch in batches:
        batch = _marked(_marked(batch, _repeated_headers(batch), HEADER), _subtotals(batch), TOTALS)
        if held is None or not len(held):
            held = _marked(batch, [0] if _starts_with_units(batch) else [], UNITS)
        elif len(batch) < HEAD_ROWS:
            held = pa.concat_tables([held, batch])
        else:
            yield held
            held = batch
    if held is not None:
        yield _marked(held, _totals(held), TOTALS)


def _two_rows(rows: Sequence[Sequence[str]], at: int, wanted: Collection[str]) -> list[str]:
    """The names that this row and the next give together, as in "Partner age"; none unless both hold names.

    A blank in the upper row continues the name before it. A `wanted` name that needs no other stays as it is.
    """
    if not 0 <= at < len(rows) - 2:
        return []
    columns = [[cell.strip() for cell in one] for one in zip_longest(*rows[at:], fillvalue="")]
    names, group, above_figures = [], "", False
    halves = Counter(fold(cell) for upper, lower, *_ in columns for cell in {upper, lower})
    for upper, lower, *below in columns:
        if _FIGURE.fullmatch(lower) or (lower and lower in below):
            return []
        values = [cell for cell in below if cell.casefold() not in NOT_A_VALUE]
        above_figures |= bool(_is_lettered(lower) and values and all(map(_FIGURE.fullmatch, values)))
        group = upper or (group if lower else "")
        alone = [cell for cell in (lower, upper) if fold(cell) in wanted and halves[fold(cell)] == 1]
        names.append(alone[0] if alone else " ".join(dict.fromkeys(filter(None, (group, lower)))))
    return names if above_figures and not _lacks_names(names, ()) else []


def _lacks_names(header: Sequence[str], below: Sequence[str]) -> bool:
    """Whether it repeats a name or, once begun, has none over a cell `below`."""
    names = [fold(cell) for cell in header if cell.strip()]
    pairs = dropwhile(lambda pair: not pair[0].strip(), zip_longest(header, below, fillvalue=""))
    return len(set(names)) < len(names) or any(lower.strip() and not upper.strip() for upper, lower in pairs)


def _is_data(rows: Sequence[Sequence[str]], at: int, above: int, names: Collection[str]) -> bool:
    """Whether a row below a possible header holds a wanted name only as a value."""
    own, theirs = (sum(bool(_FIGURE.fullmatch(cell.strip())) for cell in rows[row]) for row in (at, above))
    place = next(place for place, cell in enumerate(rows[at]) if fold(cell) in names)
    others = [row for row in rows[above + 1 :] if row != rows[at]]
    return own > theirs or any(row[place : place + 1] == rows[at][place : place + 1] for row in others)


def _marked(table: pa.Table, rows: Sequence[int], fault: str) -> pa.Table:
    if not rows:
        return table
    faults = pc.if_else(np.isin(np.arange(len(table)), rows), pa.scalar(fault, TEXT), table["_fault"])
    return table.drop_columns("_fault").append_column("_fault", faults)


def _cells(table: pa.Table) -> list[list[str]]:
    columns = table.drop_columns("_fault").columns
    return [[(cell or "").strip() for cell in as_text(column).to_pylist()] for column in columns]


def _repeated_headers(table: pa.Table) -> list[int]:
    """As in files that were joined end to end."""
    names = table.column_names[:-1]
    if len(names) < 2 or table.column(1).type != TEXT:
        return []
    suspects = np.flatnonzero(pc.equal(table.column(1), names[1]).fill_null(False).to_numpy())
    columns = _cells(table.take(suspects)) if len(suspects) else []
    return [
        int(row)
        for at, row in enumerate(suspects)
        if all(fold(column[at]) in ("", fold(name)) for name, column in zip(names, columns, strict=True))
        and columns[0][at]
    ]


def _starts_with_units(table: pa.Table) -> bool:
    """Whether the first row has words above columns of figures, and no value that other rows have."""
    if len(table) < 3:
        return False
    first = [column[0] for column in _cells(table.slice(0, 1))]
    if any(_FIGURE.fullmatch(cell) for cell in first):
        return False
    units = 0
    for cell, *below in _cells(table.slice(0, HEAD_ROWS)):
        filled = [value for value in below if value.casefold() not in NOT_A_VALUE]
        if cell in filled:
            return False
        if cell.casefold() not in NOT_A_VALUE and filled and all(map(_FIGURE.fullmatch, filled)):
            units += not re.search(r"(^|\s)\d", cell)
    return units > 0


def _subtotals(table: pa.Table) -> list[int]:
    """Rows of figures under Subtotal, or under North Total just below North, as spreadsheets insert them."""
    found = []
    for column in table.columns[:-1][:_LABEL_COLUMNS]:
        if column.type != TEXT:
            continue
        suspects = mask(pc.or_(pc.ends_with(column, "otal"), pc.ends_with(column, "OTAL")))
        rows = np.flatnonzero(suspects[1:]) + 1
        own, above = (pc.utf8_lower(pc.utf8_trim_whitespace(column.take(at))) for at in (rows, rows - 1))
        named = pc.equal(pc.utf8_slice_codeunits(own, 0, -len(" total")), above)
        rows = rows[mask(named) | matching(own, "^sub[- ]?total$")]
        cells = zip(*_cells(table.take(rows)), strict=True) if len(rows) else ()
        found += [int(at) for at, row in zip(rows, cells, strict=True) if sum(map(_is_lettered, row)) == 1]
    return found


def _totals(table: pa.Table) -> list[int]:
    """Among the last rows, those that hold figures under a word such as Total, or nothing but sums."""
    start = max(len(table) - _FOOT_ROWS, 2)
    found: list[int] = []
    for at, row in enumerate(zip(*_cells(table.slice(start)), strict=True), start):
        lettered = [place for place, cell in enumerate(row) if _is_lettered(cell)]
        if len(lettered) > 1 or (not lettered and at < len(table) - 1):
            continue
        label = row[lettered[0]] if lettered else ""
        if (
            lettered
            and label
            in _cells(table.slice(0, start)[-HEAD_ROWS:].select([lettered[0], table.num_columns - 1]))[0]
        ):
            continue  # A real category.
        figures = [table.column(place)[: at + 1] for place, cell in enumerate(row) if _FIGURE.fullmatch(cell)]
        # One sum may be chance, unless the label agrees.
        enough = len(figures) > 1 or (figures and _NEAR_TOTAL.search(label))
        if (
            _TOTAL.fullmatch(label)
            or (found and _STATISTIC.fullmatch(label))
            or (enough and all(map(_ends_in_sum, figures)))
        ):
            found.append(at)
    return found


def _ends_in_sum(column: pa.ChunkedArray) -> bool:
    numbers = parse_numbers(column.combine_chunks()).values
    terms = numbers[:-1][np.isfinite(numbers[:-1])]
    return bool(np.count_nonzero(terms) > 2 and np.isclose(terms.sum(), numbers[-1], rtol=1e-9, atol=0))


def _is_lettered(cell: str) -> bool:
    return cell.casefold() not in NOT_A_VALUE and not _FIGURE.fullmatch(cell)

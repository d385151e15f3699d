"""Reads rows to score, typed by the contract of the rows that the model was fitted on."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from hedgerow.errors import InputError
from hedgerow.schemas.contract import ColumnContract, Contract
from hedgerow.schemas.data_spec import Query
from hedgerow.tables.arrow_types import TEXT, TIMESTAMP, as_text, simplified
from hedgerow.tables.names import fold
from hedgerow.tables.reading.files import FRAME_NAME, SourceBlock, read_blocks
from hedgerow.tables.reading.layout import SET_ASIDE, Request
from hedgerow.tables.rules import describe_rule, failures
from hedgerow.tables.typing.cells import Cells
from hedgerow.tables.typing.columns import (
    Converted,
    bare_percentages,
    convert,
    elected,
    mark_votes,
    refuse_half_converted,
    refuse_swapped_dates,
)
from hedgerow.tables.typing.forms import departures, foreign, restored, units_of
from hedgerow.tables.typing.numbers import MARKS, POINT, UNKNOWN
from hedgerow.text import counted, quoted_list

KEPT = "_kept."


@dataclass
class Departures:
    """How the rows that were scored are written otherwise than those that were fitted on."""

    rows: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By column, and by what is said of it."""

    def by_column(self) -> dict[str, str]:
        said: dict[str, list[str]] = {}
        for (name, phrase), rows in (+self.rows).items():
            said.setdefault(name, []).append(f'"{name}" {phrase.replace("{}", counted(rows, "row"), 1)}')
        return {name: " ".join(sentences) for name, sentences in said.items()}


def read_for_scoring(
    source: str | Path | pd.DataFrame | Query,
    contract: Contract,
    needed: Sequence[str],
    folder: Path,
    also: Sequence[str] = (),
    noted: Departures | None = None,
    keep: Sequence[str] = (),
) -> Iterator[pd.DataFrame]:
    """Chunks with `_row`, the `needed` columns, the id and those of `also` that are there, and `_problem`.

    Every input row comes back, in order. A value that cannot be typed is missing, and `_problem` says why.
    Each column to `keep` comes as it is written too, under KEPT and its name.
    """
    wanted = list(dict.fromkeys([*([contract.id] if contract.id else []), *needed, *also]))
    options = contract.read.model_copy(update={"header_row": None})
    request = Request(options, set(map(fold, (*wanted, *keep))), scoring=True, target=contract.target)
    batches = read_blocks(source, folder, request)
    done, current, names = 0, None, None
    votes: Counter[str] = Counter()
    kinds: dict[str, pa.DataType] = {}
    for batch in batches:
        held = {fold(name): name for name in batch.table.column_names}
        if batch.source != current:
            current = batch.source
            votes.clear()
            if lacking := [name for name in needed if fold(name) not in held]:
                raise InputError(
                    f"{current}: lacks {quoted_list(lacking, most=15)}, which the model needs. "
                    "Add or rename the columns."
                )
            if lacking := [name for name in keep if fold(name) not in held]:
                raise InputError(f"{current}: has no {quoted_list(lacking)} to keep. Check the name.")
            units = {name: units_of(batch.table, held[fold(name)]) for name in needed}
        elif not len(batch.table):
            continue
        names = [name for name in wanted if fold(name) in held] if names is None else names
        gap = pa.chunked_array([pa.nulls(len(batch.table), TEXT)])
        cells, changes = {}, {}
        for name in names:
            column = batch.table[held[fold(name)]] if fold(name) in held else gap
            cells[name], changes[name] = restored(column, contract, name, batch.source == FRAME_NAME)
        converted = _converted(cells, batch, contract, votes, needed)
        index = pd.RangeIndex(done, done + len(batch.table))
        done += len(batch.table)
        problems = _problems(batch, cells, converted, {name: contract.columns[name] for name in needed})
        columns = {name: column.values for name, column in converted.items()}
        for name in keep:
            written = _as_kept(batch.table[held[fold(name)]], kinds.get(name), name, batch.source)
            kinds |= {name: written.type} if len(written) else {}
            columns[KEPT + name] = pd.arrays.ArrowExtensionArray(written)
        is_scored = pd.isna(problems)
        for name in needed:
            if noted is None or (form := contract.forms.get(name)) is None:
                continue
            missing = np.asarray(pd.isna(columns[name]))
            changes[name] += departures(cells[name], missing, contract.columns[name], form, units[name])
            for phrase, rows in changes[name]:
                noted.rows[name, phrase] += int(np.count_nonzero(rows & is_scored))
        yield pd.DataFrame({"_row": index.to_numpy() + 1, **columns, "_problem": problems}, copy=False)


def _as_kept(column: pa.ChunkedArray, kind: pa.DataType | None, name: str, source: str) -> pa.ChunkedArray:
    """In the `kind` of the rows before it, since one output has one type for each column."""
    values = simplified(column.combine_chunks())
    if pa.types.is_timestamp(values.type):
        values = values.cast(TIMESTAMP)
    try:
        return pa.chunked_array([as_text(values) if kind == TEXT else values.cast(kind or values.type)])
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise InputError(
            f'{source}: "{name}" changes its type, so it cannot be kept. Make it text.'
        ) from None


def _converted(
    cells: dict[str, Cells],
    batch: SourceBlock,
    contract: Contract,
    votes: Counter[str],
    needed: Sequence[str],
) -> dict[str, Converted]:
    """`votes` gathers, over a file's batches, which decimal mark each column shows."""
    columns = {name: contract.columns[name] for name in cells}
    votes.update({name: int(mark_votes(cells[name])[0]) for name in cells if columns[name].type == "number"})
    converted = {}
    for name, column in columns.items():
        mark = UNKNOWN
        if column.type == "number" and cells[name].numbers.two_ways.any():
            mark = _mark(name, cells[name], batch, contract, votes)
        if column.type == "date":
            files = np.zeros(len(batch.table), int)
            refuse_half_converted(cells[name], name, files, [batch.source])
            refuse_swapped_dates(cells[name], name, column.format, files, [batch.source], is_stored=True)
        if column.percent and name in needed:
            _refuse_lost_percent_signs(cells[name], name, batch.source)
        converted[name] = convert(cells[name], column, mark)
        if name in contract.forms and column.type == "number":
            other_money = cells[name].by_row(foreign(cells[name], contract.forms[name]))
            converted[name] = converted[name].failing("currency", other_money)
    return converted


def _refuse_lost_percent_signs(cells: Cells, name: str, source: str) -> None:
    """A bare 12.5 gets a problem of its own, but beside it a bare 0.9 would be read as 90%."""
    if (small := bare_percentages(cells)) is not None and small.any():
        large = cells.example(~cells.numbers.percent & (np.abs(cells.numbers.values) > 1))
        raise InputError(
            f'{source}: "{name}" was written with % when the model was fitted, and now has plain numbers '
            f"such as {large}. So {cells.example(small)} could be a percentage or a fraction. Put the % "
            "signs back, or divide the percentages by 100."
        )


def _mark(name: str, cells: Cells, batch: SourceBlock, contract: Contract, votes: Counter[str]) -> int:
    """The decimal mark that a row would have alone. Other rows may supply or dispute one, never change it."""
    expected = POINT if batch.separator in (",", None) else UNKNOWN
    if batch.separator == contract.read.separator:
        expected = MARKS.index(contract.columns[name].decimal) or expected
    shown = int(elected(np.array(votes[name] or votes.total())))
    if expected and shown and shown != expected and abs(votes[name] or votes.total()) > 1:
        raise InputError(
            f'{batch.source}: has "{MARKS[shown]}" as its decimal mark where "{MARKS[expected]}" was '
            f'expected, so "{cells.example(cells.numbers.two_ways)}" in "{name}" has two readings. Save the '
            f'file with "{MARKS[expected]}" as its decimal mark, or as Excel or Parquet.'
        )
    return expected or shown


def _problems(
    batch: SourceBlock,
    cells: dict[str, Cells],
    converted: dict[str, Converted],
    columns: dict[str, ColumnContract],
) -> pd.api.extensions.ExtensionArray:
    found: dict[int, str] = {}
    for (name, rule), failing in failures(converted, columns).items():
        rows, phrase = np.flatnonzero(failing), describe_rule(rule, columns[name])
        values = as_text(cells[name].values.take(cells[name].codes[rows])).to_pylist()
        for row, value in zip(rows.tolist(), values, strict=True):
            said = f"{name} {phrase}" if value is None else f'{name}: "{value[:80]}" {phrase}'
            found[row] = f"{found[row]}; {said}" if row in found else said
    faults = batch.table["_fault"]
    for row, fault in zip(
        np.flatnonzero(faults.is_valid()).tolist(), faults.drop_null().to_pylist(), strict=True
    ):
        found[row] = (
            f"the row {describe_rule(fault)}"
            if fault in SET_ASIDE
            else f"the row is malformed ({fault[:120]})"
        )
    if not found:
        return pd.array(pa.nulls(len(batch.table), TEXT).to_pandas(), "str", copy=False)
    return pd.Series(found, dtype="str").reindex(range(len(batch.table))).array

"""Types the columns of a training table, settling the decimal mark from all of them."""

from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hedgerow.errors import InputError
from hedgerow.schemas.contract import ColumnContract
from hedgerow.schemas.findings import Finding
from hedgerow.tables.arrow_types import TEXT
from hedgerow.tables.typing.categories import merge_cases
from hedgerow.tables.typing.cells import Cells
from hedgerow.tables.typing.column_contracts import Decider
from hedgerow.tables.typing.columns import (
    Converted,
    bare_fractions,
    bare_percentages,
    convert,
    elected,
    mark_votes,
    refuse_half_converted,
    refuse_swapped_dates,
)
from hedgerow.tables.typing.forms import marks_of
from hedgerow.tables.typing.infer import infer_type, is_boolean
from hedgerow.tables.typing.numbers import MARKS, POINT, UNKNOWN
from hedgerow.tables.typing.suspicions import placeholders

PARTS = {
    "train": ("train", "training"),
    "validation": ("validation", "valid", "val", "dev"),
    "test": ("test", "testing"),
}
_MOST_THREADS = 4  # Each holds a column's working copies.


@dataclass(frozen=True)
class _Draft:
    contract: ColumnContract
    findings: list[Finding]
    votes: NDArray[np.intp]
    form_marks: tuple[str, ...]
    content: Converted | Cells
    """Still cells, if the other columns must first show the file's decimal mark."""


class Typist:
    """Works on the rows that have no fault."""

    def __init__(self, raw: pa.Table, files: Sequence[dict[str, Any]], decider: Decider) -> None:
        self.raw, self.decider = raw, decider
        self.sources = [file["name"] for file in files]
        self.separators = [file["separator"] for file in files]
        self.file = pc.index_in(self.sound("_source"), pa.array(self.sources, TEXT)).to_numpy()
        self.findings: list[Finding] = []
        self.form_marks: dict[str, tuple[str, ...]] = {}
        self._decimal_marks: dict[str, NDArray[np.int8]] = {}
        self._lost_their_signs: set[str] = set()

    def sound(self, name: str) -> pa.ChunkedArray:
        return sound_cells(self.raw, name)

    def columns(self, names: Sequence[str]) -> tuple[dict[str, ColumnContract], dict[str, Converted]]:
        with ThreadPoolExecutor(min(pa.cpu_count(), _MOST_THREADS)) as pool:
            drafts = dict(zip(names, pool.map(self._draft, names), strict=True))
        all_votes = np.sum([draft.votes for draft in drafts.values()], axis=0)
        columns, converted = {}, {}
        for name, draft in drafts.items():
            self.findings.extend(draft.findings)
            self.form_marks[name] = draft.form_marks
            column, content = draft.contract, draft.content
            if column.type == "number":
                marks = self._decimal_marks[name] = self._marks(name, draft.votes, all_votes)
                column = column.model_copy(update={"decimal": MARKS[marks[-1]]})
                if isinstance(content, Cells):
                    content = self._converted(name, content, column, marks[self.file], self.findings)
            assert isinstance(content, Converted)
            columns[name], converted[name] = column, content
        return columns, converted

    def further(self, raw: pa.Table, name: str, column: ColumnContract) -> tuple[Converted, Collection[str]]:
        """A column of the table that this one is a sample of, by the same decisions, and its marks."""
        cells = Cells.of(sound_cells(raw, name), self.decider.missing(name))
        if column.type != "number" or not cells.numbers.two_ways.any():
            converted = convert(cells, column)
        else:
            files = pc.index_in(sound_cells(raw, "_source"), pa.array(self.sources, TEXT)).to_numpy()
            converted = convert(cells, column, self._decimal_marks[name][files])
            self._refuse_unsettled(name, cells, converted, files)
        if name in self._lost_their_signs:
            converted = converted.failing("percent", cells.by_row(bare_fractions(cells)))
        return converted, {*self.form_marks[name], *marks_of(cells, column)}

    def finished(self, name: str, values: Any) -> Any:
        """With categories as the valid rows alone spell them."""
        if not isinstance(values, pd.Categorical):
            return values
        used = np.zeros(len(values.categories) + 1, dtype=bool)
        used[values.codes] = True
        if not used[:-1].all():
            values = values.set_categories(values.categories[used[:-1]])
        positive = self.decider.data.positive if self.decider.roles.of(name) == "target" else None
        merged, findings = merge_cases(values, name, [positive] if positive else [])
        if not self.decider.is_lenient(name):
            self.findings.extend(findings)
        return merged

    def _draft(self, name: str) -> _Draft:
        decider = replace(self.decider, findings=[])
        cells = Cells.of(self.sound(name), decider.missing(name))
        declared = decider.roles.declared.get(name)
        if not decider.is_lenient(name) and (declared is None or declared.type in (None, "date")):
            refuse_half_converted(cells, name, self.file, self.sources)
        column = decider.contract(name, cells)
        votes, marks = np.zeros(len(self.sources), np.intp), tuple(marks_of(cells, column))
        if column.type == "number":
            votes = mark_votes(cells, self.file, len(self.sources))
            if cells.numbers.two_ways.any() and (decider.data.read.decimal or not (votes > 0).all()):
                return _Draft(column, decider.findings, votes, marks, cells)
        converted = self._converted(name, cells, column, POINT, decider.findings)
        return _Draft(column, decider.findings, votes, marks, converted)

    def _marks(self, name: str, own: NDArray[np.intp], all_votes: NDArray[np.intp]) -> NDArray[np.int8]:
        """Each file's decimal mark.

        In order: declared, shown in the file, shown in files with its separator, remembered, or usual.
        """
        if declared := self.decider.data.read.decimal:
            return np.full(len(own), MARKS.index(declared), np.int8)
        before = self.decider.remembered
        recalled = before.columns[name].decimal if before and name in before.columns else None
        marks = np.zeros(len(own), np.int8)
        for separator in set(self.separators):
            usual = POINT if separator in (",", None) else UNKNOWN
            if before and recalled and separator == before.read.separator:
                usual = MARKS.index(recalled)
            alike = np.array([other == separator for other in self.separators])
            marks[alike] = elected(own[alike].sum(), elected(all_votes[alike].sum(), usual))
        return elected(own, elected(all_votes, marks))

    def _converted(
        self,
        name: str,
        cells: Cells,
        column: ColumnContract,
        marks: NDArray[np.int8] | int,
        findings: list[Finding],
    ) -> Converted:
        role = self.decider.roles.of(name)
        if role == "part":
            cells = _as_parts(cells)
        elif role == "target" and column.type == "category":
            return _labels(cells, column, declared=name in self.decider.roles.declared)
        converted = convert(cells, column, marks)
        if self.decider.is_lenient(name):
            return converted
        if column.type == "date":
            refuse_swapped_dates(cells, name, column.format, self.file, self.sources)
        self._refuse_unsettled(name, cells, converted, self.file)
        if column.percent and (unsigned := bare_percentages(cells)) is not None:
            converted = converted.failing("percent", cells.by_row(unsigned))
            self._lost_their_signs.add(name)
        if column.type in ("number", "date") and not column.duration:
            findings.extend(placeholders(cells, converted.values, name, column))
        return converted

    def _refuse_unsettled(self, name: str, cells: Cells, converted: Converted, files: NDArray[Any]) -> None:
        if "decimal" in converted.failed:
            at = converted.failed["decimal"].argmax()
            raise InputError(
                f'{self.sources[files[at]]}: in "{name}", the mark in "{cells.values[cells.codes[at]]}" '
                'could be the decimal mark or could separate thousands. Set data.read.decimal to "." or ",".'
            )


def sound_cells(raw: pa.Table, name: str) -> pa.ChunkedArray:
    """In the rows that have no fault."""
    faults = raw["_fault"]
    return raw[name] if faults.null_count == len(faults) else raw[name].filter(faults.is_null())


def _as_parts(cells: Cells) -> Cells:
    lowered, text = pc.utf8_lower(cells.text), cells.text
    for part, spellings in PARTS.items():
        text = pc.if_else(pc.is_in(lowered, pa.array(spellings, TEXT)), pa.scalar(part, TEXT), text)
    return replace(cells, values=text)


def _labels(cells: Cells, column: ColumnContract, declared: bool) -> Converted:
    """Among labels that are numbers or booleans, NA is no label, and a stray word is a slip."""
    real = cells.unread(~cells.filled)
    slips = real & ~cells.numbers.read
    if slips.any() and (declared or infer_type(cells) != "number"):
        if not is_boolean(cells):
            return convert(cells, column)
        slips[:] = False
    labels = replace(cells, values=pc.if_else(real & ~slips, cells.values, None))
    return Converted(convert(labels, column).values, {"type": slips[cells.codes]} if slips.any() else {})

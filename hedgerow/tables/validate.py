"""Types a snapshot, applies the contract, and quarantines the rows that break it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hedgerow.errors import InputError, counted, some
from hedgerow.schemas.contract import ColumnContract, Contract
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.spec import Spec
from hedgerow.tables.categories import merge_cases
from hedgerow.tables.cells import Cells
from hedgerow.tables.columns import Converted, convert, elected, mark_votes, refuse_swapped_dates
from hedgerow.tables.decide import Decider
from hedgerow.tables.infer import is_boolean
from hedgerow.tables.limits import MAX_CLASSES
from hedgerow.tables.names import RESERVED
from hedgerow.tables.native import TEXT
from hedgerow.tables.numbers import MARKS, POINT, UNKNOWN
from hedgerow.tables.quarantine import commonest_reasons, explain, quarantine_of, refuse_if_too_many
from hedgerow.tables.roles import Roles, find_roles, refuse_vanished, remembered_spellings
from hedgerow.tables.rules import failures

__all__ = ["Validated", "commonest_reasons", "refuse_if_too_many", "validate"]

_PARTS = {
    "train": ("train", "training"),
    "validation": ("validation", "valid", "val", "dev"),
    "test": ("test", "testing"),
}


@dataclass(frozen=True)
class Validated:
    rows: pd.DataFrame
    """`_row` and the typed columns of every valid row. An unlabelled row has no target."""
    quarantine: pd.DataFrame
    """`_key`, `_row`, `source`, `column`, `rule` and `value`, for each failure."""
    contract: Contract
    findings: tuple[Finding, ...]


def validate(snapshot: pd.DataFrame, spec: Spec, remembered: Contract | None) -> Validated:
    """`remembered` is the contract of the last run, which keeps the types from changing as the table grows."""
    header = remembered_spellings(list(snapshot.columns), remembered)
    raw = pa.table([pa.array(values) for _, values in snapshot.items()], names=header)
    files = snapshot.attrs.get("files") or [
        {"name": name, "separator": None, "lacks": []} for name in snapshot["_source"].unique()
    ]
    where = files[0]["name"] if len(files) == 1 else "the source"
    if not len(raw):
        raise InputError(f"{where}: has no rows below its header. Check the export, or data.source.")
    names = [name for name in header if name not in RESERVED]
    roles = find_roles(names, spec, remembered, where)
    refuse_vanished(names, files, roles, remembered, where)
    decider = Decider(spec.data, roles, remembered, where)
    typist = _Typist(raw, files, decider)
    columns, converted = typist.columns(names)

    checked = {
        name: _with_role_rules(columns[name], name, roles) for name in names if not decider.is_lenient(name)
    }
    failed = failures(converted, checked)
    ids = pd.Series(converted[roles.named["id"]].values) if "id" in roles.named else None
    quarantine = quarantine_of(raw, failed, ids)
    valid = np.ones(len(typist.file), dtype=bool)
    for failing in failed.values():
        valid &= ~failing
    if not valid.any():
        raise InputError(f"{where}: no row is valid.\n{explain(quarantine)}")
    kept = {"_row": typist.sound(raw["_row"]).to_numpy()[valid]}
    for name in names:
        values = converted.pop(name).values
        kept[name] = typist.finished(name, values if valid.all() else values[valid])
    rows = pd.DataFrame(kept, copy=False)

    contract = Contract(
        task="regression" if columns[roles.named["target"]].type == "number" else "classification",
        ignored=roles.ignored,
        columns=columns,
        missing=spec.data.missing,
        read=spec.data.read.model_copy(update={"separator": files[-1]["separator"]}),
        **roles.named,
    )
    _check_target(rows[contract.target], contract, quarantine, where)
    _check_ids(rows, contract, where)
    findings = (*decider.findings, *_notes(rows, contract, remembered, files))
    return Validated(rows, quarantine, contract, findings)


class _Typist:
    """Types the columns of the rows that have no fault."""

    def __init__(self, raw: pa.Table, files: list[dict[str, Any]], decider: Decider) -> None:
        self.raw, self.decider = raw, decider
        self.sources = [file["name"] for file in files]
        self.separators = [file["separator"] for file in files]
        self.file = pc.index_in(self.sound(raw["_source"]), pa.array(self.sources, TEXT)).to_numpy()

    def sound(self, column: pa.ChunkedArray) -> pa.ChunkedArray:
        faults = self.raw["_fault"]
        return column if faults.null_count == len(faults) else column.filter(faults.is_null())

    def columns(self, names: list[str]) -> tuple[dict[str, ColumnContract], dict[str, Converted]]:
        columns, converted, votes, waiting = {}, {}, {}, {}
        for name in names:
            cells = Cells.of(self.sound(self.raw[name]), self.decider.data.missing)
            column = columns[name] = self.decider.contract(name, cells)
            if column.type == "number":
                votes[name] = mark_votes(cells, self.file, len(self.sources))
                if cells.numbers.two_ways.any() and (
                    self.decider.data.read.decimal or not (votes[name] > 0).all()
                ):
                    waiting[name] = cells  # Until the other columns have shown the file's decimal mark.
                    continue
            converted[name] = self._converted(name, cells, column, POINT)
        all_votes = np.sum(list(votes.values()), axis=0)
        for name, own in votes.items():
            marks = self._marks(name, own, all_votes)
            columns[name] = columns[name].model_copy(update={"decimal": MARKS[marks[-1]]})
            if name in waiting:
                converted[name] = self._converted(name, waiting.pop(name), columns[name], marks[self.file])
        return columns, converted

    def finished(self, name: str, values: Any) -> Any:
        """Categories as the valid rows alone spell them."""
        if not isinstance(values, pd.Categorical):
            return values
        if not np.bincount(values.codes.astype(np.intp) + 1, minlength=len(values.categories) + 1)[1:].all():
            values = values.remove_unused_categories()
        positive = self.decider.data.positive
        merged, findings = merge_cases(
            values, name, [positive] if positive and self.decider.roles.of(name) == "target" else []
        )
        if not self.decider.is_lenient(name):
            self.decider.findings.extend(findings)
        return merged

    def _marks(self, name: str, own: NDArray[np.intp], all_votes: NDArray[np.intp]) -> NDArray[np.int8]:
        """Each file's decimal mark: declared, shown by the column, shown by the file, remembered, or usual."""
        if declared := self.decider.data.read.decimal:
            return np.full(len(own), MARKS.index(declared), np.int8)
        usual = np.array(
            [POINT if separator in (",", None) else UNKNOWN for separator in self.separators], np.int8
        )
        before = self.decider.remembered
        if before is not None and name in before.columns and before.columns[name].decimal:
            same = [separator == before.read.separator for separator in self.separators]
            usual[same] = MARKS.index(before.columns[name].decimal)
        for separator in set(self.separators):
            alike = np.array([other == separator for other in self.separators])
            usual[alike] = elected(
                own[alike].sum(keepdims=True), elected(all_votes[alike].sum(keepdims=True), usual[alike])
            )
        return elected(own, elected(all_votes, usual))

    def _converted(
        self, name: str, cells: Cells, column: ColumnContract, marks: NDArray[np.int8] | int
    ) -> Converted:
        role = self.decider.roles.of(name)
        if role == "part":
            cells = _as_parts(cells)
        elif role == "target" and column.type == "category":
            cells = _as_labels(cells)
        converted = convert(cells, column, marks)
        if self.decider.is_lenient(name):
            return converted
        if column.type == "date":
            refuse_swapped_dates(cells, name, column.format, self.file, self.sources)
        if "decimal" in converted.failed:
            at = converted.failed["decimal"].argmax()
            raise InputError(
                f'{self.sources[self.file[at]]}: in "{name}", the mark in "{cells.values[cells.codes[at]]}" could '
                'be the decimal mark or could separate thousands. Set data.read.decimal to "." or ",".'
            )
        return converted


def _as_parts(cells: Cells) -> Cells:
    lowered, text = pc.utf8_lower(cells.text), cells.text
    for part, spellings in _PARTS.items():
        text = pc.if_else(pc.is_in(lowered, pa.array(spellings, TEXT)), pa.scalar(part, TEXT), text)
    return replace(cells, values=text)


def _as_labels(cells: Cells) -> Cells:
    """Among labels that are all numbers or booleans, NA is no label."""
    real = cells.unread(~cells.filled)
    if cells.numbers.read[real].all() or is_boolean(cells):
        return replace(cells, values=pc.if_else(real, cells.values, None))
    return cells


def _with_role_rules(column: ColumnContract, name: str, roles: Roles) -> ColumnContract:
    rules: dict[str, Any] = {}
    if name in (roles.named.get(role) for role in ("id", "weight", "time", "part")):
        rules["nullable"] = False
    if roles.of(name) == "weight" and (column.min is None or column.min.startswith("-")):
        rules["min"] = "0"
    if roles.of(name) == "part":
        rules["values"] = tuple(_PARTS)
    return column.model_copy(update=rules)


def _check_target(target: pd.Series, contract: Contract, quarantine: pd.DataFrame, where: str) -> None:
    name = contract.target
    distinct = target.nunique()
    dropped = (
        f"\nSome rows were quarantined:\n{explain(quarantine)}" if len(quarantine) and distinct < 2 else ""
    )
    if distinct == 0:
        raise InputError(
            f'{where}: the target "{name}" is empty in every row. Fill it in, or check data.target.{dropped}'
        )
    if contract.task == "classification" and distinct == 1:
        raise InputError(
            f'{where}: the target "{name}" has a single class, "{target.dropna().iloc[0]}". '
            f"Add rows of another class, or check data.target.{dropped}"
        )
    if contract.task == "classification" and distinct > MAX_CLASSES:
        raise InputError(
            f'{where}: the target "{name}" has {distinct:,} classes, such as {some(target.cat.categories[:3])}, and '
            f"the limit is {MAX_CLASSES}. Check data.target; if it holds amounts, set data.task to regression."
        )


def _check_ids(rows: pd.DataFrame, contract: Contract, where: str) -> None:
    if contract.id is None:
        return
    ids = rows[contract.id]
    repeated = ids[ids.duplicated()].unique()
    if len(repeated):
        first, second = rows["_row"][ids == repeated[0]].iloc[:2]
        raise InputError(
            f'{where}: data.id "{contract.id}" must name one row, but it repeats {some(repeated)}; the first is '
            f"in rows {first:,} and {second:,}. Remove the repeats or, if the rows belong together, name the "
            "column as split.group instead."
        )


def _notes(
    rows: pd.DataFrame, contract: Contract, remembered: Contract | None, files: list[dict[str, Any]]
) -> Iterator[Finding]:
    late = remembered_spellings(files[0]["lacks"], contract)
    new = tuple(
        name for name in contract.inputs if name in late or (remembered and name not in remembered.columns)
    )
    if new:
        message = f"The table has gained {counted(len(new), 'column')}: {some(new)}. List any that should not be used under data.ignore."
        yield Finding(kind="new_columns", severity="info", columns=new, message=message)
    if contract.task == "classification":
        for label in rows[contract.target].cat.categories:
            if label.casefold() in ("na", "n/a", "nan", "null", "?"):
                message = f'"{label}" is read as a class of "{contract.target}". If it means no label, list it under data.missing.'
                yield Finding(
                    kind="missing_as_class", severity="warning", columns=(contract.target,), message=message
                )

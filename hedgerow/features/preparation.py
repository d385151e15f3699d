"""Validates the main table with what the spec does to each row: `derive`, `where` and `features`."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from typing import TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from hedgerow.errors import InputError
from hedgerow.features.delivery import delivered_until
from hedgerow.features.related import Related, Shelves, validate_related
from hedgerow.schemas.contract import ColumnContract, Contract, Expression, RelatedContract
from hedgerow.schemas.data_spec import ROW_ID, ColumnSpec, DataSpec
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.spec import TableSpec
from hedgerow.tables.names import RESERVED, find, fold, resolve, tidy
from hedgerow.tables.raw_pieces import RawPieces
from hedgerow.tables.typing.cells import Cells
from hedgerow.tables.typing.column_contracts import Decider
from hedgerow.tables.typing.infer import infer_type
from hedgerow.tables.typing.roles import KEYS, Roles, find_roles, remembered_spellings
from hedgerow.tables.typing.typed_columns import Typist
from hedgerow.tables.validate import Validated, raw_table, validate

_Table = TypeVar("_Table", Contract, RelatedContract)


def prepare(
    snapshot: pd.DataFrame, spec: TableSpec, remembered: Contract | None, relied_on: Contract | None = None
) -> Validated:
    """`relied_on` is of the last run that was no mere trial: the source may lose any column that it lacks."""
    header = remembered_spellings(list(snapshot.columns), remembered)
    if remembered is not None:
        remembered = _less_trials(remembered.of_source, header, relied_on and relied_on.of_source)
    data = spec.data
    if not (data.derive or data.where or data.features or data.related) or snapshot["_fault"].notna().all():
        return validate(snapshot, spec, remembered)

    snapshot = snapshot.set_axis(header, axis=1)
    names = [name for name in header if name not in RESERVED]
    derive = _named(data.derive, names)
    own = {
        "derive": derive,
        "ignore": tuple(name for name in data.ignore if not table_of(name, data, [*names, *derive])),
        "columns": {
            name: c for name, c in data.columns.items() if not table_of(name, data, [*names, *derive])
        },
    }
    spec = spec.model_copy(update={"data": data.model_copy(update=own)})
    roles = find_roles([*names, *derive], spec, remembered, "the table")
    roles = replace(roles, declared=roles.declared | dict(_key_types(snapshot, data, roles, remembered)))
    rows = _Rows(snapshot, spec.data, roles, remembered)
    # An ignored column must still be sound if another is computed from it.
    ignored = tuple(name for name in roles.ignored if name not in rows.read)
    data = spec.data.model_copy(update={"ignore": ignored, "columns": roles.declared | rows.declared})
    left_out = snapshot[roles.named["target"]].drop(rows.kept.index) if rows.where else None
    table = validate(rows.kept, spec.model_copy(update={"data": data}), remembered, left_out)
    facts = {"ignored": roles.ignored, "derived": rows.derived, "where": rows.where}
    contract = table.contract.model_copy(update=facts)
    return replace(
        table,
        contract=contract.model_copy(update={"kept": _kept(data, contract)}),
        findings=tuple(dict.fromkeys([*rows.findings, *table.findings])),
        filtered=len(snapshot) - len(rows.kept),
    )


def with_related(
    table: Validated,
    name: str,
    snapshot: RawPieces,
    data: DataSpec,
    remembered: Contract | None,
    relied_on: Contract | None,
    shelves: Shelves | None = None,
) -> tuple[Validated, Related]:
    """The main table with one related table's contract and findings, and that table as it was typed."""
    before = remembered.related.get(name) if remembered else None
    if before is not None:
        before = _less_trials(before, snapshot.columns, relied_on.related.get(name) if relied_on else None)
    related = validate_related(name, snapshot, data, table.contract, before, shelves)
    theirs = related.events.table
    contract = table.contract.model_copy(update={"related": table.contract.related | {name: theirs}})
    if data.id == ROW_ID and data.logs[:1] == [name]:
        contract = contract.model_copy(update={"row_key": tuple(theirs.key)})
    until = table.complete_until
    if until and theirs.time and data.complete_until is None and data.outcome is None:
        until = max(until, delivered_until(related.events.days) or until)
    findings = (*table.findings, *related.findings)
    return replace(table, contract=contract, findings=findings, complete_until=until), related


def _less_trials(remembered: _Table, header: Collection[str], relied_on: _Table | None) -> _Table:
    staying = {*map(fold, header), *map(fold, relied_on.columns if relied_on else ())}
    columns = {name: column for name, column in remembered.columns.items() if fold(name) in staying}
    return remembered.model_copy(update={"columns": columns})


def table_of(name: str, data: DataSpec, columns: Collection[str]) -> str | None:
    """The related table that a name in the spec belongs to, unless it is one of the `columns`."""
    return None if find(name, columns) else find(name.partition(".")[0], data.related)


class _Rows:
    """The snapshot with its derived columns, less the rows that `where` leaves out."""

    def __init__(self, snapshot: pd.DataFrame, data: DataSpec, roles: Roles, before: Contract | None) -> None:
        self.kept, self.roles = snapshot, roles
        self.derived: dict[str, Expression] = {}
        self.where: Expression | None = None
        self.read: set[str] = set()
        self.declared: dict[str, ColumnSpec] = {}
        """The types that the expressions saw, which must not change when rows are left out."""
        self.findings: list[Finding] = []
        if data.derive or data.where:
            self._compute(data, before)

    def _compute(self, data: DataSpec, before: Contract | None) -> None:
        from hedgerow.features.derived import Evaluator, checked, typed  # DuckDB loads slowly.

        known = [name for name in self.kept.columns if name not in RESERVED]
        self.derived, self.where = checked(data, known, self.roles)
        self.read = {name for one in (*self.derived.values(), self.where) if one for name in one.reads}

        raw, files, place = raw_table(self.kept, before)
        names = [name for name in raw.column_names if name not in RESERVED]
        named = {role: name for role, name in self.roles.named.items() if name in self.read}
        others = tuple(name for name in names if name not in self.read)
        typist = Typist(raw, files, Decider(data, Roles(named, others, self.roles.declared), before, place))
        columns, converted = typist.columns(names)
        self.findings = typist.findings
        sound = np.flatnonzero(self.kept["_fault"].isna())
        rows = pd.DataFrame(
            {name: converted[name].values for name in names if name in self.read}, range(len(sound))
        )
        is_unread = {
            name: np.any([*converted[name].failed.values(), np.zeros(len(sound), bool)], 0)
            for name in rows.columns
        }

        made = {}
        with closing(Evaluator(rows, columns)) as evaluator:
            for name, expression in self.derived.items():
                values, kind = evaluator.values(expression, f"data.derive.{name}")
                declared = self.roles.declared.get(name, ColumnSpec())
                natural = "category" if kind == "text" or self.roles.of(name) == "group" else kind
                chosen = declared.type or ("text" if declared.use else "date" if declared.format else natural)
                columns[name] = ColumnContract.model_validate(declared.model_dump() | {"type": chosen})
                rows[name] = typed(values, columns[name]).values
                is_unread[name] = np.any(
                    [*map(is_unread.__getitem__, expression.reads), np.zeros(len(sound), bool)], 0
                )
                made[name] = pd.Series(pd.arrays.ArrowExtensionArray(values), self.kept.index[sound])
            is_within = evaluator.is_within(self.where) if self.where else np.ones(len(rows), bool)
        for name in rows.columns:
            if not columns[name].empty and self.roles.of(name) != "part":
                found = {"type": columns[name].type, "format": columns[name].format}
                self.declared[name] = self.roles.declared.get(name, ColumnSpec()).model_copy(update=found)
        self.kept = self.kept.assign(**made)
        if self.where:
            # A row that cannot be judged stays, to be quarantined with its reason.
            stays = np.any([is_within, *(is_unread[name] for name in self.where.reads)], 0)
            if not stays.any():
                raise InputError(
                    f"data.where leaves none of the {len(sound):,} rows. Check it: {self.where.sql}"
                )
            self.kept = self.kept.drop(index=self.kept.index[sound[~stays]])


def _named(derive: Mapping[str, str], columns: Collection[str]) -> dict[str, str]:
    taken = {fold(name) for name in (*columns, *RESERVED, "")}
    for name in derive:
        if fold(name) in taken:
            raise InputError(
                f'data.derive: the name "{name}" is taken. Give the derived column one of its own.'
            )
        taken.add(fold(name))
    return {tidy(name): sql for name, sql in derive.items()}


def _key_types(
    snapshot: pd.DataFrame, data: DataSpec, roles: Roles, remembered: Contract | None
) -> Iterator[tuple[str, ColumnSpec]]:
    """Digits that join two tables are names: as numbers, long ones would be rounded and A12 lost."""
    for key in {key for table in data.related.values() for key in table.key}:
        name = find(key, snapshot.columns)
        if name is None or roles.of(name) or (remembered and name in remembered.columns):
            continue
        declared = roles.declared.get(name, ColumnSpec())
        if (
            declared == ColumnSpec()
            and infer_type(Cells.of(pa.table({name: snapshot[name]})[name])) == "number"
        ):
            yield name, ColumnSpec(type="category")


def _kept(data: DataSpec, contract: Contract) -> tuple[str, ...] | None:
    if data.features is None:
        return None
    kept = []
    for name in data.features:
        if table_of(name, data, contract.columns):
            continue  # Its features are known after the split.
        found = resolve(name, contract.columns, "data.features", "the table")
        if found not in contract.model_copy(update={"kept": (found,)}).inputs:
            role = next(
                (key for role, key in KEYS.items() if getattr(contract, role) == found), "data.ignore"
            )
            raise InputError(f'data.features and {role} both name "{found}". Remove it from one of them.')
        kept.append(found)
    return tuple(kept)

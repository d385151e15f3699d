"""Types a snapshot, applies the contract, and quarantines the rows that break it."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hedgerow.errors import InputError
from hedgerow.schemas.contract import ColumnContract, Contract, Form
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.spec import TableSpec
from hedgerow.tables.names import RESERVED, fold
from hedgerow.tables.quarantine import explain, quarantine_of
from hedgerow.tables.rules import failures
from hedgerow.tables.target import Losses, check_target
from hedgerow.tables.typing.column_contracts import Decider
from hedgerow.tables.typing.forms import changed_forms, units_of, with_gaps
from hedgerow.tables.typing.roles import Roles, find_roles, refuse_vanished, remembered_spellings
from hedgerow.tables.typing.typed_columns import PARTS, Typist
from hedgerow.text import counted, quoted_list

COMPLETE_UNTIL = "complete_until"
"""In the `attrs` of a snapshot whose labels were made from events."""


@dataclass(frozen=True)
class Validated:
    rows: pd.DataFrame
    """`_row` and the typed columns of every valid row. An unlabelled row has no target."""
    quarantine: pd.DataFrame
    """`_key`, `_row`, `source`, `column`, `rule` and `value`, for each failure."""
    contract: Contract
    findings: tuple[Finding, ...]
    filtered: int = 0
    """How many rows `data.where` left out. They are neither valid nor quarantined."""
    complete_until: datetime | None = None
    """Outcomes are known up to here, where they take time."""


def raw_table(
    snapshot: pd.DataFrame, remembered: Contract | None
) -> tuple[pa.Table, list[dict[str, Any]], str]:
    """The cells under their remembered names, the files, and what messages call them."""
    header = remembered_spellings(list(snapshot.columns), remembered)
    raw = pa.table([pa.array(values) for _, values in snapshot.items()], names=header)
    files = snapshot.attrs.get("files") or [
        {"name": name, "separator": None, "lacks": []} for name in snapshot["_source"].unique()
    ]
    return raw, files, files[0]["name"] if len(files) == 1 else "the source"


def validate(
    snapshot: pd.DataFrame, spec: TableSpec, remembered: Contract | None, filtered: pd.Series | None = None
) -> Validated:
    """`remembered` is the last run's contract, which keeps the types from changing as the table grows.

    `filtered` is the target of the rows that `data.where` has left out.
    """
    raw, files, where = raw_table(snapshot, remembered)
    if not len(raw):
        raise InputError(f"{where}: has no rows below its header. Check the export, or data.source.")
    names = [name for name in raw.column_names if name not in RESERVED]
    roles = find_roles(names, spec, remembered, where)
    refuse_vanished(names, files, roles, remembered, where)
    if not raw["_fault"].null_count:
        raise InputError(f"{where}: no row is valid.\n{explain(quarantine_of(raw, {}, None))}")
    decider = Decider(spec.data, roles, remembered, where)
    typist = Typist(raw, files, decider)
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
    kept = {"_row": typist.sound("_row").to_numpy()[valid]}
    for name in names:
        values = converted.pop(name).values
        kept[name] = typist.finished(name, values if valid.all() else values[valid])
    rows = pd.DataFrame(kept, copy=False)

    named: dict[str, Any] = roles.named
    contract = Contract(
        task="regression" if columns[roles.named["target"]].type == "number" else "classification",
        ignored=roles.ignored,
        group_by=roles.group_by,
        columns=columns,
        missing=spec.data.missing,
        read=spec.data.read.model_copy(update={"separator": files[-1]["separator"]}),
        forms=_forms([name for name in names if name not in spec.data.derive], snapshot, typist),
        **named,
    )
    contract = with_gaps(contract, rows)
    losses = Losses(typist.sound(contract.target), filtered, quarantine)
    findings = [*typist.findings, *check_target(rows, contract, losses, where)]
    _check_ids(rows, contract, where)
    findings += changed_forms(contract, remembered)
    findings += _new_columns(contract, remembered, files, spec.data.derive)
    until = spec.data.complete_until
    if until is None and COMPLETE_UNTIL in snapshot.attrs:
        until = datetime.fromisoformat(snapshot.attrs[COMPLETE_UNTIL])
    if spec.data.outcome_after and contract.moment and until is None:
        until = rows[contract.moment].max().to_pydatetime()
    return Validated(rows, quarantine, contract, tuple(findings), complete_until=until)


def _forms(names: list[str], snapshot: pd.DataFrame, typist: Typist) -> dict[str, Form]:
    headers = json.loads(snapshot.attrs.get("headers", "{}"))
    return {
        name: Form(
            header=None if headers.get(fold(name)) == name else headers.get(fold(name)),
            marks=typist.form_marks[name],
            units=units_of(typist.raw, name),
        )
        for name in names
    }


def _with_role_rules(column: ColumnContract, name: str, roles: Roles) -> ColumnContract:
    rules: dict[str, Any] = {}
    if name in (roles.named.get(role) for role in ("id", "weight", "time", "part", "as_of")):
        rules["nullable"] = False
    if roles.of(name) == "weight" and (column.min is None or column.min.startswith("-")):
        rules["min"] = "0"
    if roles.of(name) == "exposure" and not (column.min or "").strip("0.,"):
        rules["min"] = "0.000001"  # Nothing can be learned from no exposure.
    if roles.of(name) == "part":
        rules["values"] = tuple(PARTS)
    return column.model_copy(update=rules)


def _check_ids(rows: pd.DataFrame, contract: Contract, where: str) -> None:
    if contract.id is None:
        return
    ids = rows[contract.id]
    text = pa.array(ids)
    if pc.all(pc.less(text[:-1], text[1:])).as_py():
        return  # Most exports are in the order of their ids, and need no hashing.
    repeated = ids[ids.duplicated()].unique()
    if len(repeated):
        first, second = rows["_row"][ids == repeated[0]].iloc[:2]
        raise InputError(
            f'{where}: data.id "{contract.id}" must name one row, but it repeats {quoted_list(repeated)}; '
            f"the first is in rows {first:,} and {second:,}. Remove the repeats or, if the rows belong "
            "together, name the column as split.group instead."
        )


def _new_columns(
    contract: Contract, remembered: Contract | None, files: list[dict[str, Any]], derived: Collection[str]
) -> Iterator[Finding]:
    late = remembered_spellings(files[0]["lacks"], contract)
    new = tuple(
        name
        for name in contract.inputs
        if name in late or (remembered and name not in remembered.columns and name not in derived)
    )
    if new:
        message = f"The table has gained {counted(len(new), 'column')}: {quoted_list(new)}. "
        message += "List any that should not be used under data.ignore."
        yield Finding(kind="new_columns", severity="info", columns=new, message=message)

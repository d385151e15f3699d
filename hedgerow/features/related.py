"""Reads, types and validates a related table, the same way for training and for scoring."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from hedgerow.errors import InputError
from hedgerow.features.aggregates import Lookup
from hedgerow.features.event_ids import copies, find_id
from hedgerow.features.known import WRITTEN, how_written, timing_findings, with_timing
from hedgerow.features.related_forms import number_forms, without_other_currencies
from hedgerow.features.timeline import Timeline, distinct_keys
from hedgerow.schemas.contract import ColumnContract, Contract, RelatedContract
from hedgerow.schemas.data_spec import ColumnSpec, DataSpec, RelatedSpec
from hedgerow.schemas.features import as_data
from hedgerow.schemas.findings import Finding
from hedgerow.tables.names import RESERVED, find, resolve
from hedgerow.tables.overview import reasons_of
from hedgerow.tables.quarantine import quarantine_of, refuse_if_too_many
from hedgerow.tables.reading.sources import Snapshot, read_source
from hedgerow.tables.rules import failures
from hedgerow.tables.typing.column_contracts import Decider
from hedgerow.tables.typing.forms import changed_forms
from hedgerow.tables.typing.roles import Roles, refuse_vanished
from hedgerow.tables.typing.typed_columns import Typist
from hedgerow.tables.validate import Validated, raw_table
from hedgerow.text import counted

_FEW_SLIPS = 5
"""When scoring, so many bad rows pass in a table of any size, so that a row fares alone as in a batch."""
_ON_STORED_RULES = (
    "The model holds these rules, so correct the source. If only its dates are written in a new way, give "
    "their format under data.columns."
)


@dataclass(frozen=True)
class Related:
    rows: pd.DataFrame
    """`_row` and the typed columns that are not ignored, of every valid row."""
    quarantine: pd.DataFrame
    contract: RelatedContract
    findings: tuple[Finding, ...]
    copies: int
    """How many valid rows were left out, as further deliveries of an event."""


@contextmanager
def about(name: str) -> Iterator[None]:
    """Makes the messages of the main table's readers name this table's keys."""
    try:
        yield
    except InputError as error:
        error.args = (f'Related table "{name}": {_readdressed(str(error), name)}',)
        raise


def read_related(name: str, asked: RelatedSpec, folder: Path, frame: pd.DataFrame | None = None) -> Snapshot:
    with about(name):
        snapshot = read_source(as_data(asked), folder, frame)
    return replace(snapshot, findings=_said_of(name, snapshot.findings))


def validate_related(
    name: str, snapshot: pd.DataFrame, data: DataSpec, main: Contract, before: RelatedContract | None
) -> Related:
    asked = data.related[name]
    with about(name):
        if asked.time and main.moment is None:
            raise InputError(
                "its rows have a time, so each of ours needs one too. Set data.as_of to a date column."
            )
        if not len(snapshot):
            raise InputError("has no rows below its header. Check the export.")
        related = _validated(snapshot, asked, main, before, data.max_quarantined)
    return replace(related, findings=_said_of(name, related.findings))


def related_overview(name: str, related: Related, main: Validated, asked: RelatedSpec) -> dict[str, Any]:
    """How the table was read, in the shape of the main table's overview."""
    table, rows, quarantined = related.contract, related.rows, related.quarantine["_row"].nunique()
    table = with_timing(table, asked, rows, main.contract) if table.time else table
    notes = timing_findings(name, table, asked, main.contract)
    roles = (
        dict.fromkeys(table.ignored, "ignored")
        | dict.fromkeys(table.key.values(), "key")
        | {table.time: "time", table.id: "id"}
    )
    return {
        "rows": {"read": len(rows) + quarantined + related.copies, "quarantined": quarantined},
        "matched": int(Lookup(Timeline(rows, table, main.contract), main.rows).matched.sum()),
        "columns": {
            name: {
                "type": column.type,
                "format": column.format,
                "role": roles.get(name, "feature"),
                "missing": int(rows[name].isna().sum()) if name in rows else 0,
            }
            for name, column in table.columns.items()
        },
        "quarantine": reasons_of(related.quarantine),
        "findings": [note.model_dump(mode="json") for note in notes],
    }


def read_as_fitted(
    snapshot: pd.DataFrame, table: RelatedContract, main: Contract, today: RelatedSpec | None = None
) -> Related:
    """Today's rows of a table, by the contract that a model holds. New columns are passed over.

    Only how its dates and numbers are written follows what the spec says `today`.
    """
    used = {name: column for name, column in table.columns.items() if name not in table.ignored}
    for written, declared in today.columns.items() if today else ():
        if declared.format and (name := find(written, used)) and used[name].type == "date":
            used[name] = used[name].model_copy(update={"format": declared.format})
    decimal = (today and today.read.decimal) or table.read.decimal
    if lacking := [name for name in used if not find(name, snapshot.columns)]:
        raise InputError(f'lacks "{lacking[0]}", which the model needs. Add or rename the column.')
    has_id = table.id and find(table.id, snapshot.columns)
    if table.id and not (has_id or table.id_is_found):
        raise InputError(f'lacks "{table.id}", which names its events. Add or rename the column.')
    asked = RelatedSpec(
        source="",
        id=table.id if has_id else None,
        key=table.key,
        time=table.time,
        read=table.read.model_copy(update={"decimal": decimal}),
        ignore=tuple(name for name in snapshot.columns if name not in RESERVED and not find(name, used)),
        columns={
            name: ColumnSpec(**column.model_dump(include=set(ColumnSpec.model_fields)))
            for name, column in used.items()
        },
    )
    return _validated(
        snapshot,
        asked,
        main,
        table.model_copy(update={"columns": used}),
        table.max_quarantined,
        as_fitted=True,
    )


def _validated(
    snapshot: pd.DataFrame,
    asked: RelatedSpec,
    main: Contract,
    before: RelatedContract | None,
    limit: float,
    as_fitted: bool = False,
) -> Related:
    remembered = (
        Contract(task=main.task, target="", columns=before.columns, read=before.read, forms=before.forms)
        if before
        else None
    )
    raw, files, place = raw_table(snapshot, remembered)
    names = [name for name in raw.column_names if name not in RESERVED]
    key = {
        resolve(ours, main.columns, "key", "the main table"): resolve(theirs, names, "key", place)
        for ours, theirs in asked.key.items()
    }
    if main.target in key:
        raise InputError(f'its key is the target, "{main.target}". Join it by another column.')
    time = asked.time and resolve(asked.time, names, "time", place)
    known = [*names, *((*before.columns, *before.ignored) if before else ())]
    declared = {resolve(name, dict.fromkeys(known), "columns", place): c for name, c in asked.columns.items()}
    required = {theirs: _key_type(main.columns[ours]) for ours, theirs in key.items()} | (
        {time: "date"} if time else {}
    )
    ignored = [resolve(name, dict.fromkeys(known), "ignore", place) for name in asked.ignore]
    event_id = resolve(asked.id, names, "id", place) if asked.id else None
    if event_id in required:
        raise InputError(
            f'its id, "{event_id}", is also its key or time. Name a column that differs from event to event.'
        )
    ignored = [name for name in ignored if name not in required]
    declared |= {
        name: declared.get(name, ColumnSpec()).model_copy(update={"type": kind})
        for name, kind in required.items()
    }
    roles = Roles({}, tuple(ignored), declared)
    refuse_vanished(names, files, roles, remembered, place)

    data = DataSpec(target="", read=asked.read, missing=main.missing)
    typist = Typist(raw, files, Decider(data, roles, remembered, place))
    columns, converted = typist.columns([name for name in names if name not in ignored])
    # An event's other dates and its text give no feature, so they need not be sound.
    ignored += [
        name
        for name, c in columns.items()
        if time and c.type in ("date", "time", "text") and name not in declared
    ]
    used = {name: column for name, column in columns.items() if name not in ignored}
    forms = number_forms(typist, used)
    if as_fitted and before:
        converted |= without_other_currencies(typist, converted, before.forms, _FEW_SLIPS)
    failed = failures(converted, used)
    quarantine = quarantine_of(raw, failed, None)
    if not (as_fitted and limit and quarantine["_row"].nunique() <= _FEW_SLIPS):
        advice = _ON_STORED_RULES if as_fitted else None
        refuse_if_too_many(quarantine, len(raw), limit, "of its rows", advice)
    valid = ~np.any([*failed.values(), np.zeros(len(typist.file), bool)], axis=0)
    kept = {"_row": typist.sound("_row").to_numpy()[valid]}
    for name in used:
        values = converted.pop(name).values
        values = values if valid.all() else values[valid]
        kept[name] = values if name in required else typist.finished(name, values)

    def cells(name: str) -> pa.ChunkedArray:
        return typist.sound(name) if valid.all() else typist.sound(name).filter(valid)

    if time:
        kept[WRITTEN] = how_written(kept[time], cells(time), typist.form_marks[time], columns[time].format)
    rows = pd.DataFrame(kept, copy=False)
    contract = RelatedContract(
        key=key,
        time=time,
        known_after=asked.known_after,
        columns=columns,
        ignored=tuple(ignored),
        read=asked.read.model_copy(update={"separator": files[-1]["separator"]}),
        forms=forms,
        max_quarantined=limit,
    )
    if not time:
        _refuse_repeated_keys(rows, contract, main)
    # Some findings quote cells, which may be a test row's.
    findings = [found for found in typist.findings if found.kind not in ("case_variants", "similar_values")]
    findings += changed_forms(Contract(task=main.task, target="", forms=forms), remembered)
    if as_fitted and before:
        contract = contract.model_copy(update={"id": event_id, "id_is_found": before.id_is_found})
    elif time:
        found = event_id or find_id(rows, contract, (name for name in names if name not in required), cells)
        contract = contract.model_copy(update={"id": found, "id_is_found": found != event_id})
    if contract.id and (is_copy := copies(rows, cells(contract.id), contract, main)).any():
        rows = rows[~is_copy].reset_index(drop=True)
        findings.append(_counted_once(int(is_copy.sum()), contract))
    if count := quarantine["_row"].nunique():
        message = (
            f"{counted(count, 'row')} broke the contract and gave no features. `hedgerow check` says why."
        )
        findings.append(Finding(kind="quarantined", severity="info", message=message))
    return Related(rows, quarantine, contract, tuple(findings), int(valid.sum()) - len(rows))


def _counted_once(count: int, table: RelatedContract) -> Finding:
    copy = "an exact copy of another, with its" if table.id_is_found else "a repeat of another's key and"
    message = f'{counted(count, "row")} gave no features, since each is {copy} "{table.id}".'
    return Finding(kind="related_copies", severity="info", message=message, evidence={"rows": count})


def _key_type(ours: ColumnContract) -> str:
    return "category" if ours.type == "text" else ours.type


def _refuse_repeated_keys(rows: pd.DataFrame, table: RelatedContract, main: Contract) -> None:
    codes, _ = distinct_keys(rows, list(table.key.values()), [main.columns[name] for name in table.key])
    repeats = np.flatnonzero(pd.Series(codes).duplicated().to_numpy() & (codes >= 0))
    if len(repeats):
        first, second = rows["_row"][codes == codes[repeats[0]]].iloc[:2]
        raise InputError(
            f"has several rows for one key, as in rows {first:,} and {second:,}. Without a time there is no "
            "telling which were known when a prediction was made, and later ones would leak the future. "
            "Set its time to the date on which each row became known, or keep one row a key."
        )


def _said_of(name: str, findings: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(
        found.model_copy(
            update={"message": f'In "{name}": {_readdressed(found.message, name)}', "columns": ()}
        )
        for found in findings
    )


def _readdressed(message: str, name: str) -> str:
    for key in ("source", "read", "columns", "ignore"):
        message = message.replace(f"data.{key}", f"data.related.{name}.{key}")
    return message

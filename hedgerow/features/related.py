"""Reads, types and validates a related table, the same way for training and for scoring."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from hedgerow.errors import InputError
from hedgerow.features.aggregates import Lookup
from hedgerow.features.timeline import DATED, Timeline, distinct_keys
from hedgerow.schemas.contract import ColumnContract, Contract, RelatedContract
from hedgerow.schemas.data_spec import ColumnSpec, DataSpec, RelatedSpec
from hedgerow.schemas.features import as_data
from hedgerow.schemas.fields import usual_length
from hedgerow.schemas.findings import Finding
from hedgerow.tables.arrow_types import TIMESTAMP, Mask, as_text, matching
from hedgerow.tables.names import RESERVED, find, resolve
from hedgerow.tables.overview import reasons_of
from hedgerow.tables.quarantine import quarantine_of, refuse_if_too_many
from hedgerow.tables.reading.sources import Snapshot, read_source
from hedgerow.tables.rules import failures
from hedgerow.tables.typing.column_contracts import Decider
from hedgerow.tables.typing.roles import Roles, refuse_vanished
from hedgerow.tables.typing.typed_columns import Typist
from hedgerow.tables.validate import Validated, raw_table
from hedgerow.text import counted


@dataclass(frozen=True)
class Related:
    rows: pd.DataFrame
    """`_row` and the typed columns that are not ignored, of every valid row."""
    quarantine: pd.DataFrame
    contract: RelatedContract
    findings: tuple[Finding, ...]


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


def related_overview(related: Related, main: Validated) -> dict[str, Any]:
    """How the table was read, in the shape of the main table's overview."""
    table, rows, quarantined = related.contract, related.rows, related.quarantine["_row"].nunique()
    roles = (
        dict.fromkeys(table.ignored, "ignored")
        | dict.fromkeys(table.key.values(), "key")
        | {table.time: "time"}
    )
    return {
        "rows": {"read": len(rows) + quarantined, "quarantined": quarantined},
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
    }


def read_as_fitted(snapshot: pd.DataFrame, table: RelatedContract, main: Contract) -> Related:
    """Today's rows of a table, by the contract that a model holds. New columns are passed over."""
    used = {name: column for name, column in table.columns.items() if name not in table.ignored}
    if lacking := [name for name in used if not find(name, snapshot.columns)]:
        raise InputError(f'lacks "{lacking[0]}", which the model needs. Add or rename the column.')
    asked = RelatedSpec(
        source="",
        key=table.key,
        time=table.time,
        read=table.read,
        ignore=tuple(name for name in snapshot.columns if name not in RESERVED and not find(name, used)),
        columns={
            name: ColumnSpec(**column.model_dump(include=set(ColumnSpec.model_fields)))
            for name, column in used.items()
        },
    )
    return _validated(
        snapshot, asked, main, table.model_copy(update={"columns": used}), table.max_quarantined
    )


def _validated(
    snapshot: pd.DataFrame, asked: RelatedSpec, main: Contract, before: RelatedContract | None, limit: float
) -> Related:
    remembered = (
        Contract(task=main.task, target="", columns=before.columns, read=before.read) if before else None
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
    failed = failures(converted, used)
    quarantine = quarantine_of(raw, failed, None)
    refuse_if_too_many(quarantine, len(raw), limit, "of its rows")
    valid = ~np.any([*failed.values(), np.zeros(len(typist.file), bool)], axis=0)
    kept = {"_row": typist.sound("_row").to_numpy()[valid]}
    for name in used:
        values = converted.pop(name).values
        values = values if valid.all() else values[valid]
        kept[name] = values if name in required else typist.finished(name, values)
    if time:
        kept[DATED] = _has_no_clock(kept[time], typist.sound(time), np.flatnonzero(valid))
    rows = pd.DataFrame(kept, copy=False)
    contract = RelatedContract(
        key=key,
        time=time,
        known_after=asked.known_after,
        columns=columns,
        ignored=tuple(ignored),
        read=asked.read.model_copy(update={"separator": files[-1]["separator"]}),
        max_quarantined=limit,
    )
    if not time:
        _refuse_repeated_keys(rows, contract, main)
    # Some findings quote cells, which may be a test row's.
    findings = [found for found in typist.findings if found.kind not in ("case_variants", "similar_values")]
    if time and usual_length(asked.known_after or timedelta()) < timedelta(days=1):
        findings += _zones(typist.form_marks[time], time, main)
    if count := quarantine["_row"].nunique():
        message = (
            f"{counted(count, 'row')} broke the contract and gave no features. `hedgerow check` says why."
        )
        findings.append(Finding(kind="quarantined", severity="info", message=message))
    return Related(rows, quarantine, contract, tuple(findings))


def _zones(marks: Collection[str], time: str, main: Contract) -> Iterator[Finding]:
    ours = main.forms.get(main.moment or "")
    if not (ours and ours.marks and marks) or len({*ours.marks, *marks}) == 1:
        return
    message = (
        f'"{time}" and the main table\'s "{main.moment}" are not all written with a time zone, or all '
        "without. Times with a zone are moved to UTC and others are not, so a row may see some hours of its "
        "future. Write both alike, or set known_after to 1d."
    )
    yield Finding(kind="related_zones", severity="warning", message=message)


def _key_type(ours: ColumnContract) -> str:
    return "category" if ours.type == "text" else ours.type


def _has_no_clock(times: np.ndarray, written: pa.ChunkedArray, positions: np.ndarray) -> Mask:
    dated: Mask = (times == times.astype("datetime64[D]")) & (written.type != TIMESTAMP)
    if dated.any():
        cells = written.take(positions[dated]).combine_chunks().dictionary_encode()
        dated[dated] = ~matching(as_text(cells.dictionary), r"\d:\d\d")[cells.indices.to_numpy()]
    return dated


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

"""Reads, types and validates a related table, the same way for training and for scoring."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from hedgerow.errors import InputError
from hedgerow.features.event_ids import find_id
from hedgerow.features.event_table import Events, keyed
from hedgerow.features.known import timing_findings
from hedgerow.features.related_forms import number_forms, refuse_other_currencies
from hedgerow.features.typed_pieces import (
    BatchTypist,
    Failures,
    drafted,
    refuse_repeated_keys,
    without_copies,
)
from hedgerow.schemas.contract import ColumnContract, Contract, RelatedContract
from hedgerow.schemas.data_spec import ColumnSpec, DataSpec, RelatedSpec
from hedgerow.schemas.features import as_data
from hedgerow.schemas.findings import Finding
from hedgerow.tables.names import RESERVED, find, resolve
from hedgerow.tables.overview import reasons_of
from hedgerow.tables.pieces import Keep, Scratch
from hedgerow.tables.quarantine import refuse_if_too_many
from hedgerow.tables.raw_pieces import RawPieces
from hedgerow.tables.reading.sources import source_blocks
from hedgerow.tables.typing.column_contracts import Decider
from hedgerow.tables.typing.forms import changed_forms
from hedgerow.tables.typing.roles import Roles, refuse_vanished, remembered_spellings
from hedgerow.tables.typing.typed_columns import Typist
from hedgerow.tables.validate import Validated
from hedgerow.text import counted

_FEW_SLIPS = 5
"""When scoring, so many bad rows pass in a table of any size, so that a row fares alone as in a batch."""
_ON_STORED_RULES = (
    "The model holds these rules, so correct the source. If only its dates are written in a new way, give "
    "their format under data.columns."
)


@dataclass(frozen=True)
class Related:
    events: Events
    quarantine: pd.DataFrame
    quarantined: int
    """How many rows, of which `quarantine` may list only the first."""
    findings: tuple[Finding, ...]


@dataclass(frozen=True)
class Shelves:
    """Where typed pieces are put."""

    finished: Keep = field(default_factory=Scratch)
    drafts: Keep = field(default_factory=Scratch)


@contextmanager
def about(name: str) -> Iterator[None]:
    """Makes the messages of the main table's readers name this table's keys."""
    try:
        yield
    except InputError as error:
        error.args = (f'Related table "{name}": {_readdressed(str(error), name)}',)
        raise


def read_related(
    name: str, asked: RelatedSpec, folder: Path, frame: pd.DataFrame | None = None, keep: Keep | None = None
) -> RawPieces:
    with about(name):
        snapshot = RawPieces.of(
            source_blocks(as_data(asked), folder, frame, in_pieces=True), keep or Scratch()
        )
    snapshot.findings = _said_of(name, snapshot.findings)
    return snapshot


def validate_related(
    name: str,
    snapshot: RawPieces,
    data: DataSpec,
    main: Contract,
    before: RelatedContract | None,
    shelves: Shelves | None = None,
) -> Related:
    asked = data.related[name]
    with about(name):
        if asked.time and main.moment is None:
            raise InputError(
                "its rows have a time, so each of ours needs one too. Set data.as_of to a date column."
            )
        if not len(snapshot):
            raise InputError("has no rows below its header. Check the export.")
        related = _validated(snapshot, asked, main, before, data.max_quarantined, shelves or Shelves())
    return replace(related, findings=_said_of(name, related.findings))


def related_overview(
    name: str, read: int, related: Related, main: Validated, asked: RelatedSpec
) -> dict[str, Any]:
    """How the table was read, in the shape of the main table's overview."""
    events = related.events.timed(asked) if related.events.table.time else related.events
    table = events.table
    notes = timing_findings(name, table, asked, main.contract)
    roles = (
        dict.fromkeys(table.ignored, "ignored")
        | dict.fromkeys(table.key.values(), "key")
        | {table.time: "time", table.id: "id"}
    )
    missing = pd.DataFrame(rows.isna().sum() for rows in events.frames(events.pieces.columns)).sum()
    return {
        "rows": {"read": read, "quarantined": related.quarantined},
        "matched": int(events.matched(main.rows).sum()),
        "columns": {
            name: {
                "type": column.type,
                "format": column.format,
                "role": roles.get(name, "feature"),
                "missing": int(missing.get(name, 0)),
            }
            for name, column in table.columns.items()
        },
        "quarantine": reasons_of(related.quarantine),
        "findings": [note.model_dump(mode="json") for note in notes],
    }


def as_written_today(table: RelatedContract, today: RelatedSpec | None) -> RelatedContract:
    """A model's contract. Only how its dates and numbers are written follows what the spec says `today`."""
    columns = dict(table.columns)
    for written, declared in today.columns.items() if today else ():
        if declared.format and (name := find(written, columns)) and columns[name].type == "date":
            columns[name] = columns[name].model_copy(update={"format": declared.format})
    read = table.read.model_copy(update={"decimal": (today and today.read.decimal) or table.read.decimal})
    return table.model_copy(update={"columns": columns, "read": read})


def read_as_fitted(snapshot: RawPieces, table: RelatedContract, main: Contract) -> Related:
    """Today's rows of a table, by the contract that a model holds. New columns are passed over."""
    used = {name: column for name, column in table.columns.items() if name not in table.ignored}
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
        read=table.read,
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
        Shelves(),
        as_fitted=True,
    )


def _validated(
    snapshot: RawPieces,
    asked: RelatedSpec,
    main: Contract,
    before: RelatedContract | None,
    limit: float,
    shelves: Shelves,
    as_fitted: bool = False,
) -> Related:
    remembered = (
        Contract(task=main.task, target="", columns=before.columns, read=before.read, forms=before.forms)
        if before
        else None
    )
    header, files = remembered_spellings(snapshot.columns, remembered), snapshot.files
    place = files[0]["name"] if len(files) == 1 else "the source"
    names = [name for name in header if name not in RESERVED]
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
    typist = Typist(snapshot.sample.rename_columns(header), files, Decider(data, roles, remembered, place))
    columns, converted = typist.columns([name for name in names if name not in ignored])
    # An event's other dates and its text give no feature, so they need not be sound.
    ignored += [
        name
        for name, c in columns.items()
        if time and c.type in ("date", "time", "text") and name not in declared
    ]
    used = {name: column for name, column in columns.items() if name not in ignored}
    batches = BatchTypist(typist, used, key.values(), time, before.forms if as_fitted and before else {})
    sample = batches.sample(converted)
    contract = RelatedContract(
        key=key,
        time=time,
        known_after=asked.known_after,
        columns=columns,
        ignored=tuple(ignored),
        read=asked.read.model_copy(update={"separator": files[-1]["separator"]}),
        max_quarantined=limit,
    )
    if as_fitted and before:
        contract = contract.model_copy(update={"id": event_id, "id_is_found": before.id_is_found})
    elif time:
        others = (name for name in names if name not in required)
        found = event_id or find_id(sample.rows, contract, others, sample.cells)
        contract = contract.model_copy(update={"id": found, "id_is_found": found != event_id})
    is_whole = len(snapshot.pieces) == 1 and len(sample.raw) == len(snapshot)
    if not (time or is_whole):  # A long log whose time was forgotten is refused at once.
        refuse_repeated_keys(keyed(sample.rows, contract, main).select(["_key", "_row"]).to_pandas())
    typed = (
        [sample] if is_whole else (batches.further(raw.rename_columns(header)) for raw in snapshot.tables())
    )
    failures = Failures()
    pieces = drafted(
        map(failures.noted, typed), contract, main, shelves.drafts if contract.id else shelves.finished
    )
    contract = contract.model_copy(update={"forms": number_forms(typist.raw, batches.marks, used)})
    quarantine = failures.quarantine()
    if as_fitted and before:
        refuse_other_currencies(quarantine, contract.forms, before.forms, _FEW_SLIPS)
    if not (as_fitted and limit and failures.rows <= _FEW_SLIPS):
        advice = _ON_STORED_RULES if as_fitted else None
        refuse_if_too_many(quarantine, len(snapshot), limit, "of its rows", advice, failures.unlisted)
    if contract.id:
        pieces = list(without_copies(pieces, contract, len(snapshot), shelves.finished))
    events = Events.of(pieces, contract, main)
    for stretch in () if time else events.pieces.stretches():
        refuse_repeated_keys(events.pieces.whole(stretch, ["_row"]))
    # Some findings quote cells, which may be a test row's.
    findings = [found for found in typist.findings if found.kind not in ("case_variants", "similar_values")]
    findings += changed_forms(Contract(task=main.task, target="", forms=contract.forms), remembered)
    findings += _left_out(len(snapshot) - failures.rows - len(events), failures.rows, contract)
    return Related(events, quarantine, failures.rows, tuple(findings))


def _left_out(copies: int, quarantined: int, table: RelatedContract) -> Iterator[Finding]:
    if copies:
        copy = "an exact copy of another, with its" if table.id_is_found else "a repeat of another's key and"
        message = f'{counted(copies, "row")} gave no features, since each is {copy} "{table.id}".'
        yield Finding(kind="related_copies", severity="info", message=message, evidence={"rows": copies})
    if quarantined:
        rows = counted(quarantined, "row")
        message = f"{rows} broke the contract and gave no features. `hedgerow check` says why."
        yield Finding(kind="quarantined", severity="info", message=message)


def _key_type(ours: ColumnContract) -> str:
    return "category" if ours.type == "text" else ours.type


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

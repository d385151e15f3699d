"""What a run starts from: its spec, the remembered split and its sources, all kept for a replay."""

import re
import shutil
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from hedgerow.errors import HedgerowError
from hedgerow.flows.run import Run
from hedgerow.flows.workers import workers_of
from hedgerow.review.past import relied_on
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.data_spec import RelatedSpec
from hedgerow.schemas.features import as_data, as_read
from hedgerow.schemas.findings import Cured
from hedgerow.schemas.handles import AllRows, Pieces
from hedgerow.schemas.spec import Spec
from hedgerow.tables.reading.fingerprint import source_fingerprint
from hedgerow.tasks.events import label
from hedgerow.tasks.ingest import Ingested, IngestedRelated, Place, ingest, ingest_related
from hedgerow.tasks.step import Aside
from hedgerow.tasks.validate import Start
from hedgerow.text import redact_url
from hedgerow.workspace.restored import newer_split
from hedgerow.workspace.store import Out
from hedgerow.workspace.workspace import Change, Workspace


class Sources(NamedTuple):
    snapshot: AllRows
    related: dict[str, Pieces]
    relied_on: Contract | None = None
    """Where the sources have lost a column of it."""
    carried: tuple[Cured, ...] = ()
    """The cures that outlast a new split."""
    late: tuple[Cured, ...] | None = None
    """For a replay, which has only the run's own table: the cures whose evidence lay outside it."""


def record_start(run: Run, resplit: bool) -> Start:
    workspace, out = run.workspace, Out(run.workspace.store)
    run.keep("start", out.record("spec", _without_secrets(run.spec)))
    run.take_stock()
    if resplit:
        return Start(generation=_last_generation(workspace) + 1)
    if restored := newer_split(workspace):
        workspace.commit(lambda _: Change(split=restored[0]))
        run.add_findings(restored[1:])
        run.take_stock()
    if (state := workspace.split_state()) is None:
        return Start(generation=1)
    remembered = workspace.split_memory(state).path
    memory = AllRows.of(out.file("start_memory.parquet", partial(shutil.copyfile, remembered)))
    run.keep("start", [out.record("start_state", state), memory])
    return Start(generation=state.generation, state=state, memory=memory)


def _last_generation(workspace: Workspace) -> int:
    """Runs count too, since the remembered split may be an older backup, or lost."""
    generations = [next((record.split.generation for record in workspace.records() if record.split), 0)]
    try:
        generations += [state.generation] if (state := workspace.split_state()) else []
    except HedgerowError:
        generations.append(1)
    return max(generations)


def read_sources(run: Run, place: Place) -> Sources:
    """A source with no fingerprint, such as a query, can only be known by reading it."""
    data = run.spec.data
    main = None
    if data.snapshots is None:
        asked = as_read(data)
        fingerprint = source_fingerprint(asked, place.folder) if place.frame is None else None
        main = run.do(replace(ingest, is_cached=bool(fingerprint)), asked, fingerprint, Aside(place))
    others: dict[str, IngestedRelated] = {}
    for name, table in data.related.items():
        theirs = RelatedSpec(source=table.source, key=table.key, read=table.read)
        fingerprint = source_fingerprint(as_data(theirs), place.folder)
        step = replace(ingest_related, is_cached=bool(fingerprint))
        others[name] = run.do(step, name, theirs, fingerprint, Aside(place))
    for one in filter(None, (main, *others.values())):
        run.add_findings(one.findings)
    related = {name: one.snapshot for name, one in others.items()}
    if data.outcome:
        main = with_labels(run, main.snapshot if main else None, related)
    assert main
    contract = relied_on(run.workspace)
    latest = next((record for record in run.workspace.records() if record.is_finished), None)
    return Sources(
        main.snapshot,
        related,
        contract if contract and _has_lost_a_column(contract, main, others.values()) else None,
        carried=tuple(cure for cure in (latest.cures if latest else ()) if cure.is_from_outside),
    )


def with_labels(run: Run, source: AllRows | None, related: dict[str, Pieces]) -> Ingested:
    made = run.do(label, source, related, run.spec.table, workers_of(run))
    run.add_findings(made.findings)
    return made


def _has_lost_a_column(contract: Contract, main: Ingested, related: Iterable[IngestedRelated]) -> bool:
    tables = [(contract.of_source.columns, main.columns)]
    tables += [
        (contract.related[one.table].columns, one.columns) for one in related if one.table in contract.related
    ]
    return any({*columns} - {*held} for columns, held in tables)


def _without_secrets(spec: Spec) -> Spec:
    def cleaned(value: object) -> object:
        if isinstance(value, dict):
            return {key: cleaned(one) for key, one in value.items()}
        return redact_url(value) if isinstance(value, str) and re.match(r"[\w+:]+://", value) else value

    return Spec.model_validate(cleaned(spec.model_dump()))

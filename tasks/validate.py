from pathlib import Path
from typing import NamedTuple

from hedgerow.schemas.contract import Contract
from hedgerow.schemas.findings import Findings
from hedgerow.schemas.handles import AllRows, Artifact
from hedgerow.schemas.spec import Spec
from hedgerow.schemas.split import RowCounts, TableSummary
from hedgerow.tasks.start import Start
from hedgerow.tasks.step import step
from hedgerow.workspace.run import load, save
from hedgerow.workspace.step_scope import StepScope


class ValidatedTable(NamedTuple):
    rows: AllRows
    quarantine: AllRows
    summary: Artifact


@step(sees="all rows")
def validate(
    scope: StepScope, snapshot: AllRows, related: dict[str, AllRows], spec: Spec, start: Start
) -> tuple[ValidatedTable, dict[str, AllRows]]:
    """Types and derives the columns, applies the contract, and quarantines the rows that break it.

    Gives the main table, and each related table's valid rows.
    """

    def write(folder: Path) -> None:
        from pyarrow.parquet import read_schema

        from hedgerow.features.preparation import prepare, with_related
        from hedgerow.holdout.compatibility import refuse_new_settings
        from hedgerow.holdout.keys import admit
        from hedgerow.workspace.parquet import read_frame, write_frames

        if start.state is not None:
            refuse_new_settings(spec, start.state, read_schema(snapshot.path).names)
        remembered = start.state.contract if start.state else None
        table = prepare(read_frame(snapshot), spec, remembered, start.relied_on)
        for name, theirs in related.items():
            table, typed = with_related(
                table, name, read_frame(theirs), spec.data, remembered, start.relied_on
            )
            write_frames(folder, **{f"{name}.events": typed.rows, f"{name}.quarantine": typed.quarantine})
            del typed
        rows, summary, events = admit(table, spec.data.max_quarantined, start.state, start.read_memory())
        write_frames(folder, rows=rows, quarantine=table.quarantine)
        save(folder, table_summary=summary, key_events=events)

    inputs = [file.digest for file in (snapshot, *related.values())]
    inputs += _lost_columns(start.relied_on, snapshot, related)
    files = scope.produce_from_state(inputs, start.identity, write)
    summary = load(files["table_summary"], TableSummary)
    scope.update(
        rows=RowCounts(read=summary.read, quarantined=summary.quarantined, filtered=summary.filtered)
    )
    scope.add_findings(summary.findings)
    if "key_events" in files:
        scope.add_findings(load(files["key_events"], Findings).findings)
    table = ValidatedTable(AllRows.of(files["rows"]), AllRows.of(files["quarantine"]), files["table_summary"])
    return table, {name: AllRows.of(files[f"{name}.events"]) for name in related}


def _lost_columns(relied_on: Contract | None, snapshot: AllRows, related: dict[str, AllRows]) -> list[str]:
    """A table that passed while these were on trial must not pass again from the cache."""
    if relied_on is None:
        return []
    from pyarrow.parquet import read_schema

    tables = [(relied_on.of_source.columns, snapshot)]
    tables += [(table.columns, related[name]) for name, table in relied_on.related.items() if name in related]
    return [name for columns, file in tables for name in sorted({*columns} - {*read_schema(file.path).names})]

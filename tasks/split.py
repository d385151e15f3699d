from pathlib import Path
from typing import NamedTuple

from hedgerow.schemas.findings import Findings
from hedgerow.schemas.handles import AllRows, Artifact, SealedTest
from hedgerow.schemas.run import SplitFacts
from hedgerow.schemas.spec import Spec
from hedgerow.schemas.split import (
    CopiesSummary,
    RowCounts,
    SplitState,
    SplitSummary,
    TableSummary,
)
from hedgerow.tasks.find_copies import Copies
from hedgerow.tasks.start import Start
from hedgerow.tasks.step import step
from hedgerow.tasks.validate import ValidatedTable
from hedgerow.workspace.files import file_digest
from hedgerow.workspace.remembered import RememberedSplit
from hedgerow.workspace.run import load, save
from hedgerow.workspace.step_scope import StepScope


class Parts(NamedTuple):
    """All that the steps between the split and the evaluation may read."""

    train: Artifact
    validation: Artifact
    problem: Artifact
    contract: Artifact
    assignments: Artifact
    other_columns: Artifact
    timeline: Artifact
    arrangement: Artifact


@step(sees="all rows")
def split(
    scope: StepScope,
    table: ValidatedTable,
    copies: Copies,
    spec: Spec,
    start: Start,
    remembered: RememberedSplit,
) -> tuple[Parts, SealedTest]:
    """Assigns train, validation and test, remembers them for ever, and seals the test rows."""
    inputs, run = [file.digest for file in (*table, *copies)], scope.facts.run
    files = scope.produce_from_state(
        inputs, start.identity, lambda folder: _write(folder, table, copies, spec, start, run)
    )
    state = load(files["state"], SplitState)
    remembered.commit(state, files["memory"].path)
    scope.carry_over(Start(state, AllRows.of(files["memory"]), state.generation).identity)

    summary, read = load(files["split_summary"], SplitSummary), load(table.summary, TableSummary)
    counts = RowCounts(read=read.read, quarantined=read.quarantined, filtered=read.filtered, **summary.parts)
    scope.update(rows=counts, split=SplitFacts(method=summary.method, generation=summary.generation))
    scope.add_findings(summary.findings)
    if "split_events" in files:
        scope.add_findings(load(files["split_events"], Findings).findings)
    test = SealedTest(
        sealed=AllRows.of(files["test"]),
        key_list=files["test_keys"],
        content=summary.test_content,
        rows=counts.test,
    )
    parts = Parts(*(files[name] for name in Parts._fields))
    scope.release(parts)
    return parts, test


def _write(folder: Path, table: ValidatedTable, copies: Copies, spec: Spec, start: Start, run: str) -> None:
    from hedgerow.holdout.split import Admitted, divide
    from hedgerow.workspace.parquet import read_frame, write_frames

    admitted = Admitted(
        rows=read_frame(table.rows),
        summary=load(table.summary, TableSummary),
        quarantined=read_frame(table.quarantine, ["_key"])["_key"],
        copies=read_frame(copies.rows),
        copy_rule=load(copies.summary, CopiesSummary).rule,
    )
    made = divide(admitted, spec, start.state, start.read_memory(), start.generation, run)
    for name, part in made.parts:
        write_frames(folder, **{name: part})
    write_frames(folder, assignments=made.assignments, test_keys=made.test_keys, memory=made.memory)
    state = made.state.model_copy(update={"memory": file_digest(folder / "memory.parquet")})
    save(folder, state=state, contract=made.contract, problem=made.problem)
    write_frames(folder, other_columns=made.audit_context.other_columns, timeline=made.audit_context.timeline)
    save(folder, arrangement=made.audit_context.arrangement)
    save(folder, split_summary=made.summary, split_events=made.events)

from pathlib import Path
from typing import NamedTuple

from hedgerow.schemas.findings import Findings
from hedgerow.schemas.handles import Artifact, SealedTest
from hedgerow.schemas.run import SplitFacts
from hedgerow.schemas.spec import Spec
from hedgerow.schemas.split import (
    Boundaries,
    CopiesSummary,
    RowCounts,
    SplitState,
    SplitSummary,
    TableSummary,
)
from hedgerow.tasks.find_copies import Copies
from hedgerow.tasks.start import Start
from hedgerow.tasks.step import step
from hedgerow.tasks.validate import Table
from hedgerow.workspace.files import file_digest
from hedgerow.workspace.run import Run, load, save


class Parts(NamedTuple):
    """All that the steps between the split and the evaluation may read."""

    train: Artifact
    validation: Artifact
    problem: Artifact
    contract: Artifact
    assignments: Artifact


@step
def split(run: Run, table: Table, copies: Copies, spec: Spec, start: Start) -> tuple[Parts, SealedTest]:
    """Assigns train, validation and test, remembers them for ever, and seals the test rows."""
    inputs = [
        [file.digest for file in (*table, *copies)],
        spec.split,
        spec.data.positive,
        bool(spec.decision.costs),
    ]
    files = run.produce_from_state(
        "split", inputs, start.identity, lambda folder: _write(folder, table, copies, spec, start, run.id)
    )
    state = load(files["state"], SplitState)
    run.workspace.split.commit(state, files["memory"].path)
    run.carry_over(Start(state, files["memory"], state.generation).identity)

    summary, read = load(files["split_summary"], SplitSummary), load(table.summary, TableSummary)
    counts = RowCounts(read=read.read, quarantined=read.quarantined, **summary.parts)
    run.update(rows=counts, split=SplitFacts(method=summary.method, generation=summary.generation))
    run.add_findings(summary.findings)
    if "split_events" in files:
        run.add_findings(load(files["split_events"], Findings).findings)
    test = SealedTest(
        sealed=files["test"], keys=files["test_keys"], content=summary.test_content, rows=counts.test
    )
    return Parts(*(files[name] for name in Parts._fields)), test


def _write(folder: Path, table: Table, copies: Copies, spec: Spec, start: Start, run: str) -> None:
    from hedgerow.holdout import account, memory, parts
    from hedgerow.holdout.classes import define_problem
    from hedgerow.holdout.split import place_rows
    from hedgerow.workspace.parquet import read_frame, write_frames

    read, before = load(table.summary, TableSummary), start.state
    contract, rows, remembered = read.contract, read_frame(table.rows), start.read_memory()
    boundaries = before.boundaries if before else Boundaries()
    placement = place_rows(rows, read_frame(copies.rows), contract, spec.split, remembered, boundaries, run)
    placed = placement.rows
    labels = rows[contract.target][placed["part"] > memory.TEST]
    problem = define_problem(labels, contract, spec, before.classes if before else ())

    for name, part in parts.part_tables(rows, placed, contract):
        write_frames(folder, **{name: part})
    assignments = parts.assignments_of(rows, placed, contract, read.key_columns)
    test_keys, test_content = parts.identify_test(placed, assignments)
    updated = memory.updated(remembered, placed, read_frame(table.quarantine, ["_key"])["_key"])
    write_frames(folder, assignments=assignments, test_keys=test_keys, memory=updated)

    protections = tuple(account.measure_protections(rows, placed, contract))
    summary = SplitSummary(
        method=account.split_method(contract),
        generation=start.generation,
        keyed_by=contract.id,
        parts=assignments["part"].value_counts().sort_index().to_dict(),
        boundaries=placement.boundaries,
        protections=protections,
        test_content=test_content,
        findings=tuple(account.split_findings(placement, protections, spec.split, start.generation)),
    )
    state = SplitState(
        generation=start.generation,
        settings=spec.split,
        contract=contract,
        key_columns=read.key_columns,
        copies=load(copies.summary, CopiesSummary).rule,
        classes=problem.classes,
        boundaries=placement.boundaries,
        memory=file_digest(folder / "memory.parquet"),
    )
    events = Findings(findings=tuple(account.move_findings(placed, spec.split)))
    save(folder, split_summary=summary, state=state, problem=problem, contract=contract, split_events=events)

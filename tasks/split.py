"""From typed rows to a proposed split. Only the flow makes it the remembered one."""

from hedgerow.schemas.base import Record
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.handles import AllRows, Artifact, SealedTest
from hedgerow.schemas.run import SplitFacts
from hedgerow.schemas.spec import CopiesSetting, TableSpec
from hedgerow.schemas.split import CopiesSummary, Precautions, RowCounts, TableSummary
from hedgerow.tasks.step import Aside, Result, step
from hedgerow.tasks.validate import Start, Table
from hedgerow.workspace.store import Out, load


class Copies(Result):
    rows: AllRows
    summary: Artifact
    together: bool

    def told(self) -> str:
        return (
            "Any equal rows stay in one part." if self.together else "Equal rows are not treated as copies."
        )


class Parts(Record):
    """All that the steps between the split and the evaluation may read."""

    train: Artifact
    validation: Artifact
    problem: Artifact
    contract: Artifact
    assignments: Artifact


class Context(Record):
    """What the audit needs beyond the training rows, in order to doubt the split."""

    other_columns: Artifact
    timeline: Artifact
    arrangement: Artifact


class Split(Result):
    parts: Parts
    context: Context
    test: SealedTest
    state: Artifact
    memory: AllRows
    summary: Artifact
    facts: SplitFacts
    counts: RowCounts
    news: tuple[Finding, ...]
    """The rows that have moved since `start`, which a later run does not tell again."""

    def told(self) -> str:
        return ", ".join(f"{count:,} {part}" for part, count in self.counts if count and part != "read") + "."


@step(sees_test_rows=True)
def find_copies(out: Out, table: Table, setting: CopiesSetting, start: Start) -> Copies:
    """Finds the rows that are copies of each other, without reading a label."""
    from hedgerow.holdout import copies
    from hedgerow.workspace.parquet import read_frame

    whole = load(table.summary, TableSummary).contract
    contract = whole.of_source  # So that no idea moves a row.
    rows = read_frame(table.rows, ["_key", "_row", *(c for c in contract.columns if c != contract.target)])
    found, summary = copies.find_copies(
        rows,
        contract,
        setting,
        start.state.copies if start.state else None,
        start.read_memory() if setting == "near" else None,
    )
    # Under dates, equal inputs are most often one thing at several times. The split counts any true copies.
    if whole.has_history_by_date or (whole.time and setting == "auto"):
        summary = summary.model_copy(update={"findings": ()})
    return Copies(
        rows=out.all_rows("copies", found),
        summary=out.record("copies_summary", summary),
        together=summary.rule.together,
        findings=summary.findings,
    )


@step(sees_test_rows=True)
def split(
    out: Out, table: Table, copies: Copies, spec: TableSpec, start: Start, run: Aside[str], taken: Precautions
) -> Split:
    """Assigns train, validation and test, and seals the test rows."""
    from hedgerow.holdout.split import Admitted, divide
    from hedgerow.workspace.parquet import read_frame

    read = load(table.summary, TableSummary)
    admitted = Admitted(
        rows=read_frame(table.rows),
        summary=read,
        quarantined=read_frame(table.quarantine, ["_key"])["_key"],
        copies=read_frame(copies.rows),
        copy_rule=load(copies.summary, CopiesSummary).rule,
    )
    # New rows bear the id of the first run that placed them, which a cached result keeps.
    made = divide(admitted, spec, start.state, start.read_memory(), start.generation, run.value)
    files, summary = {name: out.table(name, part) for name, part in made.parts}, made.summary
    counts = RowCounts(read=read.read, quarantined=read.quarantined, filtered=read.filtered, **summary.parts)
    memory = out.all_rows("memory", made.memory)
    return Split(
        parts=Parts(
            train=files["train"],
            validation=files["validation"],
            problem=out.record("problem", made.problem),
            contract=out.record("contract", made.contract),
            assignments=out.table("assignments", made.assignments),
        ),
        context=Context(
            other_columns=out.table("other_columns", made.audit_context.other_columns),
            timeline=out.table("timeline", made.audit_context.timeline),
            arrangement=out.record("arrangement", made.audit_context.arrangement),
        ),
        test=SealedTest(
            sealed=AllRows.of(files["test"]),
            key_list=out.table("test_keys", made.test_keys),
            content=summary.test_content,
            rows=counts.test,
            unused=AllRows.of(files["unused"]) if "unused" in files else None,
        ),
        state=out.record(
            "state", made.state.model_copy(update={"memory": memory.digest, "precautions": taken})
        ),
        memory=memory,
        summary=out.record("split_summary", summary),
        facts=SplitFacts(method=summary.method, generation=summary.generation),
        counts=counts,
        findings=summary.findings,
        news=made.events.findings,
    )

"""The survey before a first split, and the checks on the training rows."""

from pathlib import Path

from hedgerow.errors import InputError
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.data_spec import Query
from hedgerow.schemas.handles import AllRows, Artifact
from hedgerow.schemas.problem import Problem
from hedgerow.schemas.spec import AuditSpec, TableSpec
from hedgerow.schemas.split import Arrangement, TableSummary
from hedgerow.tasks.split import Context, Copies, Parts
from hedgerow.tasks.step import Aside, Result, step
from hedgerow.tasks.validate import Table
from hedgerow.text import listed
from hedgerow.workspace.store import Out, load

_SCORING_ROWS = 50_000


class Surveyed(Result):
    unchecked: dict[str, str]

    def told(self) -> str:
        return " ".join(one.message for one in self.findings) or "A random split will do."


class ScoringRows(Result):
    rows: Artifact


class Audited(Result):
    rows: Artifact
    summary: Artifact
    unusable: tuple[str, ...]
    """The columns that no model can learn from."""
    unchecked: dict[str, str]

    def told(self) -> str:
        return f"Not checked: {listed(self.unchecked)}." if self.unchecked else ""


@step(sees_test_rows=True)
def survey(_: Out, table: Table, copies: Copies, spec: TableSpec, settled: AuditSpec) -> Surveyed:
    """Finds out which kind of split the table needs. It hands on nothing else."""
    from hedgerow.audit import survey
    from hedgerow.workspace.parquet import read_frame

    rows, summary = read_frame(table.rows), load(table.summary, TableSummary)
    findings, unchecked = survey.survey(rows, read_frame(copies.rows), summary, spec, settled)
    return Surveyed(findings=tuple(findings), unchecked=unchecked)


@step(is_cached=False, is_retried=True)
def read_scoring_rows(out: Out, source: str | Query, contract: Artifact, folder: Aside[Path]) -> ScoringRows:
    """Types the first rows of `audit.scoring_rows`, as `predict` would."""
    import pandas as pd

    from hedgerow.tables.scoring_input import read_for_scoring

    known, chunks = load(contract, Contract), list[pd.DataFrame]()
    columns = known.raw_columns(known.inputs)
    for chunk in read_for_scoring(source, known, [], folder.value, also=columns):
        chunks.append(chunk)
        if sum(map(len, chunks)) >= _SCORING_ROWS:
            break
    rows = pd.concat(chunks, ignore_index=True).filter(["_row", *columns]) if chunks else pd.DataFrame()
    if rows.empty or len(rows.columns) - 1 < len(columns) / 2:
        raise InputError(
            f"audit.scoring_rows has {len(rows):,} rows, and {max(0, len(rows.columns) - 1)} of the model's "
            f"{len(columns)} columns. Give it rows as `hedgerow predict` will get them."
        )
    return ScoringRows(rows=out.table("scoring_rows", rows))


@step(sees_test_rows=True, is_shown=False)
def find_late_columns(
    _: Out, parts: Parts, scoring: Artifact | None, rows: AllRows, before: AllRows | None, seed: int
) -> Result:
    """Finds the columns that rows to score lack, or that were rewritten as outcomes arrived."""
    from hedgerow.audit.known_late import late_columns
    from hedgerow.workspace.parquet import read_frame

    is_test = (read_frame(parts.assignments, ["part"])["part"] == "test").to_numpy()
    found = late_columns(
        lambda: read_frame(parts.train),
        load(parts.problem, Problem),
        load(parts.contract, Contract),
        read_frame(scoring) if scoring else None,
        (read_frame(before), read_frame(rows), is_test) if before else None,
        seed,
    )
    return Result(findings=found)


@step()
def audit(
    out: Out,
    train: Artifact,
    problem: Problem,
    context: Context,
    spec: AuditSpec,
    seed: int,
    weighed: dict[str, str] | None = None,
    margin: float = 1,
) -> Audited:
    """Doubts the split, and finds leaks, conflicts, suspect labels and outliers in the training rows."""
    from hedgerow.audit.run import run_audit
    from hedgerow.holdout.audit_context import AuditContext
    from hedgerow.workspace.parquet import read_frame

    around = AuditContext(
        read_frame(context.other_columns),
        read_frame(context.timeline),
        load(context.arrangement, Arrangement),
    )
    found = run_audit(read_frame(train), problem, spec, seed, around, weighed, margin)
    return Audited(
        rows=out.table("row_audit", found.rows),
        summary=out.record("audit_summary", found.summary),
        unusable=found.summary.unusable,
        unchecked=found.summary.skipped,
        findings=found.summary.findings,
    )

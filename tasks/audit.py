"""The checks on the training rows."""

from hedgerow.schemas.handles import Artifact
from hedgerow.schemas.problem import Problem
from hedgerow.schemas.spec import AuditSpec
from hedgerow.schemas.split import Arrangement
from hedgerow.tasks.split import Context
from hedgerow.tasks.step import Result, step
from hedgerow.text import listed
from hedgerow.workspace.store import Out, load


class Audited(Result):
    rows: Artifact
    summary: Artifact
    unusable: tuple[str, ...]
    """The columns that no model can learn from."""
    unchecked: dict[str, str]

    def told(self) -> str:
        return f"Not checked: {listed(self.unchecked)}." if self.unchecked else ""


@step()
def audit(
    out: Out, train: Artifact, problem: Problem, context: Context, spec: AuditSpec, seed: int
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
    found = run_audit(read_frame(train), problem, spec, seed, around)
    return Audited(
        rows=out.table("row_audit", found.rows),
        summary=out.record("audit_summary", found.summary),
        unusable=found.summary.unusable,
        unchecked=found.summary.skipped,
        findings=found.summary.findings,
    )

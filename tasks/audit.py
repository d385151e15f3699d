from pathlib import Path

from hedgerow.schemas.audit import AuditSummary
from hedgerow.schemas.handles import Artifact
from hedgerow.schemas.problem import Problem
from hedgerow.schemas.spec import AuditSpec
from hedgerow.tasks.step import step
from hedgerow.workspace.run import load, save
from hedgerow.workspace.step_scope import StepScope


@step()
def audit(scope: StepScope, train: Artifact, problem: Artifact, spec: AuditSpec, seed: int) -> Artifact:
    """Finds conflicting labels, suspect labels, outliers and leaking columns in the training rows."""

    def write(folder: Path) -> None:
        from hedgerow.audit.run import run_audit
        from hedgerow.workspace.parquet import read_frame, write_frames

        found = run_audit(read_frame(train), load(problem, Problem), spec, seed)
        write_frames(folder, row_audit=found.rows)
        save(folder, audit_summary=found.summary)

    summary = scope.produce([train.digest, problem.digest], write)["audit_summary"]
    scope.add_findings(load(summary, AuditSummary).findings)
    return summary

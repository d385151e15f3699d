from pathlib import Path

from hedgerow.schemas.audit import AuditSummary
from hedgerow.schemas.handles import Artifact
from hedgerow.schemas.problem import Problem
from hedgerow.tasks.step import step
from hedgerow.workspace.run import Run, load, save


@step
def audit(run: Run, train: Artifact, problem: Artifact, allow_leaks: dict[str, str], seed: int) -> Artifact:
    """Finds conflicting labels, suspect labels, outliers and leaking columns in the training rows."""

    def write(folder: Path) -> None:
        from hedgerow.audit.run import run_audit
        from hedgerow.workspace.parquet import read_frame, write_frames

        found = run_audit(read_frame(train), load(problem, Problem), allow_leaks, seed)
        write_frames(folder, row_audit=found.rows)
        save(folder, audit_summary=found.summary)

    summary = run.produce("audit", [train.digest, problem.digest, allow_leaks, seed], write)["audit_summary"]
    run.add_findings(load(summary, AuditSummary).findings)
    return summary

from pathlib import Path
from typing import NamedTuple

from hedgerow.schemas.audit import AuditSummary
from hedgerow.schemas.handles import Artifact
from hedgerow.schemas.problem import Problem
from hedgerow.schemas.spec import AuditSpec
from hedgerow.schemas.split import Arrangement
from hedgerow.tasks.step import step
from hedgerow.workspace.run import load, save
from hedgerow.workspace.step_scope import StepScope


class Around(NamedTuple):
    """The files of the training rows' context."""

    other_columns: Artifact
    timeline: Artifact
    arrangement: Artifact


@step()
def audit(
    scope: StepScope,
    train: Artifact,
    problem: Artifact,
    spec: AuditSpec,
    seed: int,
    around: Around | None = None,
) -> Artifact:
    """Doubts the split, and finds leaks, conflicts, suspect labels and outliers in the training rows."""

    def write(folder: Path) -> None:
        from hedgerow.audit.run import run_audit
        from hedgerow.holdout.audit_context import AuditContext
        from hedgerow.workspace.parquet import read_frame, write_frames

        context = around and AuditContext(
            read_frame(around.other_columns),
            read_frame(around.timeline),
            load(around.arrangement, Arrangement),
        )
        found = run_audit(read_frame(train), load(problem, Problem), spec, seed, context or None)
        write_frames(folder, row_audit=found.rows)
        save(folder, audit_summary=found.summary)

    summary = scope.produce([file.digest for file in (train, problem, *(around or ()))], write)[
        "audit_summary"
    ]
    found = load(summary, AuditSummary)
    scope.add_findings(found.findings)
    scope.update(unchecked=found.skipped)
    return summary

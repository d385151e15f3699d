"""The whole audit of the training rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import pandas as pd
from threadpoolctl import threadpool_limits

from hedgerow.audit.check import CheckResult, Subject
from hedgerow.audit.columns import find_unusable
from hedgerow.audit.conflicts import find_conflicts
from hedgerow.audit.labels import find_suspect_labels
from hedgerow.audit.leaks import find_leaks, leak_examples, leak_findings
from hedgerow.audit.outliers import find_outliers
from hedgerow.schemas.audit import AuditSummary
from hedgerow.schemas.problem import Problem

ROW_CHECKS: dict[str, Callable[[Subject], CheckResult]] = {
    "conflicts": find_conflicts,
    "suspect_labels": find_suspect_labels,
    "outliers": find_outliers,
}
"""By the name that findings and `audit.drop` use."""


@dataclass(frozen=True)
class Audit:
    rows: pd.DataFrame
    """The row_audit artifact: one row for each training row, in their order."""
    summary: AuditSummary


def run_audit(train: pd.DataFrame, problem: Problem, allow_leaks: Mapping[str, str], seed: int) -> Audit:
    """Flags rows and columns, and changes nothing."""
    column_findings = find_unusable(train, problem)
    unusable = tuple(name for finding in column_findings for name in finding.columns)
    subject = Subject(train, problem.without(unusable), seed)
    # One thread, so that sums add up in the same order on every machine.
    with threadpool_limits(1):
        leaks = find_leaks(subject)
        verdicts = {kind: check(subject) for kind, check in ROW_CHECKS.items()}

    findings = leak_findings(leaks, allow_leaks, [column.name for column in problem.inputs])
    leaking = [name for leak in leaks for name in leak.columns if name not in allow_leaks]
    examples = {"target_leak": leak_examples(subject, leaks)} | {k: v.examples for k, v in verdicts.items()}
    summary = AuditSummary(
        findings=(
            *findings,
            *column_findings,
            *(f for verdict in verdicts.values() for f in verdict.findings),
        ),
        unusable=unusable,
        leaks=tuple(dict.fromkeys(leaking)),
        flagged={kind: int(verdict.flagged.sum()) for kind, verdict in verdicts.items()},
        examples={kind: rows for kind, rows in examples.items() if rows},
    )
    columns = {name: values for verdict in verdicts.values() for name, values in verdict.columns.items()}
    return Audit(train[["_key", "_row"]].reset_index(drop=True).assign(**columns), summary)

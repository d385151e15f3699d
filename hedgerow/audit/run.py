"""The whole audit of the training rows."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, replace

import pandas as pd

from hedgerow.audit.check import Check, CheckResult, Subject
from hedgerow.audit.columns import find_unusable
from hedgerow.audit.conflicts import CONFLICTS
from hedgerow.audit.cures import settled
from hedgerow.audit.groups import HIDDEN_GROUPS
from hedgerow.audit.immature import IMMATURE_LABELS
from hedgerow.audit.labels import SUSPECT_LABELS
from hedgerow.audit.leaks import TARGET_LEAK
from hedgerow.audit.near_copies import NEAR_COPIES
from hedgerow.audit.outliers import OUTLIERS
from hedgerow.audit.oversampled import OVERSAMPLED
from hedgerow.audit.threads import steady_threads
from hedgerow.audit.time_order import TIME_MATTERS
from hedgerow.audit.too_good import TOO_GOOD
from hedgerow.holdout.audit_context import AuditContext
from hedgerow.schemas.audit import AuditSummary
from hedgerow.schemas.findings import DOUBTS, DROPPABLE, OF_THE_SPLIT, Finding
from hedgerow.schemas.problem import Problem
from hedgerow.schemas.spec import AuditSpec

CHECKS = {
    "target_leak": TARGET_LEAK,
    "oversampled": OVERSAMPLED,
    "immature_labels": IMMATURE_LABELS,
    "hidden_groups": HIDDEN_GROUPS,
    "time_matters": TIME_MATTERS,
    "near_copies": NEAR_COPIES,
    "too_good": TOO_GOOD,
    "conflicts": CONFLICTS,
    "suspect_labels": SUSPECT_LABELS,
    "outliers": OUTLIERS,
}
"""By the kind of finding that each raises, in the order of running: a check sees the earlier doubts."""


@dataclass(frozen=True)
class Audit:
    rows: pd.DataFrame
    """The row_audit artifact: one row for each training row, in their order."""
    summary: AuditSummary


def run_audit(
    train: pd.DataFrame,
    problem: Problem,
    spec: AuditSpec,
    seed: int,
    context: AuditContext | None = None,
    weighed: Mapping[str, str] | None = None,
    margin: float = 1,
) -> Audit:
    """Flags rows and columns, and changes nothing.

    Where the survey has `weighed` the split, that holds the checks that it could not make.
    """
    subject, column_findings = subject_of(train, problem, spec, seed, context or AuditContext())
    kinds = [kind for kind in CHECKS if weighed is None or kind not in OF_THE_SPLIT]
    results = run_checks(replace(subject, margin=margin), kinds)
    results = {kind: results.get(kind, CheckResult(skipped=(weighed or {}).get(kind))) for kind in CHECKS}

    of_rows = {kind: result.rows for kind, result in results.items() if result.rows}
    of_table = [
        settled(found, spec.accept)
        for result in results.values()
        if not result.rows
        for found in result.findings
    ]
    of_table.sort(key=lambda found: found.kind != "target_leak")
    leaking = (
        name
        for found in of_table
        if (found.kind, found.severity) == ("target_leak", "warning")
        for name in found.columns
    )
    summary = AuditSummary(
        findings=(
            *of_table,
            *column_findings,
            *(found for kind in of_rows for found in results[kind].findings),
        ),
        unusable=subject.unusable,
        leaks=tuple(name for name in dict.fromkeys(leaking) if name not in spec.allow_leaks),
        skipped={kind: result.skipped for kind, result in results.items() if result.skipped},
        flagged={kind: int(rows.flagged.sum()) for kind, rows in of_rows.items()},
        examples={kind: result.examples for kind, result in results.items() if result.examples},
    )
    columns = {name: values for rows in of_rows.values() for name, values in rows.columns.items()}
    return Audit(train[["_key", "_row"]].reset_index(drop=True).assign(**columns), summary)


def subject_of(
    train: pd.DataFrame, problem: Problem, spec: AuditSpec, seed: int, context: AuditContext
) -> tuple[Subject, tuple[Finding, ...]]:
    """And the findings on the columns that it leaves out."""
    findings = find_unusable(train, problem)
    unusable = tuple(name for finding in findings for name in finding.columns)
    return Subject(train, problem.without(unusable), seed, spec, unusable, context), findings


def run_checks(subject: Subject, kinds: Container[str]) -> dict[str, CheckResult]:
    """The doubts run on this thread, and the other checks beside them."""
    checks = {kind: CHECKS[kind] for kind in CHECKS if kind in kinds}
    with steady_threads() as pool:
        _ = subject.examples  # Made once here, or each thread might make its own copy of the table.
        others = {kind: pool.submit(one.run, subject) for kind, one in checks.items() if kind in DROPPABLE}
        doubts = _weigh(subject, {kind: one for kind, one in checks.items() if kind not in DROPPABLE})
        return {kind: doubts[kind] if kind in doubts else others[kind].result() for kind in checks}


def _weigh(subject: Subject, doubts: Mapping[str, Check]) -> dict[str, CheckResult]:
    results = {}
    for kind, check in doubts.items():
        if "target_leak" in subject.raised and "target_leak" not in subject.spec.accept:
            results[kind] = CheckResult()  # A leak hides the rest. They are weighed once it is left out.
            continue
        results[kind] = result = check.run(subject)
        if any(one.kind in DOUBTS and one.severity == "warning" for one in result.findings):
            subject = subject.after(kind, result.related)
    return results

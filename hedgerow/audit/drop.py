"""The rows that `audit.drop` leaves out of one fit."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from hedgerow.holdout.audit_context import AuditContext
from hedgerow.learners.interface import Flags
from hedgerow.schemas.problem import Problem
from hedgerow.schemas.spec import AuditSpec


def rows_to_drop(rows: pd.DataFrame, problem: Problem, kinds: Sequence[str], seed: int) -> Flags:
    """Decided from `rows` alone. Of a conflict only the likely outliers go, and no class loses every row."""
    dropped = np.zeros(len(rows), dtype=np.bool_)
    if not kinds or rows.empty:
        return dropped
    from hedgerow.audit.run import run_checks, subject_of  # Most searches drop nothing, and need no check.

    subject, _ = subject_of(rows, problem, AuditSpec(), seed, AuditContext())
    for result in run_checks(subject, kinds).values():
        if result.rows:
            dropped |= result.rows.droppable
    classes = subject.examples.target if problem.classes else np.zeros(len(rows))
    surviving = classes[~dropped & (subject.examples.weight > 0)]
    return dropped & np.isin(classes, surviving)

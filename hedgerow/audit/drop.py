"""The rows that `audit.drop` leaves out of one fit."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from hedgerow.audit.check import Subject
from hedgerow.audit.columns import find_unusable
from hedgerow.audit.run import run_checks
from hedgerow.learners.interface import Flags
from hedgerow.schemas.problem import Problem


def rows_to_drop(rows: pd.DataFrame, problem: Problem, kinds: Sequence[str], seed: int) -> Flags:
    """Decided from `rows` alone. Of a conflict only the likely outliers go, and no class loses every row."""
    dropped = np.zeros(len(rows), dtype=np.bool_)
    if not kinds or rows.empty:
        return dropped
    unusable = tuple(name for finding in find_unusable(rows, problem) for name in finding.columns)
    subject = Subject(rows, problem.without(unusable), seed)
    for result in run_checks(subject, kinds).values():
        if result.rows:
            dropped |= result.rows.droppable
    classes = subject.examples.target if problem.classes else np.zeros(len(rows))
    surviving = classes[~dropped & (subject.examples.weight > 0)]
    return dropped & np.isin(classes, surviving)

"""The rows that `audit.drop` leaves out of one fit."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from hedgerow.audit.check import Subject
from hedgerow.audit.columns import find_unusable
from hedgerow.learners.interface import Flags
from hedgerow.registries import CHECKS
from hedgerow.schemas.problem import Problem


def rows_to_drop(rows: pd.DataFrame, problem: Problem, kinds: Sequence[str], seed: int) -> Flags:
    """Decided from `rows` alone. Of a conflict only the likely outliers go, and no class loses every row."""
    dropped = np.zeros(len(rows), dtype=np.bool_)
    if not kinds or rows.empty:
        return dropped
    unusable = tuple(name for finding in find_unusable(rows, problem) for name in finding.columns)
    subject = Subject(rows, problem.without(unusable), seed)
    for kind in kinds:
        if found := CHECKS[kind].on_one_thread(subject).rows:
            dropped |= found.droppable
    classes = subject.examples.target if problem.classes else np.zeros(len(rows))
    surviving = classes[~dropped & (subject.examples.weight > 0)]
    return dropped & np.isin(classes, surviving)

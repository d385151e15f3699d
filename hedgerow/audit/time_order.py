"""Doubts a random split of rows that change over time, since the model will only ever meet later ones."""

import numpy as np

from hedgerow.audit.check import Check, CheckResult, Subject
from hedgerow.audit.quick_model import FOLDS, ROWS, Gap, dealt, measure_gap
from hedgerow.holdout.clocks import Clock, find_clocks
from hedgerow.holdout.folds import Fold
from hedgerow.schemas.findings import doubt
from hedgerow.text import percent, yaml_text

_MOST_MEASURED = 3
_LATE_SHARE = 0.35
_GAP = 0.08


def declaration(clock: Clock) -> str:
    """What the spec needs besides, if the column is not yet read as dates."""
    return (
        f' with data.columns: {{{yaml_text(clock.name)}: {{format: "{clock.format}"}}}}'
        if clock.format
        else ""
    )


def _check_time(subject: Subject) -> CheckResult:
    split = subject.surroundings.arrangement
    if subject.problem.time is not None or split.ordered:
        return CheckResult()
    clocks = find_clocks(subject.other_columns)
    if skipped := subject.cannot_measure(after="immature_labels") if clocks else "no column holds dates":
        return CheckResult(skipped=skipped)
    clocks.sort(key=lambda clock: clock.name != split.moment)
    for clock in clocks[:_MOST_MEASURED]:
        gap, late = _gap(subject, clock)
        if gap and gap.exceeds(_GAP):
            cure = f"Set split.time: {yaml_text(clock.name)}{declaration(clock)}"
            if not clock.is_date:
                cure = (
                    "Give the periods as dates and name them in split.time, or mark the latest as test in "
                    "split.column"
                )
            elif split.part:
                cure += " in place of split.column"
            message = (
                f'The rows change with "{clock.name}". When the latest {percent(late)} of the training rows '
                f"are "
                f"predicted from earlier ones, and not from rows drawn at random, a quick model's "
                f"{gap.change}. Future rows are likely to score worse than the test rows. {cure}, and run "
                f"with --resplit."
            )
            return CheckResult((doubt("time_matters", (clock.name,), message),))
    return CheckResult()


def _gap(subject: Subject, clock: Clock) -> tuple[Gap | None, float]:
    """And the share of the rows that count as late."""
    rng, groups = np.random.default_rng(subject.seed), subject.related_rows
    rows = subject.sample(ROWS, among=~np.isnan(clock.moments))
    moments = clock.moments[rows]
    starts, before = np.unique(np.sort(moments), return_index=True)
    is_late = moments >= starts[max(1, np.abs(before / len(rows) - (1 - _LATE_SHARE)).argmin()) % len(starts)]
    fold, lax, strict = dealt(groups[rows], subject.seed), [], []
    for k in range(FOLDS):
        earlier, held_out = rows[(fold != k) & ~is_late], rows[(fold == k) & is_late]
        strict.append(Fold(earlier, held_out))
        lax.append(Fold(rng.permutation(rows[fold != k])[: len(earlier)], held_out))
    return measure_gap(subject, lax, strict, groups, by_heart=False), float(is_late.mean())


TIME_MATTERS = Check("Time", "Change over time that a random split hides", _check_time)

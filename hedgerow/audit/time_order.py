"""Doubts a random split of rows that change over time, since the model will only ever meet later ones."""

import numpy as np

from hedgerow.audit.check import Check, CheckResult, Subject
from hedgerow.audit.quick_model import ERRORS, FOLDS, ROWS, Gap, dealt, measure_gap, outputs
from hedgerow.holdout.clocks import Clock, find_clocks
from hedgerow.holdout.folds import Fold
from hedgerow.learners.interface import Flags, Floats, Ints
from hedgerow.schemas.findings import Cure, Finding
from hedgerow.text import percent, yaml_text

_MOST_MEASURED = 3
_LATE_SHARE = 0.35
_GAP = 0.08
_MOVED_ERRORS = 4
_ERRORS_ONCE_MOVED = 1.5
_RUNNING = ("days", "number", "category")  # Unlike a month or a weekday, which comes round again.


def as_dates(clock: Clock) -> Cure:
    """What the spec's `data` needs, if the column is not yet read as dates."""
    return {"columns": {clock.name: {"format": clock.format}}} if clock.format else {}


def spell_as_dates(clock: Clock) -> str:
    return (
        f' with data.columns: {{{yaml_text(clock.name)}: {{format: "{clock.format}"}}}}'
        if clock.format
        else ""
    )


def _check_time(subject: Subject) -> CheckResult:
    split = subject.context.arrangement
    if subject.problem.time is not None or split.ordered:
        return CheckResult()
    clocks = find_clocks(subject.other_columns)
    if skipped := subject.cannot_measure(after="immature_labels") if clocks else "no column holds dates":
        return CheckResult(skipped=skipped)
    clocks.sort(key=lambda clock: clock.name != split.moment)
    for clock in clocks[:_MOST_MEASURED]:
        rows = subject.sample(ROWS, among=~np.isnan(clock.moments))
        is_late = _late(clock.moments[rows])
        if gap := _clear_gap(subject, clock, rows, is_late):
            message = (
                f'The rows change with "{clock.name}". When the latest {percent(is_late.mean())} of the '
                "training rows are predicted from earlier ones, and not from rows drawn at random, a quick "
                f"model's {gap.change}. Future rows are likely to score worse than the test rows. "
                f"{_advice(subject, clock)}, and run with --resplit."
            )
            finding = Finding(
                kind="time_matters",
                severity="warning",
                columns=(clock.name,),
                message=message,
                evidence={"latest_share": float(is_late.mean())},
                scores=gap.scores,
                cure=_cure(subject, clock),
            )
            return CheckResult((finding,))
    return CheckResult()


def _cure(subject: Subject, clock: Clock) -> Cure:
    if subject.split_by or not clock.can_split:
        return {}
    return {"split": {"time": clock.name}, **({"data": as_dates(clock)} if clock.format else {})}


def _advice(subject: Subject, clock: Clock) -> str:
    if not clock.can_split:
        return "Give the periods as dates for split.time, or mark the latest as test in split.column"
    rival = " in place of split.column" if subject.context.arrangement.part else ""
    return f"Set split.time: {yaml_text(clock.name)}{spell_as_dates(clock)}{rival}"


def _late(moments: Floats) -> Flags:
    starts, before = np.unique(np.sort(moments), return_index=True)
    nearest = np.abs(before / len(moments) - (1 - _LATE_SHARE)).argmin()
    return np.asarray(moments >= starts[max(1, int(nearest)) % len(starts)])


def _clear_gap(subject: Subject, clock: Clock, rows: Ints, is_late: Flags) -> Gap | None:
    rng, groups = np.random.default_rng(subject.seed), subject.related_rows
    fold, lax, strict = dealt(groups[rows], subject.seed), [], []
    for k in range(FOLDS):
        earlier, held_out = rows[(fold != k) & ~is_late], rows[(fold == k) & is_late]
        strict.append(Fold(earlier, held_out))
        lax.append(Fold(rng.permutation(rows[fold != k])[: len(earlier)], held_out))
    # A small table can hardly prove a gap, but it can prove that the target has moved.
    errors = _ERRORS_ONCE_MOVED if _has_moved(subject, rows, is_late) else ERRORS
    own = [at for at, one in enumerate(subject.features) if one.source == clock.name and one.kind in _RUNNING]
    gaps = []
    # Once more without the date, since a tree carries the luck of its last few days into every later row.
    for withheld in ([], own) if own else ([],):
        gap = measure_gap(subject, lax, strict, groups, by_heart=False, withheld=withheld)
        if gap is None or not gap.exceeds(_GAP, errors):
            return None
        gaps.append(gap)
    return min(gaps, key=lambda one: one.share)


def _has_moved(subject: Subject, rows: Ints, is_late: Flags) -> bool:
    truth = outputs(subject)[rows]
    if is_late.all():
        return False
    noise = truth.std(axis=0) * np.sqrt(1 / is_late.sum() + 1 / (~is_late).sum())
    return bool(
        (abs(truth[is_late].mean(axis=0) - truth[~is_late].mean(axis=0)) > _MOVED_ERRORS * noise).any()
    )


TIME_MATTERS = Check("Time", "Change over time that a random split hides", _check_time)

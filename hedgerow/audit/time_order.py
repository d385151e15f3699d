"""Doubts a random split of rows that change over time, since the model will only ever meet later ones."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from hedgerow.audit.check import Check, CheckResult, Subject
from hedgerow.audit.panels import find_panel
from hedgerow.audit.quick_model import ERRORS, FOLDS, ROWS, Gap, dealt, measure_gap, outputs
from hedgerow.audit.sorting import is_a_walk, is_sorted_by_column, is_sorted_by_target, jumpiness
from hedgerow.holdout.clocks import Clock, find_clocks
from hedgerow.holdout.folds import Fold
from hedgerow.learners.interface import Flags, Floats, Ints
from hedgerow.schemas.contract import ROW_ORDER
from hedgerow.schemas.findings import Cure, Finding
from hedgerow.text import name_pieces, quoted_list

_MOST_MEASURED = 3
_LATE_SHARE = 0.35
_GAP = 0.08
_FALL = 0.02
_MOVED_ERRORS = 4
_ERRORS_ONCE_MOVED = 1.5
_RUNNING = ("days", "number", "category")  # Unlike a month or a weekday, which comes round again.

_PANEL_LIKENESS = 0.3

_WEEKS = 53
_WORN = {"mileage", "odometer", "km", "kms", "make", "model", "horsepower"}

_FEWEST_ORDERED = 200
_ORDERED_ERRORS = 4
_BLOCKS = 30
_NEIGHBOURLY = 0.9
_SHUFFLED = 0.8
_SMOOTH = 0.25
_LONG = 2_000
_SERIES_ERRORS = 2
_SERIES_KINSHIP = 0.1


def as_dates(clock: Clock) -> Cure:
    """What the spec's `data` needs, if the column is not yet read as dates."""
    return {"columns": {clock.name: {"format": clock.format}}} if clock.format else {}


def _check_time(subject: Subject) -> CheckResult:
    split = subject.context.arrangement
    if subject.problem.time is not None or split.ordered:
        return CheckResult()
    if skipped := subject.cannot_measure(after="immature_labels"):
        return CheckResult(skipped=skipped)
    clocks = sorted(_clocks(subject.other_columns), key=lambda clock: clock.name != split.moment)
    for clock in clocks[:_MOST_MEASURED]:
        if gap := _forward_gap(subject, clock):
            found = (
                f'The rows change with "{clock.name}", so later ones are harder to predict than random ones.'
            )
            return CheckResult((_finding(found, (clock.name,), gap, _cure(subject, clock)),))
    # Where rows come in groups, their order is that of the groups.
    if subject.split_by or "hidden_groups" in subject.raised:
        return CheckResult()
    if finding := _as_panel(subject):
        return CheckResult((finding,))
    if gap := _gap_by_row_order(subject, clocks):
        dated = next((one for one in clocks if one.is_date and _follows(subject, one)), None)
        found = "The rows seem to be in order of time, and later ones are harder to predict than random ones."
        cure: Cure = _cure(subject, dated) if dated else {"split": {"time": ROW_ORDER}}
        return CheckResult((_finding(found, (dated.name,) if dated else (), gap, cure),))
    return CheckResult()


def _as_panel(subject: Subject) -> Finding | None:
    """A random split tests a period between two known ones. Only overturning one takes a gap to prove."""
    columns = subject.other_columns
    if subject.margin > 1 or (panel := find_panel(columns)) is None or _is_model_year(panel.clock, columns):
        return None
    truth, sizes = outputs(subject), np.bincount(panel.codes)
    means = np.column_stack([np.bincount(panel.codes, one) / sizes for one in truth.T])
    within = ((truth - means[panel.codes]) ** 2).sum() / (len(truth) - len(sizes))
    if within > (1 - _PANEL_LIKENESS) * truth.var(axis=0).sum():
        return None
    rows, is_late = _halves(subject, panel.clock)
    if (gap := next(_forward_gaps(subject, panel.clock, rows, is_late))) is None:
        return None
    each = f"{'combination of ' * (len(panel.key) > 1)}{quoted_list(panel.key)}"
    found = f'The table follows each {each} through "{panel.clock.name}", so new rows will be later ones.'
    return _finding(found, (panel.clock.name,), gap, _cure(subject, panel.clock))


def _clocks(columns: pd.DataFrame) -> list[Clock]:
    """Less a car's year, and less the months of a table that tells its years or dates."""
    clocks = [one for one in find_clocks(columns) if not _is_model_year(one, columns)]
    if any(one.is_date for one in clocks):
        return [one for one in clocks if one.is_date or np.nanmax(one.moments) > _WEEKS]
    return clocks


def _is_model_year(clock: Clock, columns: pd.DataFrame) -> bool:
    is_of_things = any(_WORN.intersection(name_pieces(str(name))) for name in columns)
    return is_of_things and bool({"year", "yr"}.intersection(name_pieces(clock.name)))


def _finding(message: str, columns: tuple[str, ...], gap: Gap, cure: Cure) -> Finding:
    return Finding(
        kind="time_matters",
        severity="warning",
        columns=columns,
        message=message,
        evidence={"hidden": gap.share},
        scores=gap.scores,
        cure=cure,
    )


def _cure(subject: Subject, clock: Clock) -> Cure:
    if clock.can_split and clock.is_complete:
        return {
            "split": {"time": clock.name},
            **({"data": as_dates(clock)} if clock.format == "%Y%m%d" else {}),
        }
    return {"split": {"time": ROW_ORDER}} if _follows(subject, clock) else {}


def _follows(subject: Subject, clock: Clock) -> bool:
    """Whether the rows are in this clock's order."""
    moments = clock.moments[subject.in_order]
    return bool((np.diff(moments[~np.isnan(moments)]) >= 0).all())


def _late(moments: Floats) -> Flags:
    starts, before = np.unique(np.sort(moments), return_index=True)
    nearest = np.abs(before / len(moments) - (1 - _LATE_SHARE)).argmin()
    return np.asarray(moments >= starts[max(1, int(nearest)) % len(starts)])


def _halves(subject: Subject, clock: Clock) -> tuple[Ints, Flags]:
    rows = subject.sample(ROWS, among=~np.isnan(clock.moments))
    return rows, _late(clock.moments[rows])


def _forward_gap(subject: Subject, clock: Clock) -> Gap | None:
    """None unless it is clear."""
    rows, is_late = _halves(subject, clock)
    # A small table can hardly prove a gap, but it can prove that the target has moved.
    is_plain = subject.margin == 1 and _has_moved(subject, rows, is_late)
    errors, gaps = _ERRORS_ONCE_MOVED if is_plain else subject.margin * ERRORS, []
    for gap in _forward_gaps(subject, clock, rows, is_late):
        if gap is None or not gap.exceeds(subject.margin * _GAP, errors):
            return None
        gaps.append(gap)
    return min(gaps, key=lambda one: one.share)


def _forward_gaps(subject: Subject, clock: Clock, rows: Ints, is_late: Flags) -> Iterator[Gap | None]:
    """The latest rows are predicted from earlier ones, and from as many that are drawn at random."""
    rng, groups = np.random.default_rng(subject.seed), subject.related_rows
    fold, lax, strict = dealt(groups[rows], subject.seed), [], []
    for k in range(FOLDS):
        earlier, held_out = rows[(fold != k) & ~is_late], rows[(fold == k) & is_late]
        strict.append(Fold(earlier, held_out))
        lax.append(Fold(rng.permutation(rows[fold != k])[: len(earlier)], held_out))
    own = [at for at, one in enumerate(subject.features) if one.source == clock.name and one.kind in _RUNNING]
    # Once more without the date, since a tree carries the luck of its last few days into every later row.
    for withheld in ([], own) if own else ([],):
        yield measure_gap(subject, lax, strict, groups, by_heart=False, withheld=withheld)


def _has_moved(subject: Subject, rows: Ints, is_late: Flags) -> bool:
    truth = outputs(subject)[rows]
    if is_late.all():
        return False
    noise = truth.std(axis=0) * np.sqrt(1 / is_late.sum() + 1 / (~is_late).sum())
    return bool(
        (abs(truth[is_late].mean(axis=0) - truth[~is_late].mean(axis=0)) > _MOVED_ERRORS * noise).any()
    )


def _gap_by_row_order(subject: Subject, clocks: list[Clock]) -> Gap | None:
    rows = _stretches(subject.in_order)
    columns = subject.other_columns.iloc[rows].drop(columns=list(subject.unusable))
    if is_sorted_by_target(subject.examples.target[subject.in_order], len(subject.problem.classes)):
        return None
    others = columns.drop(columns=[clock.name for clock in clocks], errors="ignore")
    # In a series, too, some column may only ever rise.
    is_walk = not subject.problem.classes and is_a_walk(subject.examples.target[rows])
    if not is_walk and (len(subject) < _FEWEST_ORDERED or is_sorted_by_column(others)):
        return None
    gap, jumps = None, jumpiness(pd.Series(subject.examples.target[rows]))
    if jumps < _NEIGHBOURLY:
        gap = _block_gap(subject, rows)
    if not (gap and gap.exceeds(subject.margin * _GAP, _ORDERED_ERRORS) and gap.fall >= _FALL):
        # Late rows also differ in a table that was sorted by something unseen. So the rows must run on from
        # one another as a series does, or else the inputs must stay as they were, which sorting forbids.
        is_series = bool(gap and gap.errors >= _SERIES_ERRORS and gap.kinship >= _SERIES_KINSHIP)
        smooth = sum(jumpiness(values) < _SMOOTH for _, values in columns.select_dtypes("float").items())
        is_series = is_series and smooth >= (1 if jumps < _SMOOTH else 2 if len(subject) >= _LONG else np.inf)
        if any(_follows(subject, clock) for clock in clocks) or not (
            is_walk or is_series or _has_steady_inputs(subject)
        ):
            return None
        gap = _forward_gap(subject, Clock(ROW_ORDER, subject.rows[ROW_ORDER].to_numpy(np.float64), False))
    if gap is None or gap.errors < _ORDERED_ERRORS or gap.fall < _FALL:
        return None
    # A rate that only rises or falls along the table is what sorting by a score leaves.
    return None if subject.problem.classes and gap.scores.uncured - gap.scores.cured < _FALL else gap


def _has_steady_inputs(subject: Subject) -> bool:
    values = subject.examples.values[
        np.ix_(subject.in_order[:: 1 + len(subject) // ROWS], subject.strongest(3))
    ]
    places, cut = rankdata(np.nan_to_num(values), axis=0), int(len(values) * (1 - _LATE_SHARE))
    if any(jumpiness(pd.Series(column)) < _SHUFFLED for column in places.T):
        return False
    noise = places.std(axis=0) * np.sqrt(1 / cut + 1 / (len(values) - cut))
    return bool((abs(places[:cut].mean(axis=0) - places[cut:].mean(axis=0)) <= _MOVED_ERRORS * noise).all())


def _stretches(order: Ints) -> Ints:
    """Neighbours must stay neighbours, so a long table is sampled in unbroken stretches."""
    return np.concatenate([block[: ROWS // _BLOCKS] for block in np.array_split(order, _BLOCKS)])


def _block_gap(subject: Subject, rows: Ints) -> Gap | None:
    """Rows are held out at random, and then in blocks of neighbours. Copies stay together either way."""
    block = np.zeros(len(subject), dtype=np.int64)
    block[rows] = np.arange(len(rows)) * _BLOCKS // len(rows)
    groups = subject.related_rows[rows]
    first = pd.Series(block[rows]).groupby(groups).transform("first").to_numpy()
    lax, strict = (
        [Fold(rows[fold != k], rows[fold == k]) for k in range(FOLDS)]
        for fold in (dealt(groups, subject.seed), first % FOLDS)
    )
    return measure_gap(subject, lax, strict, block)


TIME_MATTERS = Check("Time", "Change over time that a random split hides", _check_time)

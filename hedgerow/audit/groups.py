"""Doubts a split that divides one person's rows, so that the model is tested on people whom it knows."""

import numpy as np
from scipy.stats import rankdata

from hedgerow.audit.check import Check, CheckResult, Subject
from hedgerow.audit.markers import Marker, find_markers, naming
from hedgerow.audit.near_copies import copy_evidence
from hedgerow.audit.quick_model import FOLDS, ROWS, Gap, dealt, measure_gap
from hedgerow.holdout.folds import Fold
from hedgerow.schemas.findings import Finding, Severity
from hedgerow.text import sentences, yaml_text

_MOST_MEASURED = 3
_LIKENESS = 0.1
_CLEAR_LIKENESS = 0.15
_NAMED_GAP = 0.02
_UNNAMED_GAP = 0.08
_LATE_SHARE = 0.4
_PANEL_SHARE = 0.5


def _check_groups(subject: Subject) -> CheckResult:
    if skipped := subject.cannot_measure(after="oversampled"):
        return CheckResult(skipped=skipped)
    notes = []
    for marker, likeness in _suspects(subject):
        if (gap := _gap(subject, marker)) is None:
            continue
        # Split by time, the test rows bring known and new people in the mix that the future will.
        is_random = subject.problem.time is None
        is_panel = is_random and _is_panel(marker, likeness, gap)
        if is_panel or gap.exceeds(_NAMED_GAP if marker.is_named else _UNNAMED_GAP):
            return CheckResult((_warning(subject, marker, gap),), related=marker.codes)
        if is_random and marker.is_evident and likeness >= _LIKENESS:
            message = (
                f'Rows that share a "{marker.name}" have similar outcomes, but a quick model gains little '
                f"from that. Held out by it, {gap.change}. To be safe, {_advice(subject, marker)}."
            )
            notes.append(_finding(subject, marker, gap, "info", message))
    return CheckResult(tuple(notes[:1]))


def _is_panel(marker: Marker, likeness: float, gap: Gap) -> bool:
    """A model can tell such people apart by their columns, and a patient one gains more than a quick one."""
    has_kin = np.bincount(marker.codes)[marker.codes] > 1
    is_alike = min(likeness, gap.kinship) >= _CLEAR_LIKENESS
    return bool(marker.is_shown and marker.is_fine and is_alike and has_kin.mean() >= _PANEL_SHARE)


def _suspects(subject: Subject) -> list[tuple[Marker, float]]:
    """The likeliest first, with how alike the outcomes of a value's rows are: else it gives none away."""
    split = subject.context.arrangement
    columns = subject.other_columns.drop(columns=[*split.apart, subject.problem.time], errors="ignore")
    markers = find_markers(columns, subject.rows["_group"].to_numpy(), subject.seed)
    likeness = {marker.name: marker.likeness(_target_places(subject, marker)) for marker in markers}
    suspects = [one for one in markers if likeness[one.name] >= (0 if one.is_named else _CLEAR_LIKENESS)]
    if not all(one.is_named for one in suspects) and (copies := copy_evidence(subject)):
        # Copies share every value, so that any fine column seems to mark them.
        are_plain = copies.are_plain(subject.twins)
        suspects = [one for one in suspects if one.is_named or (one.is_shown and not are_plain)]
    suspects.sort(
        key=lambda one: (
            likeness[one.name] < _LIKENESS,
            -naming(one.name),
            not one.is_shown,
            -likeness[one.name],
        )
    )
    return [(one, likeness[one.name]) for one in suspects[:_MOST_MEASURED]]


def _target_places(subject: Subject, marker: Marker) -> np.ndarray:
    target = subject.examples.target[marker.sample]
    return target if subject.problem.classes else np.asarray(rankdata(target) / len(target))


def _gap(subject: Subject, marker: Marker) -> Gap | None:
    rows = marker.sample
    if len(rows) > ROWS:
        lots = np.random.default_rng(subject.seed).random(marker.codes.max() + 1)
        rows = rows[lots[marker.codes[rows]] < ROWS / len(rows)]
    early = late = np.ones(len(rows), dtype=bool)
    if subject.problem.time is not None:
        times = subject.rows[subject.problem.time].iloc[rows]
        late = (times >= max(times.quantile(1 - _LATE_SHARE), times[times > times.min()].min())).to_numpy()
        early = ~late

    def folds(groups: np.ndarray) -> list[Fold]:
        fold = dealt(groups[rows], subject.seed)
        return [Fold(rows[early & (fold != k)], rows[late & (fold == k)]) for k in range(FOLDS)]

    return measure_gap(subject, folds(subject.rows["_group"].to_numpy()), folds(marker.codes), marker.codes)


def _warning(subject: Subject, marker: Marker, gap: Gap) -> Finding:
    values = subject.other_columns[marker.name]
    message = sentences(
        f'"{marker.name}" seems to mark one person or thing across rows: {values.count():,} training rows '
        f"hold {values.nunique():,} values.",
        f"Held out by it, a quick model's {gap.change}."
        if gap.share > 0
        else "A quick model gains nothing from that, but a patient one can.",
        f"Its errors on one value's rows go together, with a correlation of {gap.kinship:.2f}."
        if gap.kinship >= _CLEAR_LIKENESS
        else "",
        "So the score speaks for those already in the table.",
        f"To score for new ones, {_advice(subject, marker)}.",
    )
    return _finding(subject, marker, gap, "warning", message)


def _finding(subject: Subject, marker: Marker, gap: Gap, severity: Severity, message: str) -> Finding:
    values = subject.other_columns[marker.name]
    return Finding(
        kind="hidden_groups",
        severity=severity,
        columns=(marker.name,),
        message=message,
        evidence={"rows": int(values.count()), "values": values.nunique()},
        scores=gap.scores,
        cure={} if subject.split_by else {"split": {"group": marker.name}},
    )


def _advice(subject: Subject, marker: Marker) -> str:
    rival = f" in place of {subject.split_by}" if subject.split_by else ""
    return f"set split.group: {yaml_text(marker.name)}{rival}, and run with --resplit"


HIDDEN_GROUPS = Check("Hidden groups", "People or things whose rows the split divides", _check_groups)

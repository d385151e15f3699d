"""Doubts a split that divides one person's rows, so that the model is tested on people whom it knows."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from hedgerow.audit.check import Check, CheckResult, Subject
from hedgerow.audit.keyless import in_rising_runs, in_runs, repeating_together
from hedgerow.audit.markers import Marker, find_markers
from hedgerow.audit.near_copies import copy_evidence
from hedgerow.audit.panels import find_panel
from hedgerow.audit.quick_model import ERRORS, FOLDS, ROWS, Gap, dealt, measure_gap
from hedgerow.holdout.clocks import find_clocks
from hedgerow.holdout.folds import Fold
from hedgerow.schemas.contract import RISING, ROW_ORDER, RUNS
from hedgerow.schemas.findings import Finding
from hedgerow.tables.key_names import is_place, naming
from hedgerow.text import quoted_list

_MOST_MEASURED = 3
_LIKENESS = 0.1
_CLEAR_LIKENESS = 0.15
_KEYLESS_KINSHIP = 0.3
_LEAST_KEYLESS_KINSHIP = 0.2
_GLARING = 0.3
_NAMED_GAP = 0.02
_UNNAMED_GAP = 0.08
_PANEL_ERRORS = 2
_PANEL_SHARE = 0.5


def _check_groups(subject: Subject) -> CheckResult:
    if subject.problem.time:  # The test rows bring known and new people in the mix that the future will.
        return CheckResult()
    if skipped := subject.cannot_measure(after="oversampled"):
        return CheckResult(skipped=skipped)
    for marker, likeness in _suspects(subject):
        # Two fits differ by luck too, but only a real thing makes a model err alike on all its rows.
        if (gap := _gap(subject, marker)) is None or gap.kinship * np.sqrt(gap.pairs) < ERRORS:
            continue
        least = subject.margin * (
            _NAMED_GAP if marker.is_named and not subject.context.arrangement.is_grouped else _UNNAMED_GAP
        )
        if not marker.is_plain and gap.kinship < _LEAST_KEYLESS_KINSHIP:
            continue
        # Among a few people, one or two carry most of the error, and no gap is many standard errors wide.
        is_glaring = marker.is_named and min(gap.share, gap.kinship) >= subject.margin * _GLARING
        is_panel = _is_panel(marker, min(likeness, gap.kinship) / subject.margin)
        if (
            is_glaring
            or gap.exceeds(least)
            or (is_panel and (marker.is_plain or gap.exceeds(least, _PANEL_ERRORS)))
        ):
            return CheckResult((_finding(marker, gap),), related=marker.codes)
    return CheckResult()


def _is_panel(marker: Marker, likeness: float) -> bool:
    """A model can tell such people apart by their columns, and a patient one gains more than a quick one."""
    has_kin = np.bincount(marker.codes)[marker.codes] > 1
    is_alike = likeness >= (_CLEAR_LIKENESS if marker.is_plain else _KEYLESS_KINSHIP)
    return bool(marker.is_evident and marker.is_fine and is_alike and has_kin.mean() >= _PANEL_SHARE)


def _suspects(subject: Subject) -> Iterator[tuple[Marker, float]]:
    """The likeliest first, with how alike the outcomes of a value's rows are: else it gives none away."""
    columns = subject.other_columns.drop(columns=[*subject.context.arrangement.apart], errors="ignore")
    columns = columns.drop(columns=[name for name in columns if is_place(str(name))])
    together, periods = subject.rows["_group"].to_numpy(), [one.name for one in find_clocks(columns)]
    found = find_markers(columns, together, subject.seed)
    markers = [one for one in found if one.is_named or (one.is_shown and one.columns[0] not in periods)]
    likeness = {one.columns: _likeness(subject, one) for one in markers}
    suspects = [one for one in markers if likeness[one.columns] >= 0 or one.is_a_person]
    # Copies share every value, so that any fine column seems to mark them.
    are_copies = bool((copies := copy_evidence(subject)) and copies.are_plain(subject.twins))
    suspects = [one for one in suspects if one.is_named or not are_copies]
    suspects.sort(
        key=lambda one: (likeness[one.columns] < _LIKENESS, -naming(one.columns[0]), -likeness[one.columns])
    )
    yield from ((one, likeness[one.columns]) for one in suspects[:_MOST_MEASURED])
    if not (are_copies or subject.split_by):
        for marker in _keyless(subject, columns, together):
            if marker and (alike := _likeness(subject, marker)) >= _CLEAR_LIKENESS:
                yield marker, alike


def _keyless(subject: Subject, columns: pd.DataFrame, together: np.ndarray) -> Iterator[Marker | None]:
    if (panel := find_panel(subject.other_columns)) and panel.comes_again:
        return
    yield in_rising_runs(columns, subject.in_order, subject.seed)
    columns = columns.drop(columns=[*subject.unusable, *columns.select_dtypes("datetime")], errors="ignore")
    yield repeating_together(columns, together, subject.seed)
    yield in_runs(columns, subject.in_order, subject.seed)


def _likeness(subject: Subject, marker: Marker) -> float:
    target = subject.examples.target[marker.sample]
    places = target if subject.problem.classes else np.asarray(rankdata(target) / len(target))
    return marker.likeness(places)


def _gap(subject: Subject, marker: Marker) -> Gap | None:
    rows = marker.sample
    if len(rows) > ROWS:
        lots = np.random.default_rng(subject.seed).random(marker.codes.max() + 1)
        rows = rows[lots[marker.codes[rows]] < ROWS / len(rows)]

    def folds(groups: np.ndarray) -> list[Fold]:
        fold = dealt(groups[rows], subject.seed)
        return [Fold(rows[fold != k], rows[fold == k]) for k in range(FOLDS)]

    # Keys may have been issued in the outcomes' order, and a new one's neighbours would then give it away.
    key = [at for at, one in enumerate(subject.features) if marker.is_named and one.source in marker.columns]
    lax, strict = folds(subject.rows["_group"].to_numpy()), folds(marker.codes)
    return measure_gap(subject, lax, strict, marker.codes, withheld=key)


def _finding(marker: Marker, gap: Gap) -> Finding:
    columns = tuple(name for name in marker.columns if name not in RUNS)
    rows, values = len(marker.codes), len(pd.unique(marker.codes))
    if RISING in marker.columns:
        what = f"Each run of rows over which {quoted_list(columns)} rises seems to be one person or thing"
    elif ROW_ORDER in marker.columns:
        what = f"Neighbouring rows that agree on {quoted_list(columns)} seem to be one person or thing"
    else:
        verb = "seems" if len(columns) == 1 else "together seem"
        what = f"{quoted_list(columns, 3)} {verb} to mark one person or thing"
    return Finding(
        kind="hidden_groups",
        severity="warning",
        columns=columns,
        message=f"{what}: {rows:,} rows hold only {values:,} of them.",
        evidence={"rows": rows, "values": values, "kinship": gap.kinship, "hidden": gap.share},
        scores=gap.scores,
        cure={"split": {"group": columns[0] if len(marker.columns) == 1 else list(marker.columns)}},
    )


HIDDEN_GROUPS = Check("Hidden groups", "People or things whose rows the split divides", _check_groups)

"""Labels and numeric targets that are more likely wrong than merely unlikely."""

import numpy as np
import pandas as pd

from hedgerow.audit.check import SAMPLE_ROWS, Check, CheckResult, FlaggedRows, Subject, share_of_rows, worst
from hedgerow.audit.flips import FlipModel
from hedgerow.audit.judges import fit_panel
from hedgerow.audit.tails import point_mass, typical_step
from hedgerow.learners.interface import Flags, Floats
from hedgerow.schemas.findings import Finding

_FEWEST_ROWS = 30
_FEWEST_OF_A_CLASS = 5
_CALIBRATED_CHANCES = 300_000
_SUSPECT_DEVIATIONS = 6.0
_ROWS_IN_A_BAND = 100
_MOST_BANDS = 10


def find_suspect_labels(subject: Subject) -> CheckResult:
    judge = _judge_classes if subject.problem.classes else _judge_numbers
    judged = judge(subject) if len(subject) >= _FEWEST_ROWS and subject.features else None
    suspicion, expected = judged or (np.zeros(len(subject)), np.zeros(len(subject)))
    suspect = suspicion > 0.5
    suggested = pd.Series(index=pd.RangeIndex(len(subject)), dtype="str")
    classes = subject.problem.classes
    suggested[suspect] = [classes[int(value)] if classes else f"{value:.6g}" for value in expected[suspect]]
    columns = {"label_suspicion": suspicion, "suspect_label": suspect, "suggested_label": suggested.array}
    if not suspect.any():
        return CheckResult(rows=FlaggedRows(columns, suspect, suspect))
    found = "The label is probably wrong" if classes else "The target is far from that of similar rows"
    message = (
        f"{found} in {share_of_rows(suspect)}. Mistakes there mislead the model. Check those rows at the "
        "source (row_audit ranks them by label_suspicion), or set audit.drop: [suspect_labels]."
    )
    notes = {
        at: f"expected {suggested[at]}; suspicion {suspicion[at]:.2f}" for at in worst(suspicion, suspect)
    }
    finding = Finding(kind="suspect_labels", severity="info", message=message)
    return CheckResult((finding,), subject.show(notes), FlaggedRows(columns, suspect, suspect))


def _judge_classes(subject: Subject) -> tuple[Floats, Floats] | None:
    """Each row's chance of a flipped label, and the likeliest other class."""
    labels = subject.examples.target.astype(np.int64)
    # No model can learn a class from a handful of rows, so its disagreement with them shows nothing.
    judgeable = np.bincount(labels)[labels] >= _FEWEST_OF_A_CLASS
    panel = fit_panel(subject, subject.examples.target) if judgeable.any() else None
    if panel is None:
        return None
    rows = subject.sample(min(2 * SAMPLE_ROWS, _CALIBRATED_CHANCES // subject.examples.n_classes), judgeable)
    flips = FlipModel.fit(panel.predict(rows), labels[rows])
    judged = [flips.judge(panel.predict(rows), labels[rows]) for rows in subject.chunks()]
    suspicion, expected = map(np.concatenate, zip(*judged, strict=True))
    return suspicion * judgeable, expected


def _judge_numbers(subject: Subject) -> tuple[Floats, Floats] | None:
    """Each row's suspicion, which passes one half at a miss of six robust deviations, and its prediction."""
    target = subject.examples.target
    unit = _log_unit(target)
    level = np.arcsinh(target / unit) if unit else target
    # The zeros of a claim amount, say, are an outcome of their own, and their small residuals no yardstick.
    varying = target != point_mass(*np.unique(target, return_counts=True))
    if varying.sum() < _FEWEST_ROWS:
        return None
    low, high = np.quantile(level[varying], [0.05, 0.95])
    span = high - low
    # Clipped for fitting, so that a wild target does not drag its neighbours' predictions with it.
    panel = (
        fit_panel(subject, np.where(varying, level.clip(low - span, high + span), level)) if span else None
    )
    if panel is None:
        return None
    opinions = np.hstack([panel.predict(rows)[:, :, 0] for rows in subject.chunks()])
    centre = opinions.mean(axis=0)
    # Both models must disagree with a target, so it is measured from the nearer one.
    expected = np.choose(np.abs(level - opinions).argmin(axis=0), opinions)
    # The floor keeps a nearly exact fit, or a target in whole steps, from magnifying a small miss.
    floor = max(span / 30, typical_step(np.unique(level)) / 2)
    scale = np.maximum(_local_scale(np.abs(level - centre), centre, varying), floor)
    deviations = varying * np.abs(level - expected) / scale
    suspicion = 1 - 1 / (1 + np.minimum(deviations / _SUSPECT_DEVIATIONS, 1e8) ** 2)
    return suspicion, np.sinh(expected) * unit if unit else expected


def _log_unit(target: Floats) -> float | None:
    """For a skewed amount, whose errors are ratios, the size above which to measure it in logarithms."""
    low, middle, high = np.quantile(target, [0.02, 0.5, 0.98])
    if low >= 0 and high > 0 and high - middle > 2 * (middle - low):
        return float(np.quantile(target[target > 0], 0.05))
    return None


def _local_scale(misses: Floats, expected: Floats, counted: Flags) -> Floats:
    """A robust standard deviation among rows with about the same prediction."""
    n_bands = int(np.clip(counted.sum() // _ROWS_IN_A_BAND, 1, _MOST_BANDS))
    band = np.searchsorted(np.quantile(expected[counted], np.arange(1, n_bands) / n_bands), expected)
    upper_quartiles = pd.Series(misses[counted]).groupby(band[counted]).quantile(0.75)
    # Three quarters of a normal distribution lie within 1.15 deviations.
    return np.asarray(np.interp(band, upper_quartiles.index, upper_quartiles.to_numpy()) / 1.15)


SUSPECT_LABELS = Check("Suspect labels", "Rows whose label looks wrong", find_suspect_labels, can_drop=True)

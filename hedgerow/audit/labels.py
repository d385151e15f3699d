"""Labels and numeric targets that are more likely wrong than merely unlikely."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit, softmax

from hedgerow.audit.check import SAMPLE_ROWS, Check, CheckResult, FlaggedRows, Subject, share_of_rows, worst
from hedgerow.audit.judges import fit_panel
from hedgerow.audit.outliers import point_mass, typical_step
from hedgerow.audit.threads import shared_out
from hedgerow.learners.interface import Flags, Floats, Ints
from hedgerow.schemas.findings import Finding
from hedgerow.text import spell_decimal

_FEWEST_ROWS = 30
_FEWEST_OF_A_CLASS = 5
_CALIBRATED_CHANCES = 300_000
_SUSPECT_DEVIATIONS = 6.0
_ROWS_IN_A_BAND = 100
_MOST_BANDS = 10


_LEAST_RATE = 1e-7
_MOST_RATE = 0.6
_MOST_WEIGHT = 10.0
_RARE_CLASS = 0.2
# Models that learned from flipped labels are timid, so under flips their weights should sum to more than 1.
_CLEAN_SHARPNESS = 1.0
_FLIPPED_SHARPNESS = 2.0
# The log odds of flips beforehand, by the worst-predicted class's recall. Ordinarily they take strong
# evidence. Where every class follows a clear rule, no data can tell exceptions from mistakes: list them.
_RECALLS = (0.8, 0.9)
_PRIOR_LOG_ODDS = (-8.0, 3.0)


def find_suspect_labels(subject: Subject) -> CheckResult:
    judge = _judge_classes if subject.problem.classes else _judge_numbers
    judged = judge(subject) if len(subject) >= _FEWEST_ROWS and subject.features else None
    suspicion, expected = judged or (np.zeros(len(subject)), np.zeros(len(subject)))
    suspect = suspicion > 0.5
    suggested = pd.Series(index=pd.RangeIndex(len(subject)), dtype="str")
    classes = subject.problem.classes
    suggested[suspect] = [
        classes[int(value)] if classes else spell_decimal(value, 6) for value in expected[suspect]
    ]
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
    judged = shared_out(
        lambda rows: flips.judge(panel.predict(rows), labels[rows]), subject.chunks(), len(subject)
    )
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
    opinions = np.hstack(shared_out(panel.predict, subject.chunks(), len(subject)))[:, :, 0]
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


SUSPECT_LABELS = Check("Suspect labels", "Rows whose label looks wrong", find_suspect_labels)


@dataclass(frozen=True)
class FlipModel:
    """The chance that a label was flipped, given out-of-fold opinions on its row.

    A row's true class follows the opinions, sharpened or softened by a fitted weight for each model; with a
    fitted chance, its label is then drawn again at random. Where outcomes are merely uncertain, a model with
    no flips fits as well, and no row is suspect however unlikely its label.
    """

    redraws: Floats
    """For each class, the chance that a row's label is drawn again and lands on it."""
    weights: Floats
    offsets: Floats
    """For each class; flips inflate rare classes, and these undo that."""
    credence: float
    """The chance that the table has flips at all."""

    @classmethod
    def fit(cls, opinions: Floats, labels: Ints) -> Self:
        """Fits with and without flips. `opinions` are log chances: models by rows by classes."""
        landing = _landing(labels, opinions.shape[2])
        _, clean_loss = _best_fit(opinions, labels, landing, _LEAST_RATE, _CLEAN_SHARPNESS)
        parameters, loss = _best_fit(opinions, labels, landing, _MOST_RATE, _FLIPPED_SHARPNESS)
        weights, offsets = np.split(parameters[1:], [len(opinions)])
        right = _true_chances(opinions, weights, offsets).argmax(axis=1) == labels
        recall = min(right[labels == label].mean() for label in np.unique(labels))
        log_odds = np.interp(recall, _RECALLS, _PRIOR_LOG_ODDS) + clean_loss - loss
        return cls(np.exp(parameters[0]) * landing, weights, offsets, float(expit(log_odds)))

    def judge(self, opinions: Floats, labels: Ints) -> tuple[Floats, Ints]:
        """Each label's chance of having been flipped, and the likeliest other class."""
        chances = _true_chances(opinions, self.weights, self.offsets)
        own = chances[np.arange(len(labels)), labels]
        likelihood = (1 - self.redraws.sum()) * own + self.redraws[labels]
        chances[np.arange(len(labels)), labels] = -1
        return self.credence * self.redraws[labels] * (1 - own) / likelihood, chances.argmax(axis=1)


def _landing(labels: Ints, n_classes: int) -> Floats:
    """Where redrawn labels land: evenly, but a very rare class among several cannot have taken its share."""
    if n_classes == 2:
        return np.full(2, 0.5)
    room = np.minimum(np.bincount(labels, minlength=n_classes) + 0.01, _RARE_CLASS * len(labels) / n_classes)
    return np.asarray(room / room.sum())


def _best_fit(
    opinions: Floats, labels: Ints, landing: Floats, most_rate: float, sharpness: float
) -> tuple[Floats, float]:
    """The log rate of redraws, the weights and the offsets in one array, and their total loss."""
    n_models, n_rows, n_classes = opinions.shape
    start = np.r_[np.log(min(most_rate, 0.1)), np.full(n_models, sharpness / n_models), np.zeros(n_classes)]
    rates = (np.log(_LEAST_RATE), np.log(most_rate))
    bounds = [rates, *[(0, _MOST_WEIGHT)] * n_models, *[(None, None)] * n_classes]
    data = (opinions, labels, landing, sharpness)
    found = minimize(_loss, start, data, "L-BFGS-B", jac=True, bounds=bounds, options={"gtol": 0.01 / n_rows})
    return found.x, float(found.fun * n_rows + found.x[0])


def _true_chances(opinions: Floats, weights: Floats, offsets: Floats) -> Floats:
    return np.asarray(softmax(np.einsum("m,mrc->rc", weights, opinions) + offsets, axis=1))


def _loss(
    parameters: Floats, opinions: Floats, labels: Ints, landing: Floats, sharpness: float
) -> tuple[float, Floats]:
    """The mean negative log posterior, and its gradient.

    Weights and offsets have unit normal priors. One imagined redraw keeps the rate from collapsing to zero
    where the likelihood is flat.
    """
    n_models, n_rows, _ = opinions.shape
    rate = np.exp(parameters[0])
    weights, offsets = np.split(parameters[1:], [n_models])
    chances = _true_chances(opinions, weights, offsets)
    own = chances[np.arange(n_rows), labels]
    likelihood = (1 - rate) * own + rate * landing[labels]
    pull = -chances
    pull[np.arange(n_rows), labels] += 1
    pull *= ((1 - rate) * own / likelihood)[:, None]
    by_rate = rate * ((landing[labels] - own) / likelihood).sum() + 1
    slope = np.r_[by_rate, np.einsum("mrc,rc->m", opinions, pull), pull.sum(axis=0)]
    strain = np.r_[0, weights - sharpness / n_models, offsets]
    loss = (strain**2).sum() / 2 - parameters[0] - np.log(likelihood).sum()
    return float(loss) / n_rows, (strain - slope) / n_rows

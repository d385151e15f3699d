"""The chance that a label was flipped, given out-of-fold opinions on its row.

A row's true class follows the opinions, sharpened or softened by a fitted weight for each model; with a
fitted chance, its label is then drawn again at random. Where outcomes are merely uncertain, a model with no
flips fits as well, and no row is suspect however unlikely its label.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, softmax

from hedgerow.learners.interface import Floats, Ints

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


@dataclass(frozen=True)
class FlipModel:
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

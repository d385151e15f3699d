"""The chance that a label was flipped, given out-of-fold opinions on its row.

A row's true class follows the opinions, sharpened or softened by a fitted weight for each model; with a
fitted chance, its label is then another class at random. Where outcomes are merely uncertain, a model with
no flips fits as well, and no row is suspect however unlikely its label.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, softmax

from hedgerow.learners.examples import Floats, Ints

_LEAST_RATE = 1e-7
_MOST_RATE = 0.4
_MOST_WEIGHT = 10.0
# Models that learned from flipped labels are too timid, so under flips their weights should sum to more than 1.
_CLEAN_SHARPNESS = 1.0
_FLIPPED_SHARPNESS = 2.0
# The log odds of flips beforehand, by the worst-predicted class's recall. Ordinarily they take strong
# evidence. Where every class follows a clear rule, no data can tell an exception from a mistake; it is listed.
_RECALLS = (0.8, 0.9)
_PRIOR_LOG_ODDS = (-5.0, 3.0)


@dataclass(frozen=True)
class FlipModel:
    rate: float
    weights: Floats
    offsets: Floats
    """For each class; flips inflate rare classes, and these undo that."""
    credence: float
    """The chance that the table has flips at all."""

    @classmethod
    def fit(cls, opinions: Floats, labels: Ints) -> Self:
        """By maximum likelihood, with and without flips. `opinions` are log chances: models by rows by classes."""
        _, clean_loss = _best_fit(opinions, labels, _LEAST_RATE, _CLEAN_SHARPNESS)
        parameters, loss = _best_fit(opinions, labels, _MOST_RATE, _FLIPPED_SHARPNESS)
        weights, offsets = np.split(parameters[1:], [len(opinions)])
        right = _true_chances(opinions, weights, offsets).argmax(axis=1) == labels
        recall = min(right[labels == label].mean() for label in np.unique(labels))
        log_odds = np.interp(recall, _RECALLS, _PRIOR_LOG_ODDS) + (clean_loss - loss) * len(labels)
        return cls(float(parameters[0]), weights, offsets, float(expit(log_odds)))

    def judge(self, opinions: Floats, labels: Ints) -> tuple[Floats, Ints]:
        """Each label's chance of having been flipped, and the likeliest other class."""
        chances = _true_chances(opinions, self.weights, self.offsets)
        own = chances[np.arange(len(labels)), labels]
        flipped = self.rate * (1 - own) / (chances.shape[1] - 1)
        chances[np.arange(len(labels)), labels] = -1
        return self.credence * flipped / (flipped + (1 - self.rate) * own), chances.argmax(axis=1)


def _best_fit(opinions: Floats, labels: Ints, most_rate: float, sharpness: float) -> tuple[Floats, float]:
    """The rate, weights and offsets in one array, and their loss."""
    n_models, _, n_classes = opinions.shape
    start = np.r_[min(most_rate, 0.05), np.full(n_models, sharpness / n_models), np.zeros(n_classes)]
    bounds = [(_LEAST_RATE, most_rate), *[(0, _MOST_WEIGHT)] * n_models, *[(None, None)] * n_classes]
    found = minimize(_loss, start, (opinions, labels, sharpness), "L-BFGS-B", jac=True, bounds=bounds)
    return found.x, float(found.fun)


def _true_chances(opinions: Floats, weights: Floats, offsets: Floats) -> Floats:
    return np.asarray(softmax(np.einsum("m,mrc->rc", weights, opinions) + offsets, axis=1))


def _loss(parameters: Floats, opinions: Floats, labels: Ints, sharpness: float) -> tuple[float, Floats]:
    """The mean negative log likelihood, with unit normal priors on weights and offsets, and its gradient."""
    n_models, n_rows, n_classes = opinions.shape
    rate, weights, offsets = parameters[0], parameters[1 : n_models + 1], parameters[n_models + 1 :]
    chances = _true_chances(opinions, weights, offsets)
    own = chances[np.arange(n_rows), labels]
    other = (1 - own) / (n_classes - 1)
    likelihood = (1 - rate) * own + rate * other
    pull = -chances
    pull[np.arange(n_rows), labels] += 1
    pull *= ((1 - rate - rate / (n_classes - 1)) * own / likelihood)[:, None]
    by_rate = ((other - own) / likelihood).sum()
    slope = np.r_[by_rate, np.einsum("mrc,rc->m", opinions, pull), pull.sum(axis=0)]
    prior = np.r_[0, weights - sharpness / n_models, offsets]
    return float((prior**2).sum() / 2 - np.log(likelihood).sum()) / n_rows, (prior - slope) / n_rows

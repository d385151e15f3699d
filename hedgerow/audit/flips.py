"""The chance that a label was flipped, given out-of-fold opinions on its row.

A row's true class follows the opinions, sharpened or softened by a fitted weight for each model; with a
fitted chance, its label is then another class at random. Where outcomes are merely uncertain, that chance
comes out near zero, and no row is suspect however unlikely its label.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, softmax

from hedgerow.learners.examples import Floats, Ints

_RATES = (1e-7, 0.4)
_MOST_WEIGHT = 10.0
# The log odds against flips before the rows are seen: a likelihood-ratio test at about one in a thousand.
_DOUBT = 5.0


@dataclass(frozen=True)
class FlipModel:
    rate: float
    weights: Floats
    offsets: Floats
    """For each class; flips inflate rare classes, and these undo that."""
    evidence: float
    """The log likelihood gained over the best model with no flips."""

    @classmethod
    def fit(cls, opinions: Floats, labels: Ints) -> Self:
        """By maximum likelihood. `opinions` are log chances: models by rows by classes."""
        n_models, _, n_classes = opinions.shape
        free = [(0.0, _MOST_WEIGHT)] * n_models + [(None, None)] * n_classes

        def best(start: Floats, rates: tuple[float, float]) -> tuple[Floats, float]:
            found = minimize(_loss, start, (opinions, labels), "L-BFGS-B", jac=True, bounds=[rates, *free])
            return found.x, float(found.fun)

        even = np.r_[_RATES[0], np.full(n_models, 1 / n_models), np.zeros(n_classes)]
        clean, clean_loss = best(even, (_RATES[0], _RATES[0]))
        noisy, noisy_loss = best(np.r_[0.05, clean[1:]], _RATES)
        weights, offsets = np.split(noisy[1:], [n_models])
        return cls(float(noisy[0]), weights, offsets, evidence=(clean_loss - noisy_loss) * len(labels))

    def judge(self, opinions: Floats, labels: Ints) -> tuple[Floats, Ints]:
        """Each label's chance of having been flipped, and the likeliest other class."""
        chances = _true_chances(opinions, self.weights, self.offsets)
        own = chances[np.arange(len(labels)), labels]
        flipped = self.rate * (1 - own) / (chances.shape[1] - 1)
        chances[np.arange(len(labels)), labels] = -1
        any_flips = expit(self.evidence - _DOUBT)
        return any_flips * flipped / (flipped + (1 - self.rate) * own), chances.argmax(axis=1)


def _true_chances(opinions: Floats, weights: Floats, offsets: Floats) -> Floats:
    return np.asarray(softmax(np.einsum("m,mrc->rc", weights, opinions) + offsets, axis=1))


def _loss(parameters: Floats, opinions: Floats, labels: Ints) -> tuple[float, Floats]:
    """The mean negative log likelihood with a weak prior, and its gradient."""
    n_models, n_rows, n_classes = opinions.shape
    rate, weights, offsets = parameters[0], parameters[1 : n_models + 1], parameters[n_models + 1 :]
    chances = _true_chances(opinions, weights, offsets)
    own = chances[np.arange(n_rows), labels]
    other = (1 - own) / (n_classes - 1)
    likelihood = (1 - rate) * own + rate * other
    pull = -chances
    pull[np.arange(n_rows), labels] += 1
    pull *= ((1 - rate - rate / (n_classes - 1)) * own / likelihood)[:, None]
    slope = np.r_[
        ((other - own) / likelihood).sum(), np.einsum("mrc,rc->m", opinions, pull), pull.sum(axis=0)
    ]
    prior = np.r_[0, weights - 1 / n_models, offsets]
    return float((prior**2).sum() / 2 - np.log(likelihood).sum()) / n_rows, (prior - slope) / n_rows

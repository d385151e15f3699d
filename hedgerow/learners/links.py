"""Links: how a learner's scores become its outputs, and how a change in them is shared among the columns."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

import numpy as np

from hedgerow.learners.interface import Floats, Ints, LinkName, Predictor


class Link(ABC):
    @abstractmethod
    def outputs(self, scores: Floats) -> Floats:
        """From rows by scores, to rows by classes of probabilities or to one column of numbers."""

    @abstractmethod
    def contributions(self, predictor: Predictor, values: Floats, output: Ints) -> Floats:
        """Rows by columns, in the units of each row's `output`: they sum to its distance from the usual."""


class Identity(Link):
    def outputs(self, scores: Floats) -> Floats:
        return scores

    def contributions(self, predictor: Predictor, values: Floats, output: Ints) -> Floats:
        return predictor.contributions(values, output)


class Log(Link):
    def outputs(self, scores: Floats) -> Floats:
        return np.exp(scores)

    def contributions(self, predictor: Predictor, values: Floats, output: Ints) -> Floats:
        moved, usual = predictor.contributions(values, output), predictor.base_scores
        return moved * _log_mean(usual, usual + total(moved.T))[:, None]


class Logit(Link):
    """One score: the log-odds of the second class."""

    def outputs(self, scores: Floats) -> Floats:
        return np.exp(-np.logaddexp(0, scores * [1, -1]))

    def contributions(self, predictor: Predictor, values: Floats, output: Ints) -> Floats:
        moved = predictor.contributions(values, np.full(len(values), 1))
        return _in_chances(np.array([0.0, *predictor.base_scores]), [np.zeros(values.shape), moved], output)


class Softmax(Link):
    def outputs(self, scores: Floats) -> Floats:
        powers = np.exp(scores - scores.max(axis=1, keepdims=True))
        return np.asarray(powers / powers.sum(axis=1, keepdims=True))

    def contributions(self, predictor: Predictor, values: Floats, output: Ints) -> Floats:
        usual = predictor.base_scores
        by_class = [predictor.contributions(values, np.full(len(values), one)) for one in range(len(usual))]
        return _in_chances(usual, by_class, output)


LINKS: dict[LinkName, Link] = {"identity": Identity(), "log": Log(), "logit": Logit(), "softmax": Softmax()}


def usual_link(n_classes: int) -> LinkName:
    return "softmax" if n_classes not in (0, 2) else "logit" if n_classes else "identity"


def total(parts: Iterable[Floats]) -> Floats:
    """One after another, since NumPy's order of adding depends on the size of the batch."""
    return np.asarray(sum(parts))


def _in_chances(usual: Floats, by_class: Sequence[Floats], output: Ints) -> Floats:
    scores = usual[:, None] + np.array([total(moved.T) for moved in by_class])
    # A chance moves by its logarithmic mean times the change in its logarithm. That change is its score's,
    # less the average of all scores' changes, weighted by those means: exact, since chances sum to 1.
    means = _log_mean(_log_chances(usual[:, None]), _log_chances(scores))
    shares, rows = means / total(means), np.arange(len(output))
    own = np.array(by_class)[output, rows]
    ahead = total(share[:, None] * (own - moved) for share, moved in zip(shares, by_class, strict=True))
    return np.asarray(means[output, rows][:, None] * ahead)


def _log_chances(scores: Floats) -> Floats:
    shifted = scores - scores.max(axis=0)
    return np.asarray(shifted - np.log(total(np.exp(shifted))))


def _log_mean(first: Floats, second: Floats) -> Floats:
    """``(exp(a) - exp(b)) / (a - b)``, which is the slope of exp between them."""
    gap = np.maximum(np.abs(first - second), 1e-300)
    return np.asarray(np.exp(np.maximum(first, second)) * (-np.expm1(-gap) / gap))

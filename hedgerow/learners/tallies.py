"""The weighted sums that metrics are made from.

A tally yields one table, or one for each class where the metric is a mean over classes. A table's first axis
is the batch of rows. Sums add up, so a metric can be had for any set of batches without the rows.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from hedgerow.learners.interface import Floats, Ints
from hedgerow.learners.losses import Deviance

_LEAST_PROBABILITY = float(np.finfo(np.float64).eps)
_BATCHED_SCORES = 256


@dataclass(frozen=True)
class Outcomes:
    """What happened to some rows and what was predicted for them."""

    target: Floats
    predicted: Floats
    weight: Floats
    cutoff: float | Floats
    """One for all rows, or each row's own."""
    batch: Ints | None = None
    """Each row's batch, from 0. None puts all rows in one."""

    def sums(self, *amounts: Floats | float) -> Floats:
        """Batches by amounts: each amount's weighted sum."""
        weighted = (self.weight * amount for amount in amounts)
        if self.batch is None:
            return np.array([[values.sum() for values in weighted]])
        return np.column_stack([np.bincount(self.batch, values) for values in weighted])

    def weight_in(self, cell: Ints, cells: int) -> Floats:
        """Batches by cells: the weight of the rows in each."""
        batches = 1 if self.batch is None else int(self.batch.max()) + 1
        index = cell if self.batch is None else self.batch * cells + cell
        return np.bincount(index, self.weight, batches * cells).reshape(batches, cells).astype(np.float64)


Tally = Callable[[Outcomes], Iterator[Floats]]


def decide(predicted: Floats, cutoff: float | Floats) -> Ints:
    """The predicted class: of two, the positive one when above the cut-off; else the first most likely.

    >>> decide(np.array([[0.5, 0.5], [0.4, 0.6]]), cutoff=0.5).tolist()
    [0, 1]
    """
    chosen = predicted[:, 1] > cutoff if predicted.shape[1] == 2 else predicted.argmax(axis=1)
    return np.asarray(chosen, dtype=np.int64)


def rankings(rows: Outcomes) -> Iterator[Floats]:
    """For each class against the rest (of two, the positive one): batches by (rest, class) by falling score.

    Each score of the class is a level, and so is each stretch between two of them, which loses nothing.
    Batched tables keep a few hundred of the scores, most densely at the ends, to stay small.
    """
    n_classes = rows.predicted.shape[1]
    for position in (1,) if n_classes == 2 else range(n_classes):
        score, member = -rows.predicted[:, position], rows.target == position
        marks = np.unique(score[member])
        if rows.batch is not None and len(marks) > _BATCHED_SCORES:
            spacing = np.sin(np.linspace(0, np.pi / 2, _BATCHED_SCORES)) ** 2
            marks = np.unique(np.quantile(score[member], spacing, method="nearest"))
        order = np.argsort(score)
        ordered = score[order]
        edges = np.column_stack([ordered.searchsorted(marks), ordered.searchsorted(marks, "right")])
        sizes = np.diff(edges.ravel(), prepend=0, append=len(score))
        level = np.empty(len(score), dtype=np.int64)
        level[order] = np.repeat(np.arange(len(sizes)), sizes)
        yield rows.weight_in(member * len(sizes) + level, 2 * len(sizes)).reshape(-1, 2, len(sizes))


def decisions(rows: Outcomes) -> Iterator[Floats]:
    """Batches by (right, actual, predicted) by class. A last, extra class holds the unseen labels."""
    width = rows.predicted.shape[1] + 1
    actual, chosen = rows.target.astype(np.int64) % width, decide(rows.predicted, rows.cutoff)
    by_result = rows.weight_in((actual == chosen) * width + actual, 2 * width).reshape(-1, 2, width)
    yield np.stack([by_result[:, 1], by_result.sum(axis=1), rows.weight_in(chosen, width)], axis=1)


def surprises(rows: Outcomes) -> Iterator[Floats]:
    """Batches by (weight, minus the log of the probability given to the actual class)."""
    yield rows.sums(1.0, -np.log(np.maximum(_chance_of_actual(rows), _LEAST_PROBABILITY)))


def probability_errors(rows: Outcomes) -> Iterator[Floats]:
    """Batches by (weight, squared error summed over the classes, and halved where there are two)."""
    squares = np.einsum("ij,ij->i", rows.predicted, rows.predicted)
    errors = np.maximum(squares - 2 * _chance_of_actual(rows) + 1, 0)
    yield rows.sums(1.0, errors / 2 if rows.predicted.shape[1] == 2 else errors)


def absolute_errors(rows: Outcomes) -> Iterator[Floats]:
    """Batches by (weight, absolute error)."""
    yield rows.sums(1.0, np.abs(rows.target - rows.predicted[:, 0]))


def squared_errors(rows: Outcomes) -> Iterator[Floats]:
    """Batches by (weight, squared error, target, squared target)."""
    # Measured from one of its own values, a large target keeps its digits and a constant one is exactly 0.
    shifted = rows.target - rows.target[rows.weight.argmax()]
    yield rows.sums(1.0, (rows.target - rows.predicted[:, 0]) ** 2, shifted, shifted**2)


@dataclass(frozen=True)
class Deviances:
    deviance: Deviance

    def __call__(self, rows: Outcomes) -> Iterator[Floats]:
        """Batches by (weight, deviance). As in log loss, a prediction of 0 costs much, but not infinitely."""
        least = _LEAST_PROBABILITY * (float(np.abs(rows.target).max()) or 1.0)
        values = self.deviance.value(rows.target, np.maximum(rows.predicted[:, 0], least))
        yield rows.sums(1.0, values if self.deviance.allows(rows.target.min()) else np.nan)


def _chance_of_actual(rows: Outcomes) -> Floats:
    actual = rows.target.astype(np.int64)
    return np.where(actual < 0, 0.0, rows.predicted[np.arange(len(actual)), actual])

"""The score to expect before any outcome is known, if outcomes still follow the inputs as they did."""

import math
from typing import Self

import numpy as np

from hedgerow.evaluation.scored import Scored, point_figures
from hedgerow.learners.interface import Floats, Ints
from hedgerow.schemas.base import Record

_POWERS = np.linspace(0, 2.5, 26)
_MOST_CELLS = 2_000_000


def of_classes(
    predicted: Floats, chances: Floats, weight: Floats, cutoff: float, ruled: Ints | None
) -> dict[str, float]:
    """Each row counts once for every class, weighted by the true `chances` of that class.

    >>> scores = np.array([[0.8, 0.2], [0.1, 0.9]])
    >>> round(of_classes(scores, scores, np.ones(2), 0.5, None)["accuracy"], 6)
    0.85
    """
    classes = predicted.shape[1]
    some = np.arange(0, len(predicted), math.ceil(predicted.size * classes / _MOST_CELLS))
    rows = np.repeat(some, classes)
    scored = Scored(
        target=np.tile(np.arange(classes, dtype=np.float64), len(some)),
        predicted=predicted[rows],
        weight=(chances * weight[:, None])[some].ravel(),
        units=rows,
        n_classes=classes,
        cutoff=cutoff,
        ruled=None if ruled is None else ruled[rows],
    )
    return {name: one.value for name, one in point_figures(scored).items() if one.value is not None}


class ErrorSizes(Record):
    """A row's error is taken to grow as a `power` of the size of its range."""

    power: float
    absolute: float
    squared: float

    @classmethod
    def of(cls, held_out: Scored, sizes: Floats) -> Self | None:
        errors, weight = np.abs(held_out.target - held_out.predicted[:, 0]), held_out.weight
        if not (errors * weight).any():
            return None

        def surprise(power: float) -> float:
            """Under a Laplace distribution of errors."""
            level = np.log(np.average(errors / sizes**power, weights=weight))
            return float(level + power * np.average(np.log(sizes), weights=weight))

        power = float(min(_POWERS, key=surprise))
        absolute, squared = (
            np.sum(weight * errors**k) / np.sum(weight * sizes ** (k * power)) for k in (1, 2)
        )
        return cls(power=power, absolute=absolute, squared=squared)

    def estimates(self, predicted: Floats, sizes: Floats, weight: Floats) -> dict[str, float]:
        size, square = (float(np.average(sizes ** (k * self.power), weights=weight)) for k in (1, 2))
        explained = float(
            np.average((predicted - np.average(predicted, weights=weight)) ** 2, weights=weight)
        )
        missed = self.squared * square
        return {
            "mae": self.absolute * size,
            "rmse": math.sqrt(missed),
            "r2": explained / (explained + missed),
        }

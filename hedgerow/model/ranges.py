"""A range around each predicted number, which holds the outcome as often as held-out errors say."""

from bisect import bisect_left

import numpy as np

from hedgerow.errors import InputError
from hedgerow.learners.interface import Floats
from hedgerow.schemas.base import Record

USUAL_LEVEL = 0.9
"""The range that is tuned and reported."""


class Steps(Record):
    """A step function: `values[k]`, where k of the `edges` lie below the input."""

    feature: int | None
    """The input's position among the model's features; None for the prediction itself."""
    edges: tuple[float, ...]
    values: tuple[float, ...]
    missing: float

    def at(self, inputs: Floats) -> Floats:
        stepped = np.array(self.values)[np.searchsorted(self.edges, inputs)]
        return np.where(np.isnan(inputs), self.missing, stepped)


class Ranges(Record):
    """With ``width = reach(level) * exp(sum of spread)``, from ``y - below * width`` to ``y + width``."""

    spread: tuple[Steps, ...]
    below: float
    """How far the range reaches down, for each unit that it reaches up."""
    levels: tuple[float, ...]
    reaches: tuple[float, ...]
    """The conformal quantile of the scaled held-out errors at each level. Both rise."""
    floor: float | None = None
    """0 for a target that was never negative: neither end lies below it."""

    def reach(self, level: float) -> float:
        """At the first stored level that is at least this one."""
        at = bisect_left(self.levels, level - 1e-9)
        if at == len(self.levels):
            raise InputError(
                f"The held-out rows can vouch for an interval of at most {self.levels[-1]:g}, not {level:g}. "
                "Ask for less, or train on more rows."
            )
        return self.reaches[at]

    def bounds(self, values: Floats, predicted: Floats, level: float) -> tuple[Floats, Floats]:
        """The low and high ends, from the rows' features and their one column of final predictions."""
        number, spread = predicted[:, 0], np.zeros(len(predicted))
        for steps in self.spread:
            spread += steps.at(number if steps.feature is None else values[:, steps.feature])
        width, floor = self.reach(level) * np.exp(spread), -np.inf if self.floor is None else self.floor
        return np.maximum(number - self.below * width, floor), np.maximum(number + width, floor)

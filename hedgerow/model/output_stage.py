"""What is done to the blend's outputs. Whatever predicts, evaluates or exports goes through it."""

import math
from bisect import bisect_left

import numpy as np

from hedgerow.errors import InputError
from hedgerow.learners.interface import Floats, Ints
from hedgerow.learners.links import LINKS
from hedgerow.schemas.base import Record
from hedgerow.schemas.contract import Rule

SMALLEST_CHANCE = 1e-100
"""A smaller probability counts as this, so that every row has points."""

USUAL_LEVEL = 0.9
"""The range that is tuned and reported."""

LEAST_CHANCE = 1e-12
"""A smaller probability is raised to this before its logarithm is taken."""


class PointScale(Record):
    """`base` points stand for odds of `odds` to 1, and each `double` more points double them. More are safer.

    >>> PointScale(base=600, odds=50, double=20).of(np.array([[50 / 51, 1 / 51], [100 / 101, 1 / 101]]))
    array([600, 620])
    """

    base: float
    odds: float
    double: float
    favours_positive: bool = False
    """Whether more points speak for the positive class, since it is the one that a person would want."""

    @property
    def factor(self) -> float:
        """The points for one unit of log-odds against the positive class."""
        return (-self.double if self.favours_positive else self.double) / math.log(2)

    @property
    def offset(self) -> float:
        """The points for even odds."""
        return self.base - abs(self.factor) * math.log(self.odds)

    def of(self, chances: Floats) -> Ints:
        logs = np.log(np.maximum(chances, SMALLEST_CHANCE))
        return np.asarray(np.floor(self.offset + self.factor * (logs[:, 0] - logs[:, 1]) + 0.5), np.int64)

    def cutoff_at(self, points: int) -> float:
        """The probability that parts the rows with at least so many points from the rest."""
        return 1 / (1 + math.exp(min((points - 0.5 - self.offset) / self.factor, 700)))

    def least_to_pass(self, cutoff: float) -> int:
        """The fewest whole points on the safe side of a probability between 0 and 1.

        >>> scale = PointScale(base=600, odds=50, double=20)
        >>> scale.least_to_pass(scale.cutoff_at(560))
        560
        """
        edge = self.offset + self.factor * math.log(1 / cutoff - 1)
        return math.floor(edge) + 1 if self.favours_positive else math.ceil(edge)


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
    """A range around each predicted number, which holds the outcome as often as held-out errors say.

    With ``width = reach(level) * exp(sum of spread)``, from ``y - below * width`` to ``y + width``.
    """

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

    def sizes(self, values: Floats, predicted: Floats) -> Floats:
        """How wide each row's range is, against the others'."""
        spread = np.zeros(len(predicted))
        for steps in self.spread:
            spread += steps.at(predicted[:, 0] if steps.feature is None else values[:, steps.feature])
        return np.exp(spread)

    def bounds(self, values: Floats, predicted: Floats, level: float) -> tuple[Floats, Floats]:
        """The low and high ends, from the rows' features and their one column of final predictions."""
        number, width = predicted[:, 0], self.reach(level) * self.sizes(values, predicted)
        floor = -np.inf if self.floor is None else self.floor
        return np.maximum(number - self.below * width, floor), np.maximum(number + width, floor)


class Calibration(Record):
    """Classes become ``softmax(slopes * log(max(p, LEAST_CHANCE)) + shifts)``.

    A number becomes ``slope * y + shift``. Slopes are above 0, so numbers and two classes keep their order.

    >>> Calibration(slopes=(2, 2), shifts=(0, 0)).apply(np.array([[0.25, 0.75]])).round(6).tolist()
    [[0.1, 0.9]]
    """

    slopes: tuple[float, ...]
    shifts: tuple[float, ...]
    """One of each for every output."""

    def apply(self, blended: Floats) -> Floats:
        if len(self.slopes) == 1:
            return blended * self.slopes[0] + self.shifts[0]
        return LINKS["softmax"].outputs(np.log(np.maximum(blended, LEAST_CHANCE)) * self.slopes + self.shifts)


class OutputStage(Record):
    """A field at its default is not stored, and so changes no earlier model's digest."""

    cutoff: float
    """Of two classes, the positive one is predicted above this probability, after calibration."""
    calibration: Calibration | None = None
    never_negative: bool = False
    """Whether a number below 0 becomes 0, since no fitted target was below it."""
    points: PointScale | None = None
    ranges: Ranges | None = None
    """For regression. They change no prediction, so the model's digest leaves them out."""
    rules: tuple[Rule, ...] = ()
    """The first that fits a row decides its class, and leaves its probabilities and points as they are."""

    def apply(self, blended: Floats) -> Floats:
        """The probabilities or numbers that users get. A cut-off alone leaves them as they are."""
        outputs = self.calibration.apply(blended) if self.calibration else blended
        return np.maximum(outputs, 0.0) if self.never_negative else outputs

"""Points: the odds against the positive class on a scale that people read. More points are safer."""

import math

import numpy as np

from hedgerow.learners.interface import Floats, Ints
from hedgerow.schemas.base import Record

SMALLEST_CHANCE = 1e-100
"""A smaller probability counts as this, so that every row has points."""


class PointScale(Record):
    """`base` points stand for odds of `odds` to 1, and each `double` more points double them.

    >>> PointScale(base=600, odds=50, double=20).of(np.array([[50 / 51, 1 / 51], [100 / 101, 1 / 101]]))
    array([600, 620])
    """

    base: float
    odds: float
    double: float

    @property
    def factor(self) -> float:
        """The points for one unit of log-odds."""
        return self.double / math.log(2)

    @property
    def offset(self) -> float:
        """The points for even odds."""
        return self.base - self.factor * math.log(self.odds)

    def of(self, chances: Floats) -> Ints:
        logs = np.log(np.maximum(chances, SMALLEST_CHANCE))
        return np.asarray(np.floor(self.offset + self.factor * (logs[:, 0] - logs[:, 1]) + 0.5), np.int64)

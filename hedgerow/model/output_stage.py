"""What is done to the blend's outputs. Whatever predicts, evaluates or exports goes through it."""

import numpy as np

from hedgerow.learners.interface import Floats
from hedgerow.learners.links import LINKS
from hedgerow.model.points import PointScale
from hedgerow.model.ranges import Ranges
from hedgerow.schemas.base import Record

LEAST_CHANCE = 1e-12
"""A smaller probability is raised to this before its logarithm is taken."""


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

    def apply(self, blended: Floats) -> Floats:
        """The probabilities or numbers that users get. A cut-off alone leaves them as they are."""
        outputs = self.calibration.apply(blended) if self.calibration else blended
        return np.maximum(outputs, 0.0) if self.never_negative else outputs

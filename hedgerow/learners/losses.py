"""Regression losses, as functions of the residual: the prediction less the target."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from hedgerow.learners.interface import Floats


class Loss(Protocol):
    def value(self, residual: Floats) -> Floats:
        """Each row's loss."""

    def gradient(self, residual: Floats) -> Floats:
        """The slope of each row's loss in its prediction."""


@dataclass(frozen=True)
class Squared:
    """``r² / 2``."""

    def value(self, residual: Floats) -> Floats:
        return residual * residual / 2

    def gradient(self, residual: Floats) -> Floats:
        return residual.copy()


@dataclass(frozen=True)
class Absolute:
    """``|r| / 2``."""

    def value(self, residual: Floats) -> Floats:
        return np.abs(residual) / 2

    def gradient(self, residual: Floats) -> Floats:
        return np.sign(residual) / 2


@dataclass(frozen=True)
class Huber:
    """``r² / 2`` up to ``|r| = delta``, then ``delta * |r| - delta² / 2``.

    >>> Huber().value(np.array([0.5, -3.0])).tolist()
    [0.125, 2.5]
    """

    delta: float = 1.0

    def value(self, residual: Floats) -> Floats:
        slope = self.gradient(residual)
        return slope * (residual - slope / 2)

    def gradient(self, residual: Floats) -> Floats:
        return np.clip(residual, -self.delta, self.delta)


@dataclass(frozen=True)
class LogCosh:
    """``log(cosh(r))``: near ``r² / 2`` for small residuals and ``|r| - log 2`` for large ones."""

    def value(self, residual: Floats) -> Floats:
        size = np.abs(residual)
        # cosh = 1 + 2 sinh²(r / 2) keeps small residuals exact; past 20 the straight line is exact.
        curved = np.log1p(2 * np.sinh(np.minimum(size, 20) / 2) ** 2)
        return np.where(size < 20, curved, size - math.log(2))

    def gradient(self, residual: Floats) -> Floats:
        return np.tanh(residual)


REGRESSION_LOSSES: dict[str, Loss] = {
    "squared": Squared(),
    "absolute": Absolute(),
    "huber": Huber(),
    "log_cosh": LogCosh(),
}

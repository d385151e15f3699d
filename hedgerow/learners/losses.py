"""Regression losses: functions of the residual (the prediction less the target), and deviances."""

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


@dataclass(frozen=True)
class Deviance:
    """For a target whose variance grows as its mean to a `power` from 1 to 2. Fitted with a log link.

    >>> Deviance(1).value(np.array([0.0, 2.0]), np.array([0.5, 2.0])).tolist()
    [1.0, 0.0]
    """

    power: float

    @property
    def needs(self) -> str:
        return "a target that is always above 0" if self.power == 2 else "a target that is never below 0"

    def allows(self, least_target: float) -> bool:
        return least_target > 0 if self.power == 2 else least_target >= 0

    @np.errstate(divide="ignore", invalid="ignore")
    def value(self, target: Floats, mean: Floats) -> Floats:
        """Each row's deviance, as scikit-learn defines it, for means above 0."""
        if self.power == 1:
            half = np.where(target > 0, target * np.log(target / mean), 0) - target + mean
        elif self.power == 2:
            half = np.log(mean / target) + target / mean - 1
        else:
            one, two = 1 - self.power, 2 - self.power
            half = target**two / (one * two) - target * mean**one / one + mean**two / two
        return np.asarray(2 * np.maximum(half, 0))

    def derivatives(self, target: Floats, mean: Floats) -> tuple[Floats, Floats]:
        """The slope of half the deviance in the mean's logarithm, and its expected curvature."""
        scale = mean ** (1 - self.power)
        return (mean - target) * scale, mean * scale


DEVIANCES: dict[str, Deviance] = {"poisson": Deviance(1), "gamma": Deviance(2), "tweedie": Deviance(1.5)}
LOSS_NAMES = (*REGRESSION_LOSSES, *DEVIANCES)

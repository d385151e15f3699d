"""A scorecard: a few bins in a few columns, each worth its weight of evidence times one coefficient."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from hedgerow.learners.additive.model import AdditiveModel, Curve
from hedgerow.learners.interface import Floats
from hedgerow.learners.linear.model import nested

FEWEST_ROWS = 10
"""A category with fewer is pooled with the other rare ones, and a bin with fewer gives no evidence."""


@dataclass(frozen=True)
class Evidence:
    """The weight of each class in each bin.

    >>> evidence = Evidence(negatives=(80.0, 20.0), positives=(10.0, 10.0))
    >>> evidence.woe.round(3).tolist(), round(evidence.information_value, 3)
    ([0.47, -0.916], 0.416)
    """

    negatives: tuple[float, ...]
    positives: tuple[float, ...]

    @property
    def rows(self) -> Floats:
        return np.asarray(np.add(self.negatives, self.positives))

    @property
    def woe(self) -> Floats:
        """The weight of evidence, ``ln(share of the negatives / share of the positives)``.

        A bin that lacks a class gets half a row more of each.
        """
        counts = np.array([self.negatives, self.positives])
        shares = (counts + 0.5 * (counts.min(axis=0) == 0)) / np.maximum(counts.sum(axis=1), 1e-9)[:, None]
        return np.where(counts.sum(axis=0) < FEWEST_ROWS, 0.0, np.log(shares[0] / shares[1]))

    @property
    def information_value(self) -> float:
        negatives, positives = np.array(self.negatives), np.array(self.positives)
        return float((negatives / negatives.sum() - positives / positives.sum()) @ self.woe)


@dataclass(frozen=True)
class ScorecardSettings:
    max_bins: int = 6
    """In a column, apart from the bin of missing values."""
    max_columns: int = 12
    min_share: float = 0.03
    """The least share of the rows in a bin."""


@dataclass(frozen=True)
class Scorecard(AdditiveModel):
    evidence: tuple[Evidence, ...]
    """For each curve."""
    step: float = -0.01
    origin: float = 0.0
    """A total of points stands for the score ``origin + step * points``."""
    is_whole: bool = False
    """Whether the effects have been rounded to whole points."""

    @property
    def start(self) -> int:
        return round((self.intercept[0] - self.origin) / self.step)

    def points(self, curve: Curve) -> list[int]:
        return [round(effect / self.step) for (effect,) in curve.effects]

    def in_points(self, step: float, origin: float) -> Self:
        card = replace(self, step=step, origin=origin, is_whole=True)
        curves = tuple(
            replace(curve, effects=tuple((step * points + 0.0,) for points in card.points(curve)))
            for curve in self.curves
        )
        return replace(card, intercept=(origin + step * card.start,), curves=curves)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        card = super().from_json(stored)
        return replace(card, evidence=tuple(Evidence(**one) for one in nested(tuple, stored["evidence"])))

"""A scorecard: a few bins in a few columns, each worth its weight of evidence times one coefficient."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

import numpy as np

from hedgerow.learners.additive.binning import ColumnBinner, Evidence
from hedgerow.learners.additive.model import AdditiveModel, Curve
from hedgerow.learners.additive.selection import fit_logistic, forward
from hedgerow.learners.additive.settings import ScorecardSettings
from hedgerow.learners.interface import Examples, Floats
from hedgerow.learners.linear.model import nested
from hedgerow.learners.linear.search import one_blas_thread
from hedgerow.learners.trees.search import strongest_columns

_MOST_BINNED = 60
"""Of a wider table, only the columns that split it best are binned."""
_CHOOSING_ROWS, _CHOOSING_RARER = 40_000, 4_000
"""Bins and columns are chosen on a sample of this many rows, or more to hold this many of the rarer class."""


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


def fit_scorecards(
    examples: Examples, candidates: Sequence[ScorecardSettings], seed: int
) -> Iterator[Scorecard]:
    """A scorecard for each candidate. They share the trees, and the order in which columns join."""
    rows = examples if examples.weight.all() else examples.take(examples.weight > 0)
    if not 0 < rows.target.mean() < 1:
        only = Scorecard("logit", (math.copysign(math.log1p(2 * len(rows)), rows.target[0] - 0.5),), (), ())
        yield from [only] * len(candidates)
        return
    size = max(_CHOOSING_ROWS, round(_CHOOSING_RARER / min(rows.target.mean(), 1 - rows.target.mean())))
    choosing = rows.take(np.sort(np.random.default_rng(seed).permutation(len(rows))[:size]))
    columns, most = range(len(rows.columns)), max(settings.max_columns for settings in candidates)
    shortlist = strongest_columns(choosing, _MOST_BINNED).tolist() if len(columns) > _MOST_BINNED else columns

    @cache
    def binners(min_share: float) -> list[ColumnBinner]:
        return [ColumnBinner(choosing, column, min_share) for column in shortlist]

    @cache
    def ranked(min_share: float, max_bins: int) -> list[tuple[Curve, Evidence]]:
        risks = _risks([binner.binned(max_bins, choosing) for binner in binners(min_share)], choosing)
        with one_blas_thread():
            chosen = forward(risks, choosing.target, choosing.weight, most)
        return [binners(min_share)[at].binned(max_bins, rows) for at in chosen]

    for settings in candidates:
        binned = ranked(settings.min_share, settings.max_bins)[: settings.max_columns]
        with one_blas_thread():
            card = _weighed(binned, rows)
        yield card


def _risks(binned: Sequence[tuple[Curve, Evidence]], rows: Examples) -> Floats:
    """Rows by columns: minus the weight of evidence, so that a sound coefficient is above 0."""
    risks = np.empty((len(rows), len(binned)), order="F")
    for place, (curve, _) in enumerate(binned):
        risks[:, place] = -curve.table[curve.bins(rows.values[:, curve.column]), 0]
    return risks


def _weighed(binned: list[tuple[Curve, Evidence]], rows: Examples) -> Scorecard:
    point = fit_logistic(_risks(binned, rows), rows.target, rows.weight)
    # The columns were chosen on a sample, and all rows may turn a sign.
    if (point[1:] <= 0).any():
        return _weighed([one for at, one in enumerate(binned) if at != point[1:].argmin()], rows)
    curves = tuple(
        replace(curve, effects=tuple(map(tuple, ((-coefficient * curve.table).round(9) + 0.0).tolist())))
        for (curve, _), coefficient in zip(binned, point[1:], strict=True)
    )
    return Scorecard("logit", (round(float(point[0]), 9),), curves, tuple(evidence for _, evidence in binned))

"""Fitting a scorecard: columns join one at a time, and a logistic regression weighs their evidence."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from scipy.special import expit

from hedgerow.learners.additive.binning import ColumnBinner
from hedgerow.learners.additive.model import Curve
from hedgerow.learners.additive.scorecard import Evidence, Scorecard, ScorecardSettings
from hedgerow.learners.interface import Examples, Floats
from hedgerow.learners.linear.search import one_blas_thread
from hedgerow.learners.trees.search import strongest_columns

_MOST_BINNED = 60
"""Of a wider table, only the columns that split it best are binned."""
_CHOOSING_ROWS, _CHOOSING_RARER = 40_000, 4_000
"""Bins and columns are chosen on a sample of this many rows, or more to hold this many of the rarer class."""

_PENALTY = 6.0
"""On the squared coefficients: the evidence was measured on the same rows, and so overstates itself."""
_LEAST_GAIN = 2.0
"""A column must lower the deviance by this much: Akaike's criterion."""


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
    declared = [column for column in columns if rows.columns[column].has_bins]
    shortlist = list(dict.fromkeys([*declared, *shortlist]))

    @cache
    def binners(min_share: float) -> list[ColumnBinner]:
        return [ColumnBinner(choosing, column, min_share) for column in shortlist]

    @cache
    def ranked(min_share: float, max_bins: int) -> list[tuple[Curve, Evidence]]:
        risks = _risks([binner.binned(max_bins, choosing) for binner in binners(min_share)], choosing)
        with one_blas_thread():
            chosen = forward(risks, choosing.target, choosing.weight, most, len(declared))
        return [binners(min_share)[at].binned(max_bins, rows) for at in chosen]

    for settings in candidates:
        binned = ranked(settings.min_share, settings.max_bins)[: max(settings.max_columns, len(declared))]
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
    # The columns were chosen on a sample, and all rows may turn a sign. Declared bins stay, with no points.
    if turned := [at for at, (curve, _) in enumerate(binned) if point[at + 1] <= 0 and curve.table.any()]:
        worst = min(turned, key=lambda at: point[at + 1])
        curve, evidence = binned[worst]
        stays = [(_scaled(curve, 0), evidence)] if rows.columns[curve.column].has_bins else []
        return _weighed([*binned[:worst], *binned[worst + 1 :], *stays], rows)
    curves = tuple(_scaled(curve, -factor) for (curve, _), factor in zip(binned, point[1:], strict=True))
    return Scorecard("logit", (round(float(point[0]), 9),), curves, tuple(evidence for _, evidence in binned))


def _scaled(curve: Curve, factor: float) -> Curve:
    return replace(curve, effects=tuple(map(tuple, ((factor * curve.table).round(9) + 0.0).tolist())))


def forward(risks: Floats, target: Floats, weight: Floats, most: int, given: int = 0) -> list[int]:
    """Columns in the order that they join, each the one that adds most. `risks` is rows by columns.

    The first `given` are there from the start, and keep no other out, whatever becomes of their signs.
    """
    chosen, left = list(range(given)), list(range(given, risks.shape[1]))
    point = fit_logistic(risks[:, chosen], target, weight)
    while left and len(chosen) < most:
        design = np.column_stack([np.ones(len(risks)), risks[:, chosen]])
        chance = expit(design @ point)
        bend = weight * chance * (1 - chance)
        # The score test, which needs no fit for each column that is left.
        bent = design.T * bend
        shared = bent @ risks
        known = np.linalg.solve(bent @ design + np.eye(len(point)) * 1e-6, shared)
        variance = np.einsum("i,ij,ij->j", bend, risks, risks) - (shared * known).sum(axis=0) + _PENALTY
        # Less the part that the penalty leaves unfitted in the columns already chosen.
        residual = weight * (target - chance)
        pull = residual @ risks - (residual @ design) @ known
        gains = (np.maximum(pull, 0) ** 2 / variance)[left]
        if gains.max() < _LEAST_GAIN and (chosen or not gains.max()):
            break
        best = left.pop(int(gains.argmax()))
        trial = fit_logistic(risks[:, [*chosen, best]], target, weight, np.append(point, 0))
        if (trial[1 + given :] > 0).all():
            chosen.append(best)
            point = trial
    return chosen


def fit_logistic(
    risks: Floats, target: Floats, weight: Floats, start: Floats | None = None, usual: float = 0.0
) -> Floats:
    """The intercept and the coefficients, by Newton's method. The penalty draws towards `usual`."""
    design = np.column_stack([np.ones(len(risks)), risks])
    penalty = np.append(1e-6, np.full(risks.shape[1], _PENALTY))
    point = np.zeros(len(penalty)) if start is None else start
    for _ in range(50):
        chance = expit(design @ point)
        curvature = (design.T * (weight * chance * (1 - chance))) @ design + np.diag(penalty)
        step = np.linalg.solve(curvature, (weight * (target - chance)) @ design - penalty * (point - usual))
        largest = np.abs(step).max()
        point = point + step / max(largest, 1)
        if largest < 1e-4:
            break
    return point

"""Logistic regression on weights of evidence, with few columns and no coefficient of the wrong sign."""

import numpy as np
from scipy.special import expit

from hedgerow.learners.interface import Floats

_PENALTY = 6.0
"""On the squared coefficients: the evidence was measured on the same rows, and so overstates itself."""
_LEAST_GAIN = 2.0
"""A column must lower the deviance by this much: Akaike's criterion."""


def forward(risks: Floats, target: Floats, weight: Floats, most: int) -> list[int]:
    """Columns in the order that they join, each the one that adds most. `risks` is rows by columns."""
    chosen: list[int] = []
    left = list(range(risks.shape[1]))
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
        if (trial[1:] > 0).all():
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

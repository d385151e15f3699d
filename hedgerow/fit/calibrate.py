"""The calibration that suits some held-out predictions."""

import numpy as np

from hedgerow.evaluation.scored import Scored
from hedgerow.learners.interface import Floats
from hedgerow.learners.links import LINKS
from hedgerow.model.output_stage import LEAST_CHANCE, Calibration

_LEAST_SLOPE = 0.01
_PULL = 1.0
"""Towards no change, in rows' worth: it settles a class that is absent, or perfectly separated."""


def fit_calibration(held_out: Scored) -> Calibration:
    return _of_classes(held_out) if held_out.n_classes else _of_number(held_out)


def _of_classes(held_out: Scored) -> Calibration:
    """By log loss. For two classes this is beta calibration."""
    from scipy.optimize import minimize

    count, weight = held_out.n_classes, held_out.weight[:, None]
    logs = np.log(np.maximum(held_out.predicted, LEAST_CHANCE))
    actual = held_out.target[:, None] == np.arange(count)
    unchanged = np.repeat([1.0, 0.0], count)

    def loss_and_gradient(point: Floats) -> tuple[float, Floats]:
        chances = LINKS["softmax"].outputs(logs * point[:count] + point[count:])
        surprise = -np.sum(held_out.weight * np.log(np.maximum(chances[actual], 1e-300)))
        errors, moved = weight * (chances - actual), point - unchanged
        gradient = np.concatenate([(errors * logs).sum(axis=0), errors.sum(axis=0)]) + _PULL * moved
        return (surprise + _PULL * np.sum(moved**2) / 2) / len(logs), gradient / len(logs)

    bounds = [(_LEAST_SLOPE, None)] * count + [(None, None)] * count
    best = minimize(loss_and_gradient, unchanged, jac=True, method="L-BFGS-B", bounds=bounds).x
    return Calibration(slopes=best[:count].tolist(), shifts=best[count:].tolist())


def _of_number(held_out: Scored) -> Calibration:
    """The least-squares line; or one ratio, where a shift would ignore exposure or lead below 0."""
    predicted, target, weight = held_out.predicted[:, 0], held_out.target, held_out.weight
    centre, mean = np.average(predicted, weights=weight), np.average(target, weights=weight)
    variance = np.average((predicted - centre) ** 2, weights=weight)
    covariance = np.average((predicted - centre) * (target - mean), weights=weight)
    slope = max(covariance / variance, _LEAST_SLOPE) if variance > 0 else 1.0
    shift = float(mean - slope * centre)
    sinks = min(predicted.min(), mean) > 0 and target.min() >= 0 and slope * predicted.min() / 2 + shift < 0
    if sinks or held_out.exposure is not None:
        slope, shift = max(mean / centre, _LEAST_SLOPE) if centre else 1.0, 0.0
    return Calibration(slopes=(slope,), shifts=(shift,))

"""What a lone readable model needs before people read it: only its own columns, and round numbers."""

import math
from dataclasses import replace

import numpy as np

from hedgerow.evaluation.scored import Scored
from hedgerow.learners.additive.scorecard import Scorecard
from hedgerow.learners.additive.scorecard_fit import fit_logistic
from hedgerow.learners.interface import Floats
from hedgerow.learners.linear.model import LinearModel
from hedgerow.model.fitted import FittedModel
from hedgerow.model.output_stage import LEAST_CHANCE, Calibration, PointScale
from hedgerow.schemas.spec import Points

_LEAST_SLOPE = 0.01
_CHECKED_ROWS = 5_000
_UNSEEN_CHANGE = 2e-4
"""In standard deviations of the predictions."""


def lone_scorecard(model: FittedModel) -> Scorecard | None:
    predictor = model.lone and model.lone.predictor
    return predictor if isinstance(predictor, Scorecard) else None


def narrowed(model: FittedModel) -> FittedModel:
    """A scorecard asks for no column that it gives no points for."""
    card = lone_scorecard(model)
    if card is None or not card.curves:
        return model
    card, used = card.narrowed()
    features = tuple(model.features[place] for place in used)
    return replace(model, features=features, members=(replace(model.members[0], predictor=card),))


def with_points(model: FittedModel, asked: Points | None) -> FittedModel:
    """A scorecard is itself rounded, so that its table, its points and its probabilities agree exactly."""
    card = lone_scorecard(model)
    if asked is None and card is None:
        return model
    scale = PointScale(**dict(asked or Points()), favours_positive=model.problem.favours_positive)
    model = replace(model, output=model.output.model_copy(update={"points": scale}))
    if card is None:
        return model
    # A scorecard's calibration is a straight line in the log-odds, which the points take up.
    line = model.output.calibration
    slope, shift = (line.slopes[1], line.shifts[1] - line.shifts[0]) if line else (1.0, 0.0)
    card = card.in_points(-1 / scale.factor / slope, (scale.offset / scale.factor - shift) / slope)
    return replace(model, members=(replace(model.members[0], predictor=card),))


def straight_calibration(held_out: Scored) -> Calibration:
    """Platt's: a line in the log-odds, under which points still add up."""
    logs = np.log(np.maximum(held_out.predicted, LEAST_CHANCE))
    shift, slope = fit_logistic(np.diff(logs), held_out.target, held_out.weight, usual=1.0).tolist()
    return Calibration(slopes=(max(slope, _LEAST_SLOPE),) * 2, shifts=(0.0, shift))


def with_short_numbers(model: FittedModel, values: Floats) -> FittedModel:
    """A lone linear model, rounded as far as leaves its predictions alone. What is printed is then exact."""
    linear = model.lone and model.lone.predictor
    if not isinstance(linear, LinearModel):
        return model
    rows = values[:: math.ceil(len(values) / _CHECKED_ROWS)]
    exact = linear.predict(rows)
    for digits in range(4, 10):
        short = linear.rounded(digits)
        if np.abs(short.predict(rows) - exact).max() <= _UNSEEN_CHANGE * exact.std(axis=0).max():
            return replace(model, members=(replace(model.members[0], predictor=short),))
    return model

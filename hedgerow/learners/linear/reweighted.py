"""Linear models with a log link, by reweighted least squares: each round solves a weighted squared loss."""

import numpy as np

from hedgerow.learners.descent import Descent, descend
from hedgerow.learners.interface import Flags, Floats
from hedgerow.learners.linear.design import Design
from hedgerow.learners.linear.objective import LinearObjective, Regression
from hedgerow.learners.losses import Deviance, Squared
from hedgerow.learners.schedules import build_schedule

_MOST_ROUNDS = 50
_SETTLED = 1e-10
"""The share of the loss that a round must gain."""
_EPOCHS = 25
"""Of descent in each round, where the table is too wide for the normal equation."""


def fit_log_link(design: Design, deviance: Deviance, l2: float, needed: Flags) -> Descent:
    """Minimises half the mean deviance, plus ``l2 / 2`` times the squared coefficients."""

    def measure(point: Floats) -> tuple[float, Floats]:
        scores = np.concatenate([block.scores(point[None, None])[0, 0] for block in design.blocks()])
        losses = deviance.value(design.target, np.exp(scores.clip(-100, 100)))
        return float(losses @ design.weight + l2 * point[1:] @ point[1:]) / 2, scores

    point = np.zeros(design.width)
    loss, scores = measure(point)
    for _ in range(_MOST_ROUNDS):
        slope, bend = deviance.derivatives(design.target, np.exp(scores.clip(-25, 25)))
        weight = design.weight * bend
        local = design.reweighted(weight, scores - slope / bend)
        objective = LinearObjective(local, Regression(Squared()), [l2 / weight.sum()], 1, needed, exact=True)
        step = _least_squares(objective, point, is_exact=design.core == design.width) - point
        for halvings in range(30):
            moved = point + step / 2**halvings
            after, moved_scores = measure(moved)
            if after <= loss:
                break
        else:
            break
        gain, point, loss, scores = loss - after, moved, after, moved_scores
        if gain <= _SETTLED * loss:
            break
    return Descent(point, "ok", [], [])


def _least_squares(objective: LinearObjective, start: Floats, is_exact: bool) -> Floats:
    if not is_exact:
        schedule = build_schedule("constant", 1.0, _EPOCHS)
        return descend(objective, start, [schedule], _EPOCHS, momentum=True)[0].point
    which, points = np.arange(1), start[None]
    return np.asarray(objective.step(points, which, objective.evaluate(points, which, 0)[1], np.ones(1))[0])

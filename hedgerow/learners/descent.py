"""Gradient descent for several candidates at once, with a verdict on each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from hedgerow.learners.interface import Floats, Ints, Status
from hedgerow.learners.schedules import Schedule

_RUNAWAY = 1e12
"""A candidate stops once its loss is this many times what it began with."""
_SETTLED = 1e-13
"""A full-batch candidate stops once a step could gain no more than this share of its loss."""


class Objective(Protocol):
    """A function to minimise. `points` has a row for each of the candidates numbered in `which`."""

    @property
    def n_batches(self) -> int: ...

    def evaluate(self, points: Floats, which: Ints, batch: int) -> tuple[Floats, Floats]:
        """Each point's loss and gradient on one batch. Their means over the batches are the whole."""

    def step(self, points: Floats, which: Ints, gradients: Floats, rates: Floats) -> Floats:
        """Where each point moves to: at its plainest, ``point - rate * gradient``."""


@dataclass(frozen=True)
class Descent:
    """Where a candidate ended, and the rate in and the loss after each epoch. Every loss is finite."""

    point: Floats
    status: Status
    rates: list[float]
    losses: list[float]


@np.errstate(over="ignore", invalid="ignore")
def descend(
    objective: Objective, start: Floats, schedules: Sequence[Schedule], epochs: int, momentum: bool = False
) -> list[Descent]:
    """One candidate for each schedule, all from `start`. A schedule steps once an epoch.

    `momentum` is Nesterov's, begun again whenever it carries a candidate uphill; it is for full batches.
    """
    count, n_batches = len(schedules), objective.n_batches
    which = np.arange(count)
    points = landed = np.tile(start, (count, 1))
    ends, strides = points.copy(), np.zeros_like(points)
    first, gradients = objective.evaluate(points[:1], which[:1], 0)
    rest = sum(objective.evaluate(points[:1], which[:1], batch)[0] for batch in range(1, n_batches))
    first_loss = float((first + rest)[0]) / n_batches
    gradients = np.tile(gradients, (count, 1))
    rates: list[list[float]] = [[] for _ in schedules]
    losses: list[list[float]] = [[] for _ in schedules]
    latest, promised, run_up = np.zeros((3, count))
    running_away = np.zeros(count, dtype=bool)

    for epoch in range(epochs):
        now = np.array([s(epoch, told) for s, told in zip(schedules, losses, strict=True)])
        if len(which):
            rate = now[which]
            loss, promise = np.zeros((2, len(which)))
            for batch in range(n_batches):
                moved = objective.step(points, which, gradients, rate)
                promise += np.abs(np.vecdot(gradients, points - moved)) / n_batches
                if momentum and epoch < epochs - 1:
                    run = np.where(np.vecdot(gradients, strides[which]) > 0, 0, run_up[which])
                    strides[which], run_up[which] = moved - landed, run + 1
                    points = moved + (run / (run + 3))[:, None] * strides[which]
                else:
                    points = moved
                landed = moved
                batch_loss, gradients = objective.evaluate(points, which, (batch + 1) % n_batches)
                loss += batch_loss / n_batches
            ends[which], latest[which], promised[which] = landed, loss, promise
            running_away[which] = ~(loss <= _RUNAWAY * first_loss)
            settled = (n_batches == 1) & (promise < _SETTLED * rate * np.minimum(loss, 1))
            going = ~(settled | running_away[which])
            which, points, landed, gradients = which[going], points[going], landed[going], gradients[going]
        for candidate in np.flatnonzero(~running_away):
            rates[candidate].append(float(now[candidate]))
            losses[candidate].append(float(latest[candidate]))

    return [
        Descent(end, "diverged" if gone else _verdict([first_loss, *loss], promise, n_batches), rate, loss)
        for end, gone, promise, rate, loss in zip(ends, running_away, promised, rates, losses, strict=True)
    ]


def steps_to_settle(losses: Sequence[float], within: float) -> int:
    """After how many steps the loss stays within this share of its lowest.

    >>> steps_to_settle([2.0, 1.05, 1.2, 1.01, 1.0], within=0.1)
    4
    """
    above = np.flatnonzero(np.array(losses) > min(losses) * (1 + within) + 1e-12 * losses[0])
    return min(int(above[-1]) + 2, len(losses)) if len(above) else 1


def _verdict(losses: list[float], promised: float, n_batches: int) -> Status:
    """`promised` is the fall in loss that the gradient foretold for a step of the last epoch."""
    first, last, earlier = losses[0], losses[-1], losses[:-1]
    # The noise of small batches alone can promise up to twice the loss, at a rate that is quite sound.
    lively = promised > max((0.1 if n_batches == 1 else 2) * last, 1e-3 * first)
    if last > 2 * first or (lively and last > 1.001 * max(earlier)):
        return "diverged"
    return "oscillating" if lively and min(earlier) - last < 0.01 * promised else "ok"

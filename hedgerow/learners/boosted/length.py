"""How long a run of boosting really is, so that its schedule can be laid over that and no more."""

from collections.abc import Callable, Iterator
from statistics import fmean

from hedgerow.learners.boosted.settings import BoostedSettings
from hedgerow.learners.schedules import build_schedule, rates_of

_HASTE, _FASTEST = 2.0, 0.4
"""The pilot's rate, over the schedule's mean and at most."""
_REACH = 0.5
"""A pilot that still gains after this share of the total rate has shown that every round is needed."""
_MARGIN = 1.25
"""Shorter steps go further before they overfit."""
_LEAST_PATIENCE = 8
_FEWEST_ROUNDS = 20


def real_length(
    settings: BoostedSettings, pilot: Callable[[float], Iterator[float]], expected: int | None = None
) -> int:
    """The rounds whose rates add up to the total at which a quick run at a constant rate does best.

    `pilot` gives the held-out loss after each round at a rate. It is not run if some rounds are `expected`.
    """
    most = settings.rounds
    rates = rates_of(settings.schedule, settings.learning_rate, most)
    longer = build_schedule(settings.schedule, settings.learning_rate, 2 * most)
    if most <= _FEWEST_ROUNDS or all(rate == longer(step) for step, rate in enumerate(rates)):
        return most  # Its length changes none of its rates, and early stopping is enough.
    if expected:
        return min(most, max(_FEWEST_ROUNDS, expected))
    mean = fmean(rates)
    pace = max(mean, min(_HASTE * mean, _FASTEST))
    reach = max(1, round(_REACH * most * mean / pace))
    best, lowest = 0, float("inf")
    for step, loss in zip(range(1, reach + 1), pilot(pace), strict=False):
        if loss < lowest:
            best, lowest = step, loss
        elif step - best >= _LEAST_PATIENCE + best // 4:
            break
    if best > 0.9 * reach:
        return most
    return min(most, max(_FEWEST_ROUNDS, round(_MARGIN * best * pace / mean)))

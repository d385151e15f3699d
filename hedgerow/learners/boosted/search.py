"""Boosting under a schedule: with early stopping on held-out rows, or for a set number of rounds."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, tee
from statistics import fmean

import numpy as np

from hedgerow.errors import InputError
from hedgerow.learners.boosted.booster import Booster
from hedgerow.learners.boosted.model import BoostedModel
from hedgerow.learners.boosted.settings import BoostedSettings
from hedgerow.learners.interface import Attempt, Examples, Floats
from hedgerow.learners.schedules import build_schedule, rates_of

_IDLE_ROUNDS = 25
_AS_GOOD = 1.0025
"""A decaying schedule is kept to its end unless the loss there is this many times the lowest."""
_DIVERGED = 1e3
_WATCHED_ROWS = 50_000
"""The most held-out rows that are scored after each round."""

_HASTE, _FASTEST = 2.0, 0.4
"""The pilot's rate, over the schedule's mean and at most."""
_REACH = 0.5
"""A pilot that still gains after this share of the total rate has shown that every round is needed."""
MARGIN = 1.25
"""Shorter steps go further before they overfit."""
_PILOT_IDLE_ROUNDS = 8
_FEWEST_ROUNDS = 20


def try_boosted(
    settings: BoostedSettings,
    folds: Sequence[tuple[Examples, Examples]],
    sample: Floats,
    seed: int,
    threads: int,
    expected_rounds: int | None = None,
    is_rough: bool = False,
) -> tuple[Attempt, Iterator[BoostedModel]]:
    """One attempt on all folds' fitted and held-out rows, and each fold's model when it is asked for.

    The folds advance together and stop at one round, so that none is tuned to its own held-out rows.
    Held-out predictions come fold after fold, and `sample` is of the first fold.
    A rough attempt only ranks candidates: it has coarse bins, and no pilot.
    """
    stride = math.ceil(sum(len(held_out) for _, held_out in folds) / _WATCHED_ROWS)
    watched = [(fitted, held_out.take(np.arange(0, len(held_out), stride))) for fitted, held_out in folds]
    weight = sum(float(held_out.weight.sum()) for _, held_out in watched) or 1.0

    boosters = [Booster(*part, settings, seed, threads, is_rough) for part in watched]

    def advance(rate: float) -> float:
        for booster in boosters:
            booster.advance(rate)
        return sum(booster.held_out_loss() for booster in boosters) / weight

    def pilot(rate: float) -> Iterator[float]:
        for booster in boosters:
            booster.restart(rate)
        while True:
            yield advance(rate)

    length = settings.rounds if is_rough else _real_length(settings, pilot, expected_rounds)
    for booster in boosters:
        booster.restart(settings.learning_rate)
    schedule = build_schedule(settings.schedule, settings.learning_rate, length)
    rates: list[float] = []
    losses: list[float] = []
    best = 0
    for step in range(length):
        rates.append(schedule(step, losses))
        losses.append(advance(rates[-1]))
        if not losses[-1] < _DIVERGED * (1 + losses[0]):
            return Attempt("diverged", None, None, 0, rates[:-1], losses[:-1]), iter(())
        ends_well = step == length - 1 and rates[-1] < rates[best] and losses[-1] < _AS_GOOD * losses[best]
        if step == 0 or losses[-1] < losses[best] or ends_well:
            best = step
            iterations = [booster.iterations for booster in boosters]
            predicted = [booster.held_out_predictions() for booster in boosters]
        elif length == settings.rounds and step - best >= _IDLE_ROUNDS + best // 5:
            break
    models: Iterator[BoostedModel] = map(Booster.model, boosters, iterations)
    if stride > 1:
        models, scoring = tee(models)
        predicted = [
            model.predict(held_out.values) for model, (_, held_out) in zip(scoring, folds, strict=True)
        ]
    first = next(models)
    pooled, size = np.concatenate(predicted), len(first.leaves)
    return Attempt("ok", pooled, first.predict(sample), size, rates, losses, best + 1), chain([first], models)


def fit_boosted(
    examples: Examples, settings: BoostedSettings, seed: int, threads: int, rates: Sequence[float] = ()
) -> BoostedModel:
    """One round at each of `rates`. Default: every round of the schedule."""
    schedule = build_schedule(settings.schedule, settings.learning_rate, settings.rounds)
    booster = Booster(examples, None, settings, seed, threads)
    for rate in rates or map(schedule, range(settings.rounds)):
        booster.advance(rate)
    model = booster.model(booster.iterations)
    if not np.abs(model.leaves).max(initial=0) < _DIVERGED * (1 + np.ptp(examples.target)):
        raise InputError(f"Boosting diverged at learning_rate {settings.learning_rate:g}. Try a lower rate.")
    return model


def _real_length(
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
        elif step - best >= _PILOT_IDLE_ROUNDS + best // 4:
            break
    if best > 0.9 * reach:
        return most
    return min(most, max(_FEWEST_ROUNDS, round(MARGIN * best * pace / mean)))

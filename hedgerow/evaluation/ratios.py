"""Ratios of weighted sums with their 95% intervals, allowing for rows that belong together."""

import math

import numpy as np
import pandas as pd

from hedgerow.evaluation.intervals import student
from hedgerow.evaluation.scored import MIN_UNITS, Scored
from hedgerow.learners.interface import Flags, Floats
from hedgerow.schemas.evaluation import Figure


def by_unit(scored: Scored, amounts: Floats | Flags) -> Floats:
    """Each unit's weighted sum."""
    return np.bincount(pd.factorize(scored.units)[0], scored.weight * amounts).astype(np.float64)


def ratio(scored: Scored, above: Floats | Flags, below: Floats | Flags | None = None) -> Figure:
    """One sum over another; without `below`, a mean. If no amount is negative, nor is an end."""
    tops, bottoms = by_unit(scored, above), by_unit(scored, np.ones(len(scored)) if below is None else below)
    if not bottoms.sum():
        return Figure(reason="No row counts towards it.")
    value, units = float(tops.sum() / bottoms.sum()), int(np.count_nonzero(bottoms))
    if units < MIN_UNITS:
        return Figure(value=value, reason=f"No interval: it takes at least {MIN_UNITS} {scored.unit}s.")
    error = math.sqrt(np.sum((tops - value * bottoms) ** 2) * units / (units - 1)) / abs(bottoms.sum())
    if above.dtype == np.bool_ and (below is None or below.dtype == np.bool_):
        weight = scored.weight if below is None else scored.weight * below
        return _share(value, error, weight if 0 < value < 1 else bottoms, student(units - 1))
    reach = student(units - 1) * error
    if not reach:
        return Figure(value=value, reason="No interval: the figure is the same in every row.")
    if value > 0 and above.min() >= 0:
        return Figure(value=value, low=value * math.exp(-reach / value), high=value * math.exp(reach / value))
    return Figure(value=value, low=value - reach, high=value + reach)


def quotient(above: Figure, below: Figure) -> Figure:
    """Of two independent shares, by the method of variance estimates recovery (Donner and Zou).

    >>> quotient(Figure(value=0.2, low=0.1, high=0.4), Figure(value=0.5, low=0.5, high=0.5)).high
    0.8
    """
    if above.value is None or not below.value:
        return Figure(reason="There is nothing to divide by.")
    if above.low is None or above.high is None or not below.low or below.high is None:
        return Figure(value=above.value / below.value, reason=above.reason or below.reason)
    a, b, value = above.value, below.value, above.value / below.value
    if not a:
        return Figure(value=0, low=0, high=above.high / below.low)
    down = math.hypot(math.log(a / above.low), math.log(below.high / b))
    up = math.hypot(math.log(above.high / a), math.log(b / below.low))
    return Figure(value=value, low=value * math.exp(-down), high=value * math.exp(up))


def _share(value: float, error: float, weight: Floats, multiplier: float) -> Figure:
    """Wilson's interval, for as many trials as the error implies, but no more than the weights are worth."""
    trials = weight.sum() ** 2 / np.sum(weight**2)
    if error > 0 and 0 < value < 1:
        trials = min(trials, value * (1 - value) / error**2)
    pull = multiplier**2 / trials
    centre, reach = value + pull / 2, math.sqrt(max(pull * value * (1 - value), 0) + pull**2 / 4)
    low, high = (centre - reach) / (1 + pull), (centre + reach) / (1 + pull)
    return Figure(value=value, low=min(max(low, 0), value), high=max(min(high, 1), value))

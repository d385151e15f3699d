"""Rows as a learner should see them when the model follows time: its features, weights and trend."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from hedgerow.evaluation.periods import periods_of
from hedgerow.learners.interface import Examples
from hedgerow.model.examples import learn_examples
from hedgerow.model.features import Cycle, Drifting, Elapsed, Feature, time_as_number
from hedgerow.model.trend import Trend
from hedgerow.schemas.following import Following
from hedgerow.schemas.problem import Problem
from hedgerow.search.trend_fit import TrendFit

_STRETCHES = 4
_YEARS_FOR_SEASONS = 1.9
"""A season that was seen once cannot be told from a trend."""


class Taught(NamedTuple):
    features: tuple[Feature, ...]
    examples: Examples
    """Less the trend."""
    trend: Trend | None = None


def teach(rows: pd.DataFrame, problem: Problem, following: Following, seed: int) -> Taught:
    features, examples = learn_examples(rows, problem, seed, time_features(rows, problem, following))
    examples = favouring_recent(examples, rows, problem, following.half_life)
    if not (following.scale and can_bear_trend(features, examples, following.scale)):
        return Taught(features, examples)
    trend = TrendFit(features, examples, following.scale).trend(following.paths)
    return Taught(features, less_trend(examples, trend), trend)


def time_features(rows: pd.DataFrame, problem: Problem, following: Following) -> list[Feature]:
    if not (problem.time and (following.elapsed or following.seasons)):
        return []
    clock, features = Elapsed.of(rows[problem.time]), list[Feature]()
    if following.seasons and clock.is_date and all(one.name != problem.time for one in problem.inputs):
        # Monthly dates fall on every weekday, and it means nothing.
        steps = np.diff(np.unique(time_as_number(rows[problem.time])))
        is_daily = len(steps) > 0 and np.median(steps) < 7
        is_long = clock.last - clock.first >= _YEARS_FOR_SEASONS * 365
        parts = {"weekday": is_daily, "hour": is_daily, "month": is_long, "date": is_daily and is_long}
        features += Cycle.among(rows[problem.time], [part for part, is_seen in parts.items() if is_seen])
    if not (following.elapsed and clock.last > clock.first):
        return features
    centres = (
        rows[[one.name for one in problem.inputs if one.name in following.drifting]]
        .astype("float64")
        .mean()
        .fillna(0)
    )
    return [
        *features,
        clock,
        *(Drifting(source=str(name), centre=mean, clock=clock) for name, mean in centres.items()),
    ]


def can_bear_trend(features: Sequence[Feature], examples: Examples, scale: str) -> bool:
    has_time = any(isinstance(feature, Elapsed) for feature in features)
    return has_time and (scale == "plain" or bool(examples.target @ examples.weight > 0))


def favouring_recent(
    examples: Examples, rows: pd.DataFrame, problem: Problem, half_life: float | None
) -> Examples:
    if half_life is None or problem.time is None:
        return examples
    times = time_as_number(rows[problem.time])
    weight = examples.weight * 0.5 ** ((times.max() - times) / (half_life * (np.ptp(times) or 1)))
    return replace(examples, weight=weight / (float(weight.mean()) or 1.0))


def levelled(held_out: Examples, trend: Trend | None, times: pd.Series) -> Examples:
    """Less the trend, and less what it missed of each stretch's level.

    That miss is the same for every candidate, and would otherwise decide when to stop and what to blend.
    """
    rest = less_trend(held_out, trend)
    if trend is None:
        return rest
    target = rest.target.copy()
    for block in periods_of(times, _STRETCHES):
        level = float(rest.target[block] @ rest.weight[block]) / (float(rest.weight[block].sum()) or 1.0)
        target[block] = target[block] - level if trend.scale == "plain" else target[block] / (level or 1.0)
    return replace(rest, target=target)


def less_trend(examples: Examples, trend: Trend | None) -> Examples:
    """On the log scale a trend is one more exposure, and the members learn the ratio to it."""
    if trend is None or not len(examples):
        return examples
    base = trend.base(examples.values)
    if trend.scale == "plain":
        return replace(examples, target=examples.target - base, shift=base)
    weight = examples.weight * base
    return replace(
        examples,
        target=examples.target / base,
        weight=weight / (float(weight.mean()) or 1.0),
        exposure=base if examples.exposure is None else base * examples.exposure,
    )

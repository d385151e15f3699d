"""How a model follows time, in plain text."""

from collections.abc import Iterator
from datetime import datetime, timedelta

import numpy as np

from hedgerow.model.features import Cycle, Drifting, Elapsed, Feature
from hedgerow.model.fitted import FittedModel
from hedgerow.model.trend import Slope, Trend
from hedgerow.schemas.following import Following
from hedgerow.text import listed, quoted, quoted_list, spell_length, spell_number

_YEAR = 365.25
_CYCLES = {"date": "day of the year"}


def clock_of(model: FittedModel) -> Elapsed | None:
    return next((feature for feature in model.features if isinstance(feature, Elapsed)), None)


def _is_a_season(feature: Feature, model: FittedModel) -> bool:
    return isinstance(feature, Cycle) and feature.source == model.problem.time


def describe_following(model: FittedModel, following: Following) -> str:
    """One sentence, or nothing for a model that takes no notice of time."""
    clock = clock_of(model)
    cycles = [_CYCLES.get(one.kind, one.kind) for one in model.features if _is_a_season(one, model)]
    ways = {
        f"follows a trend of {_growth(model.trend, clock)}"
        if model.trend and clock
        else "reads the time": clock,
        f"lets the effect of {quoted_list(following.drifting)} change with it": clock and following.drifting,
        f"knows the calendar ({', '.join(cycles)})": following.seasons and cycles,
        "gives recent rows more weight": following.half_life,
    }
    return f"It {listed(said)}." if (said := [way for way, holds in ways.items() if holds]) else ""


def describe_time(model: FittedModel, briefly: bool = True) -> Iterator[str]:
    if any(feature.kind == "date" for feature in model.features):
        yield "A day of the year counts as its month times 100 plus its day, so 25 December is 1225."
    if (clock := clock_of(model)) is None:
        return
    length, first, last = clock.last - clock.first, _spelled(clock.first, clock), _spelled(clock.last, clock)
    unit = " Dates count as days since 1970-01-01." if clock.is_date else ""
    yield (
        f"It learned from {quoted(clock.source)} {first} to {last}. An earlier time counts as the first, and "
        f"a blank as the last. One that lies x past the last counts as x / (1 + x / {length:.10g}) past it, "
        f"so that no trend runs wild.{unit}"
    )
    for one in model.features:
        if isinstance(one, Drifting):
            factors = f"({one.source} - {one.centre:.10g}) * ({clock.source} - {one.middle:.10g})"
            yield f"{_name(one)} is {factors} / {length:.10g}."
    if trend := model.trend:
        own = (
            ""
            if trend.path.key is None
            else f", with its own for each {_name(model.features[trend.path.key])}"
        )
        yield (
            f"A trend gives the level through time{own}. It ends at {_growth(trend, clock)}. The rest of "
            f"the model {'multiplies' if trend.scale == 'log' else 'adds to'} the trend."
        )
        terms = trend.terms if briefly else ()
        for term in terms:
            if isinstance(term, Slope):
                name = ("the logarithm of " if term.is_logged else "") + _name(model.features[term.feature])
                moved = "Its logarithm" if trend.scale == "log" else "It"
                yield f"  {moved} moves by {term.slope:+.4g} for each unit of {name}."
        if levels := [_name(model.features[one.feature]) for one in terms if not isinstance(one, Slope)]:
            yield f"  It has a level for each {listed(levels)}."


def describe_exactly(model: FittedModel) -> Iterator[str]:
    """The same with all of the trend's figures, from which it can be worked out by hand."""
    yield from describe_time(model, briefly=False)
    if (trend := model.trend) is None:
        return
    path = trend.path
    yield (
        f"{'Its logarithm' if trend.scale == 'log' else 'It'} is the sum of these. First, a line through "
        f"levels that start at time {path.first:.10g} and lie {path.step:.10g} apart:"
    )
    keys = [] if path.key is None else [quoted(name) for name in model.features[path.key].categories or ()]
    for key, levels, growth in zip(
        [*keys, "any other" if keys else "all rows"], path.levels, path.growth, strict=True
    ):
        yield f"  {key}: {', '.join(f'{one:.10g}' for one in levels)}, and then {growth:+.10g} for each unit"
    for term in trend.terms:
        feature = model.features[term.feature]
        if isinstance(term, Slope):
            value = f"{_name(feature)}, held within {term.low:.10g} and {term.high:.10g}"
            value = f"the logarithm of {value}" if term.is_logged else value
            yield f"{term.slope:.10g} * ({value}, less {term.centre:.10g}), or 0 if it is missing"
        else:
            names = map(quoted, feature.categories) if feature.categories else range(len(term.effects))
            effects = (
                f"{name} {effect:+.10g}" for name, effect in zip(names, term.effects, strict=True) if effect
            )
            yield f"By {_name(feature)}: {', '.join(effects)}, and otherwise 0"


def describe_reach(clock: Elapsed, latest: float) -> Iterator[str]:
    """How far past what it learned from the model is being asked to go."""
    if (ahead := latest - clock.last) <= 0:
        return
    kept = 1 / (1 + ahead / (clock.last - clock.first))
    damping = (
        f" Any trend is damped there, to {kept:.0%} of its course: retrain on newer rows."
        if kept < 0.8
        else ""
    )
    far, last = spell_length(ahead, "day" if clock.is_date else "period"), _spelled(clock.last, clock)
    yield f"The latest row lies {far} past {last}, where the rows that the model learned from end.{damping}"


def _growth(trend: Trend, clock: Elapsed) -> str:
    is_short = clock.last - clock.first < _YEAR
    unit, size = ("period", 1.0) if not clock.is_date else ("week", 7.0) if is_short else ("year", _YEAR)
    growth = trend.path.growth[-1] * size
    amount = (
        f"{np.expm1(growth):+.1%}" if trend.scale == "log" else "+" * (growth >= 0) + spell_number(growth)
    )
    return f"{amount} a {unit}"


def _spelled(time: float, clock: Elapsed) -> str:
    return f"{datetime(1970, 1, 1) + timedelta(days=time):%Y-%m-%d}" if clock.is_date else f"{time:.10g}"


def _name(feature: Feature) -> str:
    return quoted(feature.column.name)

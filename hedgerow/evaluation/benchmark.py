"""The model against the score or forecast in use today. Only fitted rows say how that one is read."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from hedgerow.errors import InputError
from hedgerow.evaluation.intervals import paired_difference
from hedgerow.evaluation.policy import group_of, passes
from hedgerow.evaluation.scored import Scored, figure_of
from hedgerow.learners.additive.scorecard_fit import fit_logistic
from hedgerow.learners.interface import Flags, Floats
from hedgerow.learners.metrics import METRICS, Metric
from hedgerow.model.examples import targets, weights
from hedgerow.model.features import category_codes
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.decisions import Comparison, Reading, Swaps
from hedgerow.schemas.evaluation import Benchmark, Figure
from hedgerow.schemas.problem import Problem
from hedgerow.tables.names import resolve

_LEAST_SLOPE = 0.01
Transform = Callable[[Floats], Floats]


class Rival(NamedTuple):
    name: str
    predicted: Floats
    """As the model's outputs are, with NaN for a row that has no benchmark."""
    reading: Reading | None = None


def benchmark_column(name: str, contract: Contract) -> str:
    """Refuses one that cannot be compared, or that would reach the model through a derived column."""
    found = resolve(name, contract.columns, "evaluate.benchmark", "the table")
    kind = contract.columns[found].type
    if kind not in (("number",) if contract.task == "regression" else ("number", "category", "boolean")):
        raise InputError(
            f'evaluate.benchmark: "{found}" is read as {kind}, which is no score or forecast of '
            f'"{contract.target}". Set data.columns.{found}.type to number, or name another column.'
        )
    for column in contract.derived.keys() & contract.inputs.keys():
        if found in contract.model_copy(update={"where": None}).needs([column]):
            raise InputError(
                f'evaluate.benchmark "{found}" is never a feature, but "{column}" is derived from it. '
                f'List "{column}" under data.ignore.'
            )
    return found


def read_rival(name: str, rows: pd.DataFrame, fitted: pd.DataFrame, problem: Problem) -> Rival:
    """A forecast is taken as it is. A score becomes a probability, by a curve that keeps its order."""
    if not problem.classes:
        return Rival(name, _numbers(rows[name])[:, None], "forecast")
    fitted = fitted[fitted[name].notna().to_numpy() & (weights(fitted, problem) > 0)]
    target, weight = targets(fitted, problem), weights(fitted, problem)
    if len(np.unique(target)) < 2:
        return Rival(name, np.full((len(rows), 2), np.nan))
    if pd.api.types.is_numeric_dtype(rows[name]):
        curve, rises = _curve(_numbers(fitted[name]), target, weight)
        chances, reading = curve(_numbers(rows[name])), _READINGS[rises]
    else:
        chances, reading = _of_grades(rows[name], fitted[name], target, weight)
    return Rival(name, np.column_stack([1 - chances, chances]), reading)


_READINGS: tuple[Reading, ...] = ("falling", "rising", "names falling", "names rising")


def _curve(score: Floats, target: Floats, weight: Floats) -> tuple[Transform, bool]:
    """The best of a few logistic curves, so that a loss does not wrong the score, and whether it rises."""
    rises = METRICS["roc_auc"](target, np.column_stack([-score, score]), weight) >= 0.5

    def fitted(scale: Transform) -> Transform:
        centre, spread = scale(score).mean(), (scale(score).std() or 1.0) * (1 if rises else -1)
        shift, slope = fit_logistic(((scale(score) - centre) / spread)[:, None], target, weight)
        return lambda values: expit(shift + max(slope, _LEAST_SLOPE) * (scale(values) - centre) / spread)

    return min(map(fitted, _scales(score)), key=lambda curve: _deviance(curve(score), target, weight)), rises


def _scales(score: Floats) -> Iterator[Transform]:
    """For points, a probability and anything else. Each rises strictly, beyond the fitted range too."""
    levels, counts = np.unique(score, return_counts=True)

    def through(heights: Floats) -> Transform:
        def scale(values: Floats) -> Floats:
            beyond = (values - values.clip(levels[0], levels[-1])) / (np.ptp(levels) or 1.0)
            return np.asarray(
                np.interp(values, levels, heights) + np.arctan(beyond) * (np.ptp(heights) or 1.0)
            )

        return scale

    yield through(levels)
    if levels[0] > 0 and levels[-1] < 1:
        yield through(logit(levels))
    yield through(logit((counts.cumsum() - counts / 2) / len(score)))


def _of_grades(
    values: pd.Series, fitted: pd.Series, target: Floats, weight: Floats
) -> tuple[Floats, Reading]:
    """In the order of their names, as in A1 to G5, unless their own rates say clearly otherwise."""
    names = sorted(map(str, fitted.unique()), key=str.casefold)
    known, asked = category_codes(fitted, names), category_codes(values, names)
    codes, places = known.astype(np.int64), np.nan_to_num(asked, nan=-1).astype(np.int64)
    curve, rises = _curve(known, target, weight)
    usual = np.average(target, weights=weight)
    rates = (np.bincount(codes, weight * target) + usual) / (np.bincount(codes, weight) + 1)
    # Akaike's criterion: each rate is one more number learned.
    if _deviance(rates[codes], target, weight) + 2 * (len(names) - 2) < _deviance(
        curve(known), target, weight
    ):
        return np.append(rates, np.nan)[places], "rates"
    return curve(np.where(places < 0, np.nan, asked)), _READINGS[2 + rises]


def _deviance(chances: Floats, target: Floats, weight: Floats) -> float:
    return 2 * len(target) * METRICS["log_loss"](target, np.column_stack([1 - chances, chances]), weight)


def _numbers(values: pd.Series) -> Floats:
    return np.asarray(values.to_numpy(dtype=np.float64, na_value=np.nan))


def against(scored: Scored, theirs: Floats, metric: Metric, seed: int) -> tuple[Figure, Figure]:
    """On the rows that have one: the benchmark's score, and the paired difference in the model's favour."""
    has_one = ~np.isnan(theirs[:, 0])
    if not scored.weight[has_one].any():
        return (Figure(reason="No row has a benchmark."),) * 2
    scored, theirs = scored.take(has_one), theirs[has_one]
    value = figure_of(metric, replace(scored, predicted=theirs).score(metric))
    gain = paired_difference(metric, scored, theirs, seed)
    if not metric.higher_is_better:
        flipped = {"value": gain.value, "low": gain.high, "high": gain.low}
        gain = gain.model_copy(update={name: 0 - one for name, one in flipped.items() if one is not None})
    return value, gain


def compare(scored: Scored, rival: Rival, problem: Problem, metric: Metric, seed: int) -> Comparison:
    value, gain = against(scored, rival.predicted, metric, seed)
    benchmark = Benchmark(
        name=rival.name, value=value.value, difference=gain.value, low=gain.low, high=gain.high
    )
    has_one = ~np.isnan(rival.predicted[:, 0])
    scored = scored.take(has_one)
    if not scored.weight.any():
        reason = gain.reason if rival.reading else "The fitted rows that have one do not show its direction."
        return Comparison(benchmark=benchmark, reason=reason)
    return Comparison(
        benchmark=benchmark,
        model=figure_of(metric, scored.score(metric)).value,
        reason=gain.reason,
        reading=rival.reading,
        rows=len(scored),
        swaps=_swaps(scored, rival.predicted[has_one], problem, seed) if problem.classes else None,
    )


def _swaps(scored: Scored, theirs: Floats, problem: Problem, seed: int) -> Swaps:
    """The rules decide under both. Of the other rows, the benchmark passes its best, as many as the model."""
    ours, risk = passes(scored, problem), theirs[:, 1] * (-1 if problem.favours_positive else 1)
    free = np.random.default_rng(seed).permutation(np.flatnonzero(~scored.is_ruled))
    free = free[np.argsort(risk[free], kind="stable")]
    weight = scored.weight[free]
    count = int(np.count_nonzero(weight.cumsum() - weight / 2 < weight @ ours[free]))
    before: Flags = ours & scored.is_ruled
    before[free[:count]] = True
    sets = {
        "both": ours & before,
        "newly_passed": ours & ~before,
        "newly_failed": ~ours & before,
        "neither": ~ours & ~before,
        "under_model": ours,
        "under_benchmark": before,
    }
    return Swaps(
        **{name: group_of(scored, rows, problem) for name, rows in sets.items()},
        has_ties=0 < count < len(free) and bool(risk[free[count - 1]] == risk[free[count]]),
    )

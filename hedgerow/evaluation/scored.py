"""Rows with their predictions, ready to be measured."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from hedgerow.learners.interface import Flags, Floats, Ints
from hedgerow.learners.metrics import METRICS, Metric
from hedgerow.learners.tallies import Outcomes, Tally
from hedgerow.model.examples import exposures, targets, weights
from hedgerow.schemas.evaluation import Figure, Unit
from hedgerow.schemas.problem import Problem
from hedgerow.schemas.spec import Costs

TIME_BLOCKS = 20
MIN_UNITS = 5


@dataclass(frozen=True)
class Scored:
    target: Floats
    predicted: Floats
    weight: Floats
    units: Ints
    """Rows that share a value are resampled together."""
    n_classes: int
    cutoff: float
    by_time: bool = False
    """Whether the units are blocks of time."""
    exposure: Floats | None = None
    ruled: Ints | None = None
    """The class that a policy rule gives each row, or -1. It moves decisions, and no probability."""

    @property
    def cutoffs(self) -> float | Floats:
        return row_cutoffs(self.cutoff, self.ruled)

    @property
    def is_ruled(self) -> Flags:
        return np.zeros(len(self), np.bool_) if self.ruled is None else self.ruled >= 0

    @property
    def flagged(self) -> Flags:
        """Of two classes: whether each row is given the positive one."""
        return np.asarray(self.predicted[:, 1] > self.cutoffs)

    def __len__(self) -> int:
        return len(self.target)

    @property
    def unit(self) -> Unit:
        if self.by_time:
            return "time block"
        return "row" if pd.Index(self.units).is_unique else "group"

    def take(self, rows: Ints | Flags) -> Self:
        return replace(self, **{name: one[rows] for name, one in vars(self).items() if np.ndim(one)})

    def at_constant(self, constant: Floats) -> Self:
        """With what `constant_prediction` gives in place of the predictions."""
        same = np.broadcast_to(constant, self.predicted.shape)
        totals = same if self.exposure is None else same * self.exposure[:, None]
        return replace(self, predicted=totals, ruled=None)

    def score(self, metric: Metric) -> float:
        return metric(self.target, self.predicted, self.weight, self.cutoffs)

    def outcomes(self, batch: Ints | None = None) -> Outcomes:
        return Outcomes(self.target, self.predicted, self.weight, self.cutoffs, batch)


def row_cutoffs(cutoff: float, ruled: Ints | None) -> float | Floats:
    """Under rules, each row's own: a row that a rule decides has one beyond any probability."""
    return cutoff if ruled is None else np.array([2.0, -1.0, cutoff])[ruled]


def held_out_outputs(held_out: pd.DataFrame) -> Floats:
    return np.asarray(held_out.filter(regex=r"^output_").to_numpy(np.float64))


def scored_rows(
    rows: pd.DataFrame, predicted: Floats, problem: Problem, cutoff: float, ruled: Ints | None = None
) -> Scored:
    """Where the dates are too few to resample, the rows or their groups are resampled instead."""
    target = targets(rows, problem)
    blocks = None if problem.time is None else _time_blocks(rows[problem.time])
    sides = (target == 1) & (len(problem.classes) == 2)  # Each of two classes needs blocks of its own.
    if blocks is not None and pd.Series(blocks).groupby(sides).nunique().min() < MIN_UNITS:
        blocks = None
    return Scored(
        target=target,
        predicted=predicted,
        weight=weights(rows, problem),
        units=rows["_group"].to_numpy(np.int64) if blocks is None else blocks,
        n_classes=len(problem.classes),
        cutoff=cutoff,
        by_time=blocks is not None,
        exposure=exposures(rows, problem),
        ruled=ruled,
    )


def cutoff_for(costs: Costs | None) -> float:
    """The probability above which predicting the positive class is the cheaper bet.

    >>> cutoff_for(Costs(false_positive=1, false_negative=4))
    0.2
    """
    return 0.5 if costs is None else costs.false_positive / (costs.false_positive + costs.false_negative)


def constant_prediction(rows: pd.DataFrame, problem: Problem) -> Floats:
    """One row's prediction: the classes' weighted shares, or the weighted mean for a unit of exposure."""
    target, weight = targets(rows, problem), weights(rows, problem)
    if not problem.classes:
        exposure = exposures(rows, problem)
        usual = 1.0 if exposure is None else np.average(exposure, weights=weight)
        return np.array([np.average(target, weights=weight) / usual])
    totals = np.bincount(target.astype(np.int64), weight, len(problem.classes))
    return np.asarray(totals / totals.sum())


def point_figures(scored: Scored) -> dict[str, Figure]:
    """Every metric that applies, without interval or baseline."""
    metrics = [metric for metric in METRICS.values() if metric.applies(scored.n_classes)]
    if not len(scored) or not np.isfinite(scored.predicted).all():
        reason = "Some predictions are not finite." if len(scored) else "There are no rows to score."
        return {metric.name: Figure(reason=reason) for metric in metrics}
    tables: dict[Tally, list[Floats]] = {
        tally: list(tally(scored.outcomes())) for tally in {metric.tally for metric in metrics}
    }
    return {metric.name: figure_of(metric, float(metric.of(tables[metric.tally])[0])) for metric in metrics}


def figure_of(metric: Metric, value: float) -> Figure:
    if math.isnan(value):
        return Figure(reason=f"{metric.label} is undefined without {metric.needs}.")
    return Figure(value=value)


def _time_blocks(times: pd.Series) -> Ints:
    """Stretches of about equally many rows. Rows of one moment share the block of their middle one."""
    _, moment, counts = np.unique(times.to_numpy(), return_inverse=True, return_counts=True)
    middle = counts.cumsum() - counts / 2
    return np.asarray((middle * TIME_BLOCKS / max(len(times), 1)).astype(np.int64)[moment])

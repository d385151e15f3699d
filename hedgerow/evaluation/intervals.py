"""95% intervals of a score, or of a difference, from leaving out each batch of units in turn.

They keep within a metric's range, and lean the way that its errors do.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from hedgerow.evaluation.scored import MIN_UNITS, Scored, figure_of
from hedgerow.learners.interface import Flags, Floats, Ints
from hedgerow.learners.metrics import Metric
from hedgerow.learners.tallies import Tally, decisions, probability_errors
from hedgerow.schemas.evaluation import Figure

_HALVINGS = 20
_ESCAPED = 3.69
"""An event expected this many times fails to happen once in 40 samples."""

NO_SPREAD = "No interval: the difference is the same whichever rows are left out."


@dataclass(frozen=True)
class Spread:
    error: float
    """The standard error: 0 where no batch moves the score."""
    freedom: float
    """Its degrees of freedom: few where a few batches account for most of it."""
    batches: int
    skew: float = 0.0
    """The score's own skewness: positive where a few batches raise it a lot."""

    @classmethod
    def of(cls, left_out: Floats, size: float) -> "Spread":
        """From the scores without each batch. Moves that are rounding beside `size` do not count."""
        count, moves = len(left_out), left_out - left_out.mean()
        length = float(np.sqrt(np.sum(moves**2)))
        if length <= 1e-12 * abs(size):
            return cls(0.0, count - 1, count)
        # Satterthwaite: twice the squared variance over the variance's own variance.
        freedom = 2 / max(float(np.sum((moves / length) ** 4)) - 1 / count, 2 / (count - 1))
        return cls(length * np.sqrt(1 - 1 / count), freedom, count, -float(np.sum((moves / length) ** 3)))

    @property
    def multiplier(self) -> float:
        """Student's t for a 95% interval."""
        return student(self.freedom)

    @property
    def plain_multiplier(self) -> float:
        """The same if every batch had an equal part in the error."""
        return student(self.batches - 1)


def student(freedom: float, below: float = 0.975) -> float:
    from scipy.special import stdtrit  # Slow to import, and scoring does without it.

    return float(stdtrit(freedom, below))


class Jackknife:
    """Deals the units into batches, by the seed and the rows' order alone, and tallies each batch once."""

    def __init__(self, scored: Scored, seed: int) -> None:
        self.scored, self._seed = scored, seed
        weighed = scored.weight > 0
        # A row without weight counts for nothing, so it may sit in any unit.
        self._unit = np.zeros(len(scored), dtype=np.int64)
        self._unit[weighed], names = pd.factorize(scored.units[weighed])
        self.units = len(names)
        self._tables: dict[Tally, list[Floats]] = {}

    def left_out(self, metric: Metric) -> Floats:
        """The score without each batch."""
        return metric.of(table.sum(axis=0) - table for table in self._tables_of(metric))

    def optimism(self, metric: Metric) -> float:
        """How much luck adds to a peak. It shrinks as rows ** (-2/3), so halves of the rows reveal it."""
        (table,) = self._tables_of(metric)
        sides = np.tile(np.arange(len(table)) % 2 == 0, (_HALVINGS, 1))
        sides = np.random.default_rng(self._seed).permuted(sides, axis=1)
        halves = metric.of([np.stack([table[side].sum(axis=0) for side in (*sides, *~sides)])])
        whole = metric.of([table.sum(axis=0, keepdims=True)])[0]
        return max(float(np.nanmean(halves) - whole), 0.0) / float(2 ** (2 / 3) - 1)

    def blind_spots(self, metric: Metric) -> tuple[float, float]:
        """How far down and up the score might lie through outcomes that no row shows.

        Resampling sees no doubt about a class that is never found, never missed or never wrongly predicted.
        """
        if metric.tally is not decisions:
            return 0.0, 0.0
        total = self._tables_of(metric)[0].sum(axis=0)
        right, actual, predicted = total[:, :-1]
        never = np.array([right == 0, right == actual, right == predicted]) & (actual + predicted > 0)
        outcome, position = np.nonzero(never)
        additions = np.array([[1, 1, 1], [0, 1, 0], [0, 0, 1]])[outcome]
        tables = np.tile(total, (len(outcome), 1, 1))
        weight = self.scored.weight[self.scored.weight > 0].mean()
        tables[np.arange(len(outcome)), :, position] += _ESCAPED * weight * additions
        moves = metric.of([tables]) - metric.of([total[None]])
        return float(np.linalg.norm(moves[moves < 0])), float(np.linalg.norm(moves[moves > 0]))

    def shortage(self, metric: Metric) -> str | None:
        """Why the units are too few to resample, if they are."""
        if self.units < MIN_UNITS:
            return f"it takes at least {MIN_UNITS} {self.scored.unit}s, and there are only {self.units}"
        if self.scored.n_classes != 2 or metric.rests_on == "all":
            return None
        count = min(np.count_nonzero(weight) for weight in self._weights_behind(metric))
        if count >= MIN_UNITS:
            return None
        kind = {"positive": "of the positive class", "rarer": "of each class"}.get(
            metric.rests_on, metric.rests_on
        )
        holders = "rows" if self.scored.unit == "row" else f"{self.scored.unit}s with rows"
        return f"it takes at least {MIN_UNITS} {holders} {kind}, and there are only {count}"

    def trials(self, metric: Metric) -> float:
        """How many independent, equal units the metric's rows are worth (Kish's effective number)."""
        counts = np.array([w.sum() ** 2 / np.sum(w**2) for w in self._weights_behind(metric) if w.any()])
        return float(counts.min() if self.scored.n_classes == 2 else len(counts) / np.mean(1 / counts))

    def _weights_behind(self, metric: Metric) -> Iterator[Floats]:
        """For each set of rows that the metric rests on, its weight in each unit."""
        for rows in self._rows_behind(metric):
            yield np.bincount(self._unit[rows], self.scored.weight[rows]).astype(np.float64)

    def _rows_behind(self, metric: Metric) -> Iterable[Flags]:
        target = self.scored.target
        if metric.rests_on == "all":
            return [np.ones(len(target), dtype=bool)]
        if self.scored.n_classes > 2:
            return (target == position for position in np.unique(target))
        if metric.rests_on == "predicted positive":
            return [self.scored.flagged]
        return [target == 1] if metric.rests_on == "positive" else [target == 1, target != 1]

    def _tables_of(self, metric: Metric) -> list[Floats]:
        if metric.tally not in self._tables:
            self._tables[metric.tally] = list(metric.tally(self.scored.outcomes(self._batch)))
        return self._tables[metric.tally]

    @cached_property
    def _batch(self) -> Ints:
        # Each class has a table of its own, so many classes get fewer batches.
        most = max(100, 2_000 // max(self.scored.n_classes, 2))
        return np.asarray((np.random.default_rng(self._seed).permutation(self.units) % most)[self._unit])


def with_interval(metric: Metric, value: float, jackknife: Jackknife) -> Figure:
    """The value with its interval, or else with the reason that it has none."""
    if shortage := jackknife.shortage(metric):
        return Figure(value=value, reason=f"No interval: {shortage}.")
    left_out = jackknife.left_out(metric)
    if np.isnan(left_out).any():
        return Figure(value=value, reason=f"No interval: the figure hangs on one {jackknife.scored.unit}.")
    spread = Spread.of(left_out, value)
    is_share = metric.higher_is_better and math.isfinite(metric.worst)
    if is_share and min(metric.best - value, value - metric.worst) < 1e-12:
        low, high = _after_a_clean_sweep(metric, value, jackknife.trials(metric))
    elif is_share:
        low, high = _wilson(metric, value, spread, jackknife.optimism(metric) if metric.is_peak else 0.0)
        down, up = jackknife.blind_spots(metric)
        low = max(value - math.hypot(max(value - low, 0), down), metric.worst)
        high = min(value + math.hypot(max(high - value, 0), up), metric.best)
    else:
        low, high = _by_ratio(metric, value, spread)
    if metric.tally is probability_errors and jackknife.scored.n_classes == 2:
        high = min(high, 1.0)  # The score of two classes is halved, and so is its range.
    if math.isclose(low, high, rel_tol=1e-12):
        reason = f"No interval: the figure is the same whichever {jackknife.scored.unit} is left out."
        return Figure(value=value, reason=reason)
    return Figure(value=value, low=min(low, value), high=max(high, value))


def widened(metric: Metric, figure: Figure, reach: float) -> Figure:
    """With a further doubt that resampling cannot see, such as the variation between periods.

    `reach` is half the width of that doubt's own 95% interval.

    >>> from hedgerow.learners.metrics import METRICS
    >>> wider = widened(METRICS["rmse"], Figure(value=10, low=7, high=13), 4)
    >>> wider.low, wider.high
    (5.0, 15.0)
    """
    if figure.value is None or figure.low is None or figure.high is None:
        return figure
    least, most = sorted((metric.worst, metric.best))
    low = max(figure.value - math.hypot(figure.value - figure.low, reach), least)
    high = min(figure.value + math.hypot(figure.high - figure.value, reach), most)
    return figure.model_copy(update={"low": low, "high": high})


def _after_a_clean_sweep(metric: Metric, value: float, trials: float) -> tuple[float, float]:
    """All right or all wrong shows no spread, so the exact binomial bound stands in."""
    reach = (metric.best - metric.worst) * (1 - 0.025 ** (1 / trials))
    return max(value - reach, metric.worst), min(value + reach, metric.best)


def _wilson(metric: Metric, value: float, spread: Spread, optimism: float) -> tuple[float, float]:
    """Wilson's interval, for the number of trials that would give this standard error."""
    span = metric.best - metric.worst
    share = (value - metric.worst) / span
    pull = (spread.multiplier * spread.error / span) ** 2 / (share * (1 - share))
    centre = (share + pull / 2) / (1 + pull) - optimism / span
    reach = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return metric.worst + span * max(centre - reach, 0), metric.worst + span * min(centre + reach, 1)


def _by_ratio(metric: Metric, value: float, spread: Spread) -> tuple[float, float]:
    """On the logarithm of the distance from a perfect score, as losses have a long tail of bad luck."""
    distance, t = value - metric.best, spread.plain_multiplier
    if not distance:
        return value, value
    error = spread.error / abs(distance)
    # A few bad rows both skew the score and cost its error degrees of freedom. The far end allows for the
    # larger of the two, by the Cornish-Fisher shift or by Student's t: both would count those rows twice.
    shift = max(np.sign(distance) * spread.skew * (2 * t**2 + 1) / 6 - t**2 * error / 2, 0)
    far = max(t + shift, spread.multiplier)
    ends = metric.best + distance * np.exp(np.clip([-t * error, far * error], -20, 20))
    low, high = np.sort(ends.clip(*sorted((metric.worst, metric.best))))
    return float(low), float(high)


def standard_error(metric: Metric, scored: Scored, seed: int) -> float:
    """0 where none can be had, so that "within one standard error of the best" means the best."""
    jackknife = Jackknife(scored, seed)
    if jackknife.units < 2:
        return 0.0
    left_out = jackknife.left_out(metric)
    return Spread.of(left_out, left_out[0]).error if np.isfinite(left_out).all() else 0.0


def paired_difference(
    metric: Metric, scored: Scored, other: Floats, seed: int, other_cutoff: float | None = None
) -> Figure:
    """The score of `scored` minus that of the `other` predictions for the same rows, with its interval."""
    rival = replace(scored, predicted=other, cutoff=scored.cutoff if other_cutoff is None else other_cutoff)
    ours, theirs = scored.score(metric), rival.score(metric)
    value = 0.0 if math.isclose(ours, theirs) else ours - theirs
    if math.isnan(value):
        return figure_of(metric, value)
    # The same seed deals the same batches, so the luck of the rows cancels.
    first, second = Jackknife(scored, seed), Jackknife(rival, seed)
    if shortage := first.shortage(metric) or second.shortage(metric):
        return Figure(value=value, reason=f"No interval: {shortage}.")
    left_out = first.left_out(metric) - second.left_out(metric)
    if np.isnan(left_out).any():
        return Figure(value=value, reason=f"No interval: the figure hangs on one {scored.unit}.")
    spread = Spread.of(left_out, max(abs(ours), abs(theirs)))
    if not spread.error:
        return Figure(value=value, reason=NO_SPREAD)
    reach = spread.multiplier * spread.error
    return Figure(value=value, low=value - reach, high=value + reach)

"""How far a score moves when each batch of units is left out in turn."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from hedgerow.evaluation.scored import Scored
from hedgerow.learners.interface import Flags, Floats, Ints
from hedgerow.learners.metrics import Metric, decide
from hedgerow.learners.tallies import Tally, decisions

MIN_UNITS = 5
_HALVINGS = 20
_ESCAPED = 3.69
"""An event expected this many times fails to happen once in 40 samples."""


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
    from scipy.special import stdtrit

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
            return [decide(self.scored.predicted, self.scored.cutoff) == 1]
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

"""A linear part that carries a number's level on past the last date, which trees cannot do.

The members learn what it leaves over. It reads the model's own features, by their positions.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Literal

import numpy as np

from hedgerow.learners.interface import Floats, Ints
from hedgerow.learners.links import total
from hedgerow.schemas.base import Record


class Slope(Record):
    """``slope * (x - centre)``, where x is the feature within its bounds, or its logarithm. 0 if missing."""

    feature: int
    slope: float
    centre: float
    low: float
    high: float
    is_logged: bool

    def read(self, values: Floats) -> Floats:
        bounded = np.clip(values[:, self.feature], self.low, self.high)
        return np.nan_to_num((np.log(bounded) if self.is_logged else bounded) - self.centre)

    def at(self, values: Floats) -> Floats:
        return self.slope * self.read(values)


class Levels(Record):
    """An effect for each category's code, or for each month, weekday or hour. 0 for any other."""

    feature: int
    effects: tuple[float, ...]

    def at(self, values: Floats) -> Floats:
        return np.append(self.effects, 0.0)[place_of(values[:, self.feature], len(self.effects))]


class Path(Record):
    """The level through time: straight between evenly spaced knots, and past the last at its `growth`."""

    time: int
    key: int | None = None
    """A category, each of whose values has a path of its own."""
    first: float
    step: float
    levels: tuple[tuple[float, ...], ...]
    """At each knot: for each of the key's codes, and last for any other."""
    growth: tuple[float, ...]
    """For each unit of time, in the same order."""

    @cached_property
    def pieces(self) -> tuple[Floats, Floats]:
        """Paths by pieces: the level at which each piece starts, and its slope."""
        levels = np.array(self.levels)
        return levels, np.column_stack([np.diff(levels) / self.step, self.growth])

    def of_rows(self, values: Floats) -> Ints:
        others = len(self.levels) - 1
        return np.full(len(values), others) if self.key is None else place_of(values[:, self.key], others)

    def at(self, values: Floats) -> Floats:
        (starts, slopes), since, path = self.pieces, values[:, self.time] - self.first, self.of_rows(values)
        piece = np.minimum(since // self.step, starts.shape[1] - 1).astype(np.int64)
        return np.asarray(starts[path, piece] + slopes[path, piece] * (since - piece * self.step))


class Trend(Record):
    scale: Literal["plain", "log"]
    """The members' blend adds to its score, or multiplies the score's exponential."""
    path: Path
    terms: tuple[Slope | Levels, ...] = ()

    def base(self, values: Floats) -> Floats:
        return self._linked(total([self.path.at(values), *(term.at(values) for term in self.terms)]))

    def apply(self, values: Floats, blended: Floats) -> Floats:
        return self._joined(self.base(values)[:, None], blended)

    def usual(self, blended: Floats) -> Floats:
        return self._joined(self._linked(self._means[-1:]), blended)

    def share_out(self, values: Floats, usual: float, by_members: Floats) -> Floats:
        """Rows by features: how far each moves the prediction, from how far it moves the members' blend."""
        own = np.zeros(values.shape)
        for feature, moved in self._moves(values):
            own[:, feature] += moved
        if self.scale == "plain":
            return own + by_members
        # A product's change is each factor's change times the mean of the other factor's two ends.
        before, change = np.exp(self._means[-1]), total(own.T)
        steepness = before * np.divide(np.expm1(change), change, out=np.ones(len(own)), where=change != 0)
        mean_blend, mean_base = usual + total(by_members.T) / 2, before * (1 + np.exp(change)) / 2
        return np.asarray(own * (steepness * mean_blend)[:, None] + by_members * mean_base[:, None])

    def _moves(self, values: Floats) -> Iterator[tuple[int, Floats]]:
        """A key answers for how high its path lies on average, and time for the rest."""
        mean = self._means[self.path.of_rows(values)]
        yield self.path.time, self.path.at(values) - mean
        if self.path.key is not None:
            yield self.path.key, mean - self._means[-1]
        yield from ((term.feature, term.at(values)) for term in self.terms)

    @cached_property
    def _means(self) -> Floats:
        return np.asarray(self.path.pieces[0].mean(axis=1))

    def _linked(self, score: Floats) -> Floats:
        return np.exp(score) if self.scale == "log" else score

    def _joined(self, base: Floats, blended: Floats) -> Floats:
        return base * blended if self.scale == "log" else base + blended


def place_of(codes: Floats, count: int) -> Ints:
    """Each code, or `count` for one that is missing or unknown."""
    return np.asarray(np.where((codes >= 0) & (codes < count), codes, count).astype(np.int64))

"""Conformal ranges: held-out errors, each divided by the size that a small model of errors expects there.

That model is a sum of boosted stumps. Each error is scaled by stumps that never saw it, so the scaled errors
stand for those of new rows.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from hedgerow.evaluation.scored import Scored
from hedgerow.learners.interface import Floats, Ints
from hedgerow.model.output_stage import USUAL_LEVEL, Ranges, Steps

_LEVELS = np.r_[np.arange(1, 200) / 200, 0.998, 0.999]
_FEWEST_ROWS = 10
_FOLDS = 4
_BINS = 32
_ROUNDS = 150
_RATE = 0.2
_LEAF_ROWS = 30
_POWERS = (1.0, 0.75, 0.5)
"""Below 1, widths differ less than the errors' sizes do, which makes them narrower on average."""
_BELOW = (1.0, 0.8, 1.25, 0.6, 0.4, 0.25)
_WORTH_IT = 0.99
"""A later choice of those two must cut the mean width to this share."""


@dataclass(frozen=True)
class Binned:
    feature: int | None
    edges: Floats
    bins: Ints
    """Each row's. The last holds the missing values."""
    is_ordered: bool

    @classmethod
    def of(cls, feature: int | None, values: Floats, categories: int | None = None) -> Self:
        present = values[~np.isnan(values)]
        if categories is not None:
            edges: Floats = np.arange(categories, dtype=np.float64) - 0.5
        else:
            shares = np.arange(1, _BINS) / _BINS
            edges = np.unique(np.quantile(present, shares, method="lower")) if len(present) else present
        bins = np.where(np.isnan(values), len(edges) + 1, np.searchsorted(edges, values))
        return cls(feature, edges, bins, categories is None)

    @property
    def size(self) -> int:
        return len(self.edges) + 2


def fit_ranges(held_out: Scored, features: Sequence[Binned], floor: float | None, seed: int) -> Ranges | None:
    """None where too few rows were held out."""
    weight, predicted = held_out.weight, held_out.predicted[:, 0]
    if np.count_nonzero(weight) < _FEWEST_ROWS:
        return None
    errors, inputs = held_out.target - predicted, [Binned.of(None, predicted), *features]
    # A few wild errors would otherwise decide every stump.
    sizes = np.minimum(np.abs(errors), np.quantile(np.abs(errors), 0.995))
    sizes = sizes / (np.average(sizes, weights=weight) or 1) + 0.01
    rounds, spread = _cross_fitted(inputs, sizes, weight, held_out.units, seed)
    power, below = _narrowest(errors, spread, held_out, floor)
    levels = _LEVELS[np.ceil(_LEVELS * (np.count_nonzero(weight) + 1) - 1e-9) <= np.count_nonzero(weight)]
    tables = [np.zeros(one.size) for one in inputs]
    for at, step in itertools.islice(_stumps(inputs, sizes, weight), rounds):
        tables[at] += power * step
    return Ranges(
        spread=tuple(
            Steps(
                feature=one.feature, edges=one.edges.tolist(), values=table[:-1].tolist(), missing=table[-1]
            )
            for one, table in zip(inputs, tables, strict=True)
            if table.any()
        ),
        below=below,
        levels=levels.tolist(),
        reaches=_conformal(_scaled(errors, power * spread, below), weight, levels).tolist(),
        floor=floor,
    )


def _scaled(errors: Floats, spread: Floats, below: float) -> Floats:
    return np.asarray(np.maximum(errors, -errors / below) / np.exp(spread))


def _conformal(scores: Floats, weight: Floats, levels: Floats) -> Floats:
    """The quantiles that allow for one more row: of n equal ones, the ceil((n + 1) * level)th."""
    count = np.count_nonzero(weight)
    shares = np.minimum(levels * (count + 1) / count - 1e-12, 1)
    return np.asarray(np.quantile(scores, shares, method="inverted_cdf", weights=weight))


def _narrowest(errors: Floats, spread: Floats, held_out: Scored, floor: float | None) -> tuple[float, float]:
    room = np.inf if floor is None else np.maximum(held_out.predicted[:, 0] - floor, 0)
    best, least = (_POWERS[0], _BELOW[0]), np.inf
    for below, power in itertools.product(_BELOW, _POWERS):
        reach = _conformal(_scaled(errors, power * spread, below), held_out.weight, np.array([USUAL_LEVEL]))
        above = reach * np.exp(power * spread)
        width = np.average(above + np.minimum(below * above, room), weights=held_out.weight)
        if width < _WORTH_IT * least:
            best, least = (power, below), width
    return best


def _cross_fitted(
    inputs: Sequence[Binned], sizes: Floats, weight: Floats, units: Ints, seed: int
) -> tuple[int, Floats]:
    """The best number of stumps, and each row's spread from that many fitted on the other folds."""
    unit, names = pd.factorize(units)
    fold = (np.random.default_rng(seed).permutation(len(names)) % _FOLDS)[unit]
    fits = [_stumps(inputs, sizes, weight * (fold != number)) for number in range(_FOLDS)]
    spread = np.zeros(len(sizes))
    best, least = (0, spread.copy()), np.sum(weight * sizes)
    for done, stumps in enumerate(zip(*fits, strict=True), start=1):
        for number, (at, step) in enumerate(stumps):
            spread[fold == number] += step[inputs[at].bins[fold == number]]
        if (loss := np.sum(weight * (spread + sizes / np.exp(spread)))) < least:
            best, least = (done, spread.copy()), loss
        elif done > best[0] + _ROUNDS // 10:
            break
    return best


def _stumps(inputs: Sequence[Binned], sizes: Floats, weight: Floats) -> Iterator[tuple[int, Floats]]:
    """Each round's input, and what it adds to the logarithm of the expected size in each bin (gamma loss)."""
    held = [np.bincount(one.bins, weight, one.size).astype(np.float64) for one in inputs]
    ratios = weight * sizes
    for _ in range(_ROUNDS):
        offers = [_stump(one, ratios, rows) for one, rows in zip(inputs, held, strict=True)]
        at = int(np.argmax([gain for gain, _ in offers]))
        ratios = ratios / np.exp(offers[at][1])[inputs[at].bins]
        yield at, offers[at][1]


def _stump(binned: Binned, ratios: Floats, held: Floats) -> tuple[float, Floats]:
    excess = np.bincount(binned.bins, ratios, binned.size) - held
    order = np.arange(binned.size) if binned.is_ordered else np.argsort(excess / (held + _LEAF_ROWS))
    sums, rows = excess[order].cumsum(), held[order].cumsum()
    left, right = sums / (rows + _LEAF_ROWS), (sums[-1] - sums) / (rows[-1] - rows + _LEAF_ROWS)
    gains = left * sums + right * (sums[-1] - sums)
    cut, step = int(gains.argmax()), np.empty(binned.size)
    step[order] = _RATE * np.log1p(np.where(np.arange(binned.size) <= cut, left[cut], right[cut]))
    return float(gains[cut]), step

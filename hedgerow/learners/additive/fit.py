"""Fits one smooth curve a column, by penalised backfitting on binned columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hedgerow.learners.additive.model import AdditiveModel, Curve
from hedgerow.learners.additive.sweep import Layout, sweep
from hedgerow.learners.interface import Examples, Floats, Ints, LinkName
from hedgerow.learners.links import LINKS, usual_link
from hedgerow.learners.losses import DEVIANCES
from hedgerow.learners.trees.bins import Binned, bin_columns, threshold_between

_ROUNDS = (10, 30)
_AFFORDABLE_CELLS = 3e8
"""Rounds are cut, down to the least, so that they visit no more cells than this."""
_FIRST_RATE = 0.1
"""The rate rises from here to 1. Short steps at first let correlated columns share an effect."""
_LARGEST_STEP = 4.0
_UNSEEN_STEP = 0.01
"""Neighbouring bins are merged while they differ by less than this share of a row's noise."""
_DIGITS = 4
_TAIL = 0.01


@dataclass(frozen=True)
class AdditiveSettings:
    loss: str = "squared"
    """For regression. Classes use log loss."""
    smoothing: float = 1.0
    """Multiplies the stiffness that each curve learns from its rows."""


def fit_additive(examples: Examples, candidates: Sequence[AdditiveSettings]) -> Iterator[AdditiveModel]:
    """A model for each candidate. They share the bins."""
    examples = examples if examples.weight.all() else examples.take(examples.weight > 0)
    binned = bin_columns(examples)
    return (_Backfit(examples, binned, settings).model() for settings in candidates)


class _Backfit:
    def __init__(self, examples: Examples, binned: Binned, settings: AdditiveSettings) -> None:
        self._binned, self._settings = binned, settings
        # Targets that are all 0 have no logarithm.
        is_log = not examples.n_classes and examples.target.any()
        self._deviance = DEVIANCES.get(settings.loss) if is_log else None
        self._link: LinkName = "log" if self._deviance else usual_link(examples.n_classes)
        weight = examples.offset_weight(self._deviance.power) if self._deviance else examples.weight
        self._weight = weight / weight.mean()
        monotone = np.array([column.monotone for column in examples.columns], dtype=np.int64)
        self._ends = np.cumsum(binned.sizes + 2)
        self._layout = Layout(
            binned.codes,
            binned.sizes,
            self._ends - binned.sizes - 2,
            binned.is_category,
            monotone,
            _trends(binned),
        )
        # A number is fitted in units of its own, so that nothing depends on the target's.
        self._unit = 1.0
        if examples.n_classes:
            classes = np.arange(examples.n_classes)[:, None]
            self._target = (examples.target == (classes if self._link == "softmax" else classes[1:])) * 1.0
        else:
            self._unit = float(examples.target.mean() if self._deviance else examples.target.std()) or 1.0
            self._target = examples.target[None] / self._unit

    def model(self) -> AdditiveModel:
        start = self._start()
        scores = np.repeat(start[:, None], len(self._weight), axis=1)
        effects = np.zeros((len(start), self._ends[-1]))
        _, bend, _ = self._derivatives(scores)
        stiffness = np.repeat(bend.sum(axis=1, keepdims=True) / 10, len(self._ends), axis=1)
        rounds = int(np.clip(_AFFORDABLE_CELLS / (scores.size * len(self._ends)), *_ROUNDS))
        # Every class moves at once, and full steps would overshoot.
        last_rate = 0.6 if self._link == "softmax" else 1.0
        for rate in np.linspace(_FIRST_RATE, last_rate, rounds):
            slope, bend, noise = self._derivatives(scores)
            shift = -rate * slope.sum(axis=1) / bend.sum(axis=1)
            start += shift
            scores += shift[:, None]
            slope += shift[:, None] * bend
            for own in zip(slope, bend, effects, stiffness, scores, strict=True):
                sweep(self._layout, *own, rate, noise, self._settings.smoothing)
        slope, bend, noise = self._derivatives(scores)
        start -= slope.sum(axis=1) / bend.sum(axis=1)
        return self._written(start, effects, _UNSEEN_STEP * float(np.sqrt(noise / bend.sum(axis=0).mean())))

    def _start(self) -> Floats:
        mean: Floats = self._target @ self._weight / len(self._weight)
        if self._link == "identity":
            return mean
        against = np.maximum(1 - mean, 1e-9) if self._link == "logit" else 1.0
        return np.asarray(np.log(np.maximum(mean, 1e-9) / against))

    def _derivatives(self, scores: Floats) -> tuple[Floats, Floats, float]:
        """Each row's slope and curvature in each score, and the dispersion of the residuals."""
        noise = 1.0
        if self._deviance:
            slope, bend = self._deviance.derivatives(self._target, np.exp(scores.clip(-50, 50)))
        elif self._link == "identity":
            slope, bend = scores - self._target, np.ones(scores.shape)
        else:
            chances = np.ascontiguousarray(LINKS[self._link].outputs(scores.T).T[-len(scores) :])
            slope, bend = chances - self._target, np.maximum(chances * (1 - chances), 1e-6)
        if self._link != "identity":
            # Newton's step overshoots for a row that is far off.
            bend = np.maximum(bend, np.abs(slope) / _LARGEST_STEP)
        if self._link in ("identity", "log"):
            noise = max(float((slope**2 / bend).ravel() @ self._weight) / len(self._weight), 1e-12)
        return slope * self._weight, bend * self._weight, noise

    def _written(self, start: Floats, effects: Floats, tolerance: float) -> AdditiveModel:
        """In the target's units, with each curve centred and rounded."""
        unit = self._unit if self._link == "identity" else 1.0
        start = start * unit + (np.log(self._unit) if self._link == "log" else 0)
        decimals = _DIGITS - int(np.ceil(np.log10(unit)))
        found: list[tuple[float, Curve]] = []
        for column, slots in enumerate(np.split(effects.T * unit, self._ends[:-1])):
            weight = np.bincount(self._binned.codes[column], self._weight, len(slots)) / len(self._weight)
            usual = weight @ slots
            start += usual
            # What no fitted row showed has the usual effect.
            slots = np.where(weight[:, None] > 0, slots - usual, 0)
            if np.abs(slots).max() > tolerance * unit / 2:
                curve = self._curve(column, slots, weight, tolerance * unit, decimals)
                found.append((float(weight @ np.abs(slots).sum(axis=1)), curve))
        curves = tuple(curve for _, curve in sorted(found, key=lambda pair: -pair[0]))
        return AdditiveModel(self._link, tuple(start.round(decimals).tolist()), curves)

    def _curve(self, column: int, slots: Floats, weight: Floats, tolerance: float, decimals: int) -> Curve:
        size, cuts, groups = len(slots) - 2, np.empty(0), None
        if self._binned.is_category[column]:
            groups, kept = tuple(range(size + 1)), slots[[*range(size), size + 1, size]]
        else:
            firsts = _runs(slots[:size], tolerance)
            sums = np.add.reduceat(slots[:size] * weight[:size, None], firsts)
            kept = np.vstack([sums / np.add.reduceat(weight[:size], firsts)[:, None], slots[size]])
            below, above = (
                self._binned.highest[column, firsts[1:] - 1],
                self._binned.lowest[column, firsts[1:]],
            )
            cuts = threshold_between(below, above)
        effects = tuple(map(tuple, (kept.round(decimals) + 0.0).tolist()))
        return Curve(column, tuple(cuts.tolist()), groups, effects)


def _trends(binned: Binned) -> Floats:
    """By slot: each bin's value, with the far tails drawn in, in standard deviations."""
    trends = [np.zeros(size + 2) for size in binned.sizes]
    for column in np.flatnonzero(~binned.is_category & (binned.sizes > 1)):
        size = binned.sizes[column]
        shares = np.bincount(binned.codes[column])[:size]
        shares = shares / shares.sum()
        values = binned.lowest[column, :size]
        values = values.clip(*values[np.searchsorted(shares.cumsum(), [_TAIL, 1 - _TAIL])])
        values = values - values[0]
        values = values / (values[-1] or 1)
        values -= values @ shares
        trends[column][:size] = values / (np.sqrt(values**2 @ shares) or 1)
    return np.concatenate(trends)


def _runs(effects: Floats, tolerance: float) -> Ints:
    """Where each run of nearly equal bins starts."""
    firsts = [0]
    for place in range(1, len(effects)):
        if np.abs(effects[place] - effects[firsts[-1]]).max() > tolerance:
            firsts.append(place)
    return np.array(firsts)

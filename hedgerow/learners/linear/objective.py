"""What a linear model minimises: the weighted mean loss, plus ``l2 / 2`` times the squared coefficients."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

import numpy as np
from scipy.linalg import cholesky, inv, solve_triangular

from hedgerow.learners.interface import Flags, Floats, Ints
from hedgerow.learners.linear.design import Design
from hedgerow.learners.losses import Loss, Squared

# Each kind of fit maps scores (candidates by scores by rows) to each row's loss and its slopes in them.

_LEAST_RIDGE = 1e-10
"""Keeps the bound invertible when a penalty too slight to do so leaves dependent terms in."""
_ORDINARY = 25
"""The squared distance, in standard deviations, up to which a value is no outlier."""


@dataclass(frozen=True)
class Regression:
    loss: Loss
    bend: float = 1.0
    """The residual that the loss sees as 1, where Huber and log-cosh turn straight."""
    curvature: ClassVar[float] = 1.0

    def start(self, design: Design) -> Floats:
        # The target is centred on its median.
        return np.array([design.target @ design.weight if self.loss == Squared() else 0.0])

    def __call__(self, scores: Floats, target: Floats) -> tuple[Floats, Floats]:
        scores -= target
        scores *= 1 / self.bend
        return self.loss.value(scores[:, 0]) * self.bend**2, self.loss.gradient(scores) * self.bend


@dataclass(frozen=True)
class Logistic:
    curvature: ClassVar[float] = 0.25

    def start(self, design: Design) -> Floats:
        return np.diff(_log_shares(design))

    def __call__(self, scores: Floats, target: Floats) -> tuple[Floats, Floats]:
        against = 1 - 2 * target
        scores *= against
        odds = np.exp(np.clip(scores, -600, 600, out=scores), out=scores)
        total = 1 + odds
        odds /= total
        odds *= against
        return np.log(total[:, 0]), odds


@dataclass(frozen=True)
class Softmax:
    curvature: ClassVar[float] = 0.5

    def start(self, design: Design) -> Floats:
        shares = _log_shares(design)
        return np.asarray(shares - shares.mean())

    def __call__(self, scores: Floats, target: Floats) -> tuple[Floats, Floats]:
        actual = slice(None), target.astype(np.int64), np.arange(len(target))
        scores -= scores.max(axis=1, keepdims=True)
        own = scores[actual]
        chances = np.exp(scores, out=scores)
        total = chances.sum(axis=1)
        chances *= (1 / total)[:, None]
        chances[actual] -= 1
        return np.ascontiguousarray(np.log(total) - own), chances


def _log_shares(design: Design) -> Floats:
    shares = np.bincount(design.target.astype(np.int64), design.weight, design.n_classes)
    return np.log(np.maximum(shares, 1e-9))


class LinearObjective:
    """One loss on one design, with a penalty for each candidate. Without one, only `needed` terms move."""

    def __init__(
        self,
        design: Design,
        fit: Regression | Logistic | Softmax,
        penalties: Sequence[float],
        n_batches: int,
        needed: Flags,
        exact: bool = False,
    ) -> None:
        self._design, self._fit, self.n_batches = design, fit, n_batches
        self._penalties = np.array(penalties, dtype=np.float64)
        self._edges = np.arange(n_batches + 1) * design.n_rows // n_batches
        # Unless the step must be exact, it should cost no more than reading the batch.
        affordable = design.terms_within(max(500, (design.cells / n_batches) ** 0.5))
        core = design.core if exact else min(design.core, affordable)
        self._steppers = {
            l2: Stepper(design, fit.curvature, l2, n_batches, needed | (l2 > 0), core)
            for l2 in set(penalties)
        }
        start = np.zeros((design.n_scores, design.width))
        start[:, 0] = fit.start(design)
        self.start = start.ravel()
        # Squared loss needs only each batch's sums of products, which are often far smaller than its rows.
        self._products: list[Floats] = []
        compact = design.core == design.width and n_batches * design.width**2 <= 2 * design.cells
        if fit == Regression(Squared()) and compact:
            batches = [range(*ends) for ends in pairwise(self._edges)]
            self._products = [design.all_products] if n_batches == 1 else [*map(design.products, batches)]

    def evaluate(self, points: Floats, which: Ints, batch: int) -> tuple[Floats, Floats]:
        shaped = points.reshape(len(points), -1, self._design.width)
        losses, gradients = (self._from_products if self._products else self._from_rows)(shaped, batch)
        pull = self._penalties[which, None, None] * shaped
        pull[..., 0] = 0
        losses = losses * self.n_batches + np.vecdot(pull.reshape(points.shape), points) / 2
        return losses, (gradients * self.n_batches + pull).reshape(points.shape)

    def _from_rows(self, points: Floats, batch: int) -> tuple[Floats, Floats]:
        """The batch's part of the loss and the gradient, without the penalty."""
        losses, gradients = np.zeros(len(points)), np.zeros_like(points)
        for block in self._design.blocks(range(*self._edges[batch : batch + 2])):
            values, slopes = self._fit(block.scores(points), block.target)
            losses += np.vecdot(values, block.weight)
            slopes *= block.weight
            block.add_gradients(slopes, gradients)
        return losses, gradients

    def _from_products(self, points: Floats, batch: int) -> tuple[Floats, Floats]:
        products = self._products[batch]
        pulled = points @ products[:-1] - products[-1]
        losses = np.vecdot(pulled[:, 0, :-1], points[:, 0]) - pulled[:, 0, -1]
        return np.maximum(losses, 0) / 2, pulled[..., :-1]

    def step(self, points: Floats, which: Ints, gradients: Floats, rates: Floats) -> Floats:
        shape = len(points), -1, self._design.width
        moved = np.empty_like(points).reshape(shape)
        for l2, stepper in self._steppers.items():
            own = self._penalties[which] == l2
            if own.any():
                moved[own] = stepper.step(
                    points.reshape(shape)[own], gradients.reshape(shape)[own], rates[own]
                )
        return moved.reshape(points.shape)


class Stepper:
    """Turns a gradient into a step, multiplying it by the inverse of an upper bound on the loss's curvature.

    Correlated columns and rare categories then converge as quickly as any others, and a rate of 1 is a full
    step on every table.

    For a loss whose second derivative is at most `curvature`. Terms that are not `free` stay at 0.

    The bound is exact for the first `core` terms; the rest are taken to be uncorrelated.
    """

    def __init__(
        self, design: Design, curvature: float, l2: float, n_batches: int, free: Flags, core: int
    ) -> None:
        self._core, self._shares = core, design.shares[core:]
        ridge = np.full(design.width, l2 and max(l2, _LEAST_RIDGE), dtype=np.float64)
        ridge[0] = 0
        # A small batch is more sharply curved than the table: all round, and most where it holds an outlier.
        unevenness = (design.width + _ORDINARY) * (n_batches - 1) / design.n_rows
        damped = ridge + (
            curvature * _batch_excess(design, n_batches) / (1 + unevenness) if unevenness else 0
        )
        bound = curvature * design.all_products[:core, :core] + np.diag(damped[:core])
        self._inverse = np.zeros_like(bound)
        moving = np.ix_(free[:core], free[:core])
        self._inverse[moving] = _inverted(bound[moving])
        # Out there a column moves whole or not at all: to hold one category still would slow the others.
        owners = np.array(design.owners)
        self._beyond = np.isin(owners[core:], owners[free]) / (curvature * self._shares + damped[core:])
        stretch = self._stretch(design, curvature, ridge) if len(self._shares) else 1.0
        self._length = 1 / (stretch + unevenness)

        signs = np.array(
            [0] + [design.columns[place].monotone for place in design.owners[1 : len(design.dense)]]
        )
        self._bounded = np.flatnonzero(signs * free[: len(signs)] * (design.n_scores == 1))
        self._signs = signs[self._bounded]
        self._pushes = self._inverse[self._bounded] * self._signs[:, None]
        self._root = cholesky(self._pushes[:, self._bounded] * self._signs)

    def step(self, points: Floats, gradients: Floats, rates: Floats) -> Floats:
        """`points` and `gradients` are candidates by scores by terms."""
        moved = points - (rates * self._length)[:, None, None] * self._directions(gradients)
        if len(self._bounded):
            for point in moved[:, 0]:
                self._project(point)
        return moved

    def _directions(self, gradients: Floats) -> Floats:
        directions = np.empty_like(gradients)
        directions[..., : self._core] = gradients[..., : self._core] @ self._inverse
        if len(self._shares):
            # Terms beyond the core are centred and scaled one by one.
            beyond = (gradients[..., self._core :] - gradients[..., :1] * self._shares) * self._beyond
            directions[..., self._core :] = beyond
            directions[..., 0] -= np.vecdot(beyond, self._shares)
        return directions

    def _stretch(self, design: Design, curvature: float, ridge: Floats) -> float:
        """How far a step overshoots at worst, by power iteration: terms beyond the core may be correlated."""
        probe = np.random.default_rng(0).normal(size=(1, 1, design.width))
        for _ in range(12):
            probe /= np.linalg.norm(probe)
            bent = ridge * probe
            for block in design.blocks():
                block.add_gradients(curvature * block.weight * block.scores(probe), bent)
            probe = self._directions(bent)
        return max(1.1 * float(np.linalg.norm(probe)), 1.0)

    def _project(self, point: Floats) -> None:
        """Moves `point` to the nearest whose monotone slopes have their signs.

        Nearest by the curvature bound: merely zeroing a slope would leave its correlated columns wrong.
        """
        slack = point[self._bounded] * self._signs
        if (slack < 0).any() and np.abs(slack).max() < 1e100:
            from scipy.optimize import nnls  # slow to import, and seldom needed

            force, _ = nnls(self._root, -solve_triangular(self._root, slack, trans="T"))
            point[: self._core] += force @ self._pushes
            point[self._bounded[(force > 0) | (point[self._bounded] * self._signs < 0)]] = 0


def _inverted(bound: Floats) -> Floats:
    scale = np.sqrt(np.outer(bound.diagonal(), bound.diagonal()))
    return np.asarray(inv(bound / scale + 1e-13 * np.eye(len(bound)), assume_a="pos") / scale)


def _batch_excess(design: Design, n_batches: int) -> Floats:
    """The curvature that one outlier, or one row of a rare category, adds to the batch that holds it."""
    peaks = np.full(design.width, design.weight.max())
    peaks[: len(design.dense)] = [(design.weight * term * term).max() for term in design.dense]
    variances = design.shares.copy()
    variances[: len(design.dense)] = 1
    return np.asarray(np.maximum(peaks - _ORDINARY * variances / design.n_rows, 0) * (n_batches - 1))

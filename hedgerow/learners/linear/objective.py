"""What a linear model minimises: the weighted mean loss, plus ``l2 / 2`` times the squared coefficients."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

import numpy as np

from hedgerow.learners.interface import Flags, Floats, Ints
from hedgerow.learners.linear.design import Design
from hedgerow.learners.linear.steps import Stepper
from hedgerow.learners.losses import Loss, Squared

# Each kind of fit maps scores (candidates by scores by rows) to each row's loss and its slopes in them.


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

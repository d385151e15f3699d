"""Turns a gradient into a step that suits the table.

The gradient is multiplied by the inverse of an upper bound on the loss's curvature. Correlated columns and
rare categories then converge as quickly as any others, and a rate of 1 is a full step on every table.
"""

import numpy as np
from scipy.linalg import cholesky, inv, solve_triangular

from hedgerow.learners.interface import Flags, Floats
from hedgerow.learners.linear.design import Design

_LEAST_RIDGE = 1e-10
"""Keeps the bound invertible when a penalty too slight to do so leaves dependent terms in."""
_ORDINARY = 25
"""The squared distance, in standard deviations, up to which a value is no outlier."""


class Stepper:
    """For a loss whose second derivative is at most `curvature`. Terms that are not `free` stay at 0.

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

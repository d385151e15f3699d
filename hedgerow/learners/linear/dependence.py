"""Finds the terms of a design that earlier terms determine, and the columns that this makes redundant."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from hedgerow.learners.interface import Flags, Floats, Ints
from hedgerow.learners.linear.design import Design
from hedgerow.learners.linear.model import Collinear

TOLERANCE = 1e-6
"""A term is redundant when the others leave less than this share of its variance unexplained."""


@dataclass(frozen=True)
class Dependence:
    needed: Flags
    """For each term. Those beyond the design's core are not examined."""
    columns: tuple[str, ...]
    redundant: tuple[str, ...]

    def finding(self, l2: float) -> Collinear | None:
        return (
            Collinear(self.columns, self.redundant, "penalised" if l2 else "dropped")
            if self.redundant
            else None
        )


def find_dependence(design: Design) -> Dependence:
    owners = np.array(design.owners[: design.core])
    sizes = Counter(owners.tolist())
    is_category = np.array([column.categories is not None for column in design.columns] + [False])[owners]
    is_gap = ~is_category & (np.arange(design.core) >= len(design.dense))
    # Long category columns go first: a town determines its region and its region's code, not the reverse.
    order = np.array(
        sorted(range(1, design.core), key=lambda t: (is_gap[t], -sizes[owners[t]] * is_category[t], t)),
        np.int64,
    )
    products = design.all_products
    covariance = products[np.ix_(order, order)] - np.outer(products[0, order], products[0, order])
    scale = np.sqrt(np.maximum(covariance.diagonal(), 1e-12))
    factor, kept, unexplained = _cholesky(covariance / np.outer(scale, scale))

    needed = np.ones(design.width, dtype=bool)
    needed[order] = kept
    # One level of every category column is redundant, so a column counts only if nothing of it is needed.
    column_of, main = owners[order], ~is_gap[order]
    lost = main & ~np.isin(column_of, column_of[kept & main])
    involved = np.union1d(column_of[lost], column_of[_partners(factor, kept, lost, unexplained)])
    names = np.array([column.name for column in design.columns], dtype=object)
    return Dependence(needed, tuple(names[involved]), tuple(names[np.unique(column_of[lost])]))


def _cholesky(correlation: Floats) -> tuple[Floats, Flags, Floats]:
    """The factor, in order and passing over redundant terms; which were kept; their unexplained shares."""
    factor, unexplained = np.zeros_like(correlation), np.zeros(len(correlation))
    for term in range(len(correlation)):
        rest = correlation[term:, term] - factor[term:, :term] @ factor[term, :term]
        unexplained[term] = max(rest[0], 0)
        if rest[0] > TOLERANCE:
            factor[term:, term] = rest / np.sqrt(rest[0])
    return factor, unexplained > TOLERANCE, unexplained


def _partners(factor: Floats, kept: Flags, lost: Flags, unexplained: Floats) -> Ints:
    """The kept terms that have a part in a lost one, beyond what its noise would give them."""
    if not lost.any():
        return np.arange(0)
    parts = solve_triangular(factor[np.ix_(kept, kept)], factor[np.ix_(lost, kept)].T, lower=True, trans="T")
    noise = np.maximum(5 * np.sqrt(unexplained[lost]), 1e-6)
    return np.flatnonzero(kept).compress((np.abs(parts) > noise).any(axis=1))

"""The fitted rows as a design matrix, and the way back from its coefficients to the columns' own units.

Its terms are the intercept and the standardised numbers, held densely, then indicators, held sparsely: one
for each category and for each column's missing values.
"""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from hedgerow.learners.interface import Column, Examples, Floats, Ints
from hedgerow.learners.linear.model import LARGEST, CategoryTerm, NumberTerm, Scores, category_slots

MAX_CORE = 2_500
"""The most terms whose products with each other are worked out; the longest category columns go without."""
_FLAT = 1e-50
"""A column with less spread than this is constant."""


@dataclass(frozen=True)
class Block:
    """Rows that are few enough to stay in the processor's cache while every candidate reads them."""

    dense: Floats
    """Terms by rows."""
    sparse: csr_array | None
    """Rows by terms."""
    target: Floats
    weight: Floats

    # Each candidate gets a matrix product of its own, so its rounding cannot depend on its company.

    def scores(self, points: Floats) -> Floats:
        """From candidates by scores by terms, to candidates by scores by rows."""
        scores = points[..., : len(self.dense)] @ self.dense
        if self.sparse is not None:
            effects = points[..., len(self.dense) :].reshape(-1, self.sparse.shape[1])
            scores += (self.sparse @ effects.T).T.reshape(scores.shape)
        return scores

    def add_gradients(self, slopes: Floats, total: Floats) -> None:
        """The reverse of `scores`, added to `total`."""
        total[..., : len(self.dense)] += slopes @ self.dense.T
        if self.sparse is not None:
            sums = self.sparse.T @ slopes.reshape(-1, slopes.shape[-1]).T
            total[..., len(self.dense) :] += sums.T.reshape(*slopes.shape[:2], -1)


class Design:
    """Rows are shuffled once, so that any run of them is a fair batch. Weights sum to 1."""

    def __init__(self, examples: Examples, seed: int, log: bool = False) -> None:
        self.columns, self.n_classes = examples.columns, examples.n_classes
        self.n_scores = self.n_classes if self.n_classes > 2 else 1
        order = np.random.default_rng(seed).permutation(np.flatnonzero(examples.weight > 0))
        self.n_rows, self._given_weight = len(order), examples.weight[order]
        self.weight = self._given_weight / self._given_weight.sum()
        self.target, self.centre, self.spread = examples.target[order], 0.0, 1.0
        if log:
            mean = float(self.target @ self.weight)
            self.target, self.centre = self.target / mean, float(np.log(mean))
        elif not self.n_classes:
            self.target = np.clip(self.target, -LARGEST, LARGEST)
            self.centre = _median(self.target, self._given_weight)
            self.spread = self.spread_of(self.target - self.centre) or 1.0
            self.target = (self.target - self.centre) / self.spread
        gaps = self._standardise(examples.values, order)
        self._indicate(examples.values, order, gaps)
        self.width, self.core = len(self.owners), self.terms_within(MAX_CORE)

    def reweighted(self, weight: Floats, target: Floats) -> Self:
        """The same terms, under other weights and for another target."""
        other = copy(self)
        vars(other).pop("all_products", None)
        other.weight, other.target = weight / weight.sum(), target
        indicated = np.repeat(other.weight, np.diff(self._starts))
        other.shares = np.bincount(self._codes + len(self.dense), indicated, self.width).astype(np.float64)
        return other

    def spread_of(self, deviations: Floats) -> float:
        """A standard deviation that ignores wild values, and a mass of exact zeros."""
        off = np.abs(deviations) > _FLAT
        return 1.4826 * _median(np.abs(deviations[off]), self._given_weight[off]) if off.any() else 0.0

    def _standardise(self, values: Floats, order: Ints) -> list[int]:
        """Builds the dense terms, with the mean for a missing value. Returns the columns that have one."""
        numbers = [place for place, column in enumerate(self.columns) if column.categories is None]
        # A huge table is kept in single precision; the arithmetic is always double.
        dtype = np.float32 if self.n_rows * len(numbers) > 2**26 else np.float64
        dense = np.empty((1 + len(numbers), self.n_rows), dtype)
        dense[0] = 1
        self.owners, self._means, self._scales = [-1], {}, {}
        gaps = []
        for place in numbers:
            column = np.clip(values[:, place].take(order), -LARGEST, LARGEST)
            missing = np.isnan(column)
            gappy = bool(missing.any())
            known, weight = (column[~missing], self.weight[~missing]) if gappy else (column, self.weight)
            if gappy and len(known):
                gaps.append(place)
            # Measured from one of the values, so that a constant column comes out as exactly 0.
            mean = float(known[0] + (known - known[0]) @ weight / weight.sum()) if len(known) else 0.0
            column -= mean
            column[missing] = 0
            self._means[place], scale = mean, float(np.sqrt((column * column) @ self.weight))
            if scale > _FLAT:
                np.divide(column, scale, out=dense[len(self.owners)])
                self._scales[place] = scale
                self.owners.append(place)
        self.dense = dense[: len(self.owners)]
        return gaps

    def _indicate(self, values: Floats, order: Ints, gaps: list[int]) -> None:
        """Builds the sparse terms, shortest column first, for the slots that rows fill."""
        slots = {place: np.isnan(values[:, place])[order].astype(np.int32) for place in gaps}
        for place, column in enumerate(self.columns):
            if column.categories is not None:
                slots[place] = category_slots(values[:, place], len(column.categories)).astype(np.int32)[
                    order
                ]
        shares = {place: np.bincount(slot, self.weight) for place, slot in slots.items()}
        for place in gaps:
            shares[place][0] = 0
        varying = [place for place in slots if place in gaps or np.count_nonzero(shares[place]) > 1]
        varying.sort(key=lambda place: (np.count_nonzero(shares[place]), place))

        first = len(self.dense)
        codes = np.empty((self.n_rows, len(varying)), np.int32)
        self._filled: dict[int, tuple[Ints, slice]] = {}
        self.shares = np.zeros(first)
        for position, place in enumerate(varying):
            filled = np.flatnonzero(shares[place])
            terms = slice(len(self.owners), len(self.owners) + len(filled))
            lookup = np.full(len(shares[place]), -1, np.int32)
            lookup[filled] = np.arange(terms.start, terms.stop) - first
            codes[:, position] = lookup[slots.pop(place)]
            self._filled[place] = filled, terms
            self.owners += [place] * len(filled)
            self.shares = np.append(self.shares, shares[place][filled])
        present = codes >= 0
        self._codes = codes[present]
        self._starts = np.append(0, present.sum(axis=1).cumsum())

    def terms_within(self, most: float) -> int:
        """How many leading terms fit in `most` without cutting a column; the dense ones always do."""
        return max(
            [len(self.dense), *(terms.stop for _, terms in self._filled.values() if terms.stop <= most)]
        )

    @property
    def cells(self) -> int:
        """How many values a pass over the rows reads."""
        return self.dense.size + len(self._codes)

    def blocks(self, rows: range | None = None, size: int | None = None) -> Iterator[Block]:
        rows = rows or range(self.n_rows)
        size = size or min(max(65_536 // max(len(self.dense), 8 * self.n_scores), 256), 4096)
        for start in rows[::size]:
            stop = min(start + size, rows.stop)
            sparse = None
            if self.width > len(self.dense):
                starts = self._starts[start : stop + 1]
                codes = self._codes[starts[0] : starts[-1]]
                parts = np.ones(len(codes)), codes, (starts - starts[0]).astype(np.int32)
                sparse = csr_array(parts, shape=(stop - start, self.width - len(self.dense)))
            dense = self.dense[:, start:stop].astype(np.float64, copy=False)
            yield Block(dense, sparse, self.target[start:stop], self.weight[start:stop])

    def products(self, rows: range | None = None) -> Floats:
        """The weighted sums of products of the core terms and, last, the target."""
        n_dense = len(self.dense)
        solid, hollow = np.r_[:n_dense, self.core], slice(n_dense, self.core)
        squares = np.zeros((n_dense + 1, n_dense + 1))
        cross = np.zeros((self.core - n_dense, n_dense + 1))
        total = np.zeros((self.core + 1, self.core + 1))
        for block in self.blocks(rows, size=8192):
            root = np.sqrt(block.weight)
            dense = np.vstack([block.dense, block.target])
            dense *= root
            squares += dense @ dense.T
            if block.sparse is not None and self.core > n_dense:
                sparse = csr_array(block.sparse[:, : self.core - n_dense] * root[:, None])
                cross += sparse.T @ dense.T
                if sparse.nnz > 0.05 * np.prod(sparse.shape):
                    full = sparse.toarray()
                    total[hollow, hollow] += full.T @ full
                else:
                    pairs = (sparse.T @ sparse).tocoo()
                    total[pairs.row + n_dense, pairs.col + n_dense] += pairs.data
        total[np.ix_(solid, solid)], total[hollow, solid], total[solid, hollow] = squares, cross, cross.T
        return total

    @cached_property
    def all_products(self) -> Floats:
        return self.products()

    def in_own_units(self, point: Floats) -> tuple[Scores, tuple[NumberTerm | CategoryTerm, ...]]:
        """The intercept and each column's term, from coefficients on the design."""
        point = point.reshape(self.n_scores, self.width) * self.spread
        intercept = point[:, 0] + self.centre
        slopes = dict(zip(self._scales, point.T[1:], strict=False))
        terms = []
        for place, column in enumerate(self.columns):
            term, shift = self._term(place, column, point, slopes.get(place))
            intercept += shift
            terms.append(term)
        return tuple(intercept.tolist()), tuple(terms)

    def _term(
        self, place: int, column: Column, point: Floats, scaled: Floats | None
    ) -> tuple[NumberTerm | CategoryTerm, Floats]:
        """A column's term, and what the intercept gains by that way of writing it."""
        filled, terms = self._filled.get(place, (np.arange(0), slice(0)))
        if column.categories is not None:
            average = point[:, terms] @ self.shares[terms]
            effects = np.zeros((len(column.categories) + 2, self.n_scores))
            effects[filled] = point[:, terms].T - average
            unseen, *categories, missing = map(tuple, effects.tolist())
            return CategoryTerm(tuple(categories), missing, unseen), average
        slope = np.zeros(self.n_scores) if scaled is None else scaled / self._scales[place]
        usual = slope * self._means[place]
        missing = tuple((usual + point[:, terms].sum(axis=1)).tolist())
        return NumberTerm(tuple(slope.tolist()), missing, self._means[place]), -usual


def _median(values: Floats, weight: Floats) -> float:
    uneven = weight if weight.min() < weight.max() else None
    return float(np.quantile(values, 0.5, weights=uneven, method="inverted_cdf"))

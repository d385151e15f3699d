"""Choosing each node's split, for several values of `min_leaf` at once."""

from typing import NamedTuple

import numpy as np

from hedgerow.learners.interface import Floats, Ints
from hedgerow.learners.trees.bins import MAX_BINS, Binned, threshold_between
from hedgerow.learners.trees.criteria import Criterion
from hedgerow.learners.trees.cuts import MAX_BRANCHES, Counter, Level, list_cuts, pick_cuts, trace_cuts
from hedgerow.learners.trees.routes import Routes

MAX_SWEEPS = 4
"""The most classes that each sort a node's categories."""
_TIE = 1e-9
"""Scores this close, as a share of their scale, differ only by rounding."""
_BATCH = 2**15
"""Sums ranked at a time: few enough to stay in the processor's cache."""


class Offers(NamedTuple):
    """Columns by nodes by trees: each column's best split."""

    cut: Ints
    gain: Floats
    score: Floats
    """Minus infinity where the column cannot split the node."""


class Splitter:
    def __init__(self, binned: Binned, criterion: Criterion, multiway: bool, min_leaves: Ints) -> None:
        """`min_leaves` has an entry for each tree; with `multiway` only one, since it decides the pooling."""
        self.binned, self.criterion, self.multiway, self.min_leaves = binned, criterion, multiway, min_leaves
        self.n_sums = binned.n_classes or 2
        n_bins = int(binned.sizes.max(initial=0)) + 2
        scratch = np.zeros((n_bins, self.n_sums + 1)), np.zeros(n_bins + 1, np.int64), np.zeros(n_bins)
        self.counter = Counter(
            binned.codes, binned.sizes, binned.is_category, multiway, int(min_leaves[0]), *scratch
        )

    def offers(self, level: Level, nodes: Ints, columns: Ints, weight: Floats, impurity: Floats) -> Offers:
        """`weight` and `impurity` cover the whole level."""
        shape = (len(columns), len(nodes), len(self.min_leaves))
        offers = Offers(np.zeros(shape, np.int64), np.zeros(shape), np.full(shape, -np.inf))
        fans_out = self.binned.is_category[columns] & self.multiway
        for kind in np.unique(fans_out):
            places = np.flatnonzero(fans_out == kind)
            bins = int(self.binned.sizes[columns[places]].max()) + 2
            width, spare = (min(bins, MAX_BRANCHES), 1) if kind else (2, bins * MAX_SWEEPS)
            room = max(_BATCH // (self.n_sums * width), 2**10)
            sums, fewest = np.empty((self.n_sums, width, room + spare)), np.empty(room + spare)
            place, position = np.repeat(places, len(nodes)), np.tile(np.arange(len(nodes)), len(places))
            column, node, ends = columns[place], nodes[position], np.empty(len(place), np.int64)
            tolerance, done = (_TIE * weight * impurity)[node], 0
            while done < len(node):
                listed = list_cuts(self.counter, level, column[done:], node[done:], sums, fewest, ends, room)
                cost = self.criterion.cost(sums[:, :, : ends[listed - 1]]).sum(axis=0)
                best = np.full((listed, len(self.min_leaves)), -1)
                pick_cuts(cost, fewest, ends[:listed], tolerance[done:], self.min_leaves, best)
                pair, tree = np.nonzero(best >= 0)
                cut, at = best[pair, tree], (place[done + pair], position[done + pair], tree)
                chosen = sums.take(cut, axis=2)
                gain = (self.criterion.cost(chosen.sum(axis=1)) - cost[cut]) / weight[node[done + pair]]
                offers.cut[at] = cut - np.where(pair, ends[pair - 1], 0)
                offers.gain[at] = gain = np.maximum(gain, 0)
                offers.score[at] = self.criterion.score(chosen, gain) if self.criterion.score else gain
                done += listed
        return offers

    def winners(self, offers: Offers, impurity: Floats) -> Ints:
        """Nodes by trees: the place of the first of the best columns, or -1."""
        score, able, margin = offers.score, offers.score > -np.inf, _TIE * impurity[:, None]
        if self.criterion.needs_average_gain:
            average = offers.gain.sum(axis=0) / np.maximum(able.sum(axis=0), 1)
            score = np.where(offers.gain >= average - margin, score, -np.inf)
        best = score >= score.max(axis=0) - (_TIE if self.criterion.score else margin)
        return np.where(able.any(axis=0), best.argmax(axis=0), -1)

    def routes(self, level: Level, nodes: Ints, columns: Ints, cuts: Ints) -> Routes:
        """The splits as rules on raw values. A route that no row took is left as -1."""
        binned, n = self.binned, len(nodes)
        is_category = binned.is_category[columns]
        size = binned.sizes[columns] * is_category
        branches, missing, other = np.full((3, n), -1)
        table, gaps = np.full(size.sum(), -1, np.int8), np.zeros((n, 2), np.int64)
        routes = Routes(branches, columns, np.empty(n), missing, other, size.cumsum() - size, size, table)
        trace_cuts(self.counter, level, nodes, cuts, routes, gaps)
        below, above = np.minimum(gaps, MAX_BINS - 1).T
        threshold = threshold_between(binned.highest[columns, below], binned.lowest[columns, above])
        # With only the missing values on one side, every number takes branch 0.
        parts_missing = ~is_category & (gaps == binned.sizes[columns, None]).any(axis=1)
        threshold[parts_missing], missing[parts_missing] = np.inf, 1
        threshold[is_category] = np.nan
        return routes._replace(threshold=threshold)

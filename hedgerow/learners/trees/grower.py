"""Growing trees a level at a time. Trees that differ in `min_leaf` share each node until they disagree."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from hedgerow.learners.interface import Flags, Floats, Ints
from hedgerow.learners.trees.cuts import Level, tally
from hedgerow.learners.trees.layout import Layout
from hedgerow.learners.trees.routes import Routes, Rows, divide
from hedgerow.learners.trees.splitter import MAX_SWEEPS, Offers, Splitter
from hedgerow.learners.trees.tree import Working

WORKED_NODES = 255
WORKED_COLUMNS = 8
"""The working is kept for this many nodes from the top, and this many columns of each."""
_MAX_OFFERS = 2**21
_LEAF = (0, 0, np.nan, 0, 0, 0, 0)


class _Nodes(NamedTuple):
    """The fields of a `Layout` that do not depend on splits."""

    rows: Ints
    weight: Floats
    observed: Floats
    impurity: Floats


@dataclass
class Grower:
    """Grows one tree for each of the splitter's `min_leaves`."""

    splitter: Splitter
    keeps_working: bool = False
    working: dict[int, tuple[Working, ...]] = field(default_factory=dict)
    """By node, where there is one tree."""

    def best_columns(self, count: int) -> Ints:
        """The columns that split the root best, in the table's order."""
        level, nodes = self._root()
        columns = np.arange(len(self.splitter.binned.sizes))
        offers = self.splitter.offers(level, np.array([0]), columns, nodes.weight, nodes.impurity)
        gain = offers.gain[:, 0, 0] / (nodes.impurity[0] or 1)
        return np.sort(np.argsort(-gain.round(9), kind="stable")[:count])

    def grow(self, columns: Ints, max_depth: int) -> list[Layout]:
        level, nodes = self._root()
        member = np.ones((1, len(self.splitter.min_leaves)), bool)
        all_nodes, members, all_routes, choices = [nodes], [member], [], []
        n_nodes = n_splits = 0
        for _ in range(max_depth):
            able = (
                member & (nodes.rows[:, None] >= 2 * self.splitter.min_leaves) & (nodes.impurity[:, None] > 0)
            )
            column, cut = self._choose(level, nodes, able, columns, n_nodes)
            node, tree = np.nonzero(able & (column >= 0))
            if not len(node):
                break
            wanted = np.stack([node, column[node, tree], cut[node, tree]])
            distinct, split = np.unique(wanted, axis=1, return_inverse=True)
            choices.append((n_nodes + node, tree, n_splits + split))
            n_nodes, n_splits = n_nodes + len(member), n_splits + distinct.shape[1]
            parents, split_columns, cuts = np.ascontiguousarray(distinct)
            routes = self.splitter.routes(level, parents, split_columns, cuts)
            level, nodes, routes = self._children(level, parents, routes)
            member = np.zeros((len(parents), member.shape[1]), bool)
            member[split, tree] = True
            member = np.repeat(member, routes.branches, axis=0)
            all_nodes.append(nodes)
            members.append(member)
            all_routes.append(routes)
        member, routes = np.concatenate(members), _joined(all_routes)
        fields = [np.concatenate(parts) for parts in zip(*all_nodes, strict=True)]
        split_of = np.full(member.shape, -1)
        for node, tree, split in choices:
            split_of[node, tree] = split
        return [
            Layout(routes.take(splits[own]), *(values[own] for values in fields))
            for own, splits in zip(member.T, split_of.T, strict=True)
        ]

    def _root(self) -> tuple[Level, _Nodes]:
        rows = self.splitter.binned.rows
        return self._level(rows, np.array([0, len(rows)]))

    def _level(self, rows: Rows, bounds: Ints) -> tuple[Level, _Nodes]:
        n_classes, n, counts = self.splitter.binned.n_classes, len(rows), np.diff(bounds)
        amounts = np.empty(n, np.uint16), np.empty(n), np.empty(0 if n_classes else n)
        level = Level(bounds, rows, *amounts, np.ones((len(counts), 1), np.int64))
        sums = np.zeros((len(counts), n_classes or 3))
        tally(level, self.splitter.binned.target, self.splitter.binned.weight, sums)
        if not n_classes:
            return level, _Nodes(counts, sums[:, 0], sums[:, 1:2], sums[:, 2] / sums[:, 0])
        if n_classes > 2:
            level = level._replace(leaders=np.argsort(-sums, axis=1, kind="stable")[:, :MAX_SWEEPS].copy())
        weight, is_mixed = sums.sum(axis=1), np.count_nonzero(sums, axis=1) > 1
        impurity = np.where(is_mixed, self.splitter.criterion.cost(sums.T) / weight, 0)
        return level, _Nodes(counts, weight, sums, np.maximum(impurity, 0))

    def _choose(
        self, level: Level, nodes: _Nodes, able: Flags, columns: Ints, first: int
    ) -> tuple[Ints, Ints]:
        """Nodes by trees: the column, or -1, and its cut."""
        column, cut = np.full((2, *able.shape), -1)
        if not len(columns):
            return column, cut
        waiting = np.flatnonzero(able.any(axis=1))
        step = max(_MAX_OFFERS // (len(columns) * able.shape[1]), 1)
        for start in range(0, len(waiting), step):
            batch = waiting[start : start + step]
            offers = self.splitter.offers(level, batch, columns, nodes.weight, nodes.impurity)
            winner = self.splitter.winners(offers, nodes.impurity[batch])
            column[batch] = np.where(winner < 0, -1, columns[winner])
            cut[batch] = np.take_along_axis(offers.cut, winner[None], axis=0)[0]
            if self.keeps_working:
                for i, node in enumerate(batch[first + batch < WORKED_NODES].tolist()):
                    own = Offers._make(values[:, i, 0] for values in offers)
                    self.working[first + node] = _working(own, columns, winner[i, 0], nodes.impurity[node])
        return column, cut

    def _children(self, level: Level, parents: Ints, routes: Routes) -> tuple[Level, _Nodes, Routes]:
        """The next level, and `routes` completed: a route that no row took joins the heaviest branch."""
        starts, stops = level.bounds[parents], level.bounds[parents + 1]
        rows, bounds = (
            np.empty((stops - starts).sum(), np.uint32),
            np.zeros(routes.branches.sum() + 1, np.int64),
        )
        # Rare missing values were counted in the pool, and must go where it does.
        missing = np.where(routes.missing < 0, routes.other, routes.missing)
        routes = routes._replace(missing=missing)
        divide(self.splitter.binned.values, routes, level.rows, starts, stops, rows, bounds[1:])
        level, nodes = self._level(rows, bounds)
        first = routes.branches.cumsum() - routes.branches
        parent = np.repeat(np.arange(len(parents)), routes.branches)
        share = nodes.weight / np.add.reduceat(nodes.weight, first)[parent]
        heaviest = np.lexsort((-share.round(9), parent))[first] - first
        missing, other = (np.where(route < 0, heaviest, route) for route in (missing, routes.other))
        return level, nodes, routes._replace(missing=missing, other=other)


def _joined(parts: list[Routes]) -> Routes:
    """All the splits, and a leaf last."""
    leaf = Routes._make([*(np.array([value]) for value in _LEAF), np.zeros(0, np.int8)])
    routes = Routes._make(np.concatenate(arrays) for arrays in zip(*parts, leaf, strict=True))
    return routes._replace(start=routes.size.cumsum() - routes.size)


def _working(offers: Offers, columns: Ints, winner: int, impurity: float) -> tuple[Working, ...]:
    ranked = np.lexsort((-offers.score, np.arange(len(columns)) != winner))[:WORKED_COLUMNS]
    return tuple(
        Working(
            int(columns[i]),
            float(max(impurity - offers.gain[i], 0)),
            float(offers.gain[i]),
            float(offers.score[i]),
        )
        for i in np.sort(ranked)
        if offers.score[i] > -np.inf
    )

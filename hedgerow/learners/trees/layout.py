"""A tree as arrays, with its pruning and its smoothing."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hedgerow.learners.interface import Flags, Floats, Ints
from hedgerow.learners.trees.routes import Routes, by_column, descend
from hedgerow.learners.trees.settings import TreeSettings


@dataclass(frozen=True, eq=False)
class Layout:
    """Nodes in order of depth, each one's children side by side."""

    routes: Routes
    rows: Ints
    weight: Floats
    observed: Floats
    """Nodes by classes of weights; for regression, one column of means."""
    impurity: Floats

    @cached_property
    def first_child(self) -> Ints:
        return np.asarray(1 + self.routes.branches.cumsum() - self.routes.branches)

    @cached_property
    def parent(self) -> Ints:
        """The root is its own."""
        return np.append(0, np.repeat(np.arange(len(self.rows)), self.routes.branches))

    @cached_property
    def levels(self) -> list[slice]:
        levels = [slice(0, 1)]
        while (start := levels[-1].stop) < len(self.rows):
            levels.append(slice(start, int(self.first_child[start])))
        return levels

    def leaves(self, values: Floats) -> Ints:
        """The leaf that each row reaches."""
        reached = np.zeros(len(values), np.int64)
        descend(by_column(values), self.routes, self.first_child, reached)
        return reached

    def values(self, smoothing: float) -> Floats:
        """What each node predicts: its class shares with `smoothing` of weight added; given 0, its mean.

        The added weight is shared mostly as the parent predicts. It never changes which classes lead.
        """
        if not smoothing:
            return self.observed
        totals, added, prior = self.smoothed(smoothing)
        return np.asarray((totals + added * prior) / (self.weight[:, None] + added))

    def inherited(self, smoothing: float) -> tuple[Floats, Floats, Floats]:
        """For each node: its classes' weights, the weight that is added, and the classes' shares of that."""
        totals, weight = self.observed, self.weight[:, None]
        prior = np.full(totals.shape, 1 / totals.shape[1])
        # The root has only equal shares to lean on, so it leans little.
        added = np.append(smoothing / 10, np.full(len(totals) - 1, smoothing))[:, None]
        overall = (totals[0] + added[0] * prior[0]) / (weight[0] + added[0])
        for level in self.levels[1:]:
            up = self.parent[level]
            # The root's part keeps a class that left the path early from dwindling to nothing.
            prior[level] = (
                0.9 * (totals[up] + added[up] * prior[up]) / (weight[up] + added[up]) + 0.1 * overall
            )
        return totals, added, prior

    def smoothed(self, smoothing: float) -> tuple[Floats, Floats, Floats]:
        """The same for each node as a leaf, where what is added may break no tie and overturn no majority."""
        totals, added, prior = self.inherited(smoothing)
        leads = totals >= totals.max(axis=1, keepdims=True) * (1 - 1e-9)
        own, lent = (
            (part * leads).sum(axis=1, keepdims=True) / leads.sum(axis=1, keepdims=True)
            for part in (totals, prior)
        )
        totals, prior = np.where(leads, own, totals), np.where(leads, lent, prior)
        overturning = np.divide(
            own - totals, prior - lent, out=np.full(prior.shape, np.inf), where=prior > lent
        )
        added = np.minimum(added, 0.9 * overturning.min(axis=1, keepdims=True))
        return totals, added, prior

    def prune(self, settings: TreeSettings) -> tuple[Flags, Ints]:
        """Which nodes still split, and for each node the one that now holds its rows."""
        splits = self.routes.branches > 0
        for level in self.levels[settings.max_depth :]:
            splits[level] = False
        splits[self.parent[self.rows < settings.prune_leaf]] = False
        if settings.prune_cost:
            cost = self.weight / self.weight[0] * self.impurity + settings.prune_cost
            below = np.zeros(len(cost))
            for level in reversed(self.levels):
                splits[level] &= below[level] < cost[level]
                np.add.at(below, self.parent[level], np.where(splits[level], below[level], cost[level]))
        holder = np.arange(len(splits))
        for level in self.levels[1:]:
            is_kept = splits[self.parent[level]]
            splits[level] &= is_kept
            holder[level] = np.where(is_kept, holder[level], holder[self.parent[level]])
        return splits, holder

    def pruned(self, settings: TreeSettings) -> tuple["Layout", Ints]:
        """The smaller tree, and its nodes' positions in this one."""
        splits, holder = self.prune(settings)
        kept = np.unique(holder)
        routes = self.routes._replace(branches=self.routes.branches * splits).take(kept)
        return Layout(
            routes, self.rows[kept], self.weight[kept], self.observed[kept], self.impurity[kept]
        ), kept

"""A fitted tree: its predictions, its nodes as plain data, and its JSON."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from hedgerow.learners.interface import Flags, Floats, Ints, LinkName
from hedgerow.learners.trees.layout import Layout
from hedgerow.learners.trees.routes import Routes


class Working(NamedTuple):
    """One column's best split of a node."""

    column: int
    remainder: float
    """The branches' impurity, averaged by weight."""
    gain: float
    score: float
    """What the criterion ranks by: the gain, unless it has a measure of its own."""


@dataclass(frozen=True)
class Branch:
    """The way to a child. Any value of the node's column takes exactly one of its branches."""

    child: int
    """A position in `Tree.nodes`."""
    at_most: float | None = None
    above: float | None = None
    """It takes the numbers `<= at_most`, or those `> above`."""
    categories: tuple[int, ...] = ()
    """The codes that it takes."""
    other: bool = False
    """Whether it takes each value, missing ones apart, that no bound or category of the node names."""
    missing: bool = False


@dataclass(frozen=True)
class Node:
    depth: int
    rows: int
    weight: float
    totals: tuple[float, ...]
    """The weight of each class; empty for regression."""
    value: tuple[float, ...]
    """Smoothed probabilities, or the one predicted number."""
    undecided: bool
    impurity: float
    column: int | None
    """None for a leaf, which has no branches and no working."""
    branches: tuple[Branch, ...]
    working: tuple[Working, ...]
    """The best few columns in the table's order; far down a large tree, only the chosen one."""


@dataclass(frozen=True, eq=False)
class Tree:
    layout: Layout
    n_columns: int
    n_classes: int
    criterion: str
    smoothing: float
    working: Mapping[int, tuple[Working, ...]]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tree) and self.to_json() == other.to_json()

    @property
    def link(self) -> LinkName:
        return "identity"

    @property
    def base_scores(self) -> Floats:
        return np.asarray(self._values[0])

    @property
    def n_leaves(self) -> int:
        return int(np.count_nonzero(self.layout.routes.branches == 0))

    @property
    def depth(self) -> int:
        return len(self.layout.levels) - 1

    @cached_property
    def nodes(self) -> tuple[Node, ...]:
        """The root first, and each node before its children."""
        levels = enumerate(self.layout.levels)
        return tuple(self._node(i, depth) for depth, level in levels for i in range(level.start, level.stop))

    @cached_property
    def smoothed(self) -> tuple[Floats, Floats, Floats]:
        return self.layout.smoothed(self.smoothing)

    @cached_property
    def inherited(self) -> tuple[Floats, Floats, Floats]:
        return self.layout.inherited(self.smoothing)

    def leaves(self, values: Floats) -> Ints:
        """The position in `nodes` of each row's leaf."""
        if values.ndim != 2 or values.shape[1] != self.n_columns:
            raise ValueError(f"The tree takes rows of {self.n_columns} values, not the shape {values.shape}.")
        return self.layout.leaves(values)

    def predict(self, values: Floats) -> Floats:
        return self._values.take(self.leaves(values), axis=0)

    def undecided(self, values: Floats) -> Flags:
        """Whether each row's leaf is tied between its likeliest classes."""
        return self._tied[self.leaves(values)]

    def contributions(self, values: Floats, output: Ints) -> Floats:
        """Each step of a row's path credits the change in value to the column that was asked about."""
        node, moved = self.leaves(values), np.zeros(values.shape)
        row = np.arange(len(node))
        for _ in range(self.depth):
            parent = self.layout.parent[node]
            change = self._values[node, output] - self._values[parent, output]
            moved[row, self.layout.routes.column[parent]] += change
            node = parent
        return moved

    def importances(self) -> Floats:
        """Each column's share of the impurity that the splits remove."""
        layout, saved = self.layout, np.zeros(self.n_columns)
        splits = layout.routes.branches > 0
        np.add.at(saved, layout.routes.column[splits], (layout.weight * self._gains)[splits])
        return saved / (saved.sum() or 1)

    def to_json(self) -> dict[str, Any]:
        """Nodes go level by level, with each node's children side by side.

        `observed` is each class's weight, or the mean. A node's split is null, or names a `column` and the
        branch for `missing`, with a `threshold` (null sends every number to branch 0) or each branch's
        `categories` and the branch for any `other`. `working` has [column, remainder, gain, score] by node.
        """
        layout = self.layout
        observed = layout.observed
        is_whole = self.n_classes and bool(((observed == observed.round()) & (abs(observed) < 2**53)).all())
        return {
            "columns": self.n_columns,
            "classes": self.n_classes,
            "criterion": self.criterion,
            "smoothing": self.smoothing,
            "rows": layout.rows.tolist(),
            "weight": layout.weight.tolist(),
            "observed": (observed.astype(np.int64) if is_whole else observed).tolist(),
            "impurity": layout.impurity.tolist(),
            "splits": [self._split(node) for node in range(len(layout.rows))],
            "working": {str(node): [list(line) for line in lines] for node, lines in self.working.items()},
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        numbers = (np.array(stored[name], np.float64) for name in ("weight", "observed", "impurity"))
        layout = Layout(_read_routes(stored["splits"]), np.array(stored["rows"], np.int64), *numbers)
        _check(layout, stored["columns"])
        working = {int(node): tuple(map(Working._make, lines)) for node, lines in stored["working"].items()}
        return cls(
            layout, stored["columns"], stored["classes"], stored["criterion"], stored["smoothing"], working
        )

    @cached_property
    def _values(self) -> Floats:
        return self.layout.values(self.smoothing)

    @cached_property
    def _tied(self) -> Flags:
        return np.asarray((self._values == self._values.max(axis=1, keepdims=True)).sum(axis=1) > 1)

    @cached_property
    def _gains(self) -> Floats:
        layout = self.layout
        left = np.bincount(layout.parent[1:], (layout.weight * layout.impurity)[1:], len(layout.rows))
        return np.maximum(layout.impurity - left / layout.weight, 0)

    def _split(self, node: int) -> dict[str, Any] | None:
        routes = self.layout.routes
        if not routes.branches[node]:
            return None
        split: dict[str, Any] = {"column": int(routes.column[node]), "missing": int(routes.missing[node])}
        threshold = float(routes.threshold[node])
        if not np.isnan(threshold):
            return split | {"threshold": threshold if threshold < np.inf else None}
        table = routes.table[routes.start[node] :][: routes.size[node]]
        listed = [np.flatnonzero(table == branch).tolist() for branch in range(routes.branches[node])]
        return split | {"categories": listed, "other": int(routes.other[node])}

    def _node(self, node: int, depth: int) -> Node:
        layout, split = self.layout, self._split(node)
        impurity, gain = float(layout.impurity[node]), float(self._gains[node])
        working = self.working.get(node) or (
            split and (Working(split["column"], impurity - gain, gain, gain),)
        )
        return Node(
            depth=depth,
            rows=int(layout.rows[node]),
            weight=float(layout.weight[node]),
            totals=tuple(layout.observed[node].tolist()) if self.n_classes else (),
            value=tuple(self._values[node].tolist()),
            undecided=bool(self._tied[node]),
            impurity=impurity,
            column=split["column"] if split else None,
            branches=_branches(split, int(layout.first_child[node])) if split else (),
            working=working or (),
        )


def _branches(split: Mapping[str, Any], first: int) -> tuple[Branch, ...]:
    missing = split["missing"]
    if "categories" in split:
        return tuple(
            Branch(first + i, categories=tuple(codes), other=i == split["other"], missing=i == missing)
            for i, codes in enumerate(split["categories"])
        )
    threshold = split["threshold"]
    return (
        Branch(first, at_most=threshold, other=threshold is None, missing=missing == 0),
        Branch(first + 1, above=threshold, missing=missing == 1),
    )


def _read_routes(splits: list[dict[str, Any] | None]) -> Routes:
    branches, column, missing, other, start, size = np.zeros((6, len(splits)), np.int64)
    threshold, table = np.full(len(splits), np.nan), list[int]()
    for node, split in enumerate(splits):
        if split is None:
            continue
        column[node], missing[node] = split["column"], split["missing"]
        if "threshold" in split:
            branches[node], threshold[node] = 2, np.inf if split["threshold"] is None else split["threshold"]
            continue
        branch_of = {code: branch for branch, codes in enumerate(split["categories"]) for code in codes}
        branches[node], other[node] = len(split["categories"]), split["other"]
        start[node], size[node] = len(table), max(branch_of, default=-1) + 1
        table += [branch_of.get(code, -1) for code in range(size[node])]
    return Routes(branches, column, threshold, missing, other, start, size, np.array(table, np.int8))


def _check(layout: Layout, n_columns: int) -> None:
    """The compiled walk checks no bounds, so a damaged file must stop here."""
    routes = layout.routes
    nodes = np.flatnonzero(routes.branches)
    limits = ((routes.column, n_columns), (routes.missing, routes.branches), (routes.other, routes.branches))
    if not (
        len(routes.branches) == len(layout.rows) == routes.branches.sum() + 1
        and (layout.first_child > np.arange(len(layout.rows))).all()
        and all(((index >= 0) & (index < limit))[nodes].all() for index, limit in limits)
    ):
        raise ValueError("The stored splits do not form a tree.")

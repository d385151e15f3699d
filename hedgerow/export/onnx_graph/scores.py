"""Each learner's scores in ONNX, and the links from those to its outputs."""

import operator
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import NamedTuple, assert_never

import numpy as np
from onnx import numpy_helper

from hedgerow.export.onnx_graph.graph import ML, Value
from hedgerow.export.splits import FIRST_CODE, MISSING, from_the_leaves, slots_taken
from hedgerow.learners.additive.model import AdditiveModel, Curve
from hedgerow.learners.boosted.model import BoostedModel
from hedgerow.learners.interface import Column, LinkName, Predictor
from hedgerow.learners.linear.model import LinearModel, NumberTerm
from hedgerow.learners.trees.tree import Tree
from hedgerow.model.trend import Levels, Trend

_AT_MOST, _MEMBER = 0, 6
_ABOVE_ALL = 1e300
_LARGEST_POWER = 300


class _Split(NamedTuple):
    column: int
    mode: int
    threshold: float
    missing_left: bool
    left: int
    right: int


def as_slots(codes: Value) -> Value:
    """A category's codes as `among` takes them: whole numbers above 0, with one for missing."""
    return codes.op("IsNaN").choose(MISSING, codes + FIRST_CODE)


class Forest:
    """Trees as one TreeEnsemble operator, built from the leaves up.

    A node n is split n if n >= 0, and otherwise leaf ``~n``.
    """

    def __init__(self) -> None:
        self._splits: list[_Split] = []
        self._members: list[float] = []
        self._leaves: list[tuple[int, float]] = []

    def leaf(self, value: float, output: int = 0) -> int:
        self._leaves.append((output, value))
        return ~(len(self._leaves) - 1)

    def at_most(self, column: int, threshold: float | None, missing_left: bool, left: int, right: int) -> int:
        bound = _ABOVE_ALL if threshold is None else threshold
        self._splits.append(_Split(column, _AT_MOST, bound, missing_left, left, right))
        return len(self._splits) - 1

    def among(self, column: int, slots: Collection[int], left: int, right: int) -> int:
        if not slots:
            return right
        self._members += [*sorted(slots), np.nan]
        self._splits.append(_Split(column, _MEMBER, 0.0, False, left, right))
        return len(self._splits) - 1

    def sums(self, roots: Sequence[int], values: Value, outputs: int = 1) -> Value:
        """Rows by outputs: the leaves that each row reaches, added up."""
        # A root must be a split.
        roots = [root if root >= 0 else self.at_most(0, None, True, root, self.leaf(0)) for root in roots]
        column, mode, threshold, missing_left, left, right = map(np.array, zip(*self._splits, strict=True))
        output, value = zip(*self._leaves, strict=True)
        return values.op(
            "TreeEnsemble",
            domain=ML,
            n_targets=outputs,
            tree_roots=roots,
            nodes_featureids=column.tolist(),
            nodes_modes=numpy_helper.from_array(mode.astype(np.uint8)),
            nodes_splits=numpy_helper.from_array(threshold.astype(np.float64)),
            nodes_missing_value_tracks_true=missing_left.astype(int).tolist(),
            nodes_truenodeids=np.maximum(left, ~left).tolist(),
            nodes_trueleafs=(left < 0).astype(int).tolist(),
            nodes_falsenodeids=np.maximum(right, ~right).tolist(),
            nodes_falseleafs=(right < 0).astype(int).tolist(),
            membership_values=numpy_helper.from_array(np.array(self._members)) if self._members else None,
            leaf_targetids=output,
            leaf_weights=numpy_helper.from_array(np.array(value, np.float64)),
        )


@dataclass(frozen=True)
class Features:
    columns: Sequence[Column]
    values: Sequence[Value]
    """As `encode` gives them."""

    @cached_property
    def for_trees(self) -> Value:
        pairs = zip(self.columns, self.values, strict=True)
        slotted = [value if column.categories is None else as_slots(value) for column, value in pairs]
        return self.values[0].graph.side_by_side(slotted)

    def repeated(self, scores: Sequence[float]) -> Value:
        """Rows by scores, the same for every row."""
        return (self.values[0].op("IsNaN").as_number() * 0).look_up(np.array([scores], np.float64))

    def leaves(self, tree: Tree) -> Value:
        """The position in `tree.nodes` of each row's leaf."""
        forest, built = Forest(), {}
        for at, node in reversed(list(enumerate(tree.nodes))):
            if node.column is None:
                built[at] = forest.leaf(at)
                continue
            *others, last = node.branches
            built[at], categories = built[last.child], self.columns[node.column].categories
            for one in others:
                sides = built[one.child], built[at]
                built[at] = (
                    forest.at_most(node.column, one.at_most, one.missing, *sides)
                    if categories is None
                    else forest.among(node.column, slots_taken(node, one, len(categories)), *sides)
                )
        return forest.sums([built[0]], self.for_trees).column(0)

    def bins(self, curve: Curve) -> Value:
        value, missing = self.values[curve.column], len(curve.effects) - 1
        if curve.groups is not None:
            return (as_slots(value) - 1).look_up([missing, curve.groups[-1], *curve.groups[:-1]])
        forest = Forest()

        def search(first: int, last: int) -> int:
            if first == last:
                return forest.leaf(first)
            middle = (first + last) // 2
            return forest.at_most(
                0, curve.cuts[middle], True, search(first, middle), search(middle + 1, last)
            )

        found = forest.sums([search(0, len(curve.cuts))], value.as_column()).column(0)
        return value.op("IsNaN").choose(missing, found)


def scores_of(predictor: Predictor, features: Features) -> Value:
    """Rows by scores, before the predictor's link."""
    match predictor:
        case Tree():
            return features.leaves(predictor).look_up(np.array([node.value for node in predictor.nodes]))
        case LinearModel():
            return _of_linear(predictor, features)
        case AdditiveModel():
            effects = (features.bins(curve).look_up(curve.table) for curve in predictor.curves)
            return reduce(operator.add, effects, features.repeated(predictor.intercept))
        case BoostedModel():
            return _of_boosted(predictor, features)
    raise TypeError(f"{type(predictor).__name__} has no form in ONNX.")


def with_trend(trend: Trend, features: Features, blended: Value) -> Value:
    def place_of(feature: int, count: int) -> Value:
        codes = features.values[feature]
        return ((codes >= 0) & (codes < count)).choose(codes, count)

    path, (starts, slopes) = trend.path, trend.path.pieces
    since = features.values[path.time] - path.first
    at = piece = (since // path.step).op("Min", starts.shape[1] - 1)
    if path.key is not None:
        at = place_of(path.key, len(starts) - 1) * starts.shape[1] + piece
    score = at.look_up(starts.ravel()) + at.look_up(slopes.ravel()) * (since - piece * path.step)
    for term in trend.terms:
        if isinstance(term, Levels):
            score += place_of(term.feature, len(term.effects)).look_up(np.append(term.effects, 0.0))
            continue
        value = features.values[term.feature]
        bounded = value.op("Max", term.low).op("Min", term.high)
        read = (bounded.op("Log") if term.is_logged else bounded) - term.centre
        score += value.op("IsNaN").choose(0.0, read * term.slope)
    return linked("log", score.as_column()) * blended if trend.scale == "log" else score.as_column() + blended


def _of_linear(model: LinearModel, features: Features) -> Value:
    effects = []
    for term, value in zip(model.terms, features.values, strict=True):
        if isinstance(term, NumberTerm):
            column = value.as_column()
            effects.append(column.op("IsNaN").choose(np.array(term.missing), column * np.array(term.slope)))
        else:
            effects.append((as_slots(value) - 1).look_up([term.missing, term.unseen, *term.categories]))
    return reduce(operator.add, effects, features.repeated(model.intercept))


def _of_boosted(model: BoostedModel, features: Features) -> Value:
    forest, outputs = Forest(), len(model.start)

    def split(node: int, *sides: int) -> int:
        column, test = int(model.column[node]), model.test[node]
        if isinstance(test, list):
            return forest.among(column, [code + FIRST_CODE for code in test], *sides)
        return forest.at_most(column, test, model.missing_left[node], *sides)

    roots = [
        from_the_leaves(model, root, partial(forest.leaf, output=number % outputs), split)
        for number, root in enumerate(model.roots.tolist())
    ]
    if not roots:
        return features.repeated(model.start.tolist())
    return forest.sums(roots, features.for_trees, outputs) + model.start


def linked(link: LinkName, scores: Value) -> Value:
    match link:
        case "identity":
            return scores
        case "log":
            return scores.op("Min", _LARGEST_POWER).op("Exp")
        case "logit":
            return linked("softmax", scores * np.array([0.0, 1.0]))
        case "softmax":
            return scores.op("Softmax", axis=1)
    assert_never(link)

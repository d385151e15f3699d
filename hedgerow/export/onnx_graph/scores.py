"""Each learner's scores in ONNX, and the links from those to its outputs."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce, singledispatch
from typing import assert_never

import numpy as np

from hedgerow.export.exporter import unknown_predictor
from hedgerow.export.inputs import FIRST_CODE, slots_taken
from hedgerow.export.onnx_graph.graph import Value
from hedgerow.export.onnx_graph.trees import Forest, as_slots
from hedgerow.learners.additive.model import AdditiveModel, Curve
from hedgerow.learners.boosted.model import BoostedModel
from hedgerow.learners.interface import Column, LinkName, Predictor
from hedgerow.learners.linear.model import LinearModel, NumberTerm
from hedgerow.learners.trees.tree import Tree

_LARGEST_POWER = 300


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


@singledispatch
def scores_of(predictor: Predictor, features: Features) -> Value:
    """Rows by scores, before the predictor's link."""
    raise unknown_predictor(predictor)


@scores_of.register
def _of_tree(tree: Tree, features: Features) -> Value:
    return features.leaves(tree).look_up(np.array([node.value for node in tree.nodes]))


@scores_of.register
def _of_linear(model: LinearModel, features: Features) -> Value:
    effects = []
    for term, value in zip(model.terms, features.values, strict=True):
        if isinstance(term, NumberTerm):
            column = value.as_column()
            effects.append(column.op("IsNaN").choose(np.array(term.missing), column * np.array(term.slope)))
        else:
            effects.append((as_slots(value) - 1).look_up([term.missing, term.unseen, *term.categories]))
    return reduce(operator.add, effects, features.repeated(model.intercept))


@scores_of.register
def _of_additive(model: AdditiveModel, features: Features) -> Value:
    effects = (features.bins(curve).look_up(curve.table) for curve in model.curves)
    return reduce(operator.add, effects, features.repeated(model.intercept))


@scores_of.register
def _of_boosted(model: BoostedModel, features: Features) -> Value:
    forest, built, outputs = Forest(), {}, len(model.start)
    for number, root in enumerate(model.roots.tolist()):
        order = [root]
        for node in order:
            order += [int(model.left[node]), int(model.right[node])] if node >= 0 else []
        for node in reversed(order):
            if node < 0:
                built[node] = forest.leaf(model.leaves[~node], number % outputs)
                continue
            column, test = int(model.column[node]), model.test[node]
            sides = built[model.left[node]], built[model.right[node]]
            built[node] = (
                forest.among(column, [code + FIRST_CODE for code in test], *sides)
                if isinstance(test, list)
                else forest.at_most(column, test, model.missing_left[node], *sides)
            )
    if not built:
        return features.repeated(model.start.tolist())
    return forest.sums([built[root] for root in model.roots], features.for_trees, outputs) + model.start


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

"""Fitting one tree, or many candidates for little more than the cost of the deepest."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from hedgerow.errors import InputError
from hedgerow.learners.interface import Attempt, Examples, Floats, Ints
from hedgerow.learners.trees.bins import Binned, bin_columns
from hedgerow.learners.trees.criteria import CRITERIA, criteria_for
from hedgerow.learners.trees.grower import Grower
from hedgerow.learners.trees.layout import Layout
from hedgerow.learners.trees.settings import TreeSettings
from hedgerow.learners.trees.splitter import Splitter
from hedgerow.learners.trees.tree import Tree
from hedgerow.text import did_you_mean

SMOOTHING_ROWS = 10


def fit_tree(examples: Examples, settings: TreeSettings, seed: int) -> Tree:
    """Nothing in a tree is random; `seed` is there because every family takes one."""
    _check([settings], examples)
    binned = bin_columns(examples)
    grower = Grower(_splitter(binned, settings, [settings.min_leaf]), keeps_working=True)
    (grown,) = grower.grow(_kept_columns(binned, settings), settings.max_depth)
    layout, origins = grown.pruned(settings)
    splits = np.flatnonzero(layout.routes.branches).tolist()
    working = {node: grower.working[origins[node]] for node in splits if origins[node] in grower.working}
    smoothing = _smoothing(examples, settings.smoothing)
    return Tree(layout, len(examples.columns), examples.n_classes, settings.criterion, smoothing, working)


def strongest_columns(examples: Examples, count: int) -> Ints:
    """The columns that split all the rows best, in the table's order."""
    settings = TreeSettings(1, criterion=criteria_for(examples.n_classes)[0], keep_features=count)
    return _kept_columns(bin_columns(examples), settings)


def try_trees(
    candidates: Sequence[TreeSettings], fitted: Examples, held_out: Examples, sample: Floats, seed: int
) -> Iterator[Attempt]:
    """One attempt for each candidate, in order, with the predictions that `fit_tree` would give."""
    _check(candidates, fitted)
    binned = bin_columns(fitted)
    smoothings = {rows: _smoothing(fitted, rows) for rows in {one.smoothing for one in candidates}}
    matrices = [np.asfortranarray(values) for values in (held_out.values, sample)]
    kinds = [_kind(binned, candidate) for candidate in candidates]
    grown: dict[TreeSettings, dict[int, tuple[Layout, dict[float | None, Floats], list[Ints]]]] = {}
    for position, (candidate, kind) in enumerate(zip(candidates, kinds, strict=True)):
        if kind not in grown:
            kin = [other for other, its_kind in zip(candidates, kinds, strict=True) if its_kind == kind]
            min_leaves = sorted({other.min_leaf for other in kin})
            grower = Grower(_splitter(binned, kind, min_leaves))
            layouts = grower.grow(_kept_columns(binned, kind), max(other.max_depth for other in kin))
            grown[kind] = {
                min_leaf: (
                    tree,
                    {rows: tree.values(weight) for rows, weight in smoothings.items()},
                    [tree.leaves(m) for m in matrices],
                )
                for min_leaf, tree in zip(min_leaves, layouts, strict=True)
            }
        layout, values, leaves = grown[kind][candidate.min_leaf]
        if kind not in kinds[position + 1 :]:
            del grown[kind]
        splits, holder = layout.prune(candidate)
        on_held_out, on_sample = (
            values[candidate.smoothing].take(holder[reached], axis=0) for reached in leaves
        )
        yield Attempt("ok", on_held_out, on_sample, size=1 + int((layout.routes.branches[splits] - 1).sum()))


def _smoothing(examples: Examples, rows: float | None) -> float:
    """The weight of so many rows, or of a tenth of a small table. A row heavier than 1 stands for several."""
    if not examples.n_classes:
        return 0.0
    total = float(examples.weight.sum())
    each = min(total / int(np.count_nonzero(examples.weight)), 1.0)
    return min((SMOOTHING_ROWS if rows is None else rows) * each, total / 10)


def _kind(binned: Binned, settings: TreeSettings) -> TreeSettings:
    """The same for all candidates that can grow together."""
    kind = TreeSettings(0, criterion=settings.criterion)
    if settings.splits == "multiway" and binned.is_category.any():
        kind = replace(kind, splits="multiway", min_leaf=settings.min_leaf)
    if settings.keep_features != "all" and settings.keep_features < len(binned.sizes):
        kind = replace(kind, keep_features=settings.keep_features)
    return kind


def _splitter(binned: Binned, settings: TreeSettings, min_leaves: list[int]) -> Splitter:
    return Splitter(binned, CRITERIA[settings.criterion], settings.splits == "multiway", np.array(min_leaves))


def _kept_columns(binned: Binned, settings: TreeSettings) -> Ints:
    if settings.keep_features == "all":
        return np.arange(len(binned.sizes))
    return Grower(_splitter(binned, settings, [1])).best_columns(settings.keep_features)


def _check(candidates: Sequence[TreeSettings], examples: Examples) -> None:
    names = criteria_for(examples.n_classes)
    for candidate in candidates:
        if candidate.criterion not in names:
            task = f"{examples.n_classes} classes" if examples.n_classes else "regression"
            advice = did_you_mean(candidate.criterion, names)
            raise InputError(f'The tree criterion "{candidate.criterion}" does not apply to {task}. {advice}')
    if not (examples.weight > 0).any():
        raise InputError("A tree needs at least one row whose weight is above zero. Check the weights.")
    # The kernels use a class as an index, unchecked.
    if examples.n_classes and not 0 <= examples.target.min() <= examples.target.max() < examples.n_classes:
        raise ValueError(f"Each target must be the position of one of the {examples.n_classes} classes.")

"""Single decision trees."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, replace
from itertools import islice

import numpy as np

from hedgerow.families.budget import Budget, Shape
from hedgerow.families.family import (
    Abilities,
    Axes,
    Family,
    Fitting,
    Folds,
    check_choices,
    combinations,
    fold_by_fold,
)
from hedgerow.learners.interface import Attempt, Examples
from hedgerow.learners.metrics import METRICS
from hedgerow.learners.trees.criteria import criteria_for
from hedgerow.learners.trees.search import fit_tree, try_trees
from hedgerow.learners.trees.settings import TreeSettings
from hedgerow.learners.trees.tree import Tree
from hedgerow.schemas.problem import Problem
from hedgerow.schemas.search_result import WrittenSettings

_SMOOTHINGS = (1.0, 4.0, 16.0, 64.0)


class TreeFamily(Family[TreeSettings, Tree]):
    noun = "tree"
    settings_type = TreeSettings
    predictor_type = Tree
    abilities = Abilities(
        readable=True, exports=frozenset({"sql", "rules"}), screening_rows=1_000_000, fits_each_class=False
    )

    def grid(self, asked: Axes, budget: Budget, shape: Shape) -> Iterable[TreeSettings]:
        smallest = budget.tree_leaves[0]
        usual = {
            "max_depth": budget.tree_depths,
            "min_leaf": [size for size in budget.tree_leaves if size == smallest or 4 * size <= shape.rows],
            "criterion": criteria_for(shape.classes)[:1],
        }
        return (TreeSettings(**one) for one in combinations({**usual, **asked}))

    def attempts(
        self, candidates: Mapping[int, TreeSettings], folds: Folds
    ) -> Iterator[tuple[Attempt, Iterable[Tree]]]:
        """Where the spec sets no smoothing, each tree takes the one with the least held-out log loss."""
        if not folds.parts[0][0].n_classes or any(one.smoothing is not None for one in candidates.values()):
            yield from fold_by_fold(try_trees, candidates, folds)
            return
        target = np.concatenate([held_out.target for _, held_out in folds.parts])
        weight = np.concatenate([held_out.weight for _, held_out in folds.parts])

        def loss(attempt: Attempt) -> float:
            assert attempt.held_out is not None
            return METRICS["log_loss"](target, attempt.held_out, weight)

        smoothed = [replace(one, smoothing=rows) for one in candidates.values() for rows in _SMOOTHINGS]
        tried = (attempt for attempt, _ in fold_by_fold(try_trees, dict(enumerate(smoothed)), folds))
        for _ in candidates:
            own = zip(_SMOOTHINGS, islice(tried, len(_SMOOTHINGS)), strict=True)
            yield min((replace(attempt, tuned={"smoothing": rows}) for rows, attempt in own), key=loss), ()

    def fit(self, examples: Examples, settings: TreeSettings, fitting: Fitting) -> Tree:
        return fit_tree(examples, settings, fitting.seed)

    def outline(self, predictor: Tree) -> str:
        return f"A tree of depth {predictor.depth}, with {_leaves(predictor)}"

    def describe(self, predictor: Tree, settings: TreeSettings, columns: str) -> str:
        return f"A decision tree of depth {predictor.depth}, with {_leaves(predictor)}."

    def check(self, asked: Axes, problem: Problem) -> None:
        check_choices(
            "tree.criterion", asked.get("criterion", ()), criteria_for(len(problem.classes)), problem
        )

    def write(self, settings: TreeSettings, shape: Shape) -> WrittenSettings:
        written = asdict(settings)
        if settings.smoothing is None or not shape.classes:
            del written["smoothing"]
        return written


def _leaves(tree: Tree) -> str:
    return f"{tree.n_leaves:,} {'leaf' if tree.n_leaves == 1 else 'leaves'}"

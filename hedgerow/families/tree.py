"""Single decision trees."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from hedgerow.families.budget import Budget, Shape
from hedgerow.families.family import (
    Abilities,
    Axes,
    Family,
    Fitting,
    Folds,
    check_choices,
    combinations,
    rows_for_width,
)
from hedgerow.families.shared_work import fold_by_fold
from hedgerow.learners.interface import Attempt, Examples
from hedgerow.learners.trees.criteria import criteria_for
from hedgerow.learners.trees.search import fit_tree, try_trees
from hedgerow.learners.trees.settings import TreeSettings
from hedgerow.learners.trees.tree import Tree
from hedgerow.schemas.problem import Problem
from hedgerow.schemas.search_spec import SearchSpec


class TreeFamily(Family[TreeSettings, Tree]):
    noun = "tree"
    settings_type = TreeSettings
    abilities = Abilities(readable=True, exports=frozenset({"sql", "rules"}))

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
        return fold_by_fold(try_trees, candidates, folds)

    def fit(self, examples: Examples, settings: TreeSettings, fitting: Fitting) -> Tree:
        return fit_tree(examples, settings, fitting.seed)

    def load(self, stored: dict[str, Any]) -> Tree:
        return Tree.from_json(stored)

    def outline(self, predictor: Tree) -> str:
        return f"A tree of depth {predictor.depth}, with {_leaves(predictor)}"

    def describe(self, predictor: Tree, settings: TreeSettings, columns: str) -> str:
        return f"A decision tree of depth {predictor.depth}, with {_leaves(predictor)}."

    def check(self, spec: SearchSpec, problem: Problem) -> None:
        check_choices("tree.criterion", spec.tree.criterion, criteria_for(len(problem.classes)), problem)

    def screening_rows(self, budget: Budget, shape: Shape) -> int:
        return rows_for_width(1_000_000, shape.columns)

    def depth(self, settings: TreeSettings) -> int:
        return settings.max_depth


def _leaves(tree: Tree) -> str:
    return f"{tree.n_leaves:,} {'leaf' if tree.n_leaves == 1 else 'leaves'}"


TREE = TreeFamily()

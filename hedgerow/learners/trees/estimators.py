"""The tree as scikit-learn estimators."""

from typing import Annotated, Any, Literal

from pydantic import Field

from hedgerow.learners.estimator_inputs import (
    Count,
    NotNegative,
    TableClassifier,
    TableEstimator,
    TableRegressor,
    checked_parameters,
)
from hedgerow.learners.interface import Examples, Flags, Floats
from hedgerow.learners.trees.criteria import CRITERIA
from hedgerow.learners.trees.explain import explain_tree
from hedgerow.learners.trees.search import fit_tree
from hedgerow.learners.trees.settings import TreeSettings
from hedgerow.learners.trees.tree import Tree

_ALLOWED = {
    "max_depth": Annotated[int, Field(ge=1, le=64)],
    "min_leaf": Count,
    "criterion": Literal[*CRITERIA],
    "splits": Literal["multiway", "binary"],
    "keep_features": Literal["all"] | Count,
    "prune_leaf": Count,
    "prune_cost": NotNegative,
}


class _TreeEstimator(TableEstimator):
    model_: Tree

    def __init__(
        self,
        max_depth: int = 8,
        *,
        min_leaf: int = 1,
        criterion: str = "entropy",
        splits: Literal["multiway", "binary"] = "binary",
        keep_features: Literal["all"] | int = "all",
        prune_leaf: int = 1,
        prune_cost: float = 0.0,
    ) -> None:
        self.max_depth = max_depth
        self.min_leaf = min_leaf
        self.criterion = criterion
        self.splits = splits
        self.keep_features = keep_features
        self.prune_leaf = prune_leaf
        self.prune_cost = prune_cost

    def _fit_examples(self, examples: Examples) -> Tree:
        return fit_tree(examples, TreeSettings(**checked_parameters(self, _ALLOWED)), seed=0)

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the impurity that the splits remove."""
        return self.model_.importances()

    def explain(self, max_depth: int | None = None) -> str:
        """The fitted tree and its working, as text."""
        classes = [str(label) for label in getattr(self, "classes_", ())]
        return explain_tree(self.model_, self.columns_, classes, max_depth)


class TreeClassifier(TableClassifier, _TreeEstimator):
    """A decision tree for classes. The parameters are those of `TreeSettings`.

    >>> TreeClassifier().fit([[1], [2], [2]], ["no", "no", "yes"]).undecided([[1], [2]]).tolist()
    [False, True]
    """

    def undecided(self, X: Any) -> Flags:
        """Whether each row's leaf is tied between its likeliest classes."""
        values = self._values(X)
        return self.model_.undecided(values)


class TreeRegressor(TableRegressor, _TreeEstimator):
    """A decision tree for numbers. The parameters are those of `TreeSettings`."""

    def __init__(
        self,
        max_depth: int = 8,
        *,
        min_leaf: int = 1,
        criterion: str = "variance",
        splits: Literal["multiway", "binary"] = "binary",
        keep_features: Literal["all"] | int = "all",
        prune_leaf: int = 1,
        prune_cost: float = 0.0,
    ) -> None:
        super().__init__(
            max_depth,
            min_leaf=min_leaf,
            criterion=criterion,
            splits=splits,
            keep_features=keep_features,
            prune_leaf=prune_leaf,
            prune_cost=prune_cost,
        )

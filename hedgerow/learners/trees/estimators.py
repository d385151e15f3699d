"""The tree as scikit-learn estimators."""

from numbers import Integral, Real
from typing import Any, ClassVar, Literal

from sklearn.utils._param_validation import Interval, StrOptions

from hedgerow.learners.frames import TableClassifier, TableEstimator, TableRegressor
from hedgerow.learners.interface import Examples, Flags, Floats
from hedgerow.learners.trees.criteria import CRITERIA
from hedgerow.learners.trees.explain import explain_tree
from hedgerow.learners.trees.search import fit_tree
from hedgerow.learners.trees.settings import TreeSettings
from hedgerow.learners.trees.tree import Tree

_COUNT = Interval(Integral, 1, None, closed="left")


class _TreeEstimator(TableEstimator):
    model_: Tree
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "max_depth": [Interval(Integral, 1, 64, closed="both")],
        "min_leaf": [_COUNT],
        "criterion": [StrOptions(set(CRITERIA))],
        "splits": [StrOptions({"multiway", "binary"})],
        "keep_features": [StrOptions({"all"}), _COUNT],
        "prune_leaf": [_COUNT],
        "prune_cost": [Interval(Real, 0, None, closed="left")],
    }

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
        self._validate_params()
        settings = TreeSettings(**{name: getattr(self, name) for name in self._parameter_constraints})
        return fit_tree(examples, settings, seed=0)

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

"""The `search` part of the spec: which candidates are tried, and how the winner is chosen."""

from collections.abc import Collection
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from hedgerow.registries import FAMILIES
from hedgerow.schemas.base import Record
from hedgerow.schemas.fields import Choices, listed_from, named_in

Effort = Literal["quick", "standard", "thorough"]


def _criteria() -> Collection[str]:
    from hedgerow.learners.trees.criteria import CRITERIA

    return CRITERIA


def _losses() -> Collection[str]:
    from hedgerow.learners.losses import REGRESSION_LOSSES

    return REGRESSION_LOSSES


def _metrics() -> Collection[str]:
    from hedgerow.learners.metrics import METRICS

    return METRICS


def _checked_schedule(written: str | dict[str, Any]) -> str | dict[str, Any]:
    from hedgerow.learners.schedules import checked_schedule

    return checked_schedule(written)


FamilyName = Annotated[str, named_in(FAMILIES.keys), listed_from(FAMILIES.keys)]
Criterion = Annotated[str, named_in(_criteria), listed_from(_criteria)]
Loss = Annotated[str, named_in(_losses), listed_from(_losses)]
MetricName = Annotated[str, named_in(_metrics), listed_from(_metrics)]
Schedule = Annotated[str | dict[str, Any], AfterValidator(_checked_schedule)]
Count = Annotated[int, Field(ge=1, le=10**9)]
Depth = Annotated[int, Field(ge=1, le=64)]
Steps = Annotated[int, Field(ge=1, le=100_000)]
Rate = Annotated[float, Field(gt=0)]
Share = Annotated[float, Field(gt=0, le=1)]
Penalty = Annotated[float, Field(ge=0)]


class TreeGrid(Record):
    max_depth: Choices[Depth] | None = None
    """The most splits from the root to a leaf."""
    min_leaf: Choices[Count] | None = None
    """The fewest rows in a leaf, while growing."""
    criterion: Choices[Criterion] | None = None
    """How splits are ranked."""
    splits: Choices[Literal["multiway", "binary"]] | None = None
    """A branch for each category, or two subsets."""
    keep_features: Choices[Literal["all"] | Count] | None = None
    """Keeps only this many of the most informative columns."""
    prune_leaf: Choices[Count] | None = None
    """Prunes the grown tree until each leaf holds this many rows."""
    prune_cost: Choices[Penalty] | None = None
    """Prunes the grown tree by cost-complexity: the impurity that a leaf must save."""


class LinearGrid(Record):
    solver: Choices[Literal["normal", "descent"]] | None = None
    """Least squares (regression only), or gradient descent."""
    loss: Choices[Loss] | None = None
    """The regression loss. Classes use log loss."""
    learning_rate: Choices[Rate] | None = None
    """The rate that the schedule starts from or peaks at."""
    l2: Choices[Penalty] | None = None
    """The penalty on the squared, scaled coefficients."""
    epochs: Choices[Steps] | None = None
    """Passes over the rows."""
    batch_size: Choices[Literal["full"] | Count] | None = None
    """Rows in each step."""
    schedule: Choices[Schedule] | None = None
    """A schedule's name, or its `kind` with settings. It steps once an epoch."""


class BoostedGrid(Record):
    max_depth: Choices[Depth] | None = None
    """The depth of each tree."""
    learning_rate: Choices[Rate] | None = None
    """The rate that the schedule starts from or peaks at."""
    schedule: Choices[Schedule] | None = None
    """A schedule's name, or its `kind` with settings. It steps once a round."""
    rounds: Choices[Steps] | None = None
    """The most rounds; early stopping may take fewer."""
    loss: Choices[Loss] | None = None
    """The regression loss. Classes use log loss."""
    link: Choices[Literal["identity", "log"]] | None = None
    """For regression: the trees add up to the prediction, or to its logarithm (with Poisson deviance)."""
    min_leaf: Choices[Count] | None = None
    """The fewest rows in a leaf."""
    max_leaves: Choices[Annotated[int, Field(ge=2, le=4096)]] | None = None
    """The most leaves in each tree."""
    l2: Choices[Penalty] | None = None
    """The penalty on squared leaf values."""
    smoothing: Choices[Penalty] | None = None
    """Draws each leaf towards its parent, with the weight of this many rows."""
    column_share: Choices[Share] | None = None
    """The share of the columns offered to each split."""
    row_share: Choices[Share] | None = None
    """The share of the rows that each round learns from."""
    extra_trees: Choices[bool] | None = None
    """Draws each column's threshold at random."""
    one_hot: Choices[bool] | None = None
    """Splits one category from the rest, not two subsets, which resists noise in long lists."""


class SearchSpec(Record):
    families: Choices[FamilyName] | None = None
    """Default: all that can run."""
    effort: Effort = "standard"
    """Sizes the default grids."""
    metric: MetricName | None = None
    """Default: roc_auc for two classes, log_loss for more, rmse for regression."""
    select: Literal["best", "simplest"] = "best"
    """The best score, perhaps of a blend; or the simplest model within one standard error of the best."""
    folds: Literal["auto", "holdout"] | Annotated[int, Field(ge=2, le=50)] = "auto"
    """The validation rows, or this many folds of train and validation; auto takes 5 on small tables."""
    tree: TreeGrid = TreeGrid()
    linear: LinearGrid = LinearGrid()
    boosted: BoostedGrid = BoostedGrid()
    dask: str | None = None
    """`local`, or the address of a Dask scheduler, to spread the trials over."""

    def asked_of(self, family: str) -> dict[str, tuple[Any, ...]]:
        """The values listed under a family's key, by setting."""
        return {key: values for key, values in getattr(self, family, ()) if values}

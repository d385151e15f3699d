"""The `search` part of the spec: which candidates are tried, and how the winner is chosen."""

from collections.abc import Collection
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from hedgerow.schemas.base import SpecPart
from hedgerow.schemas.fields import Choices, listed_from, named_in

Effort = Literal["quick", "standard", "thorough"]
FAMILY_NAMES = ["tree", "linear", "boosted", "scorecard", "additive"]
"""Each is also the key of its grid in `SearchSpec`."""


def _criteria() -> Collection[str]:
    from hedgerow.learners.trees.criteria import CRITERIA

    return CRITERIA


def _losses() -> Collection[str]:
    from hedgerow.learners.losses import LOSS_NAMES

    return LOSS_NAMES


def _metrics() -> Collection[str]:
    from hedgerow.learners.metrics import METRICS

    return METRICS


def _checked_schedule(written: str | dict[str, Any]) -> str | dict[str, Any]:
    from hedgerow.learners.schedules import checked_schedule

    return checked_schedule(written)


FamilyName = Annotated[str, named_in(lambda: FAMILY_NAMES), listed_from(lambda: FAMILY_NAMES)]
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


class TreeGrid(SpecPart):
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
    smoothing: Choices[Penalty] | None = None
    """For classes: draws each leaf towards its parent, as this many rows would. Default: searched."""


class LinearGrid(SpecPart):
    solver: Choices[Literal["normal", "descent"]] | None = None
    """Least squares (regression only), or gradient descent."""
    loss: Choices[Loss] | None = None
    """The regression loss; poisson, gamma and tweedie have a log link. Classes use log loss."""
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


class BoostedGrid(SpecPart):
    max_depth: Choices[Depth] | None = None
    """The depth of each tree."""
    learning_rate: Choices[Rate] | None = None
    """The rate that the schedule starts from or peaks at."""
    schedule: Choices[Schedule] | None = None
    """A schedule's name, or its `kind` with settings. It steps once a round."""
    rounds: Choices[Steps] | None = None
    """The most rounds. The schedule is laid over as many as the table needs."""
    loss: Choices[Loss] | None = None
    """The regression loss; poisson, gamma and tweedie have a log link. Classes use log loss."""
    link: Choices[Literal["identity", "log"]] | None = None
    """For regression: the trees add up to the prediction, or to its logarithm (with Poisson deviance)."""
    min_leaf: Choices[Count] | None = None
    """The fewest rows in a leaf."""
    max_leaves: Choices[Annotated[int, Field(ge=2, le=4096)]] | None = None
    """The most leaves in each tree."""
    l2: Choices[Penalty] | None = None
    """The penalty on squared leaf values."""
    smoothing: Choices[Penalty] | None = None
    """Draws each leaf towards its parent, as this many rows would. A monotone column turns it off."""
    column_share: Choices[Share] | None = None
    """The share of the columns offered to each split."""
    row_share: Choices[Share] | None = None
    """The share of the rows that each round learns from."""
    extra_trees: Choices[bool] | None = None
    """Draws each column's threshold at random."""
    one_hot: Choices[bool] | None = None
    """Splits one category from the rest, not two subsets, which resists noise in long lists."""


class ScorecardGrid(SpecPart):
    max_bins: Choices[Annotated[int, Field(ge=2, le=32)]] | None = None
    """The most bins in a column, apart from those for missing and unseen values."""
    max_columns: Choices[Annotated[int, Field(ge=1, le=60)]] | None = None
    """The most columns that earn points."""
    min_share: Choices[Annotated[float, Field(gt=0, le=0.5)]] | None = None
    """The least share of the rows in a bin. Default: 0.03, or 0.01 in a long table."""


class AdditiveGrid(SpecPart):
    loss: Choices[Literal["squared", "poisson", "gamma", "tweedie"]] | None = None
    """The regression loss; all but squared have a log link. Classes use log loss."""
    smoothing: Choices[Annotated[float, Field(ge=0.01, le=100)]] | None = None
    """Above 1, curves are smoother than the rows alone suggest."""


class SearchSpec(SpecPart):
    families: Choices[FamilyName] | None = None
    """Default: all that can run."""
    effort: Effort = "standard"
    """Sizes the default grids."""
    metric: MetricName | None = None
    """Default: roc_auc for two classes, log_loss for more, poisson_deviance with an exposure, else rmse."""
    select: Literal["best", "simplest"] = "best"
    """The best score, perhaps of a blend; or the simplest model within one standard error of the best."""
    folds: Literal["auto", "holdout"] | Annotated[int, Field(ge=2, le=50)] = "auto"
    """The validation rows, or this many folds of train and validation; auto takes 5 on small tables."""
    tree: TreeGrid = TreeGrid()
    linear: LinearGrid = LinearGrid()
    boosted: BoostedGrid = BoostedGrid()
    scorecard: ScorecardGrid = ScorecardGrid()
    additive: AdditiveGrid = AdditiveGrid()
    dask: str | None = None
    """`local`, or the address of a Dask scheduler, to spread the trials and long logs over."""

    def asked_of(self, family: str) -> dict[str, tuple[Any, ...]]:
        """The values listed under a family's key, by setting."""
        return {key: values for key, values in getattr(self, family, ()) if values}

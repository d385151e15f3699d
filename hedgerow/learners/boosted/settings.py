"""One boosted candidate."""

from dataclasses import dataclass
from typing import Any, Literal

from hedgerow.learners.losses import DEVIANCES


@dataclass(frozen=True)
class BoostedSettings:
    """The fields are the keys of the spec's `search.boosted`."""

    max_depth: int = 6
    learning_rate: float = 0.1
    schedule: str | dict[str, Any] = "constant"
    rounds: int = 500
    loss: str = "squared"
    """For regression. Classes use log loss."""
    link: Literal["identity", "log"] = "identity"
    """For regression: the trees add up to the prediction, or to its logarithm."""
    min_leaf: int = 20
    max_leaves: int = 64
    l2: float = 1.0
    smoothing: float = 0.0
    column_share: float = 1.0
    row_share: float = 1.0
    extra_trees: bool = False
    one_hot: bool = False

    @property
    def deviance(self) -> str | None:
        """The deviance that it fits, if its link is the log: Poisson's, unless `loss` names another."""
        return self.loss if self.loss in DEVIANCES else "poisson" if self.link == "log" else None

"""One candidate tree."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class TreeSettings:
    max_depth: int
    """The most splits from the root to a leaf."""
    min_leaf: int = 1
    """The fewest rows in a branch, while growing."""
    criterion: str = "entropy"
    splits: Literal["multiway", "binary"] = "binary"
    """A branch for each category, or two subsets. Numbers always split in two."""
    keep_features: Literal["all"] | int = "all"
    """Keeps only this many columns: those that split the root best."""
    prune_leaf: int = 1
    """Undoes each split that has a branch of fewer rows."""
    prune_cost: float = 0.0
    """The impurity, averaged over all rows, that each further leaf must save."""
    smoothing: float | None = None
    """For classes: draws each leaf towards its parent with the weight of this many rows. Default: 10."""

"""One additive candidate, and one scorecard."""

from dataclasses import dataclass


@dataclass(frozen=True)
class AdditiveSettings:
    loss: str = "squared"
    """For regression. Classes use log loss."""
    smoothing: float = 1.0
    """Multiplies the stiffness that each curve learns from its rows."""


@dataclass(frozen=True)
class ScorecardSettings:
    max_bins: int = 6
    """In a column, apart from the bin of missing values."""
    max_columns: int = 12
    min_share: float = 0.03
    """The least share of the rows in a bin."""

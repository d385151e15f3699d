"""What has changed since the champion, and how the newcomer compares with it."""

from typing import Literal

from pydantic import Field

from hedgerow.schemas.base import Record

Verdict = Literal["better", "no_different", "worse", "not_compared"]


class Comparison(Record):
    """Two models on the same rows, which neither was fitted on."""

    metric: str
    rows: int
    champion: float | None = None
    newcomer: float | None = None
    difference: float | None = None
    """The newcomer's score minus the champion's, in the metric's own units."""
    low: float | None = None
    high: float | None = None
    """With `low`, the difference's 95% interval."""
    verdict: Verdict
    """The newcomer's standing."""
    message: str
    basis: Literal["new_rows", "same_rows"] = "new_rows"
    """With no new rows, the two searches' held-out predictions are compared, and that rejects no run."""


class ColumnDrift(Record):
    column: str
    psi: float | None = None
    """The population stability index. None where either side has no rows."""
    drifted: bool = False
    """Whether the index is both large and beyond chance."""
    missing_before: float = 0.0
    missing_arrived: float = 0.0
    """Shares of the rows, as is `missing_before`."""
    new_categories: tuple[str, ...] = ()
    """The commonest few."""
    new_category_count: int = 0


class Changes(Record):
    since: str | None = None
    """The champion's run."""
    added: int = 0
    edited: int = 0
    removed: int = 0
    new_columns: tuple[str, ...] = ()
    new_categories: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    drift: tuple[ColumnDrift, ...] = ()
    score_drift: ColumnDrift | None = None
    comparison: Comparison | None = None
    champion_on_new_rows: float | None = None

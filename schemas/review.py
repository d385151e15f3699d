"""What has changed since the champion, and how two models or two runs compare on the same rows."""

from typing import Any, Literal

from pydantic import Field

from hedgerow.notebook import Shown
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
    effect: float | None = Field(default=None, exclude_if=lambda effect: effect is None)
    """In monitoring, how far its change alone moves the mean score, in the score's standard deviations."""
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


class PairedFigure(Record):
    a: float | None
    b: float | None
    difference: float | None
    """b minus a, in the metric's own units."""
    low: float | None
    high: float | None
    """With `low`, the difference's 95% interval."""
    verdict: Verdict
    """How b stands against a."""


class RunComparison(Shown, Record):
    a: str
    b: str
    """The runs' ids."""
    rows: int
    metric: str
    difference: float | None
    low: float | None
    high: float | None
    verdict: Verdict
    """Of `metric`, as are the three before it."""
    message: str
    metrics: dict[str, PairedFigure]
    changed: dict[str, tuple[Any, Any]]
    """The keys in which the two specs differ, with a's value and b's."""

    def _shown(self) -> tuple[str, list[tuple[str, str]]]:
        from hedgerow.summaries import comparison_in_notebook

        return comparison_in_notebook(self)

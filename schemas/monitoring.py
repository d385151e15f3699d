"""What `hedgerow monitor` finds. Programs read it, so fields are only ever added."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from hedgerow.notebook import Shown
from hedgerow.schemas.base import Record
from hedgerow.schemas.evaluation import Figure
from hedgerow.schemas.review import ColumnDrift


class Alert(Record):
    kind: Literal["drift", "broken_feed", "score_fell", "miscalibrated"]
    columns: tuple[str, ...] = ()
    message: str


class LiveFigure(Figure):
    promised: float | None = None
    """The run's test score."""


class Period(Record):
    """The rows that one run scored for one month, or in one batch."""

    period: str
    run: str
    metric: str
    """The one that the run was chosen by."""
    sources: tuple[str, ...]
    rows: int
    """unscored + fitted + immature + labelled, and the rest still wait for an outcome."""
    unscored: int
    fitted: int
    immature: int
    labelled: int
    flag_share: float | None = None
    """Of two classes, the share predicted positive."""
    drift: tuple[ColumnDrift, ...] = ()
    score_drift: ColumnDrift | None = None
    metrics: dict[str, LiveFigure] = Field(default_factory=dict)
    actual: float | None = None
    expected: float | None = None
    """The labelled rows' mean outcome and mean prediction; for classes, the rate of `of_class`."""
    of_class: str | None = None
    alerts: tuple[Alert, ...] = ()


class Monitored(Shown, Record):
    name: str
    periods: tuple[Period, ...]
    """The oldest first."""
    notes: tuple[str, ...] = ()
    """What was left out, and why."""
    report: Path

    @property
    def alerts(self) -> list[str]:
        """Each in a sentence or two, the newest first."""
        return [
            f"{period.period}, run {period.run}: {alert.message}"
            for period in reversed(self.periods)
            for alert in period.alerts
        ]

    def _shown(self) -> tuple[str, list[tuple[str, str]]]:
        from hedgerow.summaries import monitored_in_notebook

        return monitored_in_notebook(self)

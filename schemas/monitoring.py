"""What `hedgerow monitor` finds. Programs read it, so fields are only ever added."""

from datetime import datetime
from pathlib import Path
from typing import Literal

from pydantic import Field

from hedgerow.notebook import Shown
from hedgerow.schemas.base import Record
from hedgerow.schemas.evaluation import Figure
from hedgerow.schemas.review import ColumnDrift
from hedgerow.text import counted

MONITORING_PAGE = "monitoring/report.html"
"""In the workspace."""


class Alert(Record):
    kind: Literal["drift", "broken_feed", "score_fell", "miscalibrated", "coverage_fell"]
    columns: tuple[str, ...] = ()
    message: str
    new: bool = True
    """Whether no earlier monitoring has told of it."""
    holds: bool = True
    """Whether no later period has been free of it."""

    @property
    def is_open(self) -> bool:
        """The rest are history."""
        return self.new or self.holds


class LiveFigure(Figure):
    promised: float | None = None
    """The run's test score."""
    estimated: float | None = None
    """What the period's inputs lead the model to expect. It cannot see a changed relation."""


class Period(Record):
    """The rows that were scored for one month, or in one batch."""

    period: str
    run: str
    """The one that scored most of them, and whose promise they are held to."""
    other_runs: tuple[str, ...] = ()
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
    coverage: float | None = None
    """The share of outcomes that lay inside their recorded range."""
    promised_coverage: float | None = None
    alerts: tuple[Alert, ...] = ()


class Monitored(Shown, Record):
    name: str
    periods: tuple[Period, ...]
    """The oldest first."""
    notes: tuple[str, ...] = ()
    """What was left out, and why."""
    report: Path
    written: datetime | None = None

    @property
    def alerts(self) -> list[str]:
        """What is new or still holds, the newest first. Periods with the same cause share one."""
        causes: dict[object, list[tuple[Period, Alert]]] = {}
        for period in reversed(self.periods):
            for alert in (one for one in period.alerts if one.is_open):
                causes.setdefault((alert.kind, alert.columns[:1]), []).append((period, alert))
        return [
            f"{period.period}, run {period.run}: {alert.message}"
            + (f" So it was in {counted(len(earlier), 'earlier period')} too." if earlier else "")
            for (period, alert), *earlier in causes.values()
        ]

    def _shown(self) -> tuple[str, list[tuple[str, str]]]:
        from hedgerow.summaries import monitored_in_notebook

        return monitored_in_notebook(self)

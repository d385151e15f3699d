"""What `hedgerow monitor` finds. Programs read it, so fields are only ever added."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

from pydantic import Field

from hedgerow.learners.metrics import METRICS
from hedgerow.schemas.base import Record
from hedgerow.schemas.display import Shown
from hedgerow.schemas.evaluation import Figure
from hedgerow.schemas.review import ColumnDrift
from hedgerow.text import percent, spell_number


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

    def cells(self) -> list[str]:
        """Under PERIOD_HEADER."""
        live = self.metrics.get(self.metric, LiveFigure())
        means = [
            "-" if mean is None else percent(mean) if self.of_class else spell_number(mean)
            for mean in (self.actual, self.expected)
        ]
        return [
            self.period,
            self.run,
            f"{self.rows:,}",
            "-" if self.flag_share is None else percent(self.flag_share),
            f"{self.labelled:,}",
            "-" if live.value is None else f"{METRICS[self.metric].label} {spell_number(live.value)}",
            "-" if live.low is None else f"{spell_number(live.low)} to {spell_number(live.high)}",
            spell_number(live.promised),
            *means,
            ", ".join(dict.fromkeys(alert.kind for alert in self.alerts)) or "none",
        ]


PERIOD_HEADER = [
    "Period", "Run", "Rows", "Flagged", "Labelled", "Live score", "95% interval", "Promised", "Actual",
    "Expected", "Alerts",
]  # fmt: skip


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

    def lines(self) -> Iterator[tuple[str, str]]:
        yield from (("Alert", alert) for alert in self.alerts)
        yield from (("Note", note) for note in self.notes)
        yield "Report", str(self.report)

    def _shown(self) -> tuple[str, Iterable[tuple[str, str]]]:
        periods = (
            (period.period, "; ".join(map(" ".join, zip(PERIOD_HEADER[1:], period.cells()[1:], strict=True))))
            for period in self.periods
        )
        return f"{self.name}, live", [*periods, *self.lines()]

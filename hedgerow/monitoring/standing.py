"""Which alerts call for action: those that are new, and those that no later period has cleared."""

from collections.abc import Sequence
from contextlib import suppress

from hedgerow.errors import HedgerowError
from hedgerow.monitoring.alerts import LEAST_ROWS
from hedgerow.schemas.base import Record
from hedgerow.schemas.monitoring import Alert, Period
from hedgerow.workspace.store import load
from hedgerow.workspace.workspace import Workspace

_TOLD = "monitoring/told.json"
_OF_INPUTS = ("drift", "broken_feed")


class Told(Record):
    """The alerts of every earlier monitoring. Without the file, all are new."""

    alerts: tuple[str, ...] = ()


def with_standing(periods: Sequence[Period], workspace: Workspace) -> tuple[Period, ...]:
    """`periods` come oldest first."""
    told = _told(workspace)

    def judged(alert: Alert, at: int) -> Alert:
        able = (
            later
            for later in periods[at + 1 :]
            if (later.rows if alert.kind in _OF_INPUTS else later.labelled) >= LEAST_ROWS
        )
        holds = all(any(other.kind == alert.kind for other in later.alerts) for later in able)
        return alert.model_copy(update={"new": _name(periods[at], alert) not in told, "holds": holds})

    return tuple(
        period.model_copy(update={"alerts": tuple(judged(alert, at) for alert in period.alerts)})
        for at, period in enumerate(periods)
    )


def remember_told(periods: Sequence[Period], workspace: Workspace) -> None:
    names = _told(workspace) | {_name(period, alert) for period in periods for alert in period.alerts}
    workspace.store.put_record(_TOLD, Told(alerts=tuple(sorted(names))))


def _told(workspace: Workspace) -> set[str]:
    with suppress(HedgerowError):  # To tell of an alert twice is the lesser harm.
        if path := workspace.files.get(_TOLD):
            return set(load(path, Told).alerts)
    return set()


def _name(period: Period, alert: Alert) -> str:
    return " ".join([period.period, alert.kind, *(alert.columns[:1] if alert.kind == "broken_feed" else ())])

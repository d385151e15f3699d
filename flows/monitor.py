"""The flow that measures the live score. It trains nothing."""

from contextvars import ContextVar
from typing import Any

from prefect import flow, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.states import Completed

from hedgerow.errors import explained
from hedgerow.flows.ui import announce, slug
from hedgerow.monitoring.monitor import monitor_job
from hedgerow.monitoring.outcomes import Given
from hedgerow.report.markdown import as_text, markdown_table
from hedgerow.schemas.job import Job
from hedgerow.schemas.monitoring import Monitored
from hedgerow.summaries import period_table
from hedgerow.text import counted, redact

_SHOWN = 100
_NARROW = ("Period", "Live score", "Promised", "Estimated", "Alerts")
_asked: ContextVar[tuple[Job, Given]] = ContextVar("asked")
"""Beside the flow's parameters, which Prefect stores: these may hold a password or a table."""


def run_monitor(job: Job, outcomes: Given = None) -> Monitored:
    token = _asked.set((job, outcomes))
    try:
        # In a notebook's event loop the result would otherwise be a coroutine.
        found: Monitored = monitor(job.spec.name, return_state=True).result(_sync=True)
    finally:
        _asked.reset(token)
    return found


@flow(name="hedgerow-monitor", flow_run_name="{name} live", persist_result=False, retries=0)
def monitor(name: str) -> Any:
    """Sets the recorded scores against their outcomes and the training rows."""
    try:
        found = measure(return_state=True).result()
    except Exception as error:
        announce("failed", name, redact(str(error)), "monitor")
        raise
    _publish(found)
    announce("alerted" if found.alerts else "completed", name, " ".join(found.alerts[:5]), "monitor")
    if found.alerts:
        return Completed(
            name="Alerted", message=f"{counted(len(found.alerts), 'alert')}. {found.alerts[0]}", data=found
        )
    return Completed(message=f"No alert in {counted(len(found.periods), 'period')}.", data=found)


@task(name="monitor", task_run_name="monitor", cache_policy=NO_CACHE, persist_result=False, retries=0)
def measure() -> Any:
    """Reads the log and the outcomes, measures each period and writes the page."""
    with explained():
        found = monitor_job(*_asked.get())
    return Completed(message=f"Wrote {found.report}", data=found)


def _publish(found: Monitored) -> None:
    header, rows = period_table(found.periods[::-1][:_SHOWN])
    # A wider table runs under the UI's side panel.
    shown = [at for at, name in enumerate(header) if name in _NARROW]
    periods = markdown_table([header[at] for at in shown], [[row[at] for at in shown] for row in rows])
    notes = [as_text(text) for text in (*found.notes, f"Report: {found.report}")]
    pages = {
        "live-score": ("The live score by period", "\n\n".join([periods, *notes])),
        "live-alerts": (
            counted(len(found.alerts), "alert"),
            "\n\n".join(map(as_text, found.alerts[:_SHOWN])) or "There is no alert.",
        ),
    }
    for title, (description, page) in pages.items():
        create_markdown_artifact(page, key=f"{slug(found.name)}-{title}", description=description)

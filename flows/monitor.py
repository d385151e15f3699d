"""The flow that measures the live score. It trains nothing."""

from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from prefect import flow, task
from prefect.cache_policies import NO_CACHE
from prefect.runtime import flow_run
from prefect.states import Completed

from hedgerow.errors import explained
from hedgerow.flows.runtime.reports import LIVE, report_link
from hedgerow.flows.ui import ALERTED, Page, announce, in_red
from hedgerow.monitoring.monitor import monitor_job
from hedgerow.monitoring.outcomes import Given
from hedgerow.report.markdown import as_text, markdown_table
from hedgerow.schemas.job import Job
from hedgerow.schemas.monitoring import Monitored
from hedgerow.summaries import period_table
from hedgerow.text import counted, redact
from hedgerow.workspace.workspace import Workspace

_SHOWN = 100
_NARROW = ("Period", "Live score", "Promised", "Estimated", "Alerts")


@dataclass
class _Request:
    """Beside the flow's parameters, which Prefect stores: these may hold a password or a table."""

    job: Job
    outcomes: Given
    found: Monitored | None = None


_asked: ContextVar[_Request] = ContextVar("asked")


def run_monitor(job: Job, outcomes: Given = None) -> Monitored:
    token = _asked.set(request := _Request(job, outcomes))
    try:
        if (state := monitor(job.spec.name, return_state=True)).name != ALERTED:
            # In a notebook's event loop it would otherwise be a coroutine, and raise nothing.
            state.result(_sync=True)
    finally:
        _asked.reset(token)
    assert request.found
    return request.found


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
        return in_red(ALERTED, f"{counted(len(found.alerts), 'alert')}. {found.alerts[0]}")
    return Completed(message=f"No alert in {counted(len(found.periods), 'period')}.", data=found)


@task(name="monitor", task_run_name="monitor", cache_policy=NO_CACHE, persist_result=False, retries=0)
def measure() -> Any:
    """Reads the log and the outcomes, measures each period and writes the page."""
    with explained():
        request = _asked.get()
        request.found = found = monitor_job(request.job, request.outcomes)
    return Completed(message=f"Wrote {found.report}", data=found)


def _publish(found: Monitored) -> None:
    header, rows = period_table(found.periods[::-1][:_SHOWN])
    # A wider table runs under the UI's side panel.
    shown = [at for at, name in enumerate(header) if name in _NARROW]
    periods = markdown_table([header[at] for at in shown], [[row[at] for at in shown] for row in rows])
    link = report_link(Workspace(_asked.get().job.workspace), flow_run.get_id() or "", LIVE)
    kept = as_text(found.report)
    page = f"[Open the monitoring page]({link}), which is kept at {kept}" if link else f"Report: {kept}"
    notes = list(map(as_text, found.notes))
    alerts = "\n\n".join(map(as_text, found.alerts[:_SHOWN])) or "There is no alert."
    Page("live-score", "The live score by period", "\n\n".join([page, periods, *notes])).show(found.name)
    Page("live-alerts", counted(len(found.alerts), "alert"), alerts).show(found.name)

"""The flow that measures the live score. It trains nothing."""

from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from prefect import flow, task
from prefect.cache_policies import NO_CACHE
from prefect.runtime import flow_run
from prefect.states import Completed

from hedgerow.errors import explained
from hedgerow.flows.live_pages import ending_of_monitoring, live_pages
from hedgerow.flows.pages import ALERTED
from hedgerow.flows.runtime.report_notes import LIVE
from hedgerow.flows.runtime.reports import report_link
from hedgerow.flows.ui import announce, in_red, show
from hedgerow.monitoring.monitor import monitor_job
from hedgerow.monitoring.outcomes import Given
from hedgerow.schemas.job import Job
from hedgerow.schemas.monitoring import Monitored
from hedgerow.text import redact
from hedgerow.workspace.workspace import Workspace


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
    link = report_link(Workspace(_asked.get().job.workspace), flow_run.get_id() or "", LIVE)
    show(live_pages(found, link), name)
    announce("alerted" if found.alerts else "completed", name, " ".join(found.alerts[:5]), "monitor")
    ending = ending_of_monitoring(found)
    return (
        in_red(ending.name, ending.message) if found.alerts else Completed(message=ending.message, data=found)
    )


@task(name="monitor", task_run_name="monitor", cache_policy=NO_CACHE, persist_result=False, retries=0)
def measure() -> Any:
    """Reads the log and the outcomes, measures each period and writes the page."""
    with explained():
        request = _asked.get()
        request.found = found = monitor_job(request.job, request.outcomes)
    return Completed(message=f"Wrote {found.report}", data=found)

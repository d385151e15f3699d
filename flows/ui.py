"""Tells Prefect of a run: its name, tags, events, log and pages."""

import logging
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any
from uuid import UUID
from weakref import WeakSet

from prefect.artifacts import create_markdown_artifact
from prefect.client.orchestration import get_client
from prefect.client.schemas.objects import State
from prefect.events import emit_event
from prefect.runtime import flow_run
from prefect.states import Failed

from hedgerow.errors import HedgerowError
from hedgerow.flows.pages import Page, pages_of, slug
from hedgerow.flows.runtime.reports import report_link
from hedgerow.schemas.run import RunRecord
from hedgerow.text import redact
from hedgerow.workspace.workspace import Workspace

_logged: WeakSet[HedgerowError] = WeakSet()


def name_flow_run(record: RunRecord) -> None:
    with get_client(sync_client=True) as client:
        tags = {*flow_run.get_tags(), "hedgerow", record.name}
        client.update_flow_run(UUID(record.flow_run), name=f"{record.name} {record.run}", tags=sorted(tags))


def announce(status: str, name: str, reason: str, flow: str = "run") -> None:
    """Emits `hedgerow.<flow>.<status>`, on which an automation can raise an alert."""
    resource = {"prefect.resource.id": f"hedgerow.spec.{slug(name)}", "prefect.resource.name": name}
    emit_event(f"hedgerow.{flow}.{status}", resource=resource, payload={"name": name, "reason": reason})


def in_red(name: str, message: str) -> State[Any]:
    """The UI colours a state by its type alone. Prefect raises a failed state's data, so that is an error."""
    return Failed(name=name, message=message, data=HedgerowError(message))


def publish(record: RunRecord, workspace: Workspace) -> None:
    assert record.flow_run
    show(pages_of(record, workspace, report_link(workspace, record.flow_run, record.run)), record.name)


def show(pages: Iterable[Page], name: str) -> None:
    def create(page: Page) -> None:
        create_markdown_artifact(**page.as_artifact(name))

    # Together, since each waits its turn behind the server's recording of the task runs.
    with ThreadPoolExecutor() as pool:
        for created in [pool.submit(copy_context().run, create, page) for page in pages]:
            created.result()


def log_errors_plainly() -> None:
    for name in ("prefect.flow_runs", "prefect.task_runs"):
        logging.getLogger(name).addFilter(_once_and_plain)


def _once_and_plain(entry: logging.LogRecord) -> bool:
    """Prefect logs an error again at each task, flow and process that it passes."""
    error = entry.exc_info[1] if entry.exc_info else None
    if not isinstance(error, HedgerowError):
        return True
    if error in _logged:
        return False
    _logged.add(error)
    entry.msg, entry.args, entry.exc_info = redact(str(error)), (), None
    return True

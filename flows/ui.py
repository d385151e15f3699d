"""What a run shows in the Prefect UI: its name, its tags, its artifacts and its events."""

import hashlib
import re
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from uuid import UUID

from prefect.artifacts import create_markdown_artifact
from prefect.client.orchestration import get_client
from prefect.events import emit_event
from prefect.runtime import flow_run

from hedgerow.flows.runtime.reports import report_link
from hedgerow.flows.ui_pages import Page, pages_of
from hedgerow.schemas.run import RunRecord
from hedgerow.workspace.workspace import Workspace


def name_flow_run(record: RunRecord) -> None:
    with get_client(sync_client=True) as client:
        tags = {*flow_run.get_tags(), "hedgerow", record.name}
        client.update_flow_run(UUID(record.flow_run), name=f"{record.name} {record.run}", tags=sorted(tags))


def announce(status: str, name: str, reason: str, flow: str = "run") -> None:
    """Emits `hedgerow.<flow>.<status>`, on which an automation can raise an alert."""
    resource = {"prefect.resource.id": f"hedgerow.spec.{slug(name)}", "prefect.resource.name": name}
    emit_event(f"hedgerow.{flow}.{status}", resource=resource, payload={"name": name, "reason": reason})


def publish(record: RunRecord, workspace: Workspace) -> None:
    assert record.flow_run
    pages = pages_of(record, workspace.records(), report_link(workspace, record.flow_run, record.run))

    def create(page: Page) -> None:
        key = f"{slug(record.name)}-{page.title}"
        create_markdown_artifact(page.markdown, key=key, description=page.description)

    # Together, since each waits its turn behind the server's recording of the task runs.
    with ThreadPoolExecutor() as pool:
        for created in [pool.submit(copy_context().run, create, page) for page in pages]:
            created.result()


def slug(name: str) -> str:
    """In the letters that Prefect allows in a key. A digest stands in for any that had to go.

    >>> slug("Credit_risk 2"), slug("churn {eu}"), slug("отток"), slug("кредит")
    ('credit-risk-2', 'churn-eu-156893be', 'df57909d', '08f25cee')
    """
    words = re.findall(r"[a-z0-9]+", name.lower())
    if not (words and re.fullmatch(r"[\w .-]+", name, re.ASCII)):
        words.append(hashlib.sha256(name.encode()).hexdigest()[:8])
    return "-".join(words)

"""The flow that shows a promotion by hand in the UI. The workspace already holds it."""

from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import UUID

from prefect import flow
from prefect.client.orchestration import get_client
from prefect.client.schemas.objects import State
from prefect.exceptions import ObjectNotFound
from prefect.states import Completed

from hedgerow.flows.pages import AWAITING_SIGN_OFF, SIGNED_OFF, champion_page
from hedgerow.flows.ui import announce, show
from hedgerow.workspace.workspace import Workspace


@flow(name="hedgerow-promote", flow_run_name="{name} {run} promoted", persist_result=False, retries=0)
def promotion(name: str, run: str, folder: Path) -> Any:
    """Says who is champion now, and on whose word."""
    workspace = Workspace.open(folder)
    page = champion_page(workspace)
    show([page], name)
    announce("promoted", name, page.description)
    if trained := workspace.record(run).flow_run:
        # It may have reported to another server.
        with get_client(sync_client=True) as client, suppress(ObjectNotFound):
            if client.read_flow_run(UUID(trained)).state_name == AWAITING_SIGN_OFF:
                signed: State[Any] = Completed(name=SIGNED_OFF, message=page.description)
                client.set_flow_run_state(UUID(trained), signed, force=True)
    return Completed(message=page.description)

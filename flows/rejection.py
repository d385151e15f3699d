"""A rejection, which must stay visible. Retry in the UI reuses the flow run, so it is made a subflow."""

from typing import Any
from uuid import UUID

from prefect.client.orchestration import get_client
from prefect.client.schemas.objects import State
from prefect.runtime import flow_run
from prefect.states import Failed

from hedgerow.errors import HedgerowError

REJECTED = "Rejected"


def rejected(reason: str) -> State[Any]:
    """Prefect raises a failed state's data, so that must be an error."""
    return Failed(name=REJECTED, message=reason, data=HedgerowError(reason))


def earlier_rejection() -> str | None:
    """Why this flow run was rejected, if it was and is now being retried."""
    if flow_run.get_run_count() < 2:
        return None
    with get_client(sync_client=True) as client:
        states = client.read_flow_run_states(UUID(flow_run.get_id()))
    first = min((s for s in states if s.name == REJECTED), key=lambda state: state.timestamp, default=None)
    return first.message if first else None


def still_rejected(rejection: str, retry: State[Any]) -> State[Any]:
    return rejected(f"{rejection} Its retry, a subflow, ended {retry.name}: {retry.message}")

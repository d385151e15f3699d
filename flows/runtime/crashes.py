"""Tells Prefect about a run that was killed before it could say so."""

from contextlib import suppress
from uuid import UUID

import httpx
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.filters import (
    FlowRunFilter,
    FlowRunFilterId,
    FlowRunFilterParentFlowRunId,
    TaskRunFilter,
    TaskRunFilterState,
    TaskRunFilterStateType,
)
from prefect.client.schemas.objects import TERMINAL_STATES, StateType
from prefect.exceptions import PrefectException
from prefect.states import Crashed

MESSAGE = "The process was killed. The next run resumes from the cache."
UNFINISHED = TaskRunFilter(
    state=TaskRunFilterState(type=TaskRunFilterStateType(any_=list(set(StateType) - TERMINAL_STATES)))
)


def mark_crashed(flow_run_id: str) -> None:
    """Ends a dead flow run, with its subflows and tasks. One that this server never saw is ignored."""
    with suppress(PrefectException, httpx.HTTPError, ValueError), get_client(sync_client=True) as client:
        _crash(client, UUID(flow_run_id))


def _crash(client: SyncPrefectClient, run_id: UUID) -> None:
    state = client.read_flow_run(run_id).state
    children = FlowRunFilter(parent_flow_run_id=FlowRunFilterParentFlowRunId(any_=[run_id]))
    for subflow in client.read_flow_runs(flow_run_filter=children):
        _crash(client, subflow.id)
    this_run = FlowRunFilter(id=FlowRunFilterId(any_=[run_id]))
    for task in client.read_task_runs(flow_run_filter=this_run, task_run_filter=UNFINISHED):
        client.set_task_run_state(task.id, Crashed(message=MESSAGE), force=True)
    if not (state and state.is_final()):
        client.set_flow_run_state(run_id, Crashed(message=MESSAGE), force=True)

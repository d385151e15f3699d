"""What follows when a process dies: the Prefect server during a run, or a run before it could say so."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from typing import Any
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
from prefect.events.clients import PrefectEventsClient
from prefect.events.worker import EventsWorker
from prefect.exceptions import PrefectException
from prefect.settings import PREFECT_CLIENT_MAX_RETRIES, Settings, get_current_settings, temporary_settings
from prefect.states import Crashed

from hedgerow.errors import HedgerowError
from hedgerow.flows.pages import KILLED
from hedgerow.flows.runtime.client import send_pending
from hedgerow.flows.runtime.connection import Connection, without_secrets
from hedgerow.progress import Progress, listener

_RESTART_SECONDS = 8
"""How long a server that this process did not start may be away."""
_UNWIND_SECONDS = 12
"""How long the step in hand then has to end."""
_RECONNECTIONS = 3
"""For each event: the most that Prefect tries without pausing. It sends those that failed with the next."""
_UNFINISHED = TaskRunFilter(
    state=TaskRunFilterState(type=TaskRunFilterStateType(any_=list(set(StateType) - TERMINAL_STATES)))
)


class ServerLostError(HedgerowError):
    def __init__(self, server: str) -> None:
        super().__init__(
            f"The Prefect server at {server} stopped during the run. Nothing is lost: run again, and the "
            "finished steps come from the cache."
        )


class _Watch(Progress):
    """Stands between the run and its listener, so that the run stops at its next step or batch."""

    def __init__(self, connection: Connection, settings: Settings) -> None:
        self.url, self.settings, self.inner = httpx.URL(connection.api_url), settings, listener.get()
        self.grace_seconds = 0 if connection.starting else _RESTART_SECONDS
        self.error = ServerLostError(without_secrets(connection.api_url))
        self.gone, self.ended = threading.Event(), threading.Event()
        self.is_in_reach = False

    def step(self, name: str) -> None:
        self._stop_if_gone()
        self.inner.step(name)

    def advance(self, done: int, total: int) -> None:
        self._stop_if_gone()
        self.inner.advance(done, total)

    def say(self, message: str) -> None:
        self.inner.say(message)

    def give_up(self, error: HedgerowError) -> None:
        self.inner.give_up(error)

    def refuses(self) -> bool:
        """Only a refusal from a port that once accepted counts: a slow server is still there."""
        port = self.url.port or (443 if self.url.scheme == "https" else 80)
        try:
            socket.create_connection((self.url.host, port), timeout=3).close()
        except OSError as error:
            return self.is_in_reach and isinstance(error, ConnectionRefusedError)
        self.is_in_reach = True
        return False

    def keep(self) -> None:
        self.refuses()
        seen = time.monotonic()
        while self.is_in_reach and not self.ended.wait(1):
            if not self.refuses():
                seen = time.monotonic()
            elif time.monotonic() - seen > self.grace_seconds:
                self.settings.client.max_retries = 0
                self.gone.set()
                if not self.ended.wait(_UNWIND_SECONDS):
                    self.inner.give_up(self.error)
                return

    def _stop_if_gone(self) -> None:
        if self.gone.is_set():
            raise self.error


_watch: ContextVar[_Watch | None] = ContextVar("watch", default=None)


def server_loss() -> ServerLostError | None:
    """The true cause of an error, if the server has gone."""
    watch = _watch.get()
    return watch.error if watch and (watch.gone.is_set() or watch.refuses()) else None


@contextmanager
def watched(connection: Connection) -> Iterator[None]:
    """Ends the block promptly with ServerLostError if the server dies. Prefect would retry each call."""
    if get_current_settings().connected_to_cloud:
        yield
        return
    with ExitStack() as stack:
        # A copy of the settings for this run alone, which every thread of it shares.
        retries: dict[Any, int] = {PREFECT_CLIENT_MAX_RETRIES: PREFECT_CLIENT_MAX_RETRIES.value()}
        watch = _Watch(connection, stack.enter_context(temporary_settings(retries)))
        stack.callback(_watch.reset, _watch.set(watch))
        stack.callback(listener.reset, listener.set(watch))
        threading.Thread(target=watch.keep, daemon=True).start()
        stack.callback(watch.ended.set)
        stack.callback(send_pending)
        # Prefect's own class, since it silently drops the events of any other, a subclass too.
        EventsWorker.set_client_override(
            PrefectEventsClient, api_url=connection.api_url, reconnection_attempts=_RECONNECTIONS
        )
        stack.callback(EventsWorker.set_client_override, None)
        try:
            yield
        except Exception:
            if loss := server_loss():
                raise loss from None
            raise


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
    for task in client.read_task_runs(flow_run_filter=this_run, task_run_filter=_UNFINISHED):
        client.set_task_run_state(task.id, Crashed(message=KILLED.message), force=True)
    if not (state and state.is_final()):
        client.set_flow_run_state(run_id, Crashed(message=KILLED.message), force=True)

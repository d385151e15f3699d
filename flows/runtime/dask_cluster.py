"""Starts or joins a Dask cluster, and turns its failures into messages."""

import logging
import threading
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from contextvars import copy_context
from functools import cached_property
from pathlib import Path
from typing import Any, cast
from weakref import WeakSet

import dask.config
from dask.system import CPU_COUNT
from distributed import Client, Future, KilledWorker, LocalCluster
from distributed.comm.core import CommClosedError
from prefect.context import TaskRunContext
from prefect_dask.task_runners import DaskTaskRunner

from hedgerow.errors import HedgerowError, InputError
from hedgerow.flows.runtime.connection import send_pending, without_secrets
from hedgerow.flows.runtime.dask_workers import check_workers
from hedgerow.flows.runtime.settings import restored

CONNECT_SECONDS = 5
DESERTED_SECONDS = 60


class WatchfulRunner(DaskTaskRunner):
    """Gives up when every worker has gone, where Dask would wait for ever."""

    def submit(self, *args: Any, **kwargs: Any) -> Any:
        # Prefect would send the arguments of the task around the flow too: the whole run.
        context = copy_context()
        context.run(TaskRunContext.__var__.set, cast(Any, None))
        future = context.run(super().submit, *args, **kwargs)
        self.submitted.add(future.wrapped_future)
        return future

    @cached_property
    def submitted(self) -> "WeakSet[Future[Any]]":
        """The first use starts the watch, so that the copies of this runner on workers keep none."""
        futures: WeakSet[Future[Any]] = WeakSet()
        threading.Thread(target=_cancel_if_deserted, args=[self.client, futures], daemon=True).start()
        return futures


def _cancel_if_deserted(client: Client, futures: "WeakSet[Future[Any]]") -> None:
    last_seen = time.monotonic()
    while client.status != "closed":
        if _has_workers(client):
            last_seen = time.monotonic()
        elif time.monotonic() - last_seen > DESERTED_SECONDS and client.status == "running":
            client.cancel(list(futures), force=True)
        time.sleep(1)


def _has_workers(client: Client) -> bool:
    try:
        return client.status == "running" and bool(client.nthreads())
    except Exception:  # A client that is closing, or has lost its scheduler, fails in many ways.
        return False


@contextmanager
def checked_runner(where: str, workspace: Path) -> Iterator[DaskTaskRunner]:
    with ExitStack() as stack:
        address = stack.enter_context(_local_cluster()) if where == "local" else where
        client = stack.enter_context(_connect(address))
        try:
            check_workers(client, workspace)
            stack.callback(_collect_reports, client)
            yield WatchfulRunner(address=address, client_kwargs={"timeout": 2 * CONNECT_SECONDS})
        except KilledWorker as error:
            raise HedgerowError(
                "One batch of trials killed several Dask workers in turn, probably for lack of memory. "
                "Raise their --memory-limit, or run without Dask."
            ) from error
        except Exception as error:
            if _has_workers(client) and not isinstance(error, CancelledError | CommClosedError):
                raise
            raise HedgerowError(
                f"The Dask cluster at {without_secrets(address)} lost its scheduler or all its workers. "
                "Start them and run again."
            ) from error


@contextmanager
def _local_cluster() -> Iterator[str]:
    """One single-threaded worker a core, listening on loopback only."""
    # Dask limits its workers' threads by changing this process's environment, which would slow the refit.
    limits = dask.config.get("distributed.nanny.pre-spawn-environ")
    with (
        restored([*limits, "PYTHONHASHSEED", "__DASK_PARENT_PID"]),
        LocalCluster(
            n_workers=CPU_COUNT,
            threads_per_worker=1,
            memory_limit=None,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
        ) as cluster,
    ):
        yield cluster.scheduler_address


class _TidyClient(Client):
    """Closes when it fails to connect. Left to the garbage collector, it can deadlock the next client."""

    def start(self, **kwargs: Any) -> None:
        try:
            Client.start(self, **kwargs)
        except BaseException:
            Client.close(self)
            raise


def _connect(address: str) -> Client:
    shown = without_secrets(address)
    try:
        client: Client = _TidyClient(address, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (ValueError, TypeError) as error:
        raise InputError(
            f'Dask: "{shown}" is not an address. Write local, or one such as tcp://10.0.0.5:8786.'
        ) from error
    except OSError as error:
        raise HedgerowError(
            f"No Dask scheduler answers at {shown}. Start one with `dask scheduler`, or use --dask local."
        ) from error
    try:
        client.wait_for_workers(1, timeout=CONNECT_SECONDS)
    except TimeoutError:
        client.close()
        raise HedgerowError(
            f"The Dask scheduler at {shown} has no workers. Start some with `dask worker {shown}`."
        ) from None
    return client


def _collect_reports(client: Client) -> None:
    """Has the workers send their last task runs while the Prefect server is still there."""
    if client.status == "running":
        with suppress(OSError):
            client.run(send_pending, on_error="ignore")

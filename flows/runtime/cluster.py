"""Spreads work over Dask: starts or joins a cluster, checks its workers, and explains its failures."""

import logging
import os
import sys
import tempfile
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from contextvars import Context
from functools import cached_property, partial
from importlib.metadata import version
from pathlib import Path
from secrets import token_hex
from typing import Any
from weakref import WeakSet

from prefect.context import FlowRunContext, SettingsContext, TagsContext

from hedgerow.errors import HedgerowError, InputError
from hedgerow.flows.runtime import settings
from hedgerow.flows.runtime.client import api_problem, send_pending
from hedgerow.flows.runtime.connection import without_secrets
from hedgerow.flows.runtime.settings import API_URL
from hedgerow.home import local_copy, url_of
from hedgerow.workspace.workspace import Workspace

try:
    import dask.config
    from dask.system import CPU_COUNT
    from distributed import Client, Future, KilledWorker, LocalCluster
    from distributed.comm.core import CommClosedError
    from prefect_dask.task_runners import DaskTaskRunner
except ModuleNotFoundError as error:
    raise HedgerowError("Dask is not installed. Install hedgerow with its extra: hedgerow[dask].") from error

CONNECT_SECONDS = 5
DESERTED_SECONDS = 60
_MOST_JOBS_SENT = 8
"""One process reads the partitions and adds up their results, and can keep no more workers busy."""
# Another version of any of these could change a trial's score, or fail to read its task.
MUST_MATCH = ("hedgerow", "lightgbm", "numba", "numpy", "pandas", "prefect", "scikit-learn")


class WatchfulRunner(DaskTaskRunner):
    """Gives up when every worker has gone, where Dask would wait for ever."""

    def submit(self, *args: Any, **kwargs: Any) -> Any:
        # Outside any task around the flow, whose arguments Prefect would send to the workers too.
        kept, submit = [FlowRunContext.get(), SettingsContext.get(), TagsContext.get()], super().submit

        def submit_outside_tasks() -> Any:
            with ExitStack() as stack:
                for context in filter(None, kept):
                    stack.enter_context(context.model_copy())
                return submit(*args, **kwargs)

        future = Context().run(submit_outside_tasks)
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
def dask_runner(where: str, workspace: Path) -> Iterator[DaskTaskRunner]:
    with _checked_cluster(where, workspace, "One batch of trials") as (address, _):
        yield WatchfulRunner(address=address, client_kwargs={"timeout": 2 * CONNECT_SECONDS})


def on_workers(
    where: str, workspace: Path, work: Callable[..., Any], jobs: Iterable[tuple[Any, ...]]
) -> Iterator[Any]:
    """As `starmap`. A job carries its own rows, so only a few more are sent than the workers can run."""
    with _checked_cluster(where, workspace, "One partition of a related table") as (_, client):
        sent, watched = deque[Future[Any]](), WeakSet[Future[Any]]()
        threading.Thread(target=_cancel_if_deserted, args=[client, watched], daemon=True).start()
        most = min(sum(client.nthreads().values()), _MOST_JOBS_SENT)
        for job in jobs:
            with warnings.catch_warnings():
                # Data that is scattered instead would be lost with its worker.
                warnings.filterwarnings("ignore", "Sending large graph")
                sent.append(client.submit(partial(work, *job), key=f"partition-{token_hex(8)}"))
            watched.add(sent[-1])
            if len(sent) > most:
                yield sent.popleft().result()
        while sent:
            yield sent.popleft().result()


@contextmanager
def _checked_cluster(where: str, workspace: Path, job: str) -> Iterator[tuple[str, Client]]:
    """Its address, and a client. `where` is "local" or a scheduler's address."""
    with ExitStack() as stack:
        address = stack.enter_context(_local_cluster()) if where == "local" else where
        client = stack.enter_context(_connect(address))
        try:
            _check_workers(client, workspace)
            stack.callback(_collect_reports, client)
            yield address, client
        except KilledWorker as error:
            raise HedgerowError(
                f"{job} killed several Dask workers in turn, probably for lack of memory. "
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
        settings.restored([*limits, "PYTHONHASHSEED", "__DASK_PARENT_PID"]),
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


def _check_workers(client: Client, workspace: Path) -> None:
    versions = _versions()
    no_tracking = os.environ.get("DO_NOT_TRACK", "1")

    def installation_problem() -> str | None:
        # Nested, so that it is sent whole and runs where hedgerow is missing.
        os.environ.setdefault("DO_NOT_TRACK", no_tracking)
        for package, wanted in versions.items():
            try:
                found = version(package)
            except ModuleNotFoundError:
                found = "no version"
            if found != wanted:
                return f"has {found} of {package}, not {wanted}. Install that for {sys.executable}."
        return None

    _refuse(client.run(installation_problem))
    api = {name: value for name, value in settings.user_settings().items() if name.startswith("PREFECT_API_")}
    if url := url_of(workspace):
        _refuse(client.run(_bucket_problem, url, api))
        return
    workspace.mkdir(parents=True, exist_ok=True)
    # A folder of the same name is not enough: the worker must see a file that was made just now.
    with tempfile.NamedTemporaryFile(dir=workspace, prefix=".dask-") as marker:
        _refuse(client.run(_access_problem, workspace.absolute() / Path(marker.name).name, api))


def _versions() -> dict[str, str]:
    return {package: version(package) for package in MUST_MATCH}


def _access_problem(marker: Path, api: dict[str, str]) -> str | None:
    if not (os.path.exists(marker) and os.access(marker.parent, os.W_OK)):
        return f"cannot see or write to the workspace {marker.parent}. Share it at the same path."
    return _server_problem(api)


def _bucket_problem(url: str, api: dict[str, str]) -> str | None:
    try:
        Workspace.open(local_copy(url))
    except HedgerowError as error:
        return f"needs its own AWS_ settings for the bucket. {error}"
    return _server_problem(api)


def _server_problem(api: dict[str, str]) -> str | None:
    send_pending()  # Its event stream may still lead to an earlier run's server.
    with settings.overridden(api):
        if problem := api_problem():
            return (
                f"finds that the Prefect API at {without_secrets(api[API_URL])} {problem}. "
                f"Set {API_URL} to a server that every worker can reach."
            )
    return None


def _refuse(problems: dict[str, str | None]) -> None:
    for worker, problem in sorted(problems.items()):
        if problem:
            raise HedgerowError(f"The Dask worker at {worker} {problem}")

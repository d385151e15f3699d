"""Starting the flow from this process. Importing this does not import Prefect."""

from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from hedgerow.errors import InputError
from hedgerow.flows.runtime.connection import Connection, is_watched, prefect_connection
from hedgerow.progress import listener
from hedgerow.schemas.job import Job
from hedgerow.schemas.run import RunRecord
from hedgerow.tables.reading.fingerprint import is_remote, local_files

if TYPE_CHECKING:
    import pandas as pd

    from hedgerow.flows.replay import Replayed
    from hedgerow.monitoring.outcomes import Given
    from hedgerow.schemas.monitoring import Monitored


@dataclass
class Launch:
    """What passes between the caller and the flow beside its parameters, which Prefect stores."""

    job: Job
    frame: "pd.DataFrame | None" = None
    record: RunRecord | None = None
    """Set by the flow, even if it fails."""


launched: ContextVar[Launch | None] = ContextVar("launched", default=None)


def run_here(
    launch: Launch, no_test: bool = False, no_cache: bool = False, resplit: bool = False
) -> RunRecord:
    """The record of a completed or rejected run. A failed one raises its error."""
    job = launch.job
    if job.spec.data.snapshots and launch.frame is not None:
        raise InputError("data.snapshots makes the rows from the related tables' sources. Give no DataFrame.")
    if job.spec.data.source is None and launch.frame is None and not job.spec.data.snapshots:
        raise InputError(f"{job.origin}: data.source is missing. Give the table's path.")
    if launch.frame is None:
        refuse_missing_files(job)
    spec = str(job.folder / job.origin)
    if job.spec.search.dask or is_watched():  # Dask's workers are given Prefect's tasks.
        _run_flow(launch, spec, no_test, no_cache, resplit)
    else:
        from hedgerow.flows import unwatched

        unwatched.pipeline(launch, spec, no_test, no_cache, resplit)
    assert launch.record is not None
    return launch.record


def _run_flow(launch: Launch, spec: str, no_test: bool, no_cache: bool, resplit: bool) -> None:
    listener.get().step("start")
    with prefect_connection() as connection:
        from hedgerow.flows.pages import REJECTED
        from hedgerow.flows.pipeline import pipeline
        from hedgerow.flows.runtime.crashes import ServerLostError

        token = launched.set(launch)
        try:
            with _once_ready(connection):
                state = pipeline(spec, no_test, no_cache, resplit, return_state=True)
                if state.name != REJECTED:
                    # In a notebook's event loop it would otherwise be a coroutine, and raise nothing.
                    state.result(_sync=True)
        except ServerLostError:
            if not (launch.record and launch.record.is_finished):
                raise
            listener.get().say("The Prefect server stopped as the run ended, so the UI lacks its result.")
        finally:
            launched.reset(token)


def _once_ready(connection: Connection) -> AbstractContextManager[None]:
    """Called after a flow is imported, so that a server starts meanwhile."""
    from hedgerow.flows.runtime.crashes import watched

    connection.wait()
    return watched(connection)


def refuse_missing_files(job: Job) -> None:
    """Spares the user the wait for a server, for the commonest slip."""
    data = job.spec.data
    if isinstance(data.source, str) and not is_remote(data) and not local_files(data.source, job.folder):
        from hedgerow.tables.reading.sources import read_source

        read_source(data, job.folder)  # Which says what is missing, and what lies near it.


def monitor_here(job: Job, outcomes: "Given" = None) -> "Monitored":
    from hedgerow.monitoring.monitor import refuse_empty_log

    refuse_empty_log(job)
    if not is_watched():
        from hedgerow.flows import unwatched

        listener.get().step("monitor")
        return unwatched.monitor(job, outcomes)
    listener.get().step("start")
    with prefect_connection() as connection:
        from hedgerow.flows.monitor import run_monitor

        with _once_ready(connection):
            listener.get().step("monitor")
            return run_monitor(job, outcomes)


def show_promotion(record: RunRecord, workspace: Path) -> None:
    if not is_watched():
        from hedgerow.flows import unwatched

        return unwatched.promotion(record, workspace)
    with prefect_connection() as connection:
        from hedgerow.flows.promotion import promotion

        with _once_ready(connection):
            promotion(record.name, record.run, workspace)


def replay_here(workspace: Path, run: str) -> "Replayed":
    if not is_watched():
        from hedgerow.flows import unwatched

        return unwatched.replay(workspace, run)
    listener.get().step("start")
    with prefect_connection() as connection:
        from hedgerow.flows.reproduction import reproduction

        with _once_ready(connection):
            return reproduction(workspace, run)

"""The flow that trains, reviews and scores a model, and keeps the run's record whatever happens."""

from collections.abc import Mapping
from typing import Any
from uuid import UUID

from prefect import flow
from prefect.client.orchestration import get_client
from prefect.client.schemas.objects import State
from prefect.runtime import flow_run
from prefect.states import Completed, Failed

from hedgerow.errors import HedgerowError
from hedgerow.flows.after_scheduled_run import keep_up
from hedgerow.flows.launch import REJECTED, Launch, launched
from hedgerow.flows.steps import started, train
from hedgerow.flows.ui import announce, log_errors_plainly, name_flow_run, publish, score_line
from hedgerow.schemas.run import RunRecord
from hedgerow.spec_file import load_job
from hedgerow.tasks.ingest import Place
from hedgerow.text import redact, sentences

log_errors_plainly()


@flow(name="hedgerow", persist_result=False, retries=0)
def pipeline(
    spec: str, no_test: bool = False, no_cache: bool = False, resplit: bool = False, scheduled: bool = False
) -> Any:
    """Trains a model from a hedgerow spec, and gives the run's record.

    Args:
        spec: The spec file's path. It is read again on every run.
        no_test: Leave the test rows sealed, and the champion as it is.
        no_cache: Compute every step again.
        resplit: Start a new generation of the split.
        scheduled: Afterwards, do what the spec's `serve.predict` and `serve.keep` ask.
    """
    # Retry in the UI reuses the flow run. As a subflow, it leaves the rejection visible.
    if rejection := _earlier_rejection():
        retry = pipeline(spec, no_test, no_cache, resplit, scheduled, return_state=True)
        return _rejected(f"{rejection} Its retry, a subflow, ended {retry.name}: {retry.message}")
    launch = launched.get()
    try:
        launch = launch or Launch(load_job(spec))
        with started(launch.job, not no_cache, flow_run.get_id()) as run:
            try:
                name_flow_run(run.facts)
                train(run, Place(launch.job.folder, launch.frame), no_test, resplit)
            finally:
                launch.record = run.record
                failures = keep_up(launch.job, run) if scheduled else {}
    except Exception as error:
        announce("failed", launch.job.spec.name if launch else spec, redact(str(error)))
        raise
    record = run.record
    publish(record, run.workspace)
    announce(record.status, record.name, " ".join(record.reasons))
    return _final_state(record, failures)


def _final_state(record: RunRecord, failures: Mapping[str, str]) -> State[Any]:
    """`failures` holds the error of each job that failed after the training."""
    afterwards = [f"Then {job} failed: {error}" for job, error in failures.items()]
    message = sentences(*record.reasons, score_line(record), *afterwards)
    if record.status == "rejected":
        return _rejected(message)
    name = next((f"{job.capitalize()}Failed" for job in failures), "Completed")
    return Completed(name=name, message=f"Run {record.run} completed. {message}", data=record)


def _rejected(reason: str) -> State[Any]:
    """Prefect raises a failed state's data, so that must be an error."""
    return Failed(name=REJECTED, message=reason, data=HedgerowError(reason))


def _earlier_rejection() -> str | None:
    """Why this flow run was rejected, if it was and is now being retried."""
    if flow_run.get_run_count() < 2:
        return None
    with get_client(sync_client=True) as client:
        states = client.read_flow_run_states(UUID(flow_run.get_id()))
    first = min((s for s in states if s.name == REJECTED), key=lambda state: state.timestamp, default=None)
    return first.message if first else None

"""The flow that trains, reviews and scores a model, and keeps the run's record whatever happens."""

from typing import Any, cast
from uuid import UUID

from prefect import flow
from prefect.client.orchestration import get_client
from prefect.client.schemas.objects import FlowRun, State
from prefect.runtime import flow_run
from prefect.states import Cancelled, Completed

from hedgerow.flows.after_scheduled_run import keep_up
from hedgerow.flows.as_task import InPrefect
from hedgerow.flows.launch import Launch, launched
from hedgerow.flows.pages import AWAITING_SIGN_OFF, ending_of_run
from hedgerow.flows.steps import started, train
from hedgerow.flows.ui import (
    announce,
    in_red,
    log_errors_plainly,
    name_flow_run,
    publish,
)
from hedgerow.spec_file import load_job
from hedgerow.summaries import asking_for_sign_off
from hedgerow.tasks.ingest import Place
from hedgerow.text import redact

log_errors_plainly()


def _await_sign_off(flow: Any, flow_run: FlowRun, state: State[Any]) -> None:
    """Takes the green from a run that waits. By now its caller has the record, and so meets no error."""
    if cast(Any, state.data).result.awaits_sign_off:
        with get_client(sync_client=True) as client:
            waiting: State[Any] = Cancelled(name=AWAITING_SIGN_OFF, message=state.message)
            client.set_flow_run_state(flow_run.id, waiting, force=True)


@flow(name="hedgerow", persist_result=False, retries=0, on_completion=[_await_sign_off])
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
    # Retry in the UI reuses the flow run. As a subflow, it leaves the failure visible.
    if failure := _earlier_failure():
        retry = pipeline(spec, no_test, no_cache, resplit, scheduled, return_state=True)
        told = f"{failure.message} Its retry, a subflow, ended {retry.name}: {retry.message}"
        return in_red(failure.name or "Failed", told)
    launch = launched.get()
    try:
        launch = launch or Launch(load_job(spec))
        with started(launch.job, not no_cache, InPrefect()) as run:
            try:
                name_flow_run(run.facts)
                train(run, Place(launch.job.folder, launch.frame), no_test, resplit)
            finally:
                launch.record = run.record
                troubles = keep_up(launch.job, run) if scheduled else {}
    except Exception as error:
        announce("failed", launch.job.spec.name if launch else spec, redact(str(error)))
        raise
    record = run.record
    publish(record, run.workspace)
    announce(record.status, record.name, " ".join(record.reasons))
    if record.awaits_sign_off:
        announce("awaiting-sign-off", record.name, asking_for_sign_off(record))
    ending = ending_of_run(record, troubles)
    if ending.type == "FAILED":
        return in_red(ending.name, ending.message)
    return Completed(message=ending.message, data=record)


def _earlier_failure() -> State[Any] | None:
    """How this flow run first failed, if it did and is now being retried."""
    if flow_run.get_run_count() < 2:
        return None
    with get_client(sync_client=True) as client:
        states = client.read_flow_run_states(UUID(flow_run.get_id()))
    return min((one for one in states if one.is_failed()), key=lambda state: state.timestamp, default=None)

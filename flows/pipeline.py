"""The flow that trains, reviews and scores a model, and keeps the run's record whatever happens."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from prefect import flow
from prefect.client.schemas.objects import State
from prefect.runtime import flow_run
from prefect.states import Completed

from hedgerow.errors import HedgerowError, explained
from hedgerow.flows.after_scheduled_run import keep_up
from hedgerow.flows.handover import Launch, launched
from hedgerow.flows.rejection import earlier_rejection, rejected, still_rejected
from hedgerow.flows.runtime.crashes import mark_crashed, server_loss
from hedgerow.flows.steps import train_and_test, write_report
from hedgerow.flows.ui import announce, log_errors_plainly, name_flow_run, publish, score_line
from hedgerow.schemas.run import RunRecord
from hedgerow.spec_file import load_job
from hedgerow.tasks.ingest import Source, ingest
from hedgerow.tasks.ingest_related import ingest_related
from hedgerow.tasks.start import record_start
from hedgerow.tasks.stops import stops_unmasked
from hedgerow.text import redact, sentences
from hedgerow.workspace.run import Run, mark_interrupted
from hedgerow.workspace.workspace import Workspace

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
    if rejection := earlier_rejection():
        return still_rejected(
            rejection, pipeline(spec, no_test, no_cache, resplit, scheduled, return_state=True)
        )
    launch = launched.get()
    try:
        launch = launch or Launch(load_job(spec))
        with explained(), Workspace.locked(launch.job.workspace) as workspace:
            if (dead := mark_interrupted(workspace)) and dead.flow_run:
                mark_crashed(dead.flow_run)
            run = Run(workspace, launch.job.spec, not no_cache, flow_run.get_id())
            try:
                _train(run, launch, no_test, resplit)
            finally:
                launch.record = run.record
                failures = keep_up(launch.job, run) if scheduled else {}
    except Exception as error:
        announce("failed", launch.job.spec.name if launch else spec, redact(str(error)))
        raise
    record = run.record
    publish(record, workspace)
    announce(record.status, record.name, " ".join(record.reasons))
    return _final_state(record, failures)


def _final_state(record: RunRecord, failures: Mapping[str, str]) -> State[Any]:
    """`failures` holds the error of each job that failed after the training."""
    afterwards = [f"Then {job} failed: {error}" for job, error in failures.items()]
    message = sentences(*record.reasons, score_line(record), *afterwards)
    if record.status == "rejected":
        return rejected(message)
    name = next((f"{job.capitalize()}Failed" for job in failures), "Completed")
    return Completed(name=name, message=f"Run {record.run} completed. {message}", data=record)


def _train(run: Run, launch: Launch, no_test: bool, resplit: bool) -> None:
    try:
        with explained(), stops_unmasked():
            run.update(spec_file=launch.job.file)
            name_flow_run(run.record)
            start = record_start(run, resplit)
            source = Source(launch.job, launch.frame)
            snapshot = ingest(run, source)
            related = ingest_related(run, source) if run.spec.data.related else {}
            reasons = train_and_test(run, snapshot, start, may_test=not no_test, related=related)
            run.update(status="rejected" if reasons else "completed", reasons=tuple(reasons))
            if not reasons and not no_test:
                is_manual = run.spec.review.promote == "manual"
                run.update(**{"awaits_sign_off": True} if is_manual else {"champion": run.id})
            write_report(run)
            run.finish()
    except BaseException as error:
        # On a full disk not even this can be written, and the next run marks the record instead.
        with suppress(OSError, HedgerowError):
            if isinstance(error, Exception):
                run.abandon("failed", redact(str(server_loss() or error)) or type(error).__name__)
            else:
                run.abandon("interrupted", "It was stopped.")
        raise

"""The flow that scores on `serve.predict.cron`, apart from training. It takes no lock on the workspace."""

from datetime import UTC, datetime
from typing import Any

from prefect import flow
from prefect.states import Completed

from hedgerow.errors import explained
from hedgerow.flows.after_scheduled_run import AlertedError, score_and_tell
from hedgerow.flows.pages import ALERTED
from hedgerow.flows.ui import announce, in_red
from hedgerow.spec_file import load_job
from hedgerow.text import redact
from hedgerow.workspace.workspace import Workspace


@flow(name="hedgerow-predict", persist_result=False, retries=0)
def scoring(spec: str) -> Any:
    """Scores with the champion, as the spec's `serve.predict` asks.

    Args:
        spec: The spec file's path. It is read again on every run.
    """
    name = spec
    try:
        with explained():
            job = load_job(spec)
            name = job.spec.name
            if job.spec.serve.predict is None or not Workspace(job.workspace).exists:
                why = "there is no champion yet" if job.spec.serve.predict else "serve.predict is not set"
                return Completed(message=f"Nothing was scored: {why}.")
            workspace = Workspace.open(job.workspace)
            # One champion scores many times, and each time needs a file of its own.
            turn = f"{workspace.ledger.champion()}-{datetime.now(UTC):%Y%m%dT%H%M%S}"
            return Completed(message=score_and_tell(job, workspace, turn))
    except AlertedError as alert:
        return in_red(ALERTED, str(alert))
    except Exception as error:
        announce("predict-failed", name, redact(str(error)))
        raise

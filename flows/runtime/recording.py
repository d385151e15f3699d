"""Lets a temporary server record all that it was sent. Stopped at once, it would lose the last task runs."""

import time
from collections.abc import Callable

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.client.orchestration import get_client
from prefect.logging import disable_run_logger

_MOST_SECONDS = 20


@task(name="hedgerow-last", cache_policy=NO_CACHE, persist_result=False, retries=0)
def _marker() -> None:
    """The server works through its queues in order, so once it has recorded this it has recorded the rest."""


def finish_recording(send_pending: Callable[[], None]) -> None:
    with disable_run_logger():
        marker = _marker(return_state=True).state_details.task_run_id
    assert marker is not None
    send_pending()
    its_end = {
        "event": {"name": ["prefect.task-run.Completed"]},
        "resource": {"id": [f"prefect.task-run.{marker}"]},
    }
    its_run = {"id": {"any_": [str(marker)]}, "state": {"type": {"any_": ["COMPLETED"]}}}
    deadline = time.monotonic() + _MOST_SECONDS
    with get_client(sync_client=True) as client:
        while time.monotonic() < deadline and not (
            client.request("POST", "/task_runs/count", json={"task_runs": its_run}).json()
            and client.request("POST", "/events/filter", json={"filter": its_end}).json()["total"]
        ):
            time.sleep(0.1)
        client.request("DELETE", "/task_runs/{id}", path_params={"id": marker})

"""This process as a client of Prefect: which server it uses, whether it can, and what it has yet to send."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.client.orchestration import get_client
from prefect.context import FlowRunContext, TaskRunContext
from prefect.events.worker import EventsWorker
from prefect.logging import disable_run_logger
from prefect.logging.handlers import APILogHandler
from prefect.settings import get_current_settings

from hedgerow.flows.runtime import settings

_SEND_SECONDS = 30
_RECORD_SECONDS = 20


def api_url() -> str | None:
    return get_current_settings().api.url


def ui_url() -> str | None:
    return get_current_settings().ui_url


def callers_api_url() -> str | None:
    """The server of the flow or task that this is called from, if any."""
    caller = FlowRunContext.get() or TaskRunContext.get()
    return str(caller.client.api_url) if caller else None


def api_problem() -> str | None:
    """What stops this process from using the server in the current settings, if anything."""
    try:
        with (
            settings.overridden({"PREFECT_CLIENT_MAX_RETRIES": "0"}),
            get_client(httpx_settings={"timeout": 10}, sync_client=True) as client,
        ):
            # Unlike /health, this needs the password.
            client.request("GET", "/hello").json()
    except httpx.HTTPStatusError as error:
        if error.response.status_code in (401, 403):
            return f"refuses the credentials ({settings.CLIENT_PASSWORD} or PREFECT_API_KEY)"
        return f"answers HTTP {error.response.status_code} (an API address usually ends in /api)"
    except (httpx.InvalidURL, httpx.UnsupportedProtocol):
        return "is no address such as http://127.0.0.1:4200/api"
    except httpx.HTTPError:
        return "does not answer"
    except ValueError:
        return "does not answer as an API (its address usually ends in /api)"
    return None


def send_pending() -> None:
    """Sends the events and logs that this process has queued, and closes their streams."""
    # In threads, because under an event loop, as in a notebook, neither would wait.
    with ThreadPoolExecutor() as pool:
        pool.submit(EventsWorker.drain_all, timeout=_SEND_SECONDS)
        pool.submit(asyncio.run, asyncio.wait_for(APILogHandler.aflush(), _SEND_SECONDS))


@task(name="hedgerow-last", cache_policy=NO_CACHE, persist_result=False, retries=0)
def _marker() -> None:
    """The server works through its queues in order, so once it has recorded this it has recorded the rest."""


def finish_recording() -> None:
    """Waits for a temporary server to record all it was sent. Stopped at once, it would lose task runs."""
    with disable_run_logger():
        marker = _marker(return_state=True).state_details.task_run_id
    assert marker is not None
    send_pending()
    its_end = {
        "event": {"name": ["prefect.task-run.Completed"]},
        "resource": {"id": [f"prefect.task-run.{marker}"]},
    }
    its_run = {"id": {"any_": [str(marker)]}, "state": {"type": {"any_": ["COMPLETED"]}}}
    deadline = time.monotonic() + _RECORD_SECONDS
    with get_client(sync_client=True) as client:
        while time.monotonic() < deadline and not (
            client.request("POST", "/task_runs/count", json={"task_runs": its_run}).json()
            and client.request("POST", "/events/filter", json={"filter": its_end}).json()["total"]
        ):
            time.sleep(0.1)
        client.request("DELETE", "/task_runs/{id}", path_params={"id": marker})

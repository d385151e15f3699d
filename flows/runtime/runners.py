"""Runs deployments as they come due: one run a spec at a time, and at most one waiting."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from uuid import UUID

import httpx
from prefect.client.orchestration import PrefectClient, get_client
from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterDeploymentId, FlowRunFilterEndTime
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import PrefectException
from prefect.runner import Runner
from prefect.states import Cancelled

from hedgerow.flows.runtime.deployments import next_runs, refuse_if_served

POLL_SECONDS = 2
RETRY_SECONDS = 10


def say(line: str) -> None:
    print("".join(letter if letter.isprintable() else " " for letter in line), flush=True)


async def run_deployments(deployments: Sequence[RunnerDeployment], stopping: Callable[[], bool]) -> None:
    async with get_client() as client:
        for deployment in deployments:
            await refuse_if_served(client, deployment)
        await asyncio.gather(*(_keep_running(client, deployment, stopping) for deployment in deployments))


async def _keep_running(
    client: PrefectClient, deployment: RunnerDeployment, stopping: Callable[[], bool]
) -> None:
    """Outlasts a server that goes away for a while, which Prefect's runner does not."""
    registered = False
    while not stopping():
        # The limit is the runner's, not the server's: a server that dies holding a deployment's only
        # concurrency slot never frees it, and no later run would start.
        runner = Runner(limit=1, query_seconds=POLL_SECONDS, prefetch_seconds=0)
        try:
            deployment_id = await runner.aadd_deployment(deployment)
            registered = True
            times = await next_runs(client, deployment_id)
            say(f"{deployment.name}: next runs at {', '.join(f'{time:%a %F %T %Z}' for time in times)}")
            await _skip_backlog(client, deployment_id)
            await _run(client, runner, deployment_id, stopping)
        except Exception as error:
            if not registered:
                raise
            if not stopping():
                say(f"{deployment.name}: lost the Prefect server ({type(error).__name__}); trying again.")
            for _ in range(RETRY_SECONDS * 10):
                await asyncio.sleep(0 if stopping() else 0.1)


async def _run(
    client: PrefectClient, runner: Runner, deployment_id: UUID, stopping: Callable[[], bool]
) -> None:
    running = asyncio.create_task(runner.start(webserver=False))
    tending = asyncio.create_task(_tend(client, deployment_id))
    while not running.done():
        if stopping() and runner.started:
            await runner.astop()
        await asyncio.wait([running], timeout=0.1)
    tending.cancel()
    await running


async def _tend(client: PrefectClient, deployment_id: UUID) -> None:
    since = datetime.now(UTC)
    while True:
        await asyncio.sleep(POLL_SECONDS)
        with suppress(httpx.HTTPError, PrefectException):
            await _skip_backlog(client, deployment_id)
            since = await _announce_endings(client, deployment_id, since)


async def _skip_backlog(client: PrefectClient, deployment_id: UUID) -> None:
    """Every run reads today's data, so the first one that is due does the work of the rest."""
    due = await client.get_scheduled_flow_runs_for_deployments([deployment_id], datetime.now(UTC))
    for run in [run for run in due if run.auto_scheduled][1:]:
        await client.set_flow_run_state(run.id, Cancelled(name="Skipped", message="Another run was waiting."))


async def _announce_endings(client: PrefectClient, deployment_id: UUID, since: datetime) -> datetime:
    ended = await client.read_flow_runs(
        flow_run_filter=FlowRunFilter(
            deployment_id=FlowRunFilterDeploymentId(any_=[deployment_id]),
            end_time=FlowRunFilterEndTime.model_validate({"after_": since}),
        )
    )
    for end, run in sorted(((run.end_time, run) for run in ended if run.end_time), key=lambda pair: pair[0]):
        if end > since and run.state:
            say(f"{end.astimezone():%F %T} {run.name}: {run.state.name}. {run.state.message or ''}".strip())
            since = end
    return since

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
PATIENCE_SECONDS = 10
UNANSWERED = (httpx.HTTPError, PrefectException, TimeoutError)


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
    deployment_id = await deployment.aapply()
    times = await next_runs(client, deployment_id)
    say(f"{deployment.name}: next runs at {', '.join(f'{time:%a %F %T %Z}' for time in times)}")
    await _skip_backlog(client, deployment_id)
    tending = asyncio.create_task(_tend(client, deployment_id, deployment.name))
    while not stopping():
        # Prefect's runner gives up on a server that is away for some minutes, so it is started again.
        try:
            await _run(deployment, stopping)
        except* UNANSWERED:  # Which `_tend` reports, once.
            await asyncio.sleep(POLL_SECONDS)
        except* Exception as errors:
            say(f"{deployment.name}: restarting its runner after {type(errors.exceptions[0]).__name__}.")
            await asyncio.sleep(POLL_SECONDS)
    tending.cancel()
    await asyncio.wait([tending])
    try:
        await asyncio.wait_for(client.pause_deployment(deployment_id), PATIENCE_SECONDS)
    except UNANSWERED:
        say(f"{deployment.name}: could not pause its schedule, so runs may show as Late.")


async def _run(deployment: RunnerDeployment, stopping: Callable[[], bool]) -> None:
    # The limit is the runner's, not the server's: a server that dies holding a deployment's only
    # concurrency slot never frees it, and no later run would start.
    runner = Runner(limit=1, query_seconds=POLL_SECONDS, prefetch_seconds=0, pause_on_shutdown=False)

    async def start() -> None:
        await runner.aadd_deployment(deployment)
        await runner.start(webserver=False)

    running = asyncio.create_task(start())
    while not (running.done() or stopping()):
        await asyncio.wait([running], timeout=0.1)
    if runner.started and not running.done():
        # It reports its runs as cancelled, if the server is there to hear it, and ends them either way.
        with suppress(TimeoutError):
            await asyncio.wait_for(runner.astop(), PATIENCE_SECONDS)
        await asyncio.wait([running], timeout=PATIENCE_SECONDS)
    running.cancel()
    with suppress(asyncio.CancelledError):
        await running


async def _tend(client: PrefectClient, deployment_id: UUID, name: str) -> None:
    since, answered = datetime.now(UTC), True
    while True:
        await asyncio.sleep(POLL_SECONDS)
        answers = False
        with suppress(*UNANSWERED):
            async with asyncio.timeout(PATIENCE_SECONDS):
                await _skip_backlog(client, deployment_id)
                since = await _announce_endings(client, deployment_id, since)
            answers = True
        if answers != answered:
            say(f"{name}: the Prefect server {'is back' if answers else 'does not answer; still trying'}.")
        answered = answers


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

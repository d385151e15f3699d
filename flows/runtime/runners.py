"""Runs deployments as they come due: one run a spec at a time, and at most one waiting."""

import asyncio
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from uuid import UUID

import httpx
from prefect.client.orchestration import PrefectClient, get_client
from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterDeploymentId, FlowRunFilterEndTime
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import PrefectException
from prefect.runner import Runner
from prefect.states import Cancelled

from hedgerow.flows.runtime.deployments import next_runs, refuse_if_served

GLANCE_SECONDS = 0.5
PATIENCE_SECONDS = 10
UNANSWERED = (httpx.HTTPError, PrefectException, TimeoutError)


def say(line: str) -> None:
    line = "".join(letter if letter.isprintable() else " " for letter in line)
    # A service's log on Windows is seldom UTF-8, and a name must not stop the schedule.
    encoding = sys.stdout.encoding or "utf-8"
    print(line.encode(encoding, "backslashreplace").decode(encoding), flush=True)


async def run_deployments(deployments: Sequence[RunnerDeployment], stopping: Callable[[], bool]) -> None:
    async with get_client() as client:
        for deployment in deployments:
            await refuse_if_served(client, deployment)
        await asyncio.gather(*(_keep_running(client, deployment, stopping) for deployment in deployments))


async def _keep_running(
    client: PrefectClient, deployment: RunnerDeployment, stopping: Callable[[], bool]
) -> None:
    deployment_id = await deployment.aapply()
    say(f"{deployment.name}: next runs at {await next_runs(client, deployment_id)}")
    await _skip_backlog(client, deployment_id)
    runner = _new_runner()
    tending = asyncio.create_task(_tend(client, deployment_id, deployment.name, lambda: runner))
    while not stopping():
        # Prefect's runner gives up on a server that is away for some minutes, so it is started again.
        try:
            await _run(runner, deployment, stopping)
        except* UNANSWERED:  # Which `_tend` reports, once.
            await asyncio.sleep(runner.query_seconds)
        except* Exception as errors:
            say(f"{deployment.name}: restarting its runner after {type(errors.exceptions[0]).__name__}.")
            await asyncio.sleep(runner.query_seconds)
        runner = _new_runner()
    tending.cancel()
    await asyncio.wait([tending])
    try:
        await asyncio.wait_for(client.pause_deployment(deployment_id), PATIENCE_SECONDS)
    except UNANSWERED:
        say(f"{deployment.name}: could not pause its schedule, so runs may show as Late.")


def _new_runner() -> Runner:
    # The limit is the runner's, not the server's: a server that dies holding a deployment's only
    # concurrency slot never frees it, and no later run would start.
    return Runner(limit=1, prefetch_seconds=0, pause_on_shutdown=False)


async def _run(runner: Runner, deployment: RunnerDeployment, stopping: Callable[[], bool]) -> None:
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


async def _tend(client: PrefectClient, deployment_id: UUID, name: str, current: Callable[[], Runner]) -> None:
    """Asks nothing while the runner is idle and getting answers, since Prefect Cloud counts calls."""
    since = asked = datetime.now(UTC)
    answered, was_busy = True, False
    while True:
        await asyncio.sleep(GLANCE_SECONDS)
        runner, now = current(), datetime.now(UTC)
        period = timedelta(seconds=runner.query_seconds)
        is_busy = runner.started and not runner.has_slots_available()
        is_unheard = not answered or now - (runner.last_polled or asked) > 2 * period
        is_due = is_busy != was_busy or ((is_busy or is_unheard) and now - asked > period)
        was_busy = is_busy
        if not is_due:
            continue
        asked, answers = now, False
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

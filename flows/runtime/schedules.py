"""Turns specs into Prefect deployments, and runs them as they come due: one run a spec at a time."""

import asyncio
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from importlib.metadata import version
from pathlib import Path
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo, available_timezones

import httpx
from prefect.client.orchestration import PrefectClient, get_client
from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterDeploymentId, FlowRunFilterEndTime
from prefect.client.schemas.objects import DeploymentStatus
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectNotFound, PrefectException
from prefect.runner import Runner
from prefect.schedules import Cron, Interval, Schedule
from prefect.server.schemas.schedules import CronSchedule, IntervalSchedule
from prefect.states import Cancelled
from prefect.types.entrypoint import EntrypointType

from hedgerow.errors import InputError
from hedgerow.flows.runtime import scheduled_entrypoint
from hedgerow.schemas.fields import usual_length
from hedgerow.schemas.job import Job
from hedgerow.text import did_you_mean

GLANCE_SECONDS = 0.5
ANSWER_SECONDS = 10
UNANSWERED = (httpx.HTTPError, PrefectException, TimeoutError)


def schedule_of(job: Job, for_scoring: bool = False) -> Schedule:
    serve, key = job.spec.serve, "serve.cron"
    if for_scoring and serve.predict:
        serve, key = (
            serve.model_copy(update={"cron": serve.predict.cron, "interval": None}),
            "serve.predict.cron",
        )
    zone = serve.timezone or "UTC"
    if zone not in (zones := available_timezones()):
        hint = did_you_mean(zone, sorted(zones))
        raise InputError(f'{job.origin}: serve.timezone "{zone}" is not a time zone. {hint}')
    if serve.interval:
        # Counted from a fixed Monday midnight, so that a restart does not put off the next run.
        return Interval(usual_length(serve.interval), datetime(2024, 1, 1, tzinfo=ZoneInfo(zone)), zone)
    if serve.cron is None:
        raise InputError(
            f'{job.origin}: there is no schedule. Set serve.cron, as in "0 6 * * MON", '
            "or a serve.interval above zero, as in 1d."
        )
    try:
        # Prefect accepts a line such as 30 February, and fails only in its scheduler.
        asyncio.run(CronSchedule(cron=serve.cron, timezone=zone).get_dates(n=1))
        return Cron(serve.cron, timezone=zone)
    except ValueError:
        raise InputError(
            f'{job.origin}: {key} "{serve.cron}" is not a cron line, or never comes due. Give the '
            'minute, hour, day, month and weekday, as in "0 6 * * MON".'
        ) from None


def clock_note(schedule: IntervalSchedule) -> str:
    """Says so if daylight saving moves the runs: Prefect counts only whole days by the local clock."""
    zone, year = ZoneInfo(schedule.timezone or "UTC"), datetime.now().year
    offsets = {datetime(year, month, 1, tzinfo=zone).utcoffset() or timedelta() for month in range(1, 13)}
    shift = max(offsets) - min(offsets)
    if not (schedule.interval % timedelta(days=1) and shift % schedule.interval):
        return ""
    return (
        f"These times move by {shift // timedelta(minutes=1)} minutes when the clocks change in {zone}. "
        'For fixed local times use serve.cron, as in "0 */6 * * *".'
    )


def deployments_of(jobs: Sequence[tuple[Path, Job]]) -> list[RunnerDeployment]:
    named: dict[str, Path] = {}
    for path, job in jobs:
        name = job.spec.name
        if banned := re.search(r"[/%&><]", name):
            raise InputError(f'{job.origin}: Prefect allows no "{banned[0]}" in "{name}". Set another name.')
        if name in named:
            raise InputError(f'{named[name]} and {path} are both named "{name}". Set name in one of them.')
        named[name] = path
    return [one for path, job in jobs for one in _deployments(path, job)]


def _deployments(path: Path, job: Job) -> Iterator[RunnerDeployment]:
    """A spec may score on a schedule and be trained by hand."""
    serve, name = job.spec.serve, job.spec.name
    scores_apart = bool(serve.predict and serve.predict.cron)
    if serve.cron or serve.interval or not scores_apart:
        yield _deployment("pipeline", name, schedule_of(job), {"spec": str(path), "scheduled": True})
    if scores_apart:
        yield _deployment("scoring", f"{name} scores", schedule_of(job, True), {"spec": str(path)})


def _deployment(flow: str, name: str, schedule: Schedule, parameters: dict[str, Any]) -> RunnerDeployment:
    deployment = RunnerDeployment.from_flow(
        getattr(scheduled_entrypoint, flow),
        name=name,
        schedule=schedule,
        parameters=parameters,
        tags=["hedgerow"],
        version=version("hedgerow"),
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
    deployment.entrypoint = f"{scheduled_entrypoint.__name__}.{flow}"
    return deployment


async def refuse_if_served(client: PrefectClient, deployment: RunnerDeployment) -> None:
    """Registering a name again would silently take over the schedule of another spec."""
    try:
        existing = await client.read_deployment_by_name(deployment.full_name)
    except ObjectNotFound:
        return
    theirs, ours = existing.parameters.get("spec"), deployment.parameters["spec"]
    if theirs != ours and existing.status == DeploymentStatus.READY and not existing.paused:
        raise InputError(
            f'{ours}: "{deployment.name}" is already being served for {theirs}. '
            "Set another name in the spec, or pause that deployment."
        )


async def next_runs(client: PrefectClient, deployment_id: UUID) -> str:
    """The next three times, from the stored schedule and by the scheduler's own arithmetic."""
    stored = (await client.read_deployment(deployment_id)).schedules[0].schedule.model_dump()
    schedule = CronSchedule(**stored) if "cron" in stored else IntervalSchedule(**stored)
    times = ", ".join(f"{time:%a %Y-%m-%d %H:%M:%S %Z}" for time in await schedule.get_dates(n=3))
    note = clock_note(schedule) if isinstance(schedule, IntervalSchedule) else ""
    return f"{times}. {note}" if note else times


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
    supervising = asyncio.create_task(_supervise(client, deployment_id, deployment.name, lambda: runner))
    while not stopping():
        # Prefect's runner gives up on a server that is away for some minutes, so it is started again.
        try:
            await _run(runner, deployment, stopping)
        except* UNANSWERED:  # Which `_supervise` reports, once.
            await asyncio.sleep(runner.query_seconds)
        except* Exception as errors:
            say(f"{deployment.name}: restarting its runner after {type(errors.exceptions[0]).__name__}.")
            await asyncio.sleep(runner.query_seconds)
        runner = _new_runner()
    supervising.cancel()
    await asyncio.wait([supervising])
    try:
        await asyncio.wait_for(client.pause_deployment(deployment_id), ANSWER_SECONDS)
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
            await asyncio.wait_for(runner.astop(), ANSWER_SECONDS)
        await asyncio.wait([running], timeout=ANSWER_SECONDS)
    running.cancel()
    with suppress(asyncio.CancelledError):
        await running


async def _supervise(
    client: PrefectClient, deployment_id: UUID, name: str, current: Callable[[], Runner]
) -> None:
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
            async with asyncio.timeout(ANSWER_SECONDS):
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

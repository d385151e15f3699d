"""Turns specs into Prefect deployments, refusing those that could not be served."""

import asyncio
import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from importlib.metadata import version
from pathlib import Path
from uuid import UUID
from zoneinfo import ZoneInfo, available_timezones

from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.objects import DeploymentStatus
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectNotFound
from prefect.schedules import Cron, Interval, Schedule
from prefect.server.schemas.schedules import CronSchedule, IntervalSchedule
from prefect.types.entrypoint import EntrypointType

from hedgerow.errors import InputError
from hedgerow.flows.runtime import scheduled_entrypoint
from hedgerow.schemas.fields import usual_length
from hedgerow.schemas.job import Job
from hedgerow.text import did_you_mean


def schedule_of(job: Job) -> Schedule:
    serve = job.spec.serve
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
            f'{job.origin}: serve.cron "{serve.cron}" is not a cron line, or never comes due. Give the '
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
    return [_deployment(path, job) for path, job in jobs]


def _deployment(path: Path, job: Job) -> RunnerDeployment:
    deployment = RunnerDeployment.from_flow(
        scheduled_entrypoint.pipeline,
        name=job.spec.name,
        schedule=schedule_of(job),
        parameters={"spec": str(path), "scheduled": True},
        tags=["hedgerow"],
        version=version("hedgerow"),
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
    deployment.entrypoint = scheduled_entrypoint.ENTRYPOINT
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

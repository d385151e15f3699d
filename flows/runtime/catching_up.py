"""Puts the journal's runs into the server's database, with their own times, which the API would not take."""

import asyncio
import logging
import time
from datetime import datetime
from typing import Any

import prefect.server.models
import sqlalchemy
from prefect.server.database import provide_database_interface
from prefect.server.schemas import actions, core
from prefect.server.schemas.states import Running, State, StateType
from sqlalchemy.ext.asyncio import AsyncSession

from hedgerow.flows.pages import AWAITING_SIGN_OFF, KILLED, SIGNED_OFF, Ending
from hedgerow.flows.runtime.journal import Entry, Stretch, waiting

_PATIENCE_SECONDS, _POLL_SECONDS = 10, 1
models: Any = prefect.server.models  # mypy cannot follow its decorators.


async def catch_up() -> None:
    """As many as a user would wait for."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    for path in waiting():
        try:
            async with provide_database_interface().session_context(True, with_for_update=True) as session:
                await _record(session, Entry.model_validate_json(path.read_bytes()))
            path.unlink()
        except sqlalchemy.exc.OperationalError:
            return  # The database is busy, and the order must be kept.
        except Exception:
            logging.getLogger("hedgerow").exception("%s cannot be shown, and is set aside.", path)
            path.rename(path.with_suffix(".damaged"))
        if time.monotonic() > deadline:
            return


async def keep_catching_up() -> None:
    """For the rest, and for runs that began before this server did."""
    while True:
        await asyncio.sleep(_POLL_SECONDS)
        await catch_up()


async def _record(session: AsyncSession, entry: Entry) -> None:
    if await models.flow_runs.read_flow_run(session, entry.id):
        return  # A server was killed before it could delete the entry.
    flow = await models.flows.create_flow(session, core.Flow(name=entry.flow))
    facts: dict[str, Any] = {"parameters": entry.parameters, "tags": sorted({"hedgerow", entry.spec})}
    run = core.FlowRun(id=entry.id, flow_id=flow.id, name=entry.name, state=_start(entry), **facts)
    await models.flow_runs.create_flow_run(session, run)
    lines = []
    for number, task in enumerate(entry.tasks):
        facts = {"task_key": task.name, "dynamic_key": str(number), "tags": ["hedgerow", task.name]}
        shown = core.TaskRun(name=task.name, flow_run_id=entry.id, state=_start(task), **facts)
        made = await models.task_runs.create_task_run(session, shown)
        await models.task_runs.set_task_run_state(session, made.id, end := _end(task), force=True)
        lines.append(_log_line(end, name="prefect.task_runs", flow_run_id=entry.id, task_run_id=made.id))
    await models.flow_runs.set_flow_run_state(session, entry.id, end := _end(entry), force=True)
    lines.append(_log_line(end, name="prefect.flow_runs", flow_run_id=entry.id))
    await models.logs.create_logs(session, lines)
    await _record_pages(session, entry, end.timestamp)
    signed = entry.signs_off and await models.flow_runs.read_flow_run(session, entry.signs_off)
    if signed and signed.state_name == AWAITING_SIGN_OFF:
        ending = Ending("COMPLETED", SIGNED_OFF, end.message or "")
        await models.flow_runs.set_flow_run_state(session, signed.id, _state(ending, end.timestamp), True)


async def _record_pages(session: AsyncSession, entry: Entry, moment: datetime) -> None:
    for page in entry.pages:
        facts = page.as_artifact(entry.spec)
        artifact = core.Artifact.model_validate(
            {"type": "markdown", "data": facts.pop("markdown"), "flow_run_id": entry.id, **facts}
        )
        await models.artifacts.create_artifact(session, artifact)
    database = provide_database_interface()
    for table in (database.Artifact, database.ArtifactCollection):
        dated = sqlalchemy.update(table).where(table.flow_run_id == entry.id)
        await session.execute(dated.values(created=moment, updated=moment))


def _start(stretch: Stretch) -> State:
    return Running(timestamp=stretch.began)


def _end(stretch: Stretch) -> State:
    """A killed run is last heard of as its last step began."""
    known = stretch.tasks[-1].began if isinstance(stretch, Entry) and stretch.tasks else stretch.began
    # Prefect refuses two states of one time.
    return _state(stretch.ending or KILLED, stretch.ended or known + datetime.resolution)


def _state(ending: Ending, moment: datetime) -> State:
    return State.model_validate(ending._asdict() | {"timestamp": moment})


def _log_line(end: State, **whose: Any) -> actions.LogCreate:
    level = logging.ERROR if end.type in (StateType.FAILED, StateType.CRASHED) else logging.INFO
    return actions.LogCreate(
        level=level, message=f"{end.name}: {end.message}", timestamp=end.timestamp, **whose
    )

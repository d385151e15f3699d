"""The flows when no server is up. They take the same steps, and leave the UI an entry in the journal."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import UUID, uuid4

from hedgerow.errors import SourceUnavailableError, explained
from hedgerow.flows.audience import RETRY_DELAYS, Audience, ending_of_step
from hedgerow.flows.pages import Ending, Page, champion_page, ending_of_run, pages_of
from hedgerow.flows.runtime import journal
from hedgerow.flows.runtime.connection import prefect_connection
from hedgerow.flows.runtime.report_notes import LIVE, leave_note
from hedgerow.schemas.job import Job
from hedgerow.schemas.run import RunRecord
from hedgerow.tasks.step import R, Step
from hedgerow.text import redact
from hedgerow.workspace.workspace import Workspace

if TYPE_CHECKING:
    from hedgerow.flows.launch import Launch
    from hedgerow.flows.replay import Replayed
    from hedgerow.monitoring.outcomes import Given
    from hedgerow.schemas.monitoring import Monitored


class Journal(Audience):
    flow_run: str

    def __init__(self, entry: journal.Entry) -> None:
        self.entry, self.flow_run = entry, str(entry.id)

    def note(self, **facts: Any) -> None:
        self.entry = self.entry.model_copy(update=facts)
        with suppress(OSError):  # The UI's history must not cost the run its result.
            self.entry.save()

    def end(self, ending: Ending, pages: Iterable[Page] = ()) -> None:
        self.note(ended=datetime.now(UTC), ending=ending, pages=tuple(pages))

    def watch(self, step: Step[..., R], perform: Callable[[], tuple[R, bool]]) -> tuple[R, bool]:
        with self.task(step.name) as endings:
            outcome = _retried(perform) if step.is_retried else perform()
            endings.append(ending_of_step(*outcome))
        return outcome

    @contextmanager
    def task(self, name: str) -> Iterator[list[Ending]]:
        """The block says how it ended, unless it raises."""
        earlier, task = self.entry.tasks, journal.Stretch(name=name, began=datetime.now(UTC))
        self.note(tasks=(*earlier, task))
        endings: list[Ending] = []
        try:
            yield endings
        except BaseException as error:
            endings.append(_ending_of_error(error))
            raise
        finally:
            task = task.model_copy(update={"ended": datetime.now(UTC), "ending": endings[-1]})
            self.entry = self.entry.model_copy(update={"tasks": (*earlier, task)})

    def mark_crashed(self, flow_run: str) -> None:
        if not journal.holds(flow_run):  # Then a server watched it, and still shows it as running.
            with prefect_connection() as connection:
                from hedgerow.flows.runtime.crashes import mark_crashed

                connection.wait()
                mark_crashed(flow_run)


@contextmanager
def _journal(flow: str, spec: str, name: str, /, **parameters: str | bool) -> Iterator[Journal]:
    began = datetime.now(UTC)
    kept = Journal(
        journal.Entry(id=uuid4(), flow=flow, spec=spec, name=name, began=began, parameters=parameters)
    )
    with explained(), journal.held(kept.entry.path):
        kept.note()
        try:
            yield kept
        except BaseException as error:
            kept.end(_ending_of_error(error))
            raise


def _ending_of_error(error: BaseException) -> Ending:
    if isinstance(error, Exception):
        return Ending("FAILED", "Failed", redact(str(error)) or type(error).__name__)
    return Ending("CRASHED", "Crashed", "It was stopped.")


def _retried(perform: Callable[[], tuple[R, bool]]) -> tuple[R, bool]:
    for delay in RETRY_DELAYS:
        with suppress(SourceUnavailableError):
            return perform()
        time.sleep(delay)
    return perform()


def pipeline(launch: "Launch", spec: str, no_test: bool, no_cache: bool, resplit: bool) -> None:
    from hedgerow.flows.steps import started, train
    from hedgerow.tasks.ingest import Place

    job, name = launch.job, launch.job.spec.name
    with _journal(
        "hedgerow", name, name, spec=spec, no_test=no_test, no_cache=no_cache, resplit=resplit
    ) as kept:
        with started(job, not no_cache, kept) as run:
            try:
                kept.note(name=f"{name} {run.id}")
                train(run, Place(job.folder, launch.frame), no_test, resplit)
            finally:
                launch.record = record = run.record
        link = leave_note(run.workspace.root, kept.flow_run, run.id)
        kept.end(ending_of_run(record), pages_of(record, run.workspace, link))


def monitor(job: Job, outcomes: "Given") -> "Monitored":
    from hedgerow.flows.live_pages import ending_of_monitoring, live_pages
    from hedgerow.monitoring.monitor import monitor_job

    with _journal("hedgerow-monitor", job.spec.name, f"{job.spec.name} live") as kept:
        with kept.task("monitor") as endings, explained():
            found = monitor_job(job, outcomes)
            endings.append(Ending("COMPLETED", "Completed", f"Wrote {found.report}"))
        link = leave_note(Workspace(job.workspace).root, kept.flow_run, LIVE)
        kept.end(ending_of_monitoring(found), live_pages(found, link))
    return found


def promotion(record: RunRecord, workspace: Path) -> None:
    with _journal("hedgerow-promote", record.name, f"{record.name} {record.run} promoted") as kept:
        page = champion_page(Workspace.open(workspace))
        kept.note(signs_off=UUID(record.flow_run) if record.flow_run else None)
        kept.end(Ending("COMPLETED", "Completed", page.description), [page])


def replay(workspace: Path, run: str) -> "Replayed":
    from hedgerow.flows.replay import replayed

    with _journal("hedgerow-reproduce", workspace.stem, f"{workspace.stem} {run} replayed") as kept:
        found = replayed(workspace, run, kept)
        kept.end(Ending("COMPLETED", "Completed", found.difference or "Every step gave the same."))
    return found

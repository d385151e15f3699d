"""The search as a subflow: one task for each batch of trials, in threads or on Dask."""

import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from importlib.util import find_spec
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, cast

from prefect import flow, task
from prefect.artifacts import create_progress_artifact, update_progress_artifact
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.states import Completed
from prefect.task_runners import ThreadPoolTaskRunner

from hedgerow.errors import HedgerowError
from hedgerow.flows.as_task import tag_task_run
from hedgerow.home import local_copy, url_of
from hedgerow.learners.metrics import METRICS
from hedgerow.progress import listener
from hedgerow.search.batches import Batch, Outcome, try_batch
from hedgerow.search.run import SearchResult, run_search
from hedgerow.tasks.study import StudyPlan
from hedgerow.text import counted, spell_number
from hedgerow.workspace.store import load
from hedgerow.workspace.workspace import Workspace


def run_trials(name: str, dask: str | None, plan: StudyPlan, scratch: Path) -> SearchResult:
    runner: AbstractContextManager[Any]
    bucket = url_of(scratch.parents[1]) if dask else None
    if dask and find_spec("prefect_dask") is None:
        raise HedgerowError("Dask is not installed. Install hedgerow with its extra: hedgerow[dask].")
    if dask:
        from hedgerow.flows.runtime.cluster import dask_runner

        runner, threads = dask_runner(dask, scratch.parents[1]), 1
    else:
        study = plan.open()
        runner, threads = nullcontext(ThreadPoolTaskRunner(max_workers=study.concurrency)), study.threads
    # As a file, since Prefect limits the size of a flow's parameters and the plan names every column.
    (scratch / "plan.json").write_bytes(plan.model_dump_json().encode())
    with runner as task_runner:
        template = name.replace("{", "{{").replace("}", "}}")
        named = trials.with_options(task_runner=task_runner, flow_run_name=template)
        return cast(SearchResult, named(scratch / "plan.json", threads, bucket, return_state=True).result())


@flow(name="hedgerow-search", persist_result=False, validate_parameters=False, retries=0)
def trials(plan: Path, threads: int, bucket: str | None = None) -> State[SearchResult]:
    """Tries the candidates batch by batch, and chooses the winner."""
    # Dask pickles a flow whole, with the globals it names, but a plain function only by name.
    return _try_all(plan, threads, bucket)


def _try_all(plan_file: Path, threads: int, bucket: str | None) -> State[SearchResult]:
    plan, scratch = load(plan_file, StudyPlan), plan_file.parent
    bar: Any = create_progress_artifact(0, description="Trial batches done")
    done = planned = 0
    shown = time.monotonic()

    def try_batches(batches: Sequence[Batch]) -> Iterator[Outcome]:
        nonlocal done, planned, shown
        planned += len(batches)
        futures = [try_candidates.submit(plan, batch, threads, bucket or scratch) for batch in batches]
        while futures:
            # Let go of each one, or Dask would compute it again if its worker were lost.
            saved = cast(Path | dict[str, bytes], futures.pop(0).result())  # Prefect unwraps the state.
            if isinstance(saved, dict):
                sent, saved = saved, Path(mkdtemp(dir=scratch))
                for name, content in sent.items():
                    (saved / name).write_bytes(content)
            outcome = Outcome.load(saved)
            shutil.rmtree(saved)
            done += 1
            listener.get().advance(done, planned)
            if time.monotonic() - shown > 1:
                update_progress_artifact(bar, 100 * done / planned)
                shown = time.monotonic()
            yield outcome

    result = run_search(plan.open(), try_batches)
    update_progress_artifact(bar, 100)
    return Completed(message=f"The winner's family: {result.summary.winner.family}.", data=result)


@task(task_run_name="{batch.name}", cache_policy=NO_CACHE, persist_result=False, retries=0)
def try_candidates(plan: StudyPlan, batch: Batch, threads: int, place: Path | str) -> State[Any]:
    """Fits a batch of candidates and scores them on held-out rows."""
    tag_task_run("trials")
    # Given a bucket's URL, a worker shares no disk: it fetches the rows, and sends its files back.
    outcome = try_batch((_fetched(plan, place) if isinstance(place, str) else plan).open(), batch, threads)
    # A folder for each attempt, since Dask may start a batch again while a lost worker still writes.
    folder = Path(mkdtemp(dir=None if isinstance(place, str) else place))
    outcome.save(folder)
    saved: Path | dict[str, bytes] = folder
    if isinstance(place, str):
        saved = {path.name: path.read_bytes() for path in folder.iterdir()}
        shutil.rmtree(folder)
    best = f"{METRICS[outcome.best.metric].label} {spell_number(outcome.best.validation_score)}"
    return Completed(message=f"Best of {counted(len(outcome.trials), 'candidate')}: {best}.", data=saved)


def _fetched(plan: StudyPlan, url: str) -> StudyPlan:
    store = Workspace(local_copy(url)).store
    return StudyPlan.model_validate_json(plan.model_dump_json(), context={"locate": store.find})

"""The search as a subflow: one task for each batch of trials, in threads or on Dask."""

import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, cast

from prefect import flow
from prefect.artifacts import create_progress_artifact, update_progress_artifact
from prefect.client.schemas.objects import State
from prefect.states import Completed
from prefect.task_runners import ThreadPoolTaskRunner
from threadpoolctl import threadpool_limits

from hedgerow.search.batches import Batch, Outcome
from hedgerow.search.run import run_search
from hedgerow.tasks.search import StudyPlan
from hedgerow.tasks.trials import try_candidates
from hedgerow.workspace.files import read_record
from hedgerow.workspace.parquet import write_frames
from hedgerow.workspace.progress import listener
from hedgerow.workspace.run import save


def run_trials(name: str, workspace: Path, plan: StudyPlan, folder: Path) -> None:
    runner: AbstractContextManager[Any]
    if plan.search.dask:
        from hedgerow.flows.runtime.cluster import dask_runner

        runner, threads = dask_runner(plan.search.dask, workspace), 1
    else:
        study = plan.open()
        runner, threads = nullcontext(ThreadPoolTaskRunner(max_workers=study.concurrency)), study.threads
    # The scheduler's address may hold a password.
    plan = plan.model_copy(update={"search": plan.search.model_copy(update={"dask": None})})
    # As a file, since Prefect limits the size of a flow's parameters and the plan names every column.
    scratch = folder / "batches"
    scratch.mkdir()
    save(scratch, plan=plan)
    # BLAS sums in another order on more threads, and only the thread that first limits it is obeyed.
    with runner as task_runner, threadpool_limits(1, "blas"):
        template = name.replace("{", "{{").replace("}", "}}")
        trials.with_options(task_runner=task_runner, flow_run_name=template)(
            scratch / "plan.json", threads, folder
        )


@flow(name="hedgerow-search", persist_result=False, validate_parameters=False, retries=0)
def trials(plan: Path, threads: int, folder: Path) -> State[None]:
    """Tries the candidates batch by batch, and writes the leaderboard."""
    # Dask pickles a flow whole, with the globals it names, but a plain function only by name.
    return _try_all(plan, threads, folder)


def _try_all(plan_file: Path, threads: int, folder: Path) -> State[None]:
    plan, scratch = read_record(plan_file, StudyPlan), plan_file.parent
    bar: Any = create_progress_artifact(0, description="Trial batches done")
    done = planned = 0
    shown = time.monotonic()

    def try_batches(batches: Sequence[Batch]) -> Iterator[Outcome]:
        nonlocal done, planned, shown
        planned += len(batches)
        futures = [try_candidates.submit(plan, batch, threads, scratch) for batch in batches]
        while futures:
            # Let go of each one, or Dask would compute it again if its worker were lost.
            saved = cast(Path, futures.pop(0).result())  # Prefect unwraps the state.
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
    write_frames(folder, trials=result.trials, curves=result.curves, held_out=result.held_out)
    save(folder, search_summary=result.summary)
    return Completed(message=f"The winner's family: {result.summary.winner.family}.")

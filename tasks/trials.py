"""The search's unit of work, which runs in a thread or on a Dask worker."""

from pathlib import Path
from tempfile import mkdtemp

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.states import Completed

from hedgerow.learners.metrics import METRICS
from hedgerow.search.batches import Batch, try_batch
from hedgerow.tasks.search import StudyPlan
from hedgerow.tasks.step import tag_task_run
from hedgerow.text import counted, spell_number


@task(task_run_name="{batch.name}", cache_policy=NO_CACHE, persist_result=False, retries=0)
def try_candidates(plan: StudyPlan, batch: Batch, threads: int, scratch: Path) -> State[Path]:
    """Fits a batch of candidates and scores them on held-out rows."""
    tag_task_run("trials")
    # A folder for each attempt, since Dask may start a batch again while a lost worker still writes.
    folder = Path(mkdtemp(dir=scratch))
    outcome = try_batch(plan.open(), batch, threads)
    outcome.save(folder)
    best = f"{METRICS[outcome.best.metric].label} {spell_number(outcome.best.validation_score)}"
    return Completed(message=f"Best of {counted(len(outcome.trials), 'candidate')}: {best}.", data=folder)

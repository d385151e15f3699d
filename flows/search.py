"""The search. It is a step like any other, but lives among the flows, since it orders tasks of its own."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from hedgerow.flows.as_task import is_in_flow
from hedgerow.schemas.run import ValidationFacts
from hedgerow.tasks.step import Aside, step
from hedgerow.tasks.study import Searched, StudyPlan
from hedgerow.workspace.store import Out


class Venue(NamedTuple):
    name: str
    """Of the subflow."""
    dask: str | None


@step()
def search(out: Out, plan: StudyPlan, venue: Aside[Venue]) -> Searched:
    """Tries tree depths and learning-rate schedules, and chooses the winner."""
    from threadpoolctl import threadpool_limits

    from hedgerow.flows.trials import run_trials
    from hedgerow.search.batches import try_batch
    from hedgerow.search.run import run_search

    # BLAS sums in another order on more threads, and only the thread that first limits it is obeyed.
    with plan.opened() as study, threadpool_limits(1, "blas"), out.drafting() as scratch:
        if is_in_flow():
            found = run_trials(*venue.value, plan, scratch)
        else:
            with ThreadPoolExecutor(study.concurrency) as pool:
                found = run_search(
                    study, lambda batches: pool.map(lambda one: try_batch(study, one, study.threads), batches)
                )
    summary = found.summary
    return Searched(
        summary=out.record("search_summary", summary),
        held_out=out.table("held_out", found.held_out),
        trials=out.table("trials", found.trials),
        curves=out.table("curves", found.curves),
        validation=ValidationFacts(
            metrics=summary.validation,
            families={str(family): best.validation_score for family, best in summary.best_by_family.items()},
            readable_cost=summary.readable_cost,
        ),
        tried=summary.trials,
        findings=summary.findings,
    )

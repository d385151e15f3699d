"""The search. It is a step like any other, but lives among the flows, since it orders tasks of its own."""

from typing import NamedTuple

from hedgerow.schemas.run import ValidationFacts
from hedgerow.tasks.step import Aside, step
from hedgerow.tasks.study import Searched, StudyPlan
from hedgerow.workspace.store import Out


class Venue(NamedTuple):
    subflow: str | None
    """Its name. Without one, the trials are plain calls."""
    dask: str | None


@step()
def search(out: Out, plan: StudyPlan, venue: Aside[Venue]) -> Searched:
    """Tries tree depths and learning-rate schedules, and chooses the winner."""
    from threadpoolctl import threadpool_limits

    from hedgerow.search.run import run_search, try_locally

    # BLAS sums in another order on more threads, and only the thread that first limits it is obeyed.
    with plan.opened() as study, threadpool_limits(1, "blas"), out.drafting() as scratch:
        if subflow := venue.value.subflow:
            from hedgerow.flows.trials import run_trials

            found = run_trials(subflow, venue.value.dask, plan, scratch)
        else:
            found = run_search(study, try_locally(study))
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

"""Where a run computes the partitions of its related tables."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, starmap
from typing import Any

from hedgerow.flows.run import Run
from hedgerow.tasks.step import Aside, Workers


def workers_of(run: Run) -> Workers:
    dask, workspace = run.spec.search.dask, run.workspace.root
    if not (dask and run.audience.takes_subflows):
        return Aside(starmap)

    def spread(work: Callable[..., Any], jobs: Iterable[tuple[Any, ...]]) -> Iterator[Any]:
        first = list(islice(jobs := iter(jobs), 2))
        if len(first) < 2:  # It is done sooner than it is sent.
            return starmap(work, first)
        from hedgerow.flows.runtime.cluster import on_workers

        return on_workers(dask, workspace, work, chain(iter(first), jobs))

    return Aside(spread)

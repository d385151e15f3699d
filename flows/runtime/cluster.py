"""Spreads the search over a Dask cluster. Importing this needs neither Dask nor Prefect."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hedgerow.errors import HedgerowError

if TYPE_CHECKING:
    from prefect.task_runners import TaskRunner


@contextmanager
def dask_runner(where: str, workspace: Path) -> Iterator["TaskRunner[Any]"]:
    """A task runner on workers that have been checked. `where` is "local" or a scheduler's address."""
    if find_spec("prefect_dask") is None:
        raise HedgerowError("Dask is not installed. Install hedgerow with its extra: hedgerow[dask].")
    from hedgerow.flows.runtime.dask_cluster import checked_runner

    with checked_runner(where, workspace) as runner:
        yield runner

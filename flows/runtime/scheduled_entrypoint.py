"""The pipeline as `hedgerow serve` runs it: in a process that ends if `serve` is killed.

Left alone, such a run would hold the workspace's lock while it retried a server that has gone.
"""

import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock
from prefect.runtime import flow_run

from hedgerow.flows.pipeline import pipeline
from hedgerow.flows.runtime import settings
from hedgerow.flows.scoring import scoring

__all__ = ["ending_runs_with_this_process", "pipeline", "scoring"]

_LIFELINE = "HEDGEROW_SERVE_LOCK"


@contextmanager
def ending_runs_with_this_process() -> Iterator[None]:
    """Holds a lock that the runs wait for. Every system frees it when its holder dies."""
    with tempfile.TemporaryDirectory(prefix="hedgerow-serve-", ignore_cleanup_errors=True) as folder:
        lock = str(Path(folder, "lock"))
        with FileLock(lock), settings.environment({_LIFELINE: lock}):
            yield


def _end_once_free(lock: str) -> None:
    with FileLock(lock).acquire(poll_interval=0.5):
        os._exit(1)


if _LIFELINE in os.environ and flow_run.id:
    threading.Thread(target=_end_once_free, args=[os.environ.pop(_LIFELINE)], daemon=True).start()

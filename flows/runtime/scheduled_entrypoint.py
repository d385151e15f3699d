"""The pipeline as `hedgerow serve` runs it: in a process that ends if `serve` is killed.

Left alone, such a run would hold the workspace's lock while it retried a server that has gone.
"""

import os
import threading
import time

from hedgerow.flows.pipeline import pipeline

__all__ = ["ENTRYPOINT", "PARENT", "pipeline"]

ENTRYPOINT = f"{__name__}.pipeline"
PARENT = "HEDGEROW_SERVE_PID"


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


if PARENT in os.environ and "PREFECT__FLOW_RUN_ID" in os.environ and os.name == "posix":
    threading.Thread(target=_end_with, args=[int(os.environ.pop(PARENT))], daemon=True).start()

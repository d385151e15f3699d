"""The flow that replays a run."""

from pathlib import Path

from prefect import flow

from hedgerow.flows.as_task import InPrefect
from hedgerow.flows.replay import Replayed, replayed


@flow(
    name="hedgerow-reproduce",
    flow_run_name="{workspace.stem} {run} replayed",
    persist_result=False,
    retries=0,
)
def reproduction(workspace: Path, run: str) -> Replayed:
    """Computes a finished run again without the cache, and compares the two step by step."""
    return replayed(workspace, run, InPrefect())

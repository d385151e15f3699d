"""Replaying a run from its own snapshot in a workspace that is thrown away, so that it spends no look."""

from pathlib import Path
from tempfile import TemporaryDirectory

from prefect import flow

from hedgerow.flows.steps import train_and_test
from hedgerow.schemas.handles import AllRows
from hedgerow.schemas.spec import Spec
from hedgerow.schemas.split import SplitState
from hedgerow.tasks.start import Start
from hedgerow.workspace.replays import Replayed, compare_runs
from hedgerow.workspace.run import Run, load
from hedgerow.workspace.workspace import Workspace


@flow(
    name="hedgerow-reproduce",
    flow_run_name="{workspace.stem} {run} replayed",
    persist_result=False,
    retries=0,
)
def replay(workspace: Path, run: str) -> Replayed:
    """Computes a finished run again without the cache, and compares the two step by step."""
    home = Workspace.open(workspace)
    original = home.finished_run(run)
    assert original.split is not None
    spec = load(home.artifact(original, "spec"), Spec).on_dask(None)
    start = Start(None, None, original.split.generation)
    if "start_state" in original.artifacts:
        state = load(home.artifact(original, "start_state"), SplitState)
        start = Start(state, AllRows.of(home.artifact(original, "start_memory")), state.generation)

    with TemporaryDirectory() as folder, Workspace.locked(Path(folder)) as scratch:
        again = Run(scratch, spec, use_cache=False)
        snapshot = AllRows.of(home.artifact(original, "snapshot"))
        related = {
            name: AllRows.of(home.artifact(original, f"{name}.snapshot")) for name in spec.data.related
        }
        train_and_test(again, snapshot, start, may_test=original.test is not None, related=related)
        return compare_runs(home, original, again.record)

"""Notices a remembered split that is older than the runs beside it, as after restoring a backup."""

from hedgerow.errors import HedgerowError
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.handles import AllRows
from hedgerow.schemas.run import RunRecord
from hedgerow.schemas.split import FURTHEST_PART
from hedgerow.workspace.workspace import Remembered, Workspace


def newer_split(workspace: Workspace) -> tuple[Remembered, Finding] | None:
    """The latest run's own copy, without which rows that it fitted on could become test rows."""
    latest = next((record for record in workspace.records() if record.split), None)
    if latest is None or not _is_behind(workspace, latest):
        return None
    message = (
        f"The workspace's split/ was older than run {latest.run}, as if restored from a backup, so rows that "
        "were fitted on since could have become test rows. That run's own copy of the split has been put "
        "back. If ledger/ was restored too, it lacks the later looks."
    )
    return _own_copy(workspace, latest), Finding(kind="restored_split", severity="warning", message=message)


def _is_behind(workspace: Workspace, latest: RunRecord) -> bool:
    """It may also be ahead, of runs that were deleted."""
    assert latest.split
    if workspace.ledger.split == latest.digests["state"]:
        return workspace.files.get(f"split/{latest.digests['state']}.json") is None
    state = workspace.split_state()
    if state is None or state.generation != latest.split.generation:
        return state is None or state.generation < latest.split.generation
    if state.memory == latest.digests["memory"]:
        return False
    from hedgerow.workspace.parquet import read_frame  # A cached run never gets here.

    theirs, ours = (
        read_frame(memory, ["key", FURTHEST_PART]).dropna().groupby("key")[FURTHEST_PART].max()
        for memory in (_own_copy(workspace, latest).memory, workspace.split_memory(state))
    )
    placed = theirs[theirs >= 0]  # Those in a part, which only ever move towards train.
    return bool((ours.reindex(placed.index, fill_value=-1) < placed).any())


def _own_copy(workspace: Workspace, latest: RunRecord) -> Remembered:
    try:
        return Remembered(
            workspace.artifact(latest, "state"), AllRows.of(workspace.artifact(latest, "memory"))
        )
    except HedgerowError:
        raise HedgerowError(
            f"{workspace.root / 'split'} is not the split that run {latest.run} left, and that run's own "
            "copy is lost, so rows that were fitted on could become test rows. Restore the newer split/, or "
            "start a new generation with --resplit."
        ) from None

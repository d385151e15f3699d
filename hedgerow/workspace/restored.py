"""Notices a remembered split that is older than the runs beside it, as after restoring a backup."""

from pathlib import Path

from hedgerow.errors import HedgerowError
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.run import RunRecord
from hedgerow.schemas.split import FURTHEST_PART, SplitState
from hedgerow.workspace.files import read_record
from hedgerow.workspace.workspace import Workspace


def catch_up_split(workspace: Workspace) -> list[Finding]:
    """Puts back the latest run's own copy, without which rows that it fitted on could become test rows."""
    latest = next((record for record in workspace.records() if record.split), None)
    if latest is None or not _is_behind(workspace, latest):
        return []
    state = read_record(_own_copy(workspace, latest, "state"), SplitState)
    workspace.split.commit(state, _own_copy(workspace, latest, "memory"))
    message = (
        f"The workspace's split/ was older than run {latest.run}, as if restored from a backup, so rows that "
        "were fitted on since could have become test rows. That run's own copy of the split has been put "
        "back. If ledger/ was restored too, it lacks the later looks."
    )
    return [Finding(kind="restored_split", severity="warning", message=message)]


def _is_behind(workspace: Workspace, latest: RunRecord) -> bool:
    """It may also be ahead, of runs that were deleted or that died as they committed it."""
    assert latest.split
    state = workspace.split.state()
    if state is None or state.generation != latest.split.generation:
        return state is None or state.generation < latest.split.generation
    if state.memory == latest.digests["memory"]:
        return False
    import pandas as pd

    theirs, ours = (
        pd.read_parquet(path, columns=["key", FURTHEST_PART]).dropna().groupby("key")[FURTHEST_PART].max()
        for path in (_own_copy(workspace, latest, "memory"), workspace.split.memory(state))
    )
    placed = theirs[theirs >= 0]  # A row's furthest part only ever rises.
    return bool((ours.reindex(placed.index, fill_value=-1) < placed).any())


def _own_copy(workspace: Workspace, latest: RunRecord, name: str) -> Path:
    try:
        return workspace.artifact(latest, name).path
    except HedgerowError:
        raise HedgerowError(
            f"{workspace.split.folder} is not the split that run {latest.run} left, and that run's own copy "
            "is lost, so rows that were fitted on could become test rows. Restore the newer split/, or start "
            "a new generation with --resplit."
        ) from None

"""What earlier generations of the split did with today's test rows."""

import pandas as pd

from hedgerow.errors import HedgerowError
from hedgerow.schemas.handles import Handle
from hedgerow.schemas.run import RunRecord
from hedgerow.schemas.split import FURTHEST_PART
from hedgerow.workspace.parquet import read_frame
from hedgerow.workspace.workspace import Workspace


def fitted_before(workspace: Workspace, generation: int, assignments: Handle) -> int | None:
    """None if a generation's runs are gone, or if it knew its rows by other keys."""
    last: dict[int, RunRecord] = {}
    for record in workspace.records():
        if record.split and record.split.generation < generation and "memory" in record.digests:
            last.setdefault(record.split.generation, record)
    if len(last) < generation - 1:
        return None
    today = read_frame(assignments, ["_key", "part"])
    tested = today["_key"][today["part"] == "test"]
    was_fitted = pd.Series(False, tested.index)
    for record in last.values():
        try:
            memory = read_frame(workspace.artifact(record, "memory"), ["key", FURTHEST_PART])
        except HedgerowError:
            return None
        if not memory["key"].isin(today["_key"]).any():
            return None
        was_fitted |= tested.isin(memory["key"][memory[FURTHEST_PART] > 0])
    return int(was_fitted.sum())

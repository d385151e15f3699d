"""Formats 1 and 2 had no log. The ledger, the split's state and each record were files of their own."""

from pathlib import Path

from hedgerow.disk import file_digest
from hedgerow.schemas.base import Record
from hedgerow.schemas.ledger import Commit
from hedgerow.schemas.split import SplitState
from hedgerow.workspace.store import load

LEDGER, STATE = "ledger/ledger.json", "split/state.json"


class _Current(Record):
    state: SplitState | None = None


def records_in(root: Path) -> dict[str, Path]:
    """Each run.json, by its run's id."""
    return {path.parent.name: path for path in root.glob("runs/*/run.json") if path.parent.name.isdecimal()}


def as_one_commit(root: Path) -> Commit:
    """All but the split, whose state a commit names by the digest of a file that is not there yet."""
    runs = {run: file_digest(path) for run, path in records_in(root).items()}
    return load(root / LEDGER, Commit).model_copy(update={"runs": runs})


def earlier_split(root: Path) -> SplitState | None:
    return load(root / STATE, _Current).state

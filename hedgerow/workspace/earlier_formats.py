"""Formats 1 and 2 had no log. The ledger, the split's state and each record were files of their own."""

from pathlib import Path

from hedgerow.disk import file_digest
from hedgerow.schemas.base import Record
from hedgerow.schemas.ledger import Commit
from hedgerow.schemas.split import SplitState
from hedgerow.workspace.storage import Files
from hedgerow.workspace.store import load

LEDGER, STATE = "ledger/ledger.json", "split/state.json"


class _Current(Record):
    state: SplitState | None = None


def records_in(files: Files, after: int = 0) -> dict[str, Path]:
    """Each run.json, by its run's id."""
    runs = [
        run for name in files.folders("runs") if (run := Path(name).name).isdecimal() and int(run) > after
    ]
    return {run: path for run in runs if (path := files.get(f"runs/{run}/run.json"))}


def as_one_commit(files: Files, root: Path) -> Commit:
    """All but the split, whose state a commit names by the digest of a file that is not there yet."""
    runs = {run: file_digest(path) for run, path in records_in(files).items()}
    return load(files.get(LEDGER) or root / LEDGER, Commit).model_copy(update={"runs": runs})


def earlier_split(files: Files, root: Path) -> SplitState | None:
    return load(files.get(STATE) or root / STATE, _Current).state

"""Looks at these test rows that another workspace has recorded, as when a spec was copied or renamed."""

from collections.abc import Iterator

from hedgerow.errors import HedgerowError
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.handles import SealedTest
from hedgerow.text import counted, listed
from hedgerow.workspace.workspace import Workspace


def scored_next_door(workspace: Workspace, test: SealedTest, contract: Contract) -> list[Finding]:
    counts = [f"{name} has taken {counted(n, 'look')}" for name, n in _looks(workspace, test, contract) if n]
    if not counts:
        return []
    message = (
        f"Beside this workspace, {listed(counts)} at these test rows, which this ledger does not count. "
        "Keeping whichever spec scores best on them flatters its score. To count every look, give the specs "
        "one `workspace`, and compare them with --no-test."
    )
    return [Finding(kind="test_reuse", severity="warning", message=message)]


def _looks(workspace: Workspace, test: SealedTest, contract: Contract) -> Iterator[tuple[str, int]]:
    ours = {(look.at, look.model) for look in workspace.ledger.looks}  # A backup repeats them.
    for path in sorted(workspace.root.parent.glob("*/ledger")):
        other = Workspace(path.parent)
        try:
            state = None if other.root.samefile(workspace.root) else other.split_state()
            if state and _is_same_question(state.contract, contract):
                theirs = {(look.at, look.model) for look in other.ledger.looks_at(test)}
                yield other.root.name, len(theirs - ours)
        except (HedgerowError, OSError):
            continue  # Damage next door must not stop this run.


def _is_same_question(theirs: Contract, ours: Contract) -> bool:
    """Two tables may well number their rows alike, so equal keys alone prove nothing."""
    shared = theirs.columns.keys() & ours.columns.keys()
    return theirs.target == ours.target and 2 * len(shared) > min(len(theirs.columns), len(ours.columns)) + 1

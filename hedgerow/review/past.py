"""The earlier runs that a run is held against."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Self

from hedgerow.errors import HedgerowError
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.handles import Artifact
from hedgerow.schemas.run import RunRecord
from hedgerow.workspace.store import load
from hedgerow.workspace.workspace import Workspace


class EarlierRun:
    def __init__(self, workspace: Workspace, record: RunRecord) -> None:
        self.facts = record.without_files()
        self.file: Callable[[str], Artifact] = partial(workspace.artifact, record)
        """Raises HedgerowError if it is damaged."""


@dataclass(frozen=True)
class Past:
    latest: EarlierRun | None
    """The last run that finished."""
    champion_id: str | None
    champion: EarlierRun | None
    damage: str | None = None
    """Why the champion's record cannot be read."""

    @classmethod
    def of(cls, workspace: Workspace) -> Self:
        finished = (EarlierRun(workspace, record) for record in workspace.records() if record.is_finished)
        latest, name = next(finished, None), workspace.ledger.champion()
        try:
            return cls(latest, name, EarlierRun(workspace, workspace.record(name)) if name else None)
        except HedgerowError as error:
            return cls(latest, name, None, str(error))


def relied_on(workspace: Workspace) -> Contract | None:
    """The contract of the last run that was no mere trial. A source may lose the columns that it lacks."""
    for record in workspace.records():
        if record.test or record.awaits_sign_off or record.champion == record.run:
            with suppress(HedgerowError):  # The review tells of a damaged run.
                return load(workspace.artifact(record, "contract"), Contract)
    return None

"""What a review may know of earlier runs: their facts, their models and their fitted rows."""

from dataclasses import dataclass
from functools import partial
from typing import Self

from hedgerow.errors import HedgerowError
from hedgerow.schemas.handles import Artifact
from hedgerow.schemas.run import RunRecord
from hedgerow.workspace.workspace import Workspace

COMPARED = ("model", "assignments", "train", "validation", "held_out")


class EarlierRun:
    def __init__(self, workspace: Workspace, record: RunRecord) -> None:
        self.facts = record.without_files()
        self._files = {name: partial(workspace.artifact, record, name) for name in ("spec", *COMPARED)}

    def file(self, name: str) -> Artifact:
        """The spec, or one of COMPARED. Raises HedgerowError if it is damaged."""
        return self._files[name]()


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

"""Where a workspace keeps its split. Unlike an artifact, this cannot be computed again."""

from dataclasses import dataclass
from pathlib import Path

from hedgerow.errors import HedgerowError
from hedgerow.schemas.base import Record
from hedgerow.schemas.split import SplitState
from hedgerow.workspace.files import copy_whole, is_intact, read_record, write_record
from hedgerow.workspace.store import Store


class _Current(Record):
    state: SplitState | None = None
    """None before the first split. The file is always there, so that its loss is noticed."""


@dataclass(frozen=True)
class RememberedSplit:
    folder: Path
    store: Store

    @property
    def path(self) -> Path:
        return self.folder / "state.json"

    def create(self) -> None:
        if not self.path.exists():  # It may have been restored from a backup.
            write_record(self.path, _Current())

    def state(self) -> SplitState | None:
        return read_record(self.path, _Current).state

    def memory(self, state: SplitState) -> Path:
        own = self.folder / f"{state.memory}.parquet"
        for path in (own, self.store.path(state.memory)):
            if is_intact(path, state.memory):
                return path
        raise HedgerowError(
            f"{own} is missing or damaged, and with it the record of which rows were fitted on. "
            "Restore it from a backup, or start a new generation of the split with --resplit."
        )

    def commit(self, state: SplitState, memory: Path) -> None:
        own = self.folder / f"{state.memory}.parquet"
        if not is_intact(own, state.memory):
            copy_whole(memory, own)
        write_record(self.path, _Current(state=state))
        for path in self.folder.glob("*.parquet"):
            if path != own:
                path.unlink()

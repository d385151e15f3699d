"""The folder that holds a spec's runs, its ledger and its remembered split."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout
from pydantic import BaseModel

from hedgerow.errors import HedgerowError, InputError
from hedgerow.schemas.handles import Artifact
from hedgerow.schemas.ledger import LedgerBook
from hedgerow.schemas.run import RunRecord
from hedgerow.text import did_you_mean
from hedgerow.workspace.files import is_intact, read_record, write_record
from hedgerow.workspace.ledger import Ledger
from hedgerow.workspace.progress import listener
from hedgerow.workspace.remembered import RememberedSplit
from hedgerow.workspace.store import Store

FORMAT = 2
"""Format 2 only adds to format 1, so an older workspace needs nothing but the new number."""
_MARKER = "workspace.json"
_MEND = "Restore its folder from a backup, or make a new champion with `hedgerow promote` or `hedgerow run`."


class _Marker(BaseModel):
    format: int


@dataclass(frozen=True)
class Workspace:
    root: Path

    @classmethod
    def open(cls, root: Path) -> Self:
        """An existing workspace, for reading: no lock is needed, since every file is replaced whole."""
        workspace = cls(root)
        if not workspace.exists:
            workspace._refuse_remains()
            raise InputError(f"{root} holds no runs yet. Make one with `hedgerow run`.")
        found = read_record(root / _MARKER, _Marker).format if workspace._is_marked else FORMAT
        if found > FORMAT:
            raise HedgerowError(
                f"{root} has format {found}, and this version reads {FORMAT}. Upgrade hedgerow."
            )
        return workspace

    @classmethod
    @contextmanager
    def locked(cls, root: Path) -> Iterator[Self]:
        """The workspace, created if need be, with no other writer."""
        cls(root)._refuse_foreign_folder()
        root.mkdir(parents=True, exist_ok=True)
        lock = FileLock(root / "lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            listener.get().say(f"Another run is using {root.name}. Waiting for it to finish.")
            lock.acquire()
        try:
            if not cls(root)._is_marked:
                cls(root)._create()
            workspace = cls.open(root)
            if read_record(root / _MARKER, _Marker).format < FORMAT:
                # An earlier release would take what this one writes for damage.
                write_record(root / _MARKER, _Marker(format=FORMAT))
            shutil.rmtree(workspace.scratch, ignore_errors=True)
            yield workspace
        finally:
            lock.release()

    @property
    def exists(self) -> bool:
        """The ledger and the split are all that cannot be made again, so they are enough."""
        return self._is_marked or (self.ledger.path.is_file() and self.split.path.is_file())

    @property
    def _is_marked(self) -> bool:
        return (self.root / _MARKER).is_file()

    @property
    def ledger(self) -> Ledger:
        return Ledger(self.root)

    @property
    def store(self) -> Store:
        return Store(self.root)

    @property
    def split(self) -> RememberedSplit:
        return RememberedSplit(self.root / "split", self.store)

    @property
    def scratch(self) -> Path:
        return self.root / "scratch"

    def folder(self, run: str) -> Path:
        return self.root / "runs" / run

    def run_ids(self) -> list[str]:
        """Oldest first."""
        names = (path.parent.name for path in (self.root / "runs").glob("*/run.json"))
        return sorted((name for name in names if name.isdecimal()), key=int)

    def record(self, run: str) -> RunRecord:
        """With absolute artifact paths. `run` may lack its leading zeros."""
        name = f"{int(run):04d}" if run.isdecimal() else run
        if name not in (known := self.run_ids()):
            if name == self.ledger.champion():
                raise HedgerowError(
                    f"The champion, run {name}, is lost: {self.folder(name) / 'run.json'} is missing. {_MEND}"
                )
            if known and name.isdecimal() and 0 < int(name) < int(known[-1]):
                raise InputError(
                    f"Run {name} was pruned or deleted. `hedgerow runs` lists those that remain."
                )
            raise InputError(f'{self.root.name} has no run "{run}". {did_you_mean(name, reversed(known))}')
        return read_record(self.folder(name) / "run.json", RunRecord).under(self.folder(name))

    def records(self) -> Iterator[RunRecord]:
        """Newest first, less any that are damaged: one old record must not stop every later run."""
        for run in reversed(self.run_ids()):
            try:
                yield read_record(self.folder(run) / "run.json", RunRecord).under(self.folder(run))
            except HedgerowError:
                continue

    def facts(self) -> Iterator[RunRecord]:
        """The same, with no way to any run's files."""
        return (record.without_files() for record in self.records())

    def finished_run(self, run: str | None = None, *, prefer_champion: bool = False) -> RunRecord:
        """The named run, or else the latest one that has a model and a report."""
        run = run or (self.ledger.champion() if prefer_champion else None)
        record = self.record(run) if run else next((r for r in self.records() if r.is_finished), None)
        if record is None:
            raise InputError(f"{self.root.name} holds no finished run yet. Make one with `hedgerow run`.")
        if not record.is_finished:
            raise InputError(
                f"Run {record.run} has status {record.status}. Choose a finished one: `hedgerow runs`."
            )
        return record

    def artifact(self, record: RunRecord, name: str) -> Artifact:
        """A run's file, or the store's equal copy; never one that has changed since."""
        if (digest := record.digests.get(name)) is None:
            raise HedgerowError(f'Run {record.run} has no "{name}" artifact. `hedgerow run` makes one.')
        for path in (record.artifacts[name], self.store.path(digest)):
            if is_intact(path, digest):
                return Artifact(path=path, digest=digest)
        raise HedgerowError(f"{record.artifacts[name]} is missing or damaged. `hedgerow run` makes it again.")

    def prune(self, keep: int) -> tuple[list[str], int]:
        """Deletes all runs but the champion and the latest `keep`. Gives their ids and the bytes freed.

        While there is no champion, the last completed run is spared in its place.
        """
        spared = self._sound_champion() or next(
            (r.run for r in self.records() if r.status == "completed"), None
        )
        removed = [run for run in self.run_ids()[:-keep] if run != spared]
        self.scratch.mkdir(exist_ok=True)
        for run in removed:
            self.folder(run).rename(self.scratch / run)  # In one move, so that no run is left half there.
        shutil.rmtree(self.scratch)
        needed = {digest for record in self.records() for digest in record.digests.values()}
        return removed, self.store.keep_only(needed)

    def _sound_champion(self) -> str | None:
        if champion := self.ledger.champion():
            try:
                self.artifact(self.record(champion), "model")
            except HedgerowError:
                raise HedgerowError(
                    f"Nothing was pruned: the champion, run {champion}, is lost or damaged, so an older run "
                    f"may be the only good one. {_MEND}"
                ) from None
        return champion

    def _refuse_remains(self) -> None:
        """Runs without the ledger or the split. Starting afresh would forget what they looked at."""
        if any(self.records()):
            lost = self.split.path if self.ledger.path.is_file() else self.ledger.path
            raise HedgerowError(f"{lost} is missing or damaged. Restore it from a backup.")

    def _refuse_foreign_folder(self) -> None:
        if self.exists or not self.root.exists():
            return
        self._refuse_remains()
        ours = {"lock", "ledger", "split", ".gitignore", f".{_MARKER}.draft"}  # What `_create` makes first.
        if not self.root.is_dir() or any(path.name not in ours for path in self.root.iterdir()):
            raise InputError(
                f"{self.root} holds other files, and no {_MARKER}. Set `workspace` to a new folder."
            )

    def _create(self) -> None:
        (self.root / ".gitignore").write_text("*\n")  # It holds the table's rows.
        if not self.ledger.path.exists():  # It may have been restored from a backup.
            write_record(self.ledger.path, LedgerBook())
        self.split.create()
        write_record(self.root / _MARKER, _Marker(format=FORMAT))

"""A spec's runs, its ledger and its remembered split: files that never change, and a log of commits."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from secrets import token_hex
from typing import TYPE_CHECKING, NamedTuple, Self

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from hedgerow.disk import write_whole
from hedgerow.errors import HedgerowError, InputError
from hedgerow.home import url_of
from hedgerow.progress import listener
from hedgerow.schemas.handles import AllRows, Artifact
from hedgerow.schemas.ledger import Commit, Look, Promotion
from hedgerow.schemas.run import RunRecord
from hedgerow.schemas.split import SplitState
from hedgerow.text import did_you_mean
from hedgerow.workspace import earlier_formats
from hedgerow.workspace.ledger import Ledger, keys_name
from hedgerow.workspace.run_folders import show, shown_or_stored
from hedgerow.workspace.storage import Files, Folder, Log, entry_name, lost
from hedgerow.workspace.store import Out, Store, load

if TYPE_CHECKING:
    from hedgerow.workspace.bucket import Bucket

FORMAT = 3
_LONGEST_RUN = timedelta(days=1)
_MARKER = "workspace.json"
_MEND = "Restore it from a backup, or make a new champion with `hedgerow promote` or `hedgerow run`."


class _Marker(BaseModel):
    format: int


class Remembered(NamedTuple):
    """A split as a workspace keeps it. Unlike other artifacts, it cannot be computed again."""

    state: Artifact
    memory: AllRows


@dataclass(frozen=True)
class Change:
    """What one commit is to do."""

    record: RunRecord | None = None
    """Its new files must be in the store."""
    split: Remembered | None = None
    look: tuple[Look, Artifact] | None = None
    """With the list of its rows' keys."""
    promotion: Promotion | None = None
    pruned: tuple[str, ...] = ()


class Workspace:
    def __init__(self, root: Path) -> None:
        self.root, self.url = root, url_of(root)
        self._bucket = _bucket(self.url, root) if self.url else None
        self.files: Files = self._bucket or Folder(root)
        self._log: Log = self._bucket or Folder(root)
        self.store = Store(self.files, root)
        self._ledger = Ledger(self.store)

    @classmethod
    def open(cls, root: Path) -> Self:
        """An existing workspace, for reading, which needs no lock."""
        workspace = cls(root)
        if not workspace.exists:
            workspace._refuse_remains()
            raise InputError(f"{workspace.url or root} holds no runs yet. Make one with `hedgerow run`.")
        if (found := workspace._format or FORMAT) > FORMAT:
            raise HedgerowError(
                f"{workspace.url or root} has format {found}, and this version reads {FORMAT}. "
                "Upgrade hedgerow."
            )
        return workspace

    @classmethod
    @contextmanager
    def locked(cls, root: Path) -> Iterator[Self]:
        """The workspace, made or brought to this format if need be, with no other run from this machine.

        Nothing locks a bucket. There, runs from several machines meet only in their commits.
        """
        workspace = cls(root)
        workspace._refuse_foreign_folder()
        root.mkdir(mode=0o700, parents=True, exist_ok=True)  # A team shares one by making it beforehand.
        lock = FileLock(root / "lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            listener.get().say(f"Another run is using {root.name}. Waiting for it to finish.")
            lock.acquire()
        try:
            if workspace._bucket:
                workspace._bucket.check_conditional_writes()
            if not workspace.exists:
                workspace._append(0, Commit())
            workspace = cls.open(root)
            workspace.store.sweep()
            workspace._bring_up_to_date()
            yield workspace
        finally:
            lock.release()

    @property
    def exists(self) -> bool:
        """The ledger and the split are all that cannot be made again, so they are enough."""
        return any(map(self.files.get, (_MARKER, entry_name(0), earlier_formats.LEDGER)))

    @property
    def ledger(self) -> Ledger:
        """As it stands now."""
        start = self._ledger.length
        self._ledger = self._ledger.after(
            self._parsed(entry, position) for position, entry in enumerate(self._log.read(start), start)
        )
        if self._ledger.length:
            return self._ledger
        if self._format == FORMAT and not self.files.get(earlier_formats.LEDGER):
            raise lost(self.root / entry_name(0))
        return self._ledger.after([earlier_formats.as_one_commit(self.files, self.root)])

    def commit(self, decide: Callable[[Ledger], Change]) -> Change:
        """Makes the change that `decide` asks for. It is asked again if another writer commits first."""
        while True:
            ledger = self.ledger
            change = decide(ledger)
            outdated = self._split_files(ledger) - set(_names_of(change.split)) if change.split else set()
            if self._append(ledger.length, self._prepared(change)):
                break
        if change.record:
            self._show(change.record)
        for name in outdated:
            self.files.delete(name)
        return change

    def split_state(self) -> SplitState | None:
        """None before the first split."""
        digest = self.ledger.split
        if not self._ledger.length:
            return earlier_formats.earlier_split(self.files, self.root)
        return load(self._of_the_split(f"{digest}.json"), SplitState) if digest else None

    def split_memory(self, state: SplitState) -> AllRows:
        name = f"{state.memory}.parquet"
        return AllRows(name="memory.parquet", digest=state.memory, path=self._of_the_split(name))

    def folder(self, run: str) -> Path:
        return self.root / "runs" / run

    def run_ids(self) -> list[str]:
        """Oldest first."""
        return sorted(self.ledger.runs, key=int)

    def record(self, run: str) -> RunRecord:
        """With absolute artifact paths. `run` may lack its leading zeros."""
        name, ledger = f"{int(run):04d}" if run.isdecimal() else run, self.ledger
        if name in ledger.runs and (record := self._record(name, ledger.runs[name])):
            return record
        if name == ledger.champion():
            raise HedgerowError(
                f"The champion, run {name}, is lost: {self.folder(name) / 'run.json'} is missing or damaged. "
                f"{_MEND}"
            )
        if name.isdecimal() and 0 < int(name) <= ledger.last_number:
            raise InputError(f"Run {name} was pruned or deleted. `hedgerow runs` lists those that remain.")
        known = reversed(self.run_ids())
        raise InputError(f'{self.root.name} has no run "{run}". {did_you_mean(name, known)}')

    def records(self) -> Iterator[RunRecord]:
        """Newest first, less any that are damaged: one old record must not stop every later run."""
        runs = self.ledger.runs
        return filter(None, (self._record(run, runs[run]) for run in sorted(runs, key=int, reverse=True)))

    def history(self) -> Iterator[RunRecord]:
        """Newest first, with those that were pruned, and with no way to any file."""
        ledger = self.ledger
        for run in sorted({*ledger.runs, *ledger.pruned}, key=int, reverse=True):
            if run in ledger.runs and (record := self._record(run, ledger.runs[run])):
                yield record.without_files()
            elif run in ledger.pruned and (path := self.store.find(ledger.pruned[run])):
                yield load(path, RunRecord).without_files()

    def finished_run(self, run: str | None = None, *, prefer_champion: bool = False) -> RunRecord:
        """The named run, or else the latest one that has a report."""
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
        """A run's file; never one that has changed since."""
        if (digest := record.digests.get(name)) is None:
            if record.refusals:
                raise InputError(
                    f"Run {record.run} was refused, and has no {name}. {record.refusals[0].message}"
                )
            raise HedgerowError(f'Run {record.run} has no "{name}" artifact. `hedgerow run` makes one.')
        shown = record.artifacts[name]
        if (path := shown_or_stored(shown, digest, self.store)) is None:
            raise HedgerowError(f"{shown} is missing or damaged. `hedgerow run` makes it again.")
        return Artifact(name=shown.name, path=path, digest=digest)

    def prune(self, keep: int) -> tuple[list[str], int]:
        """Deletes all runs but the champion and the latest `keep`. Gives their ids and the bytes freed.

        While there is no champion, the last completed run is spared in its place.
        """

        def older_runs(_: Ledger) -> Change:
            completed = (record.run for record in self.records() if record.status == "completed")
            spared = self._sound_champion() or next(completed, None)
            alive = [one.run for one in self.records() if one.status == "running" and not self.is_dead(one)]
            return Change(pruned=tuple(run for run in self.run_ids()[:-keep] if run not in (spared, *alive)))

        removed, runs = self.commit(older_runs).pruned, self.ledger.runs
        for folder in (self.root / "runs").glob("*"):
            if folder.name.isdecimal() and folder.name not in runs:
                shutil.rmtree(folder)
        length, records = self.ledger.length, list(self.records())
        if any(record.status == "running" and not self.is_dead(record) for record in records):
            return list(removed), 0  # That run may need any file, and the next prune frees them.
        needed = {*runs.values(), *(digest for record in records for digest in record.digests.values())}
        needed |= {*self.ledger.pruned.values()}
        return list(removed), self.store.keep_only(needed, lambda: self.ledger.length == length)

    def is_dead(self, record: RunRecord) -> bool:
        """Of a run that has not ended, asked under the lock. Another machine's may be alive for a day."""
        is_ours = not self._bucket or self._claims.joinpath(record.run).exists()
        return is_ours or datetime.now(UTC) - record.started > _LONGEST_RUN

    def note_claim(self, run: str) -> None:
        if self._bucket:
            write_whole(self._claims / run, b"")

    @property
    def _claims(self) -> Path:
        return self.root / "claimed"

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

    def _record(self, run: str, digest: str) -> RunRecord | None:
        with suppress(HedgerowError):
            if path := shown_or_stored(self.folder(run) / "run.json", digest, self.store):
                return load(path, RunRecord).under(self.folder(run))
        return None

    def _split_files(self, ledger: Ledger) -> set[str]:
        """Those of that ledger's split alone, since another machine may be about to commit its own."""
        if (
            ledger.split is None
            or (path := self.store.find(ledger.split, f"split/{ledger.split}.json")) is None
        ):
            return set()
        named = {f"split/{ledger.split}.json", f"split/{load(path, SplitState).memory}.parquet"}
        return named & set(self.files.names("split"))

    def _of_the_split(self, name: str) -> Path:
        if path := self.store.find(name.partition(".")[0], f"split/{name}"):
            return path
        raise HedgerowError(
            f"{self.root / 'split' / name} is missing or damaged, and with it the record of which rows were "
            "fitted on. Restore it from a backup, or start a new generation of the split with --resplit."
        )

    def _prepared(self, change: Change) -> Commit:
        """Puts the files that the commit names, which do no harm if it is never made."""
        runs = {}
        if record := change.record:
            self.store.restore(record.digests.values())
            folder = self.folder(record.run)  # Paths are stored from there, so that a workspace can be moved.
            paths = {name: (folder / path).relative_to(folder) for name, path in record.artifacts.items()}
            content = record.model_copy(update={"artifacts": paths}).model_dump_json(indent=1).encode()
            runs[record.run] = self.store.add("run.json", lambda path: path.write_bytes(content)).digest
        if change.split:
            for file, name in zip(change.split, _names_of(change.split), strict=True):
                self.store.copy(file, name)
        if change.look:
            self.store.copy(change.look[1], keys_name(change.look[1].digest))
        return Commit(
            runs=runs,
            split=change.split.state.digest if change.split else None,
            looks=(change.look[0],) if change.look else (),
            promotions=(change.promotion,) if change.promotion else (),
            pruned=change.pruned,
        )

    def _append(self, position: int, commit: Commit) -> bool:
        entry = commit.model_copy(update={"token": token_hex(8)}).model_dump_json(exclude_defaults=True)
        return self._log.append(position, entry.encode())

    def _parsed(self, entry: bytes, position: int) -> Commit:
        try:
            return Commit.model_validate_json(entry)
        except ValidationError:
            raise lost(self.root / entry_name(position)) from None

    def _show(self, record: RunRecord) -> None:
        """run.json comes last, so that whoever reads it finds the files that it names."""
        files = {path: record.digests[name] for name, path in record.artifacts.items()}
        for path, digest in (files | {Path("run.json"): self.ledger.runs[record.run]}).items():
            show(self.folder(record.run) / path, digest, self.store)

    @property
    def _format(self) -> int | None:
        return load(marker, _Marker).format if (marker := self.files.get(_MARKER)) else None

    def _bring_up_to_date(self) -> None:
        """Takes into the log what an earlier format, or a ledger from an older backup, leaves outside it."""
        ledger, is_earlier = self.ledger, not self._ledger.length
        unknown = earlier_formats.records_in(self.files, after=0 if is_earlier else ledger.last_number)
        state = earlier_formats.earlier_split(self.files, self.root) if is_earlier else None
        if self._format != FORMAT:  # First, since an earlier release must not write beside the log.
            write_whole(self.root / ".gitignore", b"*\n")  # It holds the table's rows.
            self.store.put_record(_MARKER, _Marker(format=FORMAT))
        runs = {
            run: self.store.add("run.json", partial(shutil.copyfile, path)).digest
            for run, path in unknown.items()
        }
        if is_earlier:
            first = Commit(runs=runs, looks=ledger.looks, promotions=ledger.promotions)
            if state:
                stored = Out(self.store).record("state", state)
                self.store.copy(stored, f"split/{stored.digest}.json")
                first = first.model_copy(update={"split": stored.digest})
            self._append(0, first)
            self.files.delete(earlier_formats.LEDGER)
            self.files.delete(earlier_formats.STATE)
        elif runs:
            self._append(ledger.length, Commit(runs=runs))

    def _refuse_remains(self) -> None:
        """Runs without the ledger. Starting afresh would forget what they looked at."""
        if earlier_formats.records_in(self.files):
            raise lost(self.root / "ledger")

    def _refuse_foreign_folder(self) -> None:
        held = {*self.files.names(""), *self.files.folders("")}
        if self.exists:  # Asked last, since another machine may be making it just now.
            return
        self._refuse_remains()
        if self.root.is_file() or held - {"lock", "ledger"}:
            raise InputError(
                f"{self.url or self.root} holds other files, and no {_MARKER}. "
                "Set `workspace` to a new folder."
            )


def _bucket(url: str, root: Path) -> "Bucket":
    if find_spec("obstore") is None:
        raise HedgerowError(f"{url} is in a bucket. Install hedgerow with its extra: hedgerow[s3].")
    from hedgerow.workspace.bucket import Bucket

    return Bucket(url, root)


def _names_of(split: Remembered) -> tuple[str, str]:
    return f"split/{split.state.digest}.json", f"split/{split.memory.digest}.parquet"

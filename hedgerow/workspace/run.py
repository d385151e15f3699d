"""A run in progress: it files each step's artifacts, from the cache where it can, and keeps run.json."""

import shutil
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel

from hedgerow.schemas.findings import Finding
from hedgerow.schemas.handles import Artifact
from hedgerow.schemas.run import RunRecord, Status, StepRecord, StepState
from hedgerow.schemas.spec import Spec
from hedgerow.schemas.spec_keys import read_by
from hedgerow.workspace.files import read_record, write_record
from hedgerow.workspace.store import cache_key
from hedgerow.workspace.versions import library_versions
from hedgerow.workspace.workspace import Workspace

R = TypeVar("R", bound=BaseModel)
Files = dict[str, Artifact]
"""By file name, less its extension."""


def save(folder: Path, **records: BaseModel) -> None:
    for name, record in records.items():
        (folder / f"{name}.json").write_bytes(record.model_dump_json().encode())


def load(artifact: Artifact, kind: type[R]) -> R:
    return read_record(artifact.path, kind)


class Run:
    """Make one only while the workspace is locked."""

    def __init__(
        self, workspace: Workspace, spec: Spec, use_cache: bool, flow_run: str | None = None
    ) -> None:
        self.workspace, self.spec, self.use_cache = workspace, spec, use_cache
        self.restricted: set[str] = set()
        """The digests of the tables that hold test rows."""
        self.id = f"{_last_number(workspace) + 1:04d}"
        self.folder = workspace.folder(self.id)
        self.states: dict[str, StepState] = {}
        self._record = RunRecord(
            run=self.id,
            name=spec.name,
            started=datetime.now(UTC).replace(microsecond=0),
            champion=workspace.ledger.champion(),
            versions=library_versions(),
            flow_run=flow_run,
        )
        self._lasting: list[tuple[str, object, dict[str, str]]] = []
        self._write()

    @property
    def record(self) -> RunRecord:
        return self._record.under(self.folder)

    def produce(self, step: str, inputs: object, write: Callable[[Path], None]) -> Files:
        """The files that `write` puts in a folder. Equal `inputs` give equal files; None promises nothing."""
        return self._link(step, self._stored(step, inputs, write))

    def produce_from_state(
        self, step: str, inputs: object, state: object, write: Callable[[Path], None]
    ) -> Files:
        """For a step that also reads the remembered split, and gives the same again once that is updated."""
        stored = self._stored(step, [inputs, state], write)
        self._lasting.append((step, inputs, stored))
        return self._link(step, stored)

    def carry_over(self, state: object) -> None:
        """Lets the next run find those steps' files under the new state, less the events, which are past."""
        for step, inputs, stored in self._lasting:
            kept = {name: digest for name, digest in stored.items() if not name.endswith("_events.json")}
            self.workspace.store.remember(self._key(step, [inputs, state]), kept)

    def update(self, **fields: Any) -> None:
        self._record = self._record.model_copy(update=fields)

    def add_findings(self, findings: Iterable[Finding]) -> None:
        distinct = dict.fromkeys([*self._record.findings, *findings])
        self.update(
            findings=tuple(sorted(distinct, key=lambda f: (f.severity == "info", f.kind != "target_leak")))
        )

    def end_step(self, name: str, seconds: float) -> None:
        step = StepRecord(
            name=name, state=self.states.setdefault(name, "completed"), seconds=round(seconds, 2)
        )
        self.update(steps=(*(done for done in self._record.steps if done.name != name), step))

    def skip(self, name: str) -> None:
        self.states[name] = "skipped"
        self.end_step(name, 0)

    def checkpoint(self) -> None:
        self._write(self._record.model_copy(update={"status": "running"}))

    def finish(self) -> None:
        """Commits the record, and then the champion that it names."""
        self._write()
        if self._record.champion == self.id:
            self.workspace.ledger.promote(self.id, "review")

    def abandon(self, status: Status, reason: str) -> None:
        shutil.rmtree(self.workspace.scratch, ignore_errors=True)
        if (champion := self.workspace.ledger.champion()) != self.id:
            self.update(status=status, reasons=(reason,), champion=champion)
            self._write()

    def _key(self, step: str, inputs: object) -> str:
        return cache_key(step, [inputs, read_by(step, self.spec)])

    def _stored(self, step: str, inputs: object, write: Callable[[Path], None]) -> dict[str, str]:
        store = self.workspace.store
        key = None if inputs is None else self._key(step, inputs)
        if key and self.use_cache and (stored := store.recall(key)) is not None:
            self.states.setdefault(step, "cached")
            return stored
        draft = self.workspace.scratch / step
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        write(draft)
        stored = {path.name: store.add(path) for path in sorted(draft.iterdir()) if path.is_file()}
        shutil.rmtree(draft)
        if key:
            store.remember(key, stored)
        self.states[step] = "completed"
        return stored

    def _link(self, step: str, stored: dict[str, str]) -> Files:
        files: Files = {}
        for name, digest in stored.items():
            self.workspace.store.link(digest, self.folder / step / name)
            files[Path(name).stem] = Artifact(path=self.folder / step / name, digest=digest)
        paths = {name: file.path.relative_to(self.folder) for name, file in files.items()}
        digests = {name: file.digest for name, file in files.items()}
        self.update(artifacts=self._record.artifacts | paths, digests=self._record.digests | digests)
        return files

    def _write(self, record: RunRecord | None = None) -> None:
        write_record(self.folder / "run.json", record or self._record)


def mark_interrupted(workspace: Workspace) -> RunRecord | None:
    """The latest run, if it died before its last commit. Under the lock, it cannot be alive."""
    last = next(workspace.records(), None)
    if last is None:
        return None
    promoted = {promotion.run for promotion in workspace.ledger.read().promotions}
    if last.status != "running" and (last.champion != last.run or last.run in promoted):
        return None
    path = workspace.folder(last.run) / "run.json"
    facts = {
        "status": "interrupted",
        "reasons": ("The process was killed.",),
        "champion": workspace.ledger.champion(),
    }
    write_record(path, read_record(path, RunRecord).model_copy(update=facts))
    return last


def _last_number(workspace: Workspace) -> int:
    """The ledger counts too, so that a run deleted by hand never gives its id to another."""
    book = workspace.ledger.read()
    names = [
        *workspace.run_ids(),
        *(look.run for look in book.looks),
        *(step.run for step in book.promotions),
    ]
    return max(map(int, names), default=0)

"""A run in progress: it performs steps, keeps their results, and commits the record that flows build."""

import time
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from datetime import UTC, datetime
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from hedgerow.errors import HedgerowError
from hedgerow.flows.audience import Audience
from hedgerow.progress import listener
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.handles import AllRows, Handle
from hedgerow.schemas.job import Job
from hedgerow.schemas.ledger import Promotion
from hedgerow.schemas.run import RunRecord, Status, StepRecord, StepState
from hedgerow.tasks.step import P, R, Step, handles_in
from hedgerow.workspace.ledger import Ledger
from hedgerow.workspace.versions import library_versions
from hedgerow.workspace.workspace import Change, Workspace

_MOST_AT_ONCE = 20


class OvertakenError(HedgerowError):
    """A run from another machine committed first, so what this one has done rests on the past."""


class _Kept(NamedTuple):
    step: str
    turn: int
    """Which of that step's turns in this run, from 1."""
    file: Handle


class Run:
    """Make one only while the workspace is locked. Making it takes the next id."""

    def __init__(
        self, workspace: Workspace, job: Job, use_cache: bool = True, audience: Audience | None = None
    ) -> None:
        self.workspace, self.spec, self.use_cache = workspace, job.spec, use_cache
        self.audience = audience or Audience()
        self.declared, self.folder = job.spec, job.folder
        """The spec as the user wrote it. `spec` gains the cures."""
        self._kept: list[_Kept] = []
        self._turns: Counter[str] = Counter()

        def claim(ledger: Ledger) -> Change:
            self._facts = RunRecord(
                run=f"{ledger.last_number + 1:04d}",
                name=job.spec.name,
                spec_file=job.file,
                started=datetime.now(UTC).replace(microsecond=0),
                champion=ledger.champion(),
                versions=library_versions(),
                flow_run=self.audience.flow_run,
            )
            return Change(record=self._facts)

        workspace.commit(claim)
        self.id, self._claimed = self._facts.run, self._facts
        workspace.note_claim(self.id)
        self.take_stock()

    def take_stock(self) -> None:
        """Notes the split and the champion that the run goes by. Commits fail if either then changes."""
        ledger = self.workspace.ledger
        self._splits, self._champion = {ledger.split}, ledger.champion()

    def start_again(self) -> None:
        self._facts, self._kept, self._turns = self._claimed, [], Counter()
        self.note(champion=self.workspace.ledger.champion())
        self.spec = self.declared

    def do(self, step: Step[P, R], /, *arguments: P.args, **keywords: P.kwargs) -> R:
        """Performs a step, as often as the flow likes. Its files become the run's; its findings do not."""
        if not step.sees_test_rows and self._holds_test_rows([arguments, keywords]):
            raise TypeError(f"{step.name} may read fitted rows only, and was given a way to the test rows.")

        def perform() -> tuple[R, bool]:
            return step.perform(self.workspace.store, self.use_cache, *arguments, **keywords)

        if not step.is_shown:
            return perform()[0]
        listener.get().step(step.name)
        began = time.perf_counter()
        try:
            result, was_cached = self.audience.watch(step, perform)
        except BaseException:
            self.list_step(step.name, "failed", time.perf_counter() - began)
            raise
        self.list_step(step.name, "cached" if was_cached else "completed", time.perf_counter() - began)
        self.keep(step.name, result)
        return result

    def list_step(self, name: str, state: StepState, seconds: float = 0) -> None:
        self.note(steps=(*self._facts.steps, StepRecord(name=name, state=state, seconds=round(seconds, 2))))

    def keep(self, step: str, result: object) -> None:
        """Files the handles in `result` under the step's name, but for those that it only passes on."""
        self._turns[step] += 1
        latest = {kept.file.name: kept.file.digest for kept in self._kept}
        for file in handles_in(result):
            if latest.get(file.name) != file.digest:
                self._kept.append(_Kept(step, self._turns[step], file))

    def supersede(self, name: str, by: Handle, kept_as: str) -> None:
        """`by` takes the place of the file `name`, which stays beside it."""
        old = next(kept for kept in reversed(self._kept) if kept.file.name == name)
        self._kept = [kept for kept in self._kept if kept is not old and kept.file != by]
        self._kept += [old._replace(file=old.file.named(kept_as)), old._replace(file=by.named(name))]

    def drop_files(self, steps: Container[str]) -> None:
        self._kept = [kept for kept in self._kept if kept.step not in steps]

    def note(self, **facts: Any) -> None:
        self._facts = self._facts.model_copy(update=facts)

    def add_findings(self, findings: Iterable[Finding]) -> None:
        distinct = dict.fromkeys([*self._facts.findings, *findings])
        self.note(
            findings=tuple(sorted(distinct, key=lambda f: (f.severity == "info", f.kind != "target_leak")))
        )

    @property
    def facts(self) -> RunRecord:
        """The record so far, with digests but no way to any file."""
        return self._stored.without_files()

    @property
    def record(self) -> RunRecord:
        """Its paths lead to files once it is committed."""
        return self._stored.under(self.workspace.folder(self.id))

    @property
    def files(self) -> dict[str, Handle]:
        return {name: file for name, _, file in self._filed()}

    def change(self, **also: Any) -> Change:
        """Of the record as it stands, and of whatever must happen with it."""
        change, ledger = Change(record=self._stored, **also), self.workspace.ledger
        self._splits |= {change.split.state.digest} if change.split else set()
        if (change.split or change.look or change.promotion) and ledger.split not in self._splits:
            raise OvertakenError("Another run changed the split.")
        if change.promotion and ledger.champion() != self._champion:
            raise OvertakenError("Another run became the champion.")
        return change

    def finish(self) -> None:
        """One commit holds the record and the champion that it names."""
        is_champion = self._facts.champion == self.id
        promotion = Promotion(run=self.id, at=datetime.now(UTC), by="review") if is_champion else None
        self.workspace.commit(lambda _: self.change(promotion=promotion))

    def abandon(self, status: Status, reason: str) -> None:
        if not self.workspace.record(self.id).is_finished:  # It may have been stopped as it finished.
            champion = self.workspace.ledger.champion()
            self.note(status=status, reasons=(reason,), champion=champion, awaits_sign_off=False)
            self.workspace.commit(lambda _: self.change())

    @property
    def _stored(self) -> RunRecord:
        filed = list(self._filed())
        paths = {name: path for name, path, _ in filed}
        digests = {name: file.digest for name, _, file in filed}
        return self._facts.model_copy(update={"artifacts": paths, "digests": digests})

    def _filed(self) -> Iterator[tuple[str, Path, Handle]]:
        """The last file of a name is the run's `row_audit`, say. An earlier one is `audit.1/row_audit`."""
        last = {kept.file.name: kept for kept in self._kept}
        last_of_step = {(kept.step, kept.file.name): kept for kept in self._kept}
        for kept in self._kept:
            step, turn, file = kept
            path = Path(step if last_of_step[step, file.name] is kept else f"{step}.{turn}", file.name)
            yield path.stem if last[file.name] is kept else path.with_suffix("").as_posix(), path, file

    def _holds_test_rows(self, arguments: object) -> bool:
        """By a handle's type, or by its file's content, however it is named."""
        files = [kept.file for kept in self._kept]
        restricted = {file.digest for file in files if isinstance(file, AllRows)}
        restricted -= {file.digest for file in files if not isinstance(file, AllRows)}  # As two empty parts.
        return any(isinstance(file, AllRows) or file.digest in restricted for file in handles_in(arguments))


def mark_interrupted(workspace: Workspace) -> list[RunRecord]:
    """The recent runs that died before their last commit."""
    ledger = workspace.ledger
    promoted = {promotion.run for promotion in ledger.promotions}
    facts = {"status": "interrupted", "reasons": ("The process was killed.",), "champion": ledger.champion()}
    dead = [
        record
        for age, record in enumerate(islice(workspace.records(), _MOST_AT_ONCE))
        # Formats 1 and 2 wrote the record and the champion apart.
        if (record.status == "running" and workspace.is_dead(record))
        or (not age and record.champion == record.run and record.run not in promoted)
    ]
    for record in dead:
        workspace.commit(partial(_change_to, record.model_copy(update=facts)))
    return dead


def _change_to(record: RunRecord, _: Ledger) -> Change:
    return Change(record=record)

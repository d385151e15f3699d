"""Replaying a run from its own snapshot in a workspace that is thrown away, so that it spends no look."""

from pathlib import Path
from tempfile import TemporaryDirectory

from hedgerow.flows.audience import Audience
from hedgerow.flows.run import Run
from hedgerow.flows.start import Sources, with_labels
from hedgerow.flows.steps import train_and_test
from hedgerow.schemas.base import Record
from hedgerow.schemas.handles import AllRows, piece_names
from hedgerow.schemas.job import Job
from hedgerow.schemas.run import RunRecord
from hedgerow.schemas.spec import Spec
from hedgerow.schemas.split import SplitState
from hedgerow.tasks.validate import Start
from hedgerow.workspace.parquet import read_frame
from hedgerow.workspace.store import load
from hedgerow.workspace.workspace import Workspace

_TABLES = {
    "validate": "rows", "split": "assignments", "features": "features", "audit": "row_audit",
    "search": "trials",
}  # fmt: skip
_ABOUT_THE_RUN = ["first_run"]


class Replayed(Record):
    run: str
    matching: tuple[str, ...]
    """The steps that gave the same, up to the first that did not."""
    differing: str | None
    difference: str | None
    changed_versions: dict[str, tuple[str, str]]


def replayed(workspace: Path, run: str, audience: Audience) -> Replayed:
    home = Workspace.open(workspace)
    original = home.finished_run(run)
    assert original.split is not None

    def rows(name: str) -> AllRows:
        return AllRows.of(home.artifact(original, name))

    spec = load(home.artifact(original, "spec"), Spec).on_dask(None)
    start = Start(generation=original.split.generation)
    if "start_state" in original.artifacts:
        state = load(home.artifact(original, "start_state"), SplitState)
        start = Start(generation=state.generation, state=state, memory=rows("start_memory"))
    related = {name: piece_names(f"{name}.snapshot", original.digests) for name in spec.data.related}
    sources = Sources(rows("snapshot"), {name: tuple(map(rows, pieces)) for name, pieces in related.items()})
    sources = sources._replace(late=tuple(cure for cure in original.cures if cure.is_from_outside))
    with TemporaryDirectory() as folder, Workspace.locked(Path(folder)) as scratch:
        again = Run(scratch, Job(spec=spec, folder=scratch.root), False, audience)
        if spec.data.outcome:
            source = None if spec.data.snapshots else rows("ingest/snapshot")
            sources = sources._replace(snapshot=with_labels(again, source, sources.related).snapshot)
        train_and_test(again, sources, start, may_test=bool(original.test), may_refuse=not original.model)
        return _compared(home, original, again)


def _compared(workspace: Workspace, original: RunRecord, run: Run) -> Replayed:
    again = run.facts
    differences = {
        step: _table_difference(workspace, original, run, name)
        for step, name in _TABLES.items()
        if step not in ("features", "search") or name in original.artifacts
    }
    if original.model:
        is_same_model = again.model and original.model.scored_digest == again.model.scored_digest
        differences["fit"] = None if is_same_model else "the model has another digest"
    if original.test is not None:
        metrics = again.test.metrics if again.test else {}
        moved = [name for name, figure in original.test.metrics.items() if metrics.get(name) != figure]
        differences["evaluate"] = f"the test figures differ in {', '.join(moved)}" if moved else None
    if original.model and original.model.tested_digest:
        differences["last_fit"] = None if original.model == again.model else "the model has another digest"
    steps = list(differences)
    first = next((step for step in steps if differences[step]), None)
    return Replayed(
        run=original.run,
        matching=tuple(steps[: steps.index(first)] if first else steps),
        differing=first,
        difference=differences[first] if first else None,
        changed_versions={
            name: (was, now)
            for name, was in original.versions.items()
            if (now := again.versions.get(name, was)) != was
        },
    )


def _table_difference(workspace: Workspace, original: RunRecord, again: Run, name: str) -> str | None:
    """By value, since a newer pyarrow writes other bytes; columns added by a later version do not count."""
    before, after = workspace.artifact(original, name), again.files[name]
    if before.digest == after.digest:
        return None
    was = read_frame(before).drop(columns=_ABOUT_THE_RUN if name == "assignments" else [])
    now = read_frame(after)
    if len(was) != len(now):
        return f"{name} has {len(now):,} rows and had {len(was):,}"
    moved = [column for column in was.columns if column not in now or not was[column].equals(now[column])]
    return f"{name} differs in {', '.join(moved[:5])}" if moved else None

"""Whether a replay gave what the run gave."""

import pandas as pd

from hedgerow.schemas.base import Record
from hedgerow.schemas.run import RunRecord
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


def compare_runs(workspace: Workspace, original: RunRecord, again: RunRecord) -> Replayed:
    differences = {
        step: _table_difference(workspace, original, again, name)
        for step, name in _TABLES.items()
        if step != "features" or name in original.artifacts
    }
    assert original.model and again.model
    is_same_model = original.model.digest == again.model.digest
    differences["fit"] = None if is_same_model else "the model has another digest"
    if original.test is not None:
        metrics = again.test.metrics if again.test else {}
        moved = [name for name, figure in original.test.metrics.items() if metrics.get(name) != figure]
        differences["evaluate"] = f"the test figures differ in {', '.join(moved)}" if moved else None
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


def _table_difference(workspace: Workspace, original: RunRecord, again: RunRecord, name: str) -> str | None:
    """By value, since a newer pyarrow writes other bytes; columns added by a later version do not count."""
    path = workspace.artifact(original, name).path
    if original.digests[name] == again.digests[name]:
        return None
    was = pd.read_parquet(path).drop(columns=_ABOUT_THE_RUN if name == "assignments" else [])
    now = pd.read_parquet(again.artifacts[name])
    if len(was) != len(now):
        return f"{name} has {len(now):,} rows and had {len(was):,}"
    moved = [column for column in was.columns if column not in now or not was[column].equals(now[column])]
    return f"{name} differs in {', '.join(moved[:5])}" if moved else None

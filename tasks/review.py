from pathlib import Path
from typing import TYPE_CHECKING

from hedgerow.errors import HedgerowError
from hedgerow.review.policy import no_comparison, objections
from hedgerow.schemas.base import Record
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.handles import Artifact
from hedgerow.schemas.review import Changes
from hedgerow.schemas.run import RunRecord
from hedgerow.schemas.spec import Spec
from hedgerow.tasks.search import Searched
from hedgerow.tasks.split import Parts
from hedgerow.tasks.step import step
from hedgerow.workspace.run import Files, Run, load, save

if TYPE_CHECKING:
    from hedgerow.review.changes import Contender

_COMPARED = ("model", "assignments", "train", "validation", "held_out")


class _Measured(Record):
    changes: Changes
    findings: tuple[Finding, ...] = ()


@step
def review(run: Run, parts: Parts, searched: Searched, model: Artifact, spec: Spec, metric: str) -> list[str]:
    """Applies the gates, compares with the champion and measures what changed. Gives reasons to reject."""
    finished = (record for record in run.workspace.records() if record.is_finished)
    if (last := next(finished, None)) and not _has_new_rows(run, parts.assignments, last):
        message = f"No row was added since run {last.run}. If new rows were due, check the feed."
        run.add_findings(
            [
                Finding(
                    kind="no_new_rows",
                    severity="warning" if spec.serve.cron or spec.serve.interval else "info",
                    message=message,
                )
            ]
        )
    champion, changes = None, None
    if name := run.workspace.ledger.champion():
        ours = parts._asdict() | {"model": model, "held_out": searched.held_out}
        try:
            champion = run.workspace.record(name)
            measured = _measure(run, ours, champion, metric, spec.seed)
        except HedgerowError as error:
            lost = Finding(
                kind="champion_unreadable", severity="warning", message=f"The champion, run {name}: {error}"
            )
            measured = _Measured(
                changes=_uncompared(name, metric, "Its files cannot be read."), findings=(lost,)
            )
        changes = measured.changes
        run.update(changes=changes)
        run.add_findings(measured.findings)
    return objections(run.record, spec.review.gates, champion, changes)


def _has_new_rows(run: Run, assignments: Artifact, last: RunRecord) -> bool:
    if last.digests["assignments"] == assignments.digest:
        return False
    from hedgerow.holdout.memory import positions
    from hedgerow.workspace.parquet import read_frame

    try:
        before = run.workspace.artifact(last, "assignments")
    except HedgerowError:
        return True
    return bool(
        (positions(*(read_frame(file, ["_key"])["_key"] for file in (assignments, before))) < 0).any()
    )


def _measure(run: Run, ours: Files, champion: RunRecord, metric: str, seed: int) -> _Measured:
    if (
        champion.digests["assignments"] == ours["assignments"].digest
        and champion.digests["contract"] == ours["contract"].digest
    ):
        return _Measured(changes=_uncompared(champion.run, metric, "No rows have arrived since."))
    if champion.split and run.record.split and champion.split.generation != run.record.split.generation:
        return _Measured(
            changes=_uncompared(champion.run, metric, "It belongs to another generation of the split.")
        )
    theirs = {name: run.workspace.artifact(champion, name) for name in _COMPARED}

    def write(folder: Path) -> None:
        import pandas as pd

        from hedgerow.review.changes import measure_changes
        from hedgerow.review.drift import drift_findings
        from hedgerow.workspace.parquet import write_frames

        changes = measure_changes(_contender(ours), _contender(theirs), champion.run, metric, seed)
        drift = pd.DataFrame(
            [(c.column, c.psi, c.drifted) for c in changes.drift], columns=["column", "psi", "drifted"]
        )
        write_frames(folder, drift=drift)
        findings = tuple(drift_findings(changes.drift, changes.score_drift))
        save(folder, review_summary=_Measured(changes=changes, findings=findings))

    inputs = [
        [side[name].digest for side in (ours, theirs) for name in _COMPARED],
        champion.run,
        metric,
        seed,
    ]
    return load(run.produce("review", inputs, write)["review_summary"], _Measured)


def _uncompared(champion: str, metric: str, reason: str) -> Changes:
    return Changes(since=champion, comparison=no_comparison(metric, reason))


def _contender(files: Files) -> "Contender":
    import pandas as pd

    from hedgerow.model.file import read_model
    from hedgerow.review.changes import Contender
    from hedgerow.workspace.parquet import read_frame

    model, contract = read_model(files["model"].path)
    fitted = pd.concat([read_frame(files["train"]), read_frame(files["validation"])], ignore_index=True)
    assignments = read_frame(files["assignments"], ["_key", "values", "later"])
    return Contender(model, contract, assignments, fitted, read_frame(files["held_out"]))

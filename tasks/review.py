from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from hedgerow.review.past import COMPARED, Past
from hedgerow.review.policy import Measured, Rival, measure_run, objections, stale_feed
from hedgerow.schemas.handles import Artifact
from hedgerow.schemas.spec import Spec
from hedgerow.tasks.search import Searched
from hedgerow.tasks.split import Parts
from hedgerow.tasks.step import step
from hedgerow.workspace.run import load, save
from hedgerow.workspace.step_scope import StepScope

if TYPE_CHECKING:
    from hedgerow.review.changes import Contender


@step()
def review(
    scope: StepScope,
    parts: Parts,
    searched: Searched,
    model: Artifact,
    past: Past,
    spec: Spec,
    metric: str,
    for_champion: Artifact | None = None,
) -> list[str]:
    """Applies the gates, compares with the champion and measures what changed. Gives reasons to reject."""
    ours = parts._asdict() | {"model": model, "held_out": searched.held_out}
    ours |= {"for_champion": for_champion} if for_champion else {}

    def alone() -> Measured:
        inputs = [ours[name].digest for name in COMPARED]
        files = scope.produce(inputs, lambda folder: _write_alone(folder, ours, spec.seed))
        return load(files["review_summary"], Measured)

    def against(theirs: Mapping[str, Artifact], rival: Rival) -> Measured:
        inputs = [[side[name].digest for side in (ours, theirs) for name in COMPARED], rival, metric]
        inputs += [for_champion.digest] if for_champion else []
        files = scope.produce(inputs, lambda folder: _write(folder, ours, theirs, rival, metric, spec.seed))
        return load(files["review_summary"], Measured)

    scope.add_findings(stale_feed(parts.assignments, past.latest, spec.serve))
    measured = measure_run(scope.facts, spec, past, metric, alone, against)
    scope.update(changes=measured.changes)
    scope.add_findings(measured.findings)
    return objections(scope.facts, spec.review.gates, past)


def _write_alone(folder: Path, ours: Mapping[str, Artifact], seed: int) -> None:
    from hedgerow.review.changes import judge_alone

    save(folder, review_summary=judge_alone(_contender(ours), seed))


def _write(
    folder: Path,
    ours: Mapping[str, Artifact],
    theirs: Mapping[str, Artifact],
    rival: Rival,
    metric: str,
    seed: int,
) -> None:
    import pandas as pd

    from hedgerow.review.changes import judge
    from hedgerow.workspace.parquet import write_frames

    measured = judge(_contender(ours), _contender(theirs), rival, metric, seed)
    assert measured.changes
    drift = [(one.column, one.psi, one.drifted) for one in measured.changes.drift]
    write_frames(folder, drift=pd.DataFrame(drift, columns=["column", "psi", "drifted"]))
    save(folder, review_summary=measured)


def _contender(files: Mapping[str, Artifact]) -> "Contender":
    import pandas as pd

    from hedgerow.model.file import read_model
    from hedgerow.review.changes import Contender
    from hedgerow.workspace.parquet import read_frame

    model, contract = read_model(files["model"].path)
    fitted = pd.concat([read_frame(files["train"]), read_frame(files["validation"])], ignore_index=True)
    assignments = read_frame(files["assignments"], ["_key", "values", "later", "part", "first_run"])
    lent: tuple[str, ...] = ()
    if "for_champion" in files:
        extra = read_frame(files["for_champion"]).drop(columns=["_key", "_row"])
        fitted, lent = pd.concat([fitted, extra], axis=1), tuple(extra.columns)
    return Contender(model, contract, assignments, fitted, read_frame(files["held_out"]), lent)

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from hedgerow.review.past import COMPARED, Past
from hedgerow.review.policy import Measured, against_champion, objections, stale_feed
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
    scope: StepScope, parts: Parts, searched: Searched, model: Artifact, past: Past, spec: Spec, metric: str
) -> list[str]:
    """Applies the gates, compares with the champion and measures what changed. Gives reasons to reject."""
    ours = parts._asdict() | {"model": model, "held_out": searched.held_out}

    def measure(theirs: Mapping[str, Artifact], champion: str) -> Measured:
        inputs = [[side[name].digest for side in (ours, theirs) for name in COMPARED], champion, metric]
        files = scope.produce(
            inputs, lambda folder: _write(folder, ours, theirs, champion, metric, spec.seed)
        )
        return load(files["review_summary"], Measured)

    scope.add_findings(stale_feed(parts.assignments, past.latest, spec.serve))
    if measured := against_champion(scope.facts, past, metric, measure):
        scope.update(changes=measured.changes)
        scope.add_findings(measured.findings)
    return objections(scope.facts, spec.review.gates, past.champion.facts if past.champion else None)


def _write(
    folder: Path,
    ours: Mapping[str, Artifact],
    theirs: Mapping[str, Artifact],
    champion: str,
    metric: str,
    seed: int,
) -> None:
    import pandas as pd

    from hedgerow.review.changes import measure_changes
    from hedgerow.review.drift import drift_findings
    from hedgerow.workspace.parquet import write_frames

    changes = measure_changes(_contender(ours), _contender(theirs), champion, metric, seed)
    drift = [(one.column, one.psi, one.drifted) for one in changes.drift]
    write_frames(folder, drift=pd.DataFrame(drift, columns=["column", "psi", "drifted"]))
    findings = tuple(drift_findings(changes.drift, changes.score_drift))
    save(folder, review_summary=Measured(changes=changes, findings=findings))


def _contender(files: Mapping[str, Artifact]) -> "Contender":
    import pandas as pd

    from hedgerow.model.file import read_model
    from hedgerow.review.changes import Contender
    from hedgerow.workspace.parquet import read_frame

    model, contract = read_model(files["model"].path)
    fitted = pd.concat([read_frame(files["train"]), read_frame(files["validation"])], ignore_index=True)
    assignments = read_frame(files["assignments"], ["_key", "values", "later"])
    return Contender(model, contract, assignments, fitted, read_frame(files["held_out"]))

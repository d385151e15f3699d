"""What the user should know about how the search went."""

from collections.abc import Iterator, Sequence

import numpy as np

from hedgerow.learners.linear.model import LinearModel
from hedgerow.learners.linear.search import fit_linear
from hedgerow.learners.linear.settings import LinearSettings
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.search_result import Trial, Winner
from hedgerow.search.selection import loss_metric, rank
from hedgerow.search.study import Study
from hedgerow.text import counted

_COLLINEAR_ROWS = 50_000


def search_findings(study: Study, winner: Winner, trials: Sequence[Trial]) -> Iterator[Finding]:
    if not study.comparison.folds:
        return
    if failed := sum(trial.status in ("diverged", "oscillating") for trial in trials):
        message = (
            f"{failed:,} of {counted(len(trials), 'candidate')} diverged or oscillated, and could not win. "
            "A lower learning_rate or a decaying schedule would steady them."
        )
        yield Finding(kind="diverged", severity="info", message=message)
    if all(trial.validation_score is None for trial in trials):
        message = (
            f"{study.metric.label} is undefined without {study.metric.needs}, so the candidates were "
            f"compared by {loss_metric(study.shape.classes).label}. "
            "Hold out more rows, or choose another search.metric."
        )
        yield Finding(kind="metric_undefined", severity="warning", message=message)
    normal = [trial for trial in trials if trial.settings.get("solver") == "normal"]
    # A linear member says so itself when it is refitted.
    if normal and all(member.family != "linear" for member in winner.members):
        fitted = study.encoded()[0].fitted
        rows = fitted.take(study.some_of(np.flatnonzero(fitted.weight), _COLLINEAR_ROWS))
        yield from collinear(fit_linear(rows, LinearSettings(**min(normal, key=rank).settings), study.seed))


def collinear(model: LinearModel) -> Iterator[Finding]:
    if found := model.collinear:
        yield Finding(kind="collinear", severity="info", columns=found.columns, message=found.message)

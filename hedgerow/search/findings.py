"""What the user should know about how the search went."""

from collections.abc import Iterator, Sequence

import numpy as np

from hedgerow.families.family import Fitting
from hedgerow.registries import FAMILIES
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.search_result import Trial, Winner
from hedgerow.search.selection import loss_metric, rank
from hedgerow.search.study import Study
from hedgerow.text import counted

_LOSER_ROWS = 50_000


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
    # A member speaks for its family when it is refitted.
    for name in [name for name in FAMILIES if all(member.family != name for member in winner.members)]:
        family = FAMILIES[name]
        ranked = (family.read(trial.settings) for trial in sorted(trials, key=rank) if trial.family == name)
        if settings := next(filter(family.has_findings_if_it_loses, ranked), None):
            fitted = study.encoded()[0].fitted
            rows = fitted.take(study.some_of(np.flatnonzero(fitted.weight), _LOSER_ROWS))
            yield from family.findings(family.fit(rows, settings, Fitting(study.seed)))

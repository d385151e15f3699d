"""What the user is told of how the search went."""

from collections.abc import Iterator, Sequence

import numpy as np

from hedgerow.families import FAMILIES
from hedgerow.families.family import Fitting
from hedgerow.learners.metrics import METRICS
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.search_result import SearchSummary, Trial, Winner
from hedgerow.search.candidates import usable_families
from hedgerow.search.selection import error_of, loss_metric, rank, ranking
from hedgerow.search.study import Study
from hedgerow.text import counted, spell_number

_LOSER_ROWS = 50_000


def summarise(study: Study, winner: Winner, trials: Sequence[Trial]) -> SearchSummary:
    leaders = {trial.family: trial for trial in reversed(ranking(trials)) if trial.status == "ok"}
    return SearchSummary(
        metric=study.metric.name,
        select=study.spec.select,
        winner=winner,
        comparison=study.comparison,
        trials=len(trials),
        best_by_family={family: leaders[family] for family in FAMILIES if family in leaders},
        findings=(*usable_families(study.spec, study.problem)[1], *_findings(study, winner, trials)),
    )


def _findings(study: Study, winner: Winner, trials: Sequence[Trial]) -> Iterator[Finding]:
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
        wanted = family.abilities.findings_from
        telling = [t for t in trials if wanted and t.family == name and wanted.items() <= t.settings.items()]
        if telling:
            settings = family.settings_type(**min(telling, key=rank).settings)
            fitted = study.encoded()[0].fitted
            rows = fitted.take(study.some_of(np.flatnonzero(fitted.weight), _LOSER_ROWS))
            yield from family.findings(family.fit(rows, settings, Fitting(study.seed)))


def readable_cost(summary: SearchSummary) -> str:
    """The best readable candidate against the winner; or a readable winner against the best of the rest."""
    metric, won = METRICS[summary.metric], summary.validation[summary.metric].value
    is_readable = summary.winner.family != "blend" and FAMILIES[summary.winner.family].abilities.readable
    others = [
        trial
        for family, trial in summary.best_by_family.items()
        if FAMILIES[family].abilities.readable != is_readable and trial.validation_score is not None
    ]
    if won is None or not others:
        return ""
    other, error = min(others, key=rank), abs(metric.best - won)
    scores = f"best {FAMILIES[other.family].noun} scores {spell_number(other.validation_score)}"
    if is_readable:
        return f"The winner can be read whole. The {scores}, so that costs {_cost(error, error_of(other))}."
    return (
        f"The {scores} and can be read whole, which costs {_cost(error_of(other), error)}. "
        f"To get it, set `search: {{families: [{other.family}]}}`."
    )


def _cost(error: float, against: float) -> str:
    """
    >>> _cost(0.21, 0.2), _cost(0.2, 0.21), _cost(0.5, 0.1)
    ('5.0% more error', 'nothing', '5.0 times the error')
    """
    if error <= against * 1.0005:
        return "nothing"
    if error < 2 * against:
        return f"{error / against - 1:.1%} more error"
    return f"{error / against:,.1f} times the error" if against else "a perfect score"

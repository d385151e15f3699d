"""What it costs to have a model that can be read."""

from hedgerow.learners.metrics import METRICS
from hedgerow.registries import FAMILIES
from hedgerow.schemas.search_result import SearchSummary
from hedgerow.search.selection import error_of, rank
from hedgerow.text import spell_number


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

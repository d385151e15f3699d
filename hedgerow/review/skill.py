"""Whether a model tells rows apart at all. Ranks serve every task, and no wild value sways them."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.stats import norm, rankdata

from hedgerow.evaluation.intervals import standard_error
from hedgerow.evaluation.scored import Scored
from hedgerow.learners.interface import Floats
from hedgerow.learners.metrics import METRICS
from hedgerow.model.examples import learn_examples
from hedgerow.review.champion import MIN_ROWS
from hedgerow.schemas.base import Record
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.problem import Problem
from hedgerow.text import counted

BEYOND_NOISE = 2.0
BEYOND_A_SEARCH = 3.5
"""In standard errors. The best of many candidates that know nothing often passes the first, not this."""
WITH_NO_RIVAL = 3.0
"""In place of the first, where no champion shows how much skill the table allows."""
_BY_CHANCE = 0.01
_MOST_LEVELS = 8
_FEWEST_OF_A_LEVEL = 20
"""Fewer rows can prove nothing, and each level that is tried raises the bar for the others."""
_LARGE_LIFT = 0.2
_NEARER = 0.8


class Skill(Record):
    lift: float
    """ROC AUC less one half; for regression, in telling the higher outcomes from the lower."""
    error: float
    rows: int
    by_time: bool = False


def skill_of(scored: Scored, seed: int) -> Skill | None:
    """None where the rows are too few to tell."""
    if len(scored) < MIN_ROWS:
        return None
    ranked = scored if scored.n_classes else _as_two_classes(scored)
    auc = METRICS["roc_auc"]
    if math.isnan(value := ranked.score(auc)) or np.sum(ranked.target != np.median(ranked.target)) < 5:
        return None
    return Skill(
        lift=value - 0.5, error=standard_error(auc, ranked, seed), rows=len(scored), by_time=scored.by_time
    )


def has_signal(rows: pd.DataFrame, scored: Scored, problem: Problem, seed: int) -> bool:
    """Whether some column goes with the target beyond chance. No search has had a hand in that."""
    examples = learn_examples(rows, problem, seed)[1]
    outcomes = _views(scored.target, bool(scored.n_classes))
    units, strengths = pd.factorize(scored.units)[0], []
    for values, column in zip(examples.values.T, examples.columns, strict=True):
        for view in _views(values, bool(column.categories)):
            for outcome in outcomes:
                sums = np.bincount(units, view * outcome)  # A group's rows are one piece of evidence.
                strengths.append(abs(sums.sum()) / (np.linalg.norm(sums) or 1))
    return bool(strengths and 2 * norm.sf(max(strengths)) * len(strengths) < _BY_CHANCE)


def _views(values: Floats, are_codes: bool) -> list[Floats]:
    """Centred: the ranks of numbers, or whether a row has each of the commonest codes."""
    if are_codes:
        counts = pd.Series(values).value_counts()
        levels = counts.index[counts >= _FEWEST_OF_A_LEVEL][:_MOST_LEVELS]
        views = [(values == level).astype(np.float64) for level in levels[: 1 if len(counts) == 2 else None]]
    else:
        views = [rankdata(np.nan_to_num(values, nan=-np.inf))]
    return [view - view.mean() for view in views]


def no_skill(
    ours: Skill | None, champion: Skill | None, task: str, is_signal_known: Callable[[], bool]
) -> Iterator[Finding]:
    if ours is None:
        return
    theirs = champion.lift if champion else math.inf
    # On a small table a useful model can be within noise. It passes if it is about as good as the champion.
    # A short series is a few blocks of time, and even a large lift is then few standard errors.
    is_large = ours.by_time and ours.lift >= _LARGE_LIFT
    noise = (BEYOND_NOISE if champion or is_large else WITH_NO_RIVAL) * ours.error
    is_noise = ours.lift <= noise and ours.lift < max(0.1, theirs * 2 / 3)
    is_luck = champion is not None and ours.lift <= BEYOND_A_SEARCH * ours.error and ours.lift < theirs / 3
    # A faint lead is no luck of the search where the table is known to hold something to find.
    is_faint = ours.lift > ours.error and (champion is None or ours.lift >= theirs * 2 / 3)
    if (is_noise or is_luck) and not (is_faint and is_signal_known()):
        what = "its ROC AUC" if task == "classification" else "its ROC AUC in telling high outcomes from low"
        message = (
            f"The model shows no skill: on {counted(ours.rows, 'held-out row')} {what} is "
            f"{0.5 + ours.lift:.3f}, and chance gives 0.5"
            + (f"; the champion's was {0.5 + theirs:.3f}" if champion else "")
            + ". Check that the spec keeps the useful columns, and that each label belongs to its row."
        )
        yield Finding(kind="no_skill", severity="warning", message=message)


def follows_the_level(later: Scored, earlier: pd.Series) -> bool:
    """Whether it is far nearer than the `earlier` outcomes' mean. A wandering series allows no more skill."""
    ours, still = (np.abs(later.target - one).mean() for one in (later.predicted[:, 0], earlier.mean()))
    return bool(ours < _NEARER * still)


def is_clear(skill: Skill | None) -> bool:
    return skill is not None and skill.lift > BEYOND_A_SEARCH * skill.error


def has_vanished(usual: Skill | None, found: Skill | None) -> bool:
    """Whether a model that had skill has next to none on some rows, beyond any doubt."""
    if usual is None or found is None or not is_clear(usual):
        return False
    noise = math.hypot(usual.error, found.error)
    return found.lift < usual.lift / 3 and usual.lift - found.lift > BEYOND_A_SEARCH * noise


def _as_two_classes(scored: Scored) -> Scored:
    middle = np.median(scored.target)
    is_high = scored.target > middle if (scored.target > middle).any() else scored.target >= middle
    scores = np.column_stack([-scored.predicted[:, 0], scored.predicted[:, 0]])
    return replace(scored, target=is_high.astype(np.float64), predicted=scores, n_classes=2)

"""The newcomer against the champion, on rows that neither was fitted on."""

import math
from dataclasses import replace
from typing import Literal

from hedgerow.evaluation.intervals import NO_SPREAD, paired_difference
from hedgerow.evaluation.scored import Scored
from hedgerow.learners.interface import Floats
from hedgerow.learners.metrics import METRICS, Metric
from hedgerow.schemas.evaluation import Figure
from hedgerow.schemas.review import Comparison, Verdict
from hedgerow.text import counted

MIN_ROWS = 30
MARGIN = 1.5
"""To be rejected, the difference must exceed the interval's reach by this factor: about 3 standard errors.

At the interval's own edge, weekly retraining would reject an equal model more than once a year.
"""
LEAST_LOSS = 0.01
"""As a share of the champion's score. Held-out fits have fewer rows than the champion, and lose a little."""
_STANDINGS = {
    "better": "better than the champion",
    "worse": "worse than the champion, beyond noise",
    "no_different": "within noise of the champion",
}


def compare_with_champion(
    metric: str,
    newcomer: Scored,
    champion_predicted: Floats,
    seed: int,
    basis: Literal["new_rows", "same_rows"] = "new_rows",
) -> Comparison:
    """`newcomer` holds held-out predictions, for rows that the champion's predictions had not seen either."""
    measure, rows = METRICS[metric], len(newcomer)
    ours, theirs = newcomer.score(measure), replace(newcomer, predicted=champion_predicted).score(measure)
    if rows < MIN_ROWS:
        difference = Figure(reason=f"It takes at least {MIN_ROWS}.")
    else:
        difference = paired_difference(measure, newcomer, champion_predicted, seed)
    verdict = verdict_on(measure, difference)
    standing = _STANDINGS.get(verdict)
    if (verdict, basis) == ("worse", "new_rows") and not _is_a_clear_loss(difference, theirs):
        verdict, standing = "no_different", "behind the champion, but not clearly"
    where = counted(rows, "new held-out row")
    if basis == "same_rows":
        where = f"{counted(rows, 'row')} that both runs held out"
    if verdict == "not_compared":
        message = f"There was no comparison with the champion on the {where}. {difference.reason}"
    else:
        message = f"On {where}, the new model is {standing}: {measure.label} "
        message += f"{_spell(ours)} against {_spell(theirs)}"
        if difference.low is not None and difference.high is not None:
            message += (
                f" (95% interval of the difference: {_spell(difference.low)} to {_spell(difference.high)})"
            )
        message += "."
    return Comparison(
        metric=metric,
        rows=rows,
        champion=None if math.isnan(theirs) else theirs,
        newcomer=None if math.isnan(ours) else ours,
        difference=difference.value,
        low=difference.low,
        high=difference.high,
        verdict=verdict,
        message=message,
        basis=basis,
    )


def _is_a_clear_loss(difference: Figure, champion: float) -> bool:
    reach = 0 if difference.low is None or difference.high is None else (difference.high - difference.low) / 2
    return abs(difference.value or 0) > max(MARGIN * reach, LEAST_LOSS * abs(champion))


def verdict_on(metric: Metric, difference: Figure) -> Verdict:
    if difference.value is None or difference.reason not in (None, NO_SPREAD):
        return "not_compared"
    if difference.low is None or difference.high is None:
        is_noise = difference.value == 0
    else:
        is_noise = difference.low <= 0 <= difference.high
    if is_noise:
        return "no_different"
    return "better" if (difference.value > 0) == metric.higher_is_better else "worse"


def _spell(number: float) -> str:
    return f"{number:,.0f}" if abs(number) >= 1_000 else f"{number:.4g}"

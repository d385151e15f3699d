"""Whether predictions are off because the target has gone on moving the way that it was."""

import numpy as np
import pandas as pd

from hedgerow.evaluation.scored import Scored
from hedgerow.model.examples import exposures, targets, weights
from hedgerow.schemas.problem import Problem
from hedgerow.text import percent, spell_number

_STRETCHES = 8
_STEADY = 0.7
"""The least correlation of the stretches' levels with their order."""
_BEYOND_NOISE = 4.0


def missed_trend(known: pd.DataFrame, later: Scored, problem: Problem) -> str | None:
    """A sentence, if the `known` rows rise or fall and the predictions of the `later` ones lag behind."""
    if problem.time is None or len(problem.classes) > 2 or not later.weight.any():
        return None
    known = known.sort_values(problem.time, kind="stable")
    weight, exposure = weights(known, problem), exposures(known, problem)
    top, base = weight * targets(known, problem), weight if exposure is None else weight * exposure
    stretch = (known[problem.time].rank(method="min").to_numpy() - 1) * _STRETCHES // len(known)
    sums = pd.DataFrame({"top": top, "base": base}).groupby(stretch).sum()
    levels = (sums["top"] / sums["base"]).dropna().to_numpy()
    if len(levels) < 3 or not np.ptp(levels):
        return None
    slope = np.corrcoef(np.arange(len(levels)), levels)[0, 1]
    noise = np.std(top - base * levels.mean()) / base.mean()
    is_clear = abs(levels[-1] - levels[0]) > _BEYOND_NOISE * noise * np.sqrt(2 * len(levels) / len(known))
    miss = np.average(later.target - later.predicted[:, -1], weights=later.weight)
    if abs(slope) < _STEADY or not is_clear or miss * slope <= 0:
        return None
    what = f'The rate of "{problem.positive}"' if problem.classes else f'"{problem.target}"'
    spell = percent if problem.classes else spell_number
    return (
        f"{what} has been {'rising' if slope > 0 else 'falling'}, from {spell(levels[0])} in the oldest rows "
        f"to {spell(levels[-1])} in the newest that were fitted on, and the model lags behind that trend. "
        "Retrain it often."
    )

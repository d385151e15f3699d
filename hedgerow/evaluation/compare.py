"""Whether one score differs from another by more than noise."""

import math
from dataclasses import replace

import numpy as np

from hedgerow.evaluation.jackknife import Jackknife, Spread
from hedgerow.evaluation.scored import Scored, figure_of
from hedgerow.learners.interface import Floats
from hedgerow.learners.metrics import Metric
from hedgerow.schemas.evaluation import Figure

NO_SPREAD = "No interval: the difference is the same whichever rows are left out."


def standard_error(metric: Metric, scored: Scored, seed: int) -> float:
    """0 where none can be had, so that "within one standard error of the best" means the best."""
    jackknife = Jackknife(scored, seed)
    if jackknife.units < 2:
        return 0.0
    left_out = jackknife.left_out(metric)
    return Spread.of(left_out, left_out[0]).error if np.isfinite(left_out).all() else 0.0


def paired_difference(
    metric: Metric, scored: Scored, other: Floats, seed: int, other_cutoff: float | None = None
) -> Figure:
    """The score of `scored` minus that of the `other` predictions for the same rows, with its interval."""
    rival = replace(scored, predicted=other, cutoff=scored.cutoff if other_cutoff is None else other_cutoff)
    ours, theirs = scored.score(metric), rival.score(metric)
    value = 0.0 if math.isclose(ours, theirs) else ours - theirs
    if math.isnan(value):
        return figure_of(metric, value)
    # The same seed deals the same batches, so the luck of the rows cancels.
    first, second = Jackknife(scored, seed), Jackknife(rival, seed)
    if shortage := first.shortage(metric) or second.shortage(metric):
        return Figure(value=value, reason=f"No interval: {shortage}.")
    left_out = first.left_out(metric) - second.left_out(metric)
    if np.isnan(left_out).any():
        return Figure(value=value, reason=f"No interval: the figure hangs on one {scored.unit}.")
    spread = Spread.of(left_out, max(abs(ours), abs(theirs)))
    if not spread.error:
        return Figure(value=value, reason=NO_SPREAD)
    reach = spread.multiplier * spread.error
    return Figure(value=value, low=value - reach, high=value + reach)

"""The test rows period by period, and the doubt that their differences add to a score."""

from dataclasses import replace

import numpy as np
import pandas as pd

from hedgerow.evaluation.intervals import Jackknife, Spread, student, widened
from hedgerow.evaluation.scored import Scored, point_figures
from hedgerow.learners.interface import Ints
from hedgerow.learners.metrics import METRICS, Metric
from hedgerow.schemas.evaluation import Figure
from hedgerow.schemas.spec import USUAL_PERIODS

_FEWEST_ROWS = 20


def periods_of(times: pd.Series, most: int) -> list[Ints]:
    """The rows' positions in stretches of about equally many, the earliest first. No date is cut in two."""
    _, moment, counts = np.unique(times.to_numpy(), return_inverse=True, return_counts=True)
    most = max(1, min(most, len(times) // _FEWEST_ROWS))
    number = ((counts.cumsum() - counts / 2) * most // len(times))[moment]
    return [np.flatnonzero(number == one) for one in np.unique(number)]


def has_few_periods(times: pd.Series) -> bool:
    """Too few to show how periods differ."""
    return len(periods_of(times, USUAL_PERIODS)) < 3


def across_periods(
    figures: dict[str, Figure], scored: Scored, rows: pd.DataFrame, time: str, seed: int
) -> dict[str, Figure]:
    """Each interval, widened by as much as the periods differ beyond the luck of their rows.

    The next period will be another such one, and more rows would not make it more like these.
    """
    by_period = [point_figures(scored.take(own)) for own in periods_of(rows[time], USUAL_PERIODS)]
    by_row = Jackknife(replace(scored, units=rows["_group"].to_numpy(np.int64), by_time=False), seed)
    wider = dict(figures)
    for name, figure in figures.items():
        scores = [value for one in by_period if (value := one[name].value) is not None]
        if figure.low is None or (freedom := len(scores) - 1) < 1 or by_row.units < 2:
            continue
        luck = len(by_period) * Spread.of(by_row.left_out(METRICS[name]), figure.low).error ** 2
        # Luck's own share is uncertain by about this much, and must not widen a steady table's interval.
        beyond = np.var(scores, ddof=1) - luck * (1 + np.sqrt(2 / freedom))
        if beyond > 0:
            wider[name] = _wider(METRICS[name], figure, student(max(freedom, 3)) * float(np.sqrt(beyond)))
    return wider


def _wider(metric: Metric, figure: Figure, reach: float) -> Figure:
    """An error halves no more readily than it doubles, so its lower end stays clear of 0."""
    wide = widened(metric, figure, reach)
    if metric.best == 0 and wide.value and wide.high and figure.low is not None and wide.low is not None:
        return wide.model_copy(update={"low": min(figure.low, max(wide.low, wide.value**2 / wide.high))})
    return wide

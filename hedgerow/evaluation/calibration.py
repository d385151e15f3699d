"""Whether predictions are further from their outcomes than noise explains, and far enough to matter."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hedgerow.evaluation.ratios import by_unit
from hedgerow.evaluation.scored import Scored
from hedgerow.learners.interface import Floats
from hedgerow.text import counted, percent, spell_number

_BANDS = 10
_BAND_ROWS = 20
_CHANCE = 0.001
"""How often predictions that are right may be called off."""
_MATTERS = 0.1
"""The least mean gap, beyond noise, as a share of the outcome's mean distance from its own mean."""
_MOST_CLASSES = 20


class Gap(NamedTuple):
    """The band of predictions that is most clearly off."""

    size: float
    output: int
    rows: int
    predicted: float
    actual: float

    def described(self, classes: Sequence[str]) -> str:
        rows = counted(self.rows, "row")
        if not classes:
            return f"{rows} predicted at {spell_number(self.predicted)} average {spell_number(self.actual)}"
        given = f'{percent(self.predicted)} for "{classes[self.output]}"'
        return f"{rows} given {given} have an actual rate of {percent(self.actual)}"


def clearest_gap(scored: Scored) -> Gap | None:
    """None unless the predictions are off. Of many classes, each common one is set against the rest."""
    scored = scored.take(scored.weight > 0)
    if len(scored) < 2 * _BAND_ROWS:
        return None
    outputs = [scored.predicted.shape[1] - 1]
    if scored.n_classes > 2:
        outputs = np.argsort(-scored.predicted.sum(axis=0), kind="stable")[:_MOST_CLASSES].tolist()
    return max(
        filter(None, (_gap(scored, output, _CHANCE / len(outputs)) for output in outputs)), default=None
    )


def _gap(scored: Scored, output: int, chance: float) -> Gap | None:
    """Hosmer and Lemeshow's test, with a variance that allows for weights and for related rows."""
    from scipy.special import chdtrc

    predicted, weight = scored.predicted[:, output], scored.weight
    actual: Floats = (scored.target == output) * 1.0 if scored.n_classes else scored.target
    count = min(_BANDS, len(scored) // _BAND_ROWS)
    band = np.searchsorted(np.quantile(predicted, np.arange(1, count) / count), predicted)
    bands = [band == k for k in np.unique(band)]
    misses, variances = np.array(
        [_miss(scored.take(rows), actual[rows], predicted[rows]) for rows in bands]
    ).T
    squares = misses**2 / np.maximum(variances, 1e-300)
    scatter = np.sum(weight * np.abs(actual - np.average(actual, weights=weight)))
    beyond_noise = np.sqrt(np.maximum(misses**2 - variances, 0)).sum()
    if chdtrc(len(bands), squares.sum()) > chance or not beyond_noise > _MATTERS * scatter > 0:
        return None
    worst = bands[int(squares.argmax())]
    means = (float(np.average(values[worst], weights=weight[worst])) for values in (predicted, actual))
    return Gap(float(squares.max()), output, int(worst.sum()), *means)


def _miss(band: Scored, actual: Floats, predicted: Floats) -> tuple[float, float]:
    """The sum of actual less predicted, and its variance."""
    errors, weight = actual - predicted, band.weight
    mean = np.average(errors, weights=weight)
    units = by_unit(band, errors - mean)
    variance = np.sum(units**2) * len(units) / max(len(units) - 1, 1)
    if band.n_classes:
        # A row's worth more, since a single event where few are due would pass for proof.
        variance = max(variance, np.sum(weight**2 * predicted * (1 - predicted))) + np.mean(weight**2)
    elif not actual.any():
        # Where amounts are mostly 0, a band that happens to hold none shows no spread of its own.
        variance = max(variance, np.sum((weight * predicted) ** 2))
    return float(mean * weight.sum()), float(variance)

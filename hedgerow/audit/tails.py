"""How far a value lies beyond its column's own tail, however skewed that is."""

import numpy as np

from hedgerow.learners.interface import Floats, Ints

_FEWEST_VALUES = 20
# The deeper anchor still stands when bad values fill the outer 1%.
_ANCHORS = ((0.01, 5.0), (0.05, 3.0))
_POINT_MASS = 0.2


def rarity(values: Floats) -> Floats:
    """For each value, r such that its tail would yield one as extreme about once in 10^r rows; 0 in the bulk.

    >>> amounts = np.r_[np.exp(np.linspace(0, 3, 200) ** 1.5), -500]
    >>> np.flatnonzero(rarity(amounts) > 8).tolist()
    [200]
    """
    scores = np.zeros(len(values))
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if len(distinct) < 3:
        return scores
    # A point mass is neither odd nor part of a tail.
    usual = point_mass(distinct, counts)
    ordered = np.repeat(distinct, counts * (distinct != usual))
    if len(ordered) < _FEWEST_VALUES:
        return scores
    step = typical_step(distinct)
    for sign in (1, -1):
        for share, ratio in _ANCHORS:
            scores = np.maximum(
                scores, _upper_rarity(sign * values, (sign * ordered)[::-sign], share, ratio, step)
            )
    return np.where(values == usual, 0, scores)


def point_mass(distinct: Floats, counts: Ints) -> float:
    """The commonest value if it fills much of a column, as 0 does for none and 999 for never; else NaN."""
    return float(distinct[counts.argmax()]) if counts.max() >= _POINT_MASS * counts.sum() else np.nan


def typical_step(distinct: Floats) -> float:
    """The usual distance between neighbouring values: 1 for counts, next to nothing for measurements."""
    return float(np.quantile(np.diff(distinct), 0.5, method="lower"))


def _upper_rarity(values: Floats, descending: Floats, share: float, ratio: float, step: float) -> Floats:
    """Extends the tail from three quantiles, each `ratio` times rarer than the last (Pickands' estimator)."""
    depth = max(2.0, share * len(descending))
    ratio = min(ratio, np.sqrt(len(descending) / 2 / depth))
    outer, middle, inner = descending[(depth * ratio ** np.arange(3)).astype(np.int64)]
    # Floors, since ties or chance can pinch the quantiles together.
    least = max(step, (outer - descending[len(descending) // 2]) / 5)
    before = max(middle - inner, least)
    width = max(outer - middle, before / 2, least)
    growth = max(width / before, 1.001)
    beyond = np.flatnonzero(values > outer)
    widths = np.log1p((values[beyond] - outer) / width * (1 - 1 / growth)) / np.log(growth)
    scores = np.zeros(len(values))
    scores[beyond] = np.log10(len(descending) / depth) + widths * np.log10(ratio)
    return scores

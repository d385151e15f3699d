"""A few columns whose sum gives a numeric target."""

import numpy as np

from hedgerow.learners.interface import Floats

_MOST_TERMS = 5
_CANDIDATES = 12
_ROWS_FOR_A_TERM = 4
_FEWEST_ROWS = 20
_KEPT_SHARE = 0.95
# The share of the target's variance that may be left: by a plain sum or difference, and by any weights.
_PLAIN_ERROR = 5e-3
_WEIGHTED_ERROR = 1e-4


def find_sum(values: Floats, target: Floats) -> list[int]:
    """The fewest columns that add up to the target in all but a few rows; none if there are no such."""
    # Least squares would chase a few wild rows: first the extreme targets go, then the worst misses.
    low, high = np.quantile(target, [0.02, 0.98])
    kept = (target >= low) & (target <= high)
    if kept.sum() < _FEWEST_ROWS or low == high:
        return []
    values, target = values[kept], target[kept]
    terms = _forward(values, target)
    for _ in range(2):
        misses = np.abs(_fit(values[:, terms], target)[1])
        kept = misses <= np.quantile(misses, np.sqrt(_KEPT_SHARE))
        values, target = values[kept], target[kept]
        terms = _forward(values, target)
    if np.ptp(target) == 0:
        return []

    def error(columns: list[int]) -> float:
        return float(_fit(values[:, columns], target)[1].var() / target.var())

    # Dropping terms stops where the error jumps, so that a small part of an exact sum is still named.
    limit = min(max(2 * error(terms), 1e-10), _PLAIN_ERROR)
    while len(terms) > 1:
        fewer = min(([term for term in terms if term != dropped] for dropped in terms), key=error)
        if error(fewer) > limit:
            break
        terms = fewer
    if not 0 < len(terms) <= _MOST_TERMS:
        return []
    is_plain = np.allclose(np.abs(_fit(values[:, terms], target)[0]), 1, atol=0.05)
    return sorted(terms) if error(terms) <= (_PLAIN_ERROR if is_plain else _WEIGHTED_ERROR) else []


def _forward(values: Floats, target: Floats) -> list[int]:
    """Columns in the order in which each explains most of what the earlier ones left."""
    values, left = values - values.mean(axis=0), target - target.mean()
    sizes = np.einsum("rc,rc->c", values, values)
    terms: list[int] = []
    for _ in range(min(_CANDIDATES, len(target) // _ROWS_FOR_A_TERM)):
        remaining = np.einsum("rc,rc->c", values, values)
        gains = np.divide(
            (left @ values) ** 2, remaining, out=np.zeros(len(sizes)), where=remaining > 1e-12 * sizes
        )
        if gains.max() <= 1e-14 * len(target) * target.var():
            break
        terms.append(int(gains.argmax()))
        direction = values[:, terms[-1]] / np.sqrt(remaining[terms[-1]])
        values -= np.outer(direction, direction @ values)
        left -= direction * (direction @ left)
    return terms


def _fit(values: Floats, target: Floats) -> tuple[Floats, Floats]:
    """The coefficients and the residuals of least squares with an intercept."""
    values, target = values - values.mean(axis=0), target - target.mean()
    spread = values.std(axis=0) + 1e-300
    coefficients = np.linalg.lstsq(values / spread, target)[0] / spread
    return coefficients, target - values @ coefficients

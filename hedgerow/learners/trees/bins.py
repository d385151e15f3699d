"""Columns as small integers, and the way back to readable thresholds."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hedgerow.learners.compiled import kernel
from hedgerow.learners.interface import Examples, Flags, Floats, Ints
from hedgerow.learners.trees.routes import Rows, by_column

MAX_BINS = 256
Codes = NDArray[np.uint16]
# Where the bins end: a smoothstep, so that they narrow towards the tails, where rare outcomes lie.
_STEPS = np.arange(1, MAX_BINS + 1) / MAX_BINS
_SHARES = _STEPS * _STEPS * (3 - 2 * _STEPS)


@dataclass(frozen=True)
class Binned:
    """The rows that trees grow on. Matrices hold one column in each of their rows."""

    n_classes: int
    target: Floats
    weight: Floats
    values: Floats
    rows: Rows
    """Those with weight; the rest count for nothing."""
    codes: Codes
    """Below the column's size, a bin or a category; at it, missing; one above, unseen."""
    sizes: Ints
    is_category: Flags
    lowest: Floats
    highest: Floats
    """The extremes of each bin of numbers."""


def bin_columns(examples: Examples) -> Binned:
    values = by_column(examples.values)
    rows = np.flatnonzero(examples.weight > 0).astype(np.uint32)
    codes = np.empty(values.shape, np.uint16)
    sizes = np.zeros(len(values), np.int64)
    lowest, highest = np.full((2, len(values), MAX_BINS), np.inf)
    for j, (column, cells) in enumerate(zip(examples.columns, values, strict=True)):
        if column.categories is None:
            low, high = _extremes(cells if len(rows) == len(cells) else cells[rows])
            sizes[j] = size = len(low)
            lowest[j, :size], highest[j, :size] = low, high
            _find_bins(cells, highest[j], size, codes[j])
        else:
            sizes[j] = size = len(column.categories)
            codes[j] = np.where(np.isnan(cells), size, np.where(cells < 0, size + 1, cells))
    is_category = np.array([column.categories is not None for column in examples.columns], dtype=bool)
    target, weight = (np.array(numbers, np.float64) for numbers in (examples.target, examples.weight))
    return Binned(
        examples.n_classes, target, weight, values, rows, codes, sizes, is_category, lowest, highest
    )


def _extremes(cells: Floats) -> tuple[Floats, Floats]:
    """A bin for each value where they are few; else bins by quantile."""
    ordered = np.sort(cells)
    ordered = ordered[: np.searchsorted(ordered, np.nan)]
    if not len(ordered):
        return ordered, ordered
    ends = np.append(np.flatnonzero(ordered[1:] != ordered[:-1]), len(ordered) - 1)
    if len(ends) > MAX_BINS:
        # Capped, so that one very common value, such as zero, does not use up the bins.
        reach = np.minimum(np.diff(ends, prepend=-1), len(ordered) // MAX_BINS).cumsum()
        ends = ends[np.unique(np.searchsorted(reach, np.ceil(_SHARES * reach[-1])))]
    return ordered[np.append(0, ends[:-1] + 1)], ordered[ends]


@kernel
def _find_bins(cells: Floats, highest: Floats, size: int, codes: Codes) -> None:
    """A binary search with no branch to mispredict, several times faster than `searchsorted`."""
    for i in range(len(cells)):
        value, code = cells[i], 0
        for level in range(1, 9):
            step = MAX_BINS >> level
            code += step * (highest[np.uint64(code + step - 1)] < value)
        codes[i] = code if value == value else size


def threshold_between(low: Floats, high: Floats) -> Floats:
    """The shortest decimal in the middle half of each gap.

    >>> threshold_between(np.array([3, 0.1234, 17_200]), np.array([4, 0.1291, 23_950])).tolist()
    [3.5, 0.126, 20000.0]
    """
    largest = np.finfo(np.float64).max
    low, high = np.clip(low, -largest, largest), np.clip(high, -largest, largest)
    middle, slack = low / 2 + high / 2, high / 4 - low / 4
    threshold = low
    with np.errstate(all="ignore"):
        enough = -np.floor(np.log10(2 * slack))
        for digits in (enough, enough - 1):
            # Whole powers of ten are exact, and their reciprocals are not.
            up, down = 10 ** np.maximum(digits, 0), 10 ** np.maximum(-digits, 0)
            short = np.round(middle * up / down) * down / up
            fits = (np.abs(short - middle) <= slack) & (low <= short) & (short < high)
            threshold = np.where(fits, short, threshold)
    return threshold + 0.0  # No negative zero.

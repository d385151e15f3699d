"""How well each column predicts the target alone, in any shape."""

import numpy as np
from scipy.stats import rankdata

from hedgerow.learners.interface import Examples, Floats, Ints

# Coarse bins suit small tables; fine ones catch a rare class or a wavy transform.
_BIN_COUNTS = (8, 32, 512)


def column_strengths(examples: Examples, rows: Ints, folds: Ints) -> Floats:
    """Out-of-fold R² of each column's bin means, on the class indicators or on the target's ranks."""
    target = examples.target[rows]
    if examples.n_classes:
        outputs, amounts = np.unique(target, return_inverse=True)[1], np.ones(len(rows))
    else:
        outputs, amounts = np.zeros(len(rows), dtype=np.int64), rankdata(target) / len(rows)
    strengths = np.zeros(len(examples.columns))
    if len(np.unique(target)) > 1:
        for at, column in enumerate(examples.columns):
            binnings = _binnings(examples.values[rows, at], is_category=column.categories is not None)
            strengths[at] = max(_explained(bins, folds, outputs, amounts) for bins in binnings)
    return strengths


def _binnings(values: Floats, is_category: bool) -> list[Ints]:
    """Ways to number the values so that equal ones share a bin, and missing ones have their own."""
    distinct, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    if is_category or len(distinct) <= _BIN_COUNTS[0]:
        return [codes]
    middle = (np.cumsum(counts) - counts / 2) / len(values)
    return [np.where(np.isnan(distinct), n, middle * n).astype(np.int64)[codes] for n in _BIN_COUNTS]


def _explained(bins: Ints, folds: Ints, outputs: Ints, amounts: Floats) -> float:
    """Row i's target is a vector that holds `amounts[i]` at `outputs[i]` and is zero elsewhere."""
    shape = (int(folds.max()) + 1, int(bins.max()) + 1, int(outputs.max()) + 1)
    cells = folds * shape[1] + bins
    counts = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(*shape[:2], 1)
    sums = np.bincount(cells * shape[2] + outputs, amounts, minlength=int(np.prod(shape))).reshape(shape)
    usual = sums.sum(axis=(0, 1)) / len(bins)
    others = counts.sum(axis=0) - counts
    means = np.where(others > 0, (sums.sum(axis=0) - sums) / np.maximum(others, 1), usual)
    squares = (amounts**2).sum()
    error = squares + (means * (counts * means - 2 * sums)).sum()
    return float(1 - error / (squares - len(bins) * (usual**2).sum()))

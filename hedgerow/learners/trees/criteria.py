"""How splits are ranked.

Every function takes `sums`, whose first axis holds the weight of each class; for regression, the weight
and the weighted sum of the target. For splits, the second axis is the branch, and a branch may be empty.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from hedgerow.learners.interface import Floats

_TINY = 1e-300


@dataclass(frozen=True)
class Criterion:
    impurity: str
    """The name of what `cost` measures."""
    cost: Callable[[Floats], Floats]
    """Weight times impurity. Each column offers the split whose branches cost least."""
    task: Literal["classes", "two classes", "regression"]
    score: Callable[[Floats, Floats], Floats] | None = None
    """Ranks the columns' splits, from their sums and gains; larger is better. Default: the gain."""
    needs_average_gain: bool = False
    """Whether only columns with at least the average gain compete."""


def _x_log_x(x: Floats) -> Floats:
    product = np.maximum(x, _TINY)
    np.log(product, out=product)
    product *= x
    return product


def entropy(sums: Floats) -> Floats:
    """Weight times ``-sum(p * log2(p))``.

    >>> entropy(np.array([[8.0], [2.0]])).round(3).tolist()
    [7.219]
    """
    return np.asarray((_x_log_x(sums.sum(axis=0)) - _x_log_x(sums).sum(axis=0)) * np.log2(np.e))


def gini(sums: Floats) -> Floats:
    """Weight times ``1 - sum(p ** 2)``."""
    weight = sums.sum(axis=0)
    return np.asarray(weight - np.square(sums).sum(axis=0) / np.maximum(weight, _TINY))


def variance(sums: Floats) -> Floats:
    """Weight times variance, less the sum of squares, which no split changes."""
    return np.asarray(-np.square(sums[1]) / np.maximum(sums[0], _TINY))


def gain_ratio(sums: Floats, gain: Floats) -> Floats:
    """The gain over the entropy of the branches' sizes."""
    sizes = sums.sum(axis=0)
    return np.asarray(gain * sizes.sum(axis=0) / np.maximum(entropy(sizes), _TINY))


def _positive_share(sums: Floats) -> Floats:
    return np.asarray(sums[1] / np.maximum(sums.sum(axis=0), _TINY))


def _branch_mean(terms: Floats, sums: Floats) -> Floats:
    filled = sums.any(axis=0)
    return np.asarray((terms * filled).sum(axis=0) / filled.sum(axis=0))


def average(sums: Floats, gain: Floats) -> Floats:
    """``sum(a) / k``, with ``a`` the second class's share in each of ``k`` branches."""
    return _branch_mean(_positive_share(sums), sums)


def weighted_average(sums: Floats, gain: Floats) -> Floats:
    """``sum(p * a) / k``, with ``p`` each branch's share of the weight."""
    return _branch_mean(sums[1] / sums.sum(axis=(0, 1)), sums)


def distance_from_half(sums: Floats, gain: Floats) -> Floats:
    """``sum(|a - 0.5|) / k``."""
    return _branch_mean(np.abs(_positive_share(sums) - 0.5), sums)


CRITERIA: Mapping[str, Criterion] = {
    "entropy": Criterion("entropy", entropy, "classes"),
    # Without the condition, a split that peels off one row wins by its tiny denominator.
    "gain_ratio": Criterion("entropy", entropy, "classes", gain_ratio, needs_average_gain=True),
    "gini": Criterion("Gini impurity", gini, "classes"),
    "average": Criterion("entropy", entropy, "two classes", average),
    "weighted_average": Criterion("entropy", entropy, "two classes", weighted_average),
    "distance_from_half": Criterion("entropy", entropy, "two classes", distance_from_half),
    "variance": Criterion("variance", variance, "regression"),
}


def criteria_for(n_classes: int) -> tuple[str, ...]:
    """The names that apply; 0 classes is regression.

    >>> criteria_for(0), criteria_for(3)
    (('variance',), ('entropy', 'gain_ratio', 'gini'))
    """
    tasks = {0: ["regression"], 2: ["classes", "two classes"]}.get(n_classes, ["classes"])
    return tuple(name for name, criterion in CRITERIA.items() if criterion.task in tasks)

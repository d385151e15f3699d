"""Folds that respect groups, copies, classes and time."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from hedgerow.holdout.periods import known_before
from hedgerow.learners.interface import Ints
from hedgerow.schemas.problem import Problem


@dataclass(frozen=True)
class Fold:
    """Row positions."""

    fitted: Ints
    held_out: Ints


def make_folds(rows: pd.DataFrame, problem: Problem, count: int, seed: int) -> list[Fold]:
    """At most `count` folds: fewer where the rows hold too few groups or dates."""
    if problem.time is not None:
        folds = _forward_folds(rows, problem, count)
    else:
        number = fold_numbers(rows, problem, count, seed)
        folds = [Fold(np.flatnonzero(number != k), np.flatnonzero(number == k)) for k in range(count)]
    return [fold for fold in folds if len(fold.fitted) and len(fold.held_out)]


def fold_numbers(rows: pd.DataFrame, problem: Problem, count: int, seed: int) -> Ints:
    """Each row's fold, regardless of time: whole groups are dealt out in the order of their targets."""
    group, names = pd.factorize(rows["_group"])
    target = rows[problem.target]
    level = pd.factorize(target)[0] if problem.classes else target.to_numpy()
    size = np.bincount(group)
    rng = np.random.default_rng(seed)
    # Sizes by powers of two, so that the large groups spread evenly too.
    order = np.lexsort((rng.random(len(names)), np.bincount(group, level) / size, np.log2(size).astype(int)))
    turns = rng.permuted(np.tile(np.arange(count), (len(names) // count + 1, 1)), axis=1).ravel()
    number = np.empty(len(names), dtype=np.int64)
    number[order] = turns[: len(names)]
    return np.asarray(number[group])


def _forward_folds(rows: pd.DataFrame, problem: Problem, count: int) -> list[Fold]:
    """Each fold is a later stretch of time, predicted from all that was known before it."""
    times = rows[problem.time]
    ordered = times.sort_values()
    starts = sorted({ordered.iloc[len(ordered) * k // (count + 1)] for k in range(1, count + 1)})
    stretch = pd.Index(starts).searchsorted(times, side="right") - 1
    return [
        Fold(np.flatnonzero(known_before(rows, problem.timing, start)), np.flatnonzero(stretch == k))
        for k, start in enumerate(starts)
    ]

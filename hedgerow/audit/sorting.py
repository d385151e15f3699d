"""Tells a table that was merely sorted from one whose rows stand in the order of time."""

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from hedgerow.learners.interface import Floats, Ints
from hedgerow.tables.key_names import is_place
from hedgerow.text import name_pieces

_ONE_WAY = 0.9
_NEAR = 0.5
_LONG_RUN = 0.25
_BY_CHANCE = 1e-6
_TIMELY = {
    "time",
    "timestamp",
    "t",
    "step",
    "date",
    "year",
    "yr",
    "month",
    "week",
    "day",
    "period",
    "seconds",
}


def is_sorted_by_target(target: Floats, classes: int) -> bool:
    """Wholly, in batches, or with all the rows of one outcome put first."""
    ends = np.r_[np.flatnonzero(np.diff(target)) + 1, len(target)]
    lengths = np.diff(ends, prepend=0)
    longest, share = lengths.max(), np.mean(target == target[ends[lengths.argmax()] - 1])
    if longest >= _LONG_RUN * len(target) and len(target) * share**longest < _BY_CHANCE:
        return True
    return len(ends) <= 2 * classes if classes else runs_one_way(target)


def is_sorted_by_column(columns: pd.DataFrame, target: Floats) -> bool:
    """By place, or by a column that never turns back and is not named as time is.

    A series has such columns too, as a rising tariff. But its rows run on even where that stands still.
    """
    for name, values in columns.items():
        codes, distinct = pd.factorize(values.dropna(), sort=True)
        if len(distinct) < 2 or set(name_pieces(str(name))) & _TIMELY:
            continue
        if is_place(str(name)) and jumpiness(values) < _NEAR:
            return True
        steps = np.diff(codes)
        if np.count_nonzero(steps) == len(distinct) - 1 and np.bincount(codes).max() < _ONE_WAY * len(codes):
            is_amount = values.dtype.kind == "f"
            is_one_way = (steps >= 0).all() or (steps <= 0).all()
            if is_one_way and _runs_on_within(values, target):
                continue
            if is_one_way or (not is_amount and 2 * len(distinct) < len(codes)):
                return True
    return False


def _runs_on_within(values: pd.Series, target: Floats) -> bool:
    """Whether the target wanders by small steps among rows of one value, which no sorting brings."""
    codes = pd.factorize(values)[0]
    is_tied = np.diff(codes) == 0
    shuffled = target[np.lexsort((np.random.default_rng(0).random(len(codes)), codes))]
    near, far = (np.abs(np.diff(one))[is_tied] for one in (target, shuffled))
    turns = np.sign(np.diff(target))[is_tied]
    wanders = (
        np.count_nonzero(turns) >= len(target) / 2 and np.mean(np.diff(turns[turns != 0]) != 0) > 1 - _ONE_WAY
    )
    return bool(wanders and near.sum() < _NEAR * far.sum())


def runs_one_way(values: Floats | Ints) -> bool:
    steps = np.sign(np.diff(values))
    return bool(abs(steps.sum()) >= (2 * _ONE_WAY - 1) * np.count_nonzero(steps))


def jumpiness(values: pd.Series) -> float:
    """How far a row's value lies from the next row's, as a share of how far it would in a shuffled table."""
    codes = pd.factorize(values, sort=True)[0]
    places = rankdata(codes) / len(codes) if values.dtype.kind == "f" else codes
    shuffled = np.random.default_rng(0).permutation(places)
    near, far = (np.minimum(np.abs(np.diff(one)), 1).sum() for one in (places, shuffled))
    return float(near / far) if far else 1.0

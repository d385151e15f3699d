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
_LAGS = (1, 3, 9)
_SPREADING = 1.25
_WALKED = 0.25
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


def is_sorted_by_column(columns: pd.DataFrame) -> bool:
    """By place, or by a column that never turns back and is not named as time is."""
    for name, values in columns.items():
        codes, distinct = pd.factorize(values.dropna(), sort=True)
        if len(distinct) < 2 or set(name_pieces(str(name))) & _TIMELY:
            continue
        if is_place(str(name)) and jumpiness(values) < _NEAR:
            return True
        steps = np.diff(codes)
        if np.count_nonzero(steps) == len(distinct) - 1 and np.bincount(codes).max() < _ONE_WAY * len(codes):
            is_amount = values.dtype.kind == "f"
            if (steps >= 0).all() or (steps <= 0).all() or (not is_amount and 2 * len(distinct) < len(codes)):
                return True
    return False


def is_a_walk(target: Floats) -> bool:
    """Whether each row starts from the last one's value, so that rows differ more the further apart they are.

    In a sorted table, a row's own noise sets it as far from the next row as from the ninth.
    """
    near, middle, far = (np.abs(target[lag:] - target[:-lag]).mean() for lag in _LAGS)
    is_spreading = _SPREADING * near < middle < far / _SPREADING
    return bool(is_spreading and jumpiness(pd.Series(target)) < _WALKED)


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

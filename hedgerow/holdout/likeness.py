"""Which rows are twins: far more alike than a row and its nearest neighbours have any reason to be."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hedgerow.holdout.hashing import value_digests
from hedgerow.learners.interface import Floats, Ints

NEIGHBOURS = 32
TWIN = 2.5
"""The closeness above which two rows are twins. Chance gives such a neighbour to one row in twelve."""
FEWEST_ROWS = 40
_MOST_COLUMNS = 24
_SAMPLED_ROWS = 5_000
_FAR = 2

Singles = NDArray[np.float32]


@dataclass(frozen=True)
class Profile:
    """Columns by rows, the most telling column first."""

    names: tuple[str, ...]
    places: Singles
    """Ranks as shares. Categories and blanks lie far from each other and from every rank."""
    ties: Singles
    """The share of the rows that have the same value."""

    @classmethod
    def of(cls, rows: pd.DataFrame, columns: Sequence[str]) -> Self:
        sample = rows.iloc[:: max(1, len(rows) // _SAMPLED_ROWS)]
        crowding = {name: (np.bincount(pd.factorize(sample[name])[0] + 1) ** 2).sum() for name in columns}
        names = sorted(columns, key=lambda name: crowding[name])[:_MOST_COLUMNS]
        places, ties = np.empty((2, len(names), len(rows)), dtype=np.float32)
        for at, name in enumerate(names):
            places[at], ties[at] = _placed(rows[name])
        return cls(tuple(names), places, ties)

    def nearest(self, rows: Ints, among: Ints, groups: Ints) -> tuple[Ints, Floats]:
        """Each row's nearest neighbours outside its group, the nearest first, and their closeness.

        Chance thins out neighbours by a factor e for each unit of closeness, and leaves one at 0. That holds
        in dense and sparse places alike, as closeness is counted from the row's own further neighbours.
        """
        from hedgerow.holdout.nearest import (
            least_likely,  # `check` needs profiles, and should not wait for numba.
        )

        count = min(NEIGHBOURS, len(among) // 4)
        ours, ties, theirs = self.places[:, rows], self.ties[:, rows], self.places[:, among]
        found, ranked = least_likely(ours, ties, theirs, groups[rows], groups[among], 2 * count)
        unit = max(1.0, float(np.median(ranked[:, count - 1] - ranked[:, -1])) / np.log(2))
        return among[found[:, :count]], (ranked[:, :count] - ranked[:, [count - 1]]) / unit - np.log(count)


def ordered_values(values: pd.Series) -> Floats | None:
    """Numbers or dates as floats, with NaN for a blank; None for a column that has no order."""
    if values.dtype.kind == "M":
        return np.where(values.isna(), np.nan, values.to_numpy("datetime64[us]").view(np.int64))
    return values.to_numpy(np.float64, na_value=np.nan) if values.dtype.kind in "iuf" else None


def _placed(values: pd.Series) -> tuple[Floats, Floats]:
    numbers = ordered_values(values)
    keys = value_digests(values) if numbers is None else numbers
    codes, distinct = pd.factorize(keys, sort=True, use_na_sentinel=False)
    shares = np.bincount(codes) / len(values)
    if numbers is None:
        return _FAR * codes.astype(np.float64), shares[codes]
    return np.where(np.isnan(distinct), _FAR, np.cumsum(shares) - shares / 2)[codes], shares[codes]

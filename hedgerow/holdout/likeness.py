"""Which rows are twins: far more alike than a row and its nearest neighbours have any reason to be."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hedgerow.holdout.hashing import value_words
from hedgerow.learners.interface import Floats, Ints

NEIGHBOURS = 32
TWIN = 2.5
"""The closeness above which two rows are twins. Chance gives such a neighbour to one row in twelve."""
FEWEST_ROWS = 40
_MOST_COLUMNS = 24
_SAMPLED_ROWS = 5_000
_PAIRS_AT_ONCE = 150_000
_FACTORS_AT_ONCE = 5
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
        crowding = {name: (sample[name].value_counts(dropna=False) ** 2).sum() for name in columns}
        names = sorted(columns, key=lambda name: crowding[name])[:_MOST_COLUMNS]
        places, ties = np.empty((2, len(names), len(rows)), dtype=np.float32)
        for at, name in enumerate(names):
            places[at], ties[at] = _placed(rows[name])
        return cls(tuple(names), places, ties)

    def surprise(self, rows: Ints, among: Ints | slice) -> Singles:
        """For each pair, minus the log of the chance that a row drawn at random comes as close."""
        theirs = self.places[:, among]
        total = np.zeros((len(rows), theirs.shape[1]), dtype=np.float32)
        for first in range(0, len(theirs), _FACTORS_AT_ONCE):
            product = np.ones_like(total)
            for at in range(first, min(first + _FACTORS_AT_ONCE, len(theirs))):
                chance = np.abs(self.places[at, rows, None] - theirs[at])
                chance *= 2
                chance += self.ties[at, rows, None]
                product *= np.minimum(chance, np.float32(1), out=chance)
            total -= np.log(product)
        return total

    def nearest(self, rows: Ints, among: Ints, groups: Ints) -> tuple[Ints, Floats]:
        """Each row's nearest neighbours outside its group, the nearest first, and their closeness.

        Chance thins out neighbours by a factor e for each unit of closeness, and leaves one at 0. That holds
        in dense and sparse places alike, as closeness is counted from the row's own further neighbours.
        """
        count = min(NEIGHBOURS, len(among) // 4)
        local = Profile(self.names, self.places[:, np.r_[rows, among]], self.ties[:, np.r_[rows, among]])
        found, surprises, their_groups = [], [], groups[among]
        step = max(1, _PAIRS_AT_ONCE // len(among))
        for start in range(0, len(rows), step):
            asking = np.arange(start, min(start + step, len(rows)))
            surprise = local.surprise(asking, slice(len(rows), None))
            surprise[groups[rows[asking], None] == their_groups] = -1
            best = np.argpartition(-surprise, 2 * count, axis=1)[:, : 2 * count]
            kept = np.take_along_axis(surprise, best, axis=1)
            order = np.lexsort((best, -kept), axis=1)
            found.append(among[np.take_along_axis(best, order[:, :count], axis=1)])
            surprises.append(np.take_along_axis(kept, order, axis=1))
        ranked = np.concatenate(surprises).astype(np.float64)
        unit = max(1.0, float(np.median(ranked[:, count - 1] - ranked[:, -1])) / np.log(2))
        return np.concatenate(found), (ranked[:, :count] - ranked[:, [count - 1]]) / unit - np.log(count)


def ordered_values(values: pd.Series) -> Floats | None:
    """Numbers or dates as floats, with NaN for a blank; None for a column that has no order."""
    if values.dtype.kind == "M":
        return np.where(values.isna(), np.nan, values.to_numpy("datetime64[us]").view(np.int64))
    return values.to_numpy(np.float64, na_value=np.nan) if values.dtype.kind in "iuf" else None


def _placed(values: pd.Series) -> tuple[Floats, Floats]:
    numbers = ordered_values(values)
    keys = value_words(values) if numbers is None else numbers
    distinct, codes, counts = np.unique(keys, return_inverse=True, return_counts=True)
    shares = counts / len(values)
    if numbers is None:
        return _FAR * codes.astype(np.float64), shares[codes]
    return np.where(np.isnan(distinct), _FAR, np.cumsum(shares) - shares / 2)[codes], shares[codes]

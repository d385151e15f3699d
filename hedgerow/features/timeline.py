"""Some of a related table's rows in order of key and time, so that what a row knew is one stretch of them."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hedgerow.features.keys import NO_KEY
from hedgerow.features.known import known_at, microseconds
from hedgerow.holdout.hashing import Digests
from hedgerow.learners.interface import Flags, Ints
from hedgerow.schemas.contract import RelatedContract


def placed(rows: pd.DataFrame, table: RelatedContract) -> tuple[Flags, Ints]:
    """Which events have a key and a time, without which they match nothing, and when each is known."""
    has_key = rows["_key"].to_numpy() != NO_KEY
    if not table.time:
        return has_key, np.zeros(len(rows), np.int64)
    return has_key & rows[table.time].notna().to_numpy(), known_at(rows, table)


class Timeline:
    def __init__(self, rows: pd.DataFrame, table: RelatedContract) -> None:
        """Events of one key and moment are in no set order."""
        self.rows, self.table = rows, table
        codes, keys = pd.factorize(rows["_key"].to_numpy(), sort=True)
        self.keys: Digests = np.asarray(keys)
        is_usable, known = placed(rows, table)
        usable = np.flatnonzero(is_usable)
        usable = usable[np.argsort(known[usable])]
        self._moments = known[usable]
        # One number orders the rows by key and then time, so that one search finds any row's place.
        self._shift = len(usable).bit_length()
        self._places = np.sort(codes[usable] << self._shift | np.arange(len(usable)))
        self.order: Ints = usable[self._ranks]
        """Positions in `rows`."""

    @property
    def _ranks(self) -> Ints:
        return self._places & ((1 << self._shift) - 1)

    @cached_property
    def known(self) -> Ints:
        return np.asarray(self._moments[self._ranks])

    def settle_ties(self) -> None:
        """Puts the events of one key and moment in the source's order. `rows` need `_row`."""
        is_new = (np.diff(self.known, prepend=0) != 0) | (
            np.diff(self._places >> self._shift, prepend=0) != 0
        )
        numbers = self.rows["_row"].to_numpy()[self.order]
        self.order = self.order[np.argsort(is_new.cumsum() * (numbers.max(initial=0) + 1) + numbers)]

    def column(self, name: str) -> NDArray[Any]:
        """In this order, as floats: a date is its microseconds."""
        values = self.rows[name]
        if values.dtype.kind == "M":
            return np.asarray(microseconds(values)[self.order].astype(np.float64))
        return np.asarray(values.to_numpy(np.float64, na_value=np.nan)[self.order])

    def find(self, digests: Digests) -> Ints:
        """The position of each among `keys`, or -1."""
        places = self.keys.searchsorted(digests)
        return np.where((np.append(self.keys, NO_KEY)[places] == digests) & (digests != NO_KEY), places, -1)

    def start(self, keys: Ints) -> Ints:
        """Where each key's rows begin."""
        return np.searchsorted(self._places, keys << self._shift)

    def reach(self, keys: Ints, moments: Ints | int) -> Ints:
        """Where each key's rows that were known strictly before a moment end."""
        return np.searchsorted(self._places, (keys << self._shift) + np.searchsorted(self._moments, moments))

"""What the training rows knew of a related table, summed up in little memory. No other event changes it."""

import numpy as np
import pandas as pd

from hedgerow.features.event_table import Events
from hedgerow.holdout.hashing import Digests
from hedgerow.learners.interface import Floats, Ints
from hedgerow.tables.pieces import turns

MOST_EVENTS = 500_000
_MOST_OF_A_KEY = 100_000


class Seen:
    def __init__(self, events: Events, train: pd.DataFrame, columns: list[str]) -> None:
        self.count = 0
        self.categories: dict[str, pd.Series] = {}
        """By column, how many events have each, in lower case."""
        self.least: dict[str, Floats] = {}
        """By column, its lowest numbers."""
        self._keys: Digests = np.zeros(0, np.uint64)
        self._known: Ints = np.zeros(0, np.int64)
        ends = []
        for rows in events.seen(events.asking(train), columns):
            known = rows["_known"].to_numpy()
            self.count += len(rows)
            ends += [known.min(), known.max()] if len(rows) else []
            self._follow(rows["_key"].to_numpy(), known)
            for name in columns:
                self._tally(name, rows[name])
        self.span = int(np.ptp(ends)) if ends else 0

    @property
    def gaps(self) -> Ints:
        """From each event to its key's next. In a long log, among the latest events of some of the keys."""
        return np.asarray(-np.diff(self._known)[self._keys[1:] == self._keys[:-1]])

    def _follow(self, keys: Digests, known: Ints) -> None:
        if len(self._keys) == MOST_EVENTS:
            is_near = keys <= self._keys[-1]
            keys, known = keys[is_near], known[is_near]
        if len(keys):
            keys, known = np.append(self._keys, keys), np.append(self._known, known)
            distinct, counts = np.unique(keys, return_counts=True)
            last = np.minimum(counts, _MOST_OF_A_KEY).cumsum()[:-1].searchsorted(MOST_EVENTS)
            is_near = keys <= distinct[last]
            keys, known = keys[is_near], known[is_near]
            order = np.lexsort((-known, keys))
            order = order[turns(keys[order]) < _MOST_OF_A_KEY][:MOST_EVENTS]
            self._keys, self._known = keys[order], known[order]

    def _tally(self, name: str, values: pd.Series) -> None:
        if values.dtype == "category":
            counts = values.value_counts(sort=False)
            counts = counts.set_axis(counts.index.astype("str").str.lower())
            self.categories[name] = pd.concat([self.categories.get(name), counts]).groupby(level=0).sum()
            return
        numbers = np.append(self.least.get(name, []), values.dropna().to_numpy(np.float64))
        is_long = len(numbers) > MOST_EVENTS
        self.least[name] = np.partition(numbers, MOST_EVENTS)[:MOST_EVENTS].copy() if is_long else numbers

"""Finds ids among millions of others by sorting digests of them, several times quicker than a hash table.

A digest only proposes a match. The ids themselves decide it.
"""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hedgerow.holdout.hashing import Digests, mix
from hedgerow.learners.interface import Flags, Ints
from hedgerow.tables.arrow_types import TEXT, mask

_CACHED_ROWS = 2**15
"""So many stay in the processor's cache through all the passes over them."""
_PLACE_BITS = 32
_LOW_BYTES = np.array([2 ** (8 * count) - 1 for count in range(9)], np.uint64)


class IdIndex:
    """
    >>> index = IdIndex(pd.Series(["b", "a", "b"]))
    >>> index.firsts.tolist(), index.find(pd.Series(["a", "c", None, "b"])).tolist()
    ([0, 1, 0], [1, -1, -1, 0])
    """

    def __init__(self, ids: pd.Series) -> None:
        self._ids = _texts(ids)
        self._digests, self._places = _sorted(self._ids)
        again = np.flatnonzero(self._digests[1:] == self._digests[:-1]) + 1
        self.firsts: Ints = np.arange(len(ids))
        """Where each id first occurs."""
        later = self._places[again]
        self.firsts[later] = self._places[self._digests.searchsorted(self._digests[again])]
        later.sort()
        # The few that share a digest with an earlier, other id.
        self._strays = later[~mask(pc.equal(self._ids.take(later), self._ids.take(self.firsts[later])))]
        self.firsts[self._strays] = self._among_strays(self._ids.take(self._strays))

    def find(self, ids: pd.Series) -> Ints:
        """Where each first occurs, or -1."""
        wanted, found = _texts(ids), np.full(len(ids), -1)
        if not len(self._ids):
            return found
        digests, places = _sorted(wanted)
        for part in _parts(len(ids)):
            own = digests[part]
            start, end = self._digests.searchsorted(own[[0, -1]]).clip(max=len(self._ids) - 1)
            at = start + self._digests[start:end].searchsorted(own)
            found[places[part]] = np.where(self._digests[at] == own, self._places[at], -1)
        is_wrong = found >= 0
        for part in _parts(len(ids)):
            if is_wrong[part].any():
                is_wrong[part] &= ~mask(pc.equal(wanted[part], self._ids.take(found[part].clip(0))))
        found[is_wrong] = self._among_strays(wanted.filter(is_wrong))
        return found

    def _among_strays(self, texts: pa.Array) -> Ints:
        at = pc.index_in(texts, self._ids.take(self._strays), skip_nulls=True).fill_null(-1)
        return np.asarray(np.append(self._strays, -1)[at.to_numpy()])


def repeated(keys: Digests | Ints) -> Flags:
    """Whether each occurs more than once.

    >>> repeated(np.array([7, 3, 7])).tolist()
    [True, False, True]
    """
    ordered = np.sort(keys)
    twice = ordered[1:][ordered[1:] == ordered[:-1]]
    return mask(pc.is_in(pa.array(keys), pa.array(twice))) if len(twice) else np.zeros(len(keys), bool)


def _texts(ids: pd.Series) -> pa.Array:
    texts = pa.array(ids, TEXT)
    return texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts


def _parts(rows: int) -> list[slice]:
    return [slice(start, start + _CACHED_ROWS) for start in range(0, rows, _CACHED_ROWS)]


def _sorted(texts: pa.Array) -> tuple[Digests, Ints]:
    """Rising digests, and whose each is. Both share one number, since sorting is far quicker than argsort."""
    packed = np.arange(len(texts), dtype=np.uint64)
    for part in _parts(len(texts)):
        packed[part] |= _digests(texts[part]) << _PLACE_BITS
    packed.sort()
    places = (packed & (2**_PLACE_BITS - 1)).view(np.int64)
    packed >>= _PLACE_BITS
    return packed, places


def _digests(texts: pa.Array) -> Digests:
    """Of each text's bytes, taken eight at a time."""
    ends = np.frombuffer(texts.buffers()[1], np.int64)[texts.offset :][: len(texts) + 1]
    data = bytes(memoryview(texts.buffers()[2] or b"")[ends[0] : ends[-1]]) + bytes(8)
    words: Digests = np.ndarray(len(data) - 7, np.uint64, data, strides=(1,))
    starts, left = ends[:-1] - ends[0], np.diff(ends)
    digests = mix(words[starts] & _LOW_BYTES[left.clip(max=8)])
    rows, done = np.flatnonzero(left > 8), 8
    while len(rows):
        word = words[starts[rows] + done] & _LOW_BYTES[(left[rows] - done).clip(max=8)]
        digests[rows] = mix(digests[rows] ^ word)
        done += 8
        rows = rows[left[rows] > done]
    return digests

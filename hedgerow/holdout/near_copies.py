"""Binds rows that nearly agree into small sets, which later rows may join but never merge."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from hedgerow.holdout.hashing import Digests
from hedgerow.holdout.likeness import FEWEST_ROWS, NEIGHBOURS, TWIN, Profile
from hedgerow.learners.interface import Ints

_ONE_BLOCK = 5_000
_BLOCK = 256
_PASSES = 8
_CELLS_A_COLUMN = 12
_SORTED_COLUMNS = 8


def near_digests(rows: pd.DataFrame, columns: Sequence[str], exact: Digests, remembered: Digests) -> Digests:
    """One digest for each set. `exact` are the rows' digests, and `remembered` their sets' digests, or 0.

    Only new rows make links, and each set is compared by one of its rows. So no row changes its part, and
    a table that drifts a little each week does not grow into one chain.
    """
    digests = _with_exact_copies(exact, remembered)
    # In the digests' order, which the rows' own order does not change; the row that named a set leads it.
    order = np.lexsort((exact, exact != digests, digests))
    distinct, first = np.unique(digests[order], return_index=True)
    leaders = order[first]
    is_old = np.isin(distinct, remembered)
    if len(leaders) < FEWEST_ROWS or is_old.all() or not columns:
        return digests
    joined = _join(_twins(Profile.of(rows[list(columns)].iloc[leaders], columns), ~is_old), is_old)
    return np.asarray(distinct[joined][np.searchsorted(distinct, digests)])


def _with_exact_copies(exact: Digests, remembered: Digests) -> Digests:
    """Equal rows share a digest: the one that any of them had before, or else their digest."""
    none = np.iinfo(np.uint64).max
    known = pd.Series(np.where(remembered == 0, none, remembered)).groupby(exact).transform("min").to_numpy()
    return np.where(known == none, exact, known)


def _twins(profile: Profile, is_new: np.ndarray) -> Ints:
    """Pairs of positions, the closest first."""
    pairs, strengths, own = [], [], np.arange(len(is_new))
    for block in _blocks(profile):
        if len(asking := block[is_new[block]]):
            found, closeness = profile.nearest(asking, block, own)
            row, rank = np.nonzero(closeness > TWIN)
            pairs.append(np.column_stack([asking[row], found[row, rank]]))
            strengths.append(closeness[row, rank])
    return np.asarray(np.concatenate(pairs)[np.argsort(-np.concatenate(strengths), kind="stable")])


def _blocks(profile: Profile) -> Iterator[Ints]:
    """A large table is sorted into cells by a few columns at a time, so that twins meet in some pass."""
    width, size = profile.places.shape
    if size <= _ONE_BLOCK:
        yield np.arange(size)
        return
    rng = np.random.default_rng(0)
    for turn in range(_PASSES):
        # The most telling columns take turns to go last, as one of them is what differs between copies.
        columns = np.roll(np.arange(min(width, _SORTED_COLUMNS)), -turn - 1)
        columns[:-1] = rng.permutation(columns[:-1])
        cells = np.floor(profile.places[columns] * _CELLS_A_COLUMN + rng.random((len(columns), 1)))
        yield from np.array_split(np.lexsort(cells[::-1]), size // _BLOCK)


def _join(pairs: Ints, is_old: np.ndarray) -> Ints:
    """Each position's root. A set takes only so many new rows at once, and two old sets never merge."""
    root, size, old = list(range(len(is_old))), [1] * len(is_old), is_old.tolist()

    def find(at: int) -> int:
        while root[at] != at:
            at = root[at]
        return at

    for one, other in zip(*pairs.T.tolist(), strict=True):
        one, other = find(one), find(other)
        if one == other or (old[one] and old[other]) or size[one] + size[other] > NEIGHBOURS:
            continue
        if (old[other], size[other]) > (old[one], size[one]):
            one, other = other, one
        root[other] = one
        size[one] += size[other]
    return np.array([find(at) for at in range(len(root))])

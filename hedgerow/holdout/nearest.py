"""The compiled search for each row's nearest rows."""

import math

import numpy as np
from numpy.typing import NDArray

from hedgerow.learners.compiled import kernel
from hedgerow.learners.interface import Floats, Ints

_BLOCK = 1024


def least_likely(
    ours: NDArray[np.float32], ties: NDArray[np.float32], theirs: NDArray[np.float32],
    our_groups: Ints, their_groups: Ints, count: int,
) -> tuple[Ints, Floats]:  # fmt: skip
    """For each of our rows, the `count` of theirs that chance is least likely to bring so close.

    Gives their positions, the nearest first, and minus the log of that chance. Rows of its own group are
    passed over, and where too few are left, the figure is -1. The tables are columns by rows.
    """
    found, chances = np.zeros((len(our_groups), count), np.int64), np.full((len(our_groups), count), math.e)
    ours, ties, theirs = (np.ascontiguousarray(table) for table in (ours, ties, theirs))
    our_groups, their_groups = our_groups.astype(np.int64), their_groups.astype(np.int64)
    _search(ours, ties, theirs, our_groups, their_groups, np.empty(_BLOCK), found, chances)
    return found, -np.log(chances)


@kernel
def _search(
    ours: NDArray[np.float32], ties: NDArray[np.float32], theirs: NDArray[np.float32],
    our_groups: Ints, their_groups: Ints, products: Floats, found: Ints, chances: Floats,
) -> None:  # fmt: skip
    last, one = found.shape[1] - 1, np.float32(1)
    for start in range(0, len(their_groups), _BLOCK):  # A block stays in the cache for all of our rows.
        size = min(_BLOCK, len(their_groups) - start)
        for row in range(len(our_groups)):
            for at in range(size):
                products[at] = 1.0
            for column in range(len(ours)):
                place, tied, places = (
                    ours[column, row],
                    ties[column, row],
                    theirs[column, start : start + size],
                )
                for at in range(size):
                    apart = abs(place - places[at])
                    chance = apart + apart + tied
                    products[at] *= chance if chance < one else one
            for at in range(size):
                if products[at] < chances[row, last] and our_groups[row] != their_groups[start + at]:
                    rank = last
                    while rank and chances[row, rank - 1] > products[at]:
                        chances[row, rank], found[row, rank] = chances[row, rank - 1], found[row, rank - 1]
                        rank -= 1
                    chances[row, rank], found[row, rank] = products[at], start + at

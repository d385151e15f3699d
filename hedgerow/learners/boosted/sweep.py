"""Sends many rows through the trees at once: each split is put to every row of a block.

That is more work than a walk, but the processor does it for many rows in one instruction. Each row holds a
place, which starts at 0 in each tree. At a split, one side keeps the place and the other moves to a new one,
so that the last place names the leaf. Leaves are added in tree order, as in the walk, so the sums are equal.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hedgerow.learners.boosted.walk import Routes
from hedgerow.learners.compiled import kernel
from hedgerow.learners.interface import Flags, Floats, Ints

_BLOCK = 1_024
_BITS = 15
_ALL = 2**_BITS - 1
_MOST_STEPS = 400
"""For the mean tree. Beyond it, walking is quicker."""


class Sweep(NamedTuple):
    """Values become packs of 15 bits: a number's rank among cuts, or a bit for each of 15 categories."""

    column: Ints
    """By pack, as are the next two."""
    first_code: Ints
    """The category of the lowest bit; or for a number, -1 if missing ranks lowest, and -2 if highest."""
    cut_starts: Ints
    cuts: Floats
    pack: Ints
    """By step, as is the next."""
    steps: NDArray[np.int16]
    """``(mask, bound, old, new)``: rows at the old place move to the new if ``pack & mask > bound``."""
    step_starts: Ints
    """By tree, as is the next."""
    leaf_starts: Ints
    leaves: Floats
    """By place."""


def plan_sweep(routes: Routes, split: Ints, code: Ints) -> Sweep | None:
    """None where the trees are too large to gain by it. Each `split` lists the category `code` beside it."""
    is_number, column = routes.n_codes[routes.column] == 0, routes.column.astype(np.int64)
    order, old, new, leaf_starts, leaves = _places(routes, is_number)
    numbers = np.flatnonzero(is_number)
    first_code = np.concatenate([-1 - routes.slot_right[routes.offset[numbers]], code - code % _BITS])
    split, width = np.concatenate([numbers, split]), routes.n_codes.max(initial=0) + 2
    packs, pack = np.unique(column[split] * width + first_code + 2, return_inverse=True)

    thresholds, rank = np.unique(routes.threshold[numbers], return_inverse=True)
    spread = max(len(thresholds), 1)
    cuts, rank = np.unique(pack[: len(numbers)] * spread + rank, return_inverse=True)
    cut_starts = np.searchsorted(cuts, np.arange(len(packs) + 1) * spread)
    bound = np.concatenate([rank - cut_starts[pack[: len(numbers)]], np.zeros_like(code)])

    # The categories that share a pack are tested in one step.
    _, first, step = np.unique(order[split] * len(packs) + pack, return_index=True, return_inverse=True)
    mask, split = np.zeros(len(first), np.int64), split[first]
    np.bitwise_or.at(mask, step, np.concatenate([np.full(len(numbers), _ALL), 1 << code % _BITS]))
    steps = np.column_stack([mask, bound[first], old[split], new[split]])
    if len(steps) > _MOST_STEPS * len(routes.roots) or steps[:, 1:].max(initial=0) >= _ALL:
        return None
    step_starts = np.searchsorted(order[split], leaf_starts - np.arange(len(leaf_starts)))
    per_pack = packs // width, packs % width - 2, cut_starts, thresholds[cuts % spread]
    return Sweep(*per_pack, pack[first], steps.astype(np.int16), step_starts, leaf_starts, leaves)


def _places(routes: Routes, is_number: Flags) -> tuple[Ints, Ints, Ints, Ints, Floats]:
    """Each split's turn, and the places that it moves rows from and to; and each tree's leaves by place."""
    left, right = routes.children.reshape(-1, 2).T
    stays, moves = np.where(is_number, left, right), np.where(is_number, right, left)
    tree, depth, old, order = np.zeros((4, len(left)), np.int64)
    levels = [(routes.roots, np.arange(len(routes.roots)))]
    while len(splits := levels[-1][0][levels[-1][0] >= 0]):
        tree[splits], depth[splits] = levels[-1][1][levels[-1][0] >= 0], len(levels)
        levels.append((np.concatenate([stays[splits], moves[splits]]), np.tile(tree[splits], 2)))
    order[np.lexsort((depth, tree))] = np.arange(len(order))
    leaf_starts = np.concatenate([[0], np.cumsum(np.bincount(tree, minlength=len(routes.roots)) + 1)])
    new = order - (leaf_starts[tree] - tree) + 1
    leaves, places = np.zeros(leaf_starts[-1]), np.zeros(len(routes.roots), np.int64)
    for nodes, trees in levels:
        ends, splits = nodes < 0, nodes[nodes >= 0]
        leaves[leaf_starts[trees[ends]] + places[ends]] = routes.leaves[~nodes[ends]]
        old[splits] = places[~ends]
        places = np.concatenate([old[splits], new[splits]])
    return order, old, new, leaf_starts, leaves


@kernel
def _encode(values: Floats, first_code: int, cuts: Floats, packs: NDArray[np.int16]) -> None:
    if first_code >= 0:
        for row in range(len(values)):
            bit = values[row] - first_code
            packs[row] = 1 << int(bit) if 0 <= bit < _BITS else 0
        return
    # A binary search with no branch: all rows take each halving together.
    for row in range(len(values)):
        packs[row] = 0
    left = len(cuts)
    while left:
        half = (left + 1) // 2
        for row in range(len(values)):
            packs[row] += half * (values[row] > cuts[np.uint64(packs[row] + half - 1)])
        left -= half
    if first_code == -2:
        for row in range(len(values)):
            packs[row] = packs[row] if values[row] == values[row] else _ALL


@kernel
def sweep_leaves(sweep: Sweep, columns: Floats, scores: Floats) -> None:
    """`columns` is columns by rows, and `scores` outputs by rows."""
    packs, place = np.empty((len(sweep.column), _BLOCK), np.int16), np.empty(_BLOCK, np.int16)
    for first in range(0, columns.shape[1], _BLOCK):
        count = min(_BLOCK, columns.shape[1] - first)
        for at in range(len(packs)):
            cuts = sweep.cuts[sweep.cut_starts[at] : sweep.cut_starts[at + 1]]
            _encode(columns[sweep.column[at]][first : first + count], sweep.first_code[at], cuts, packs[at])
        for tree in range(len(sweep.step_starts) - 1):
            for row in range(count):
                place[row] = 0
            for step in range(sweep.step_starts[tree], sweep.step_starts[tree + 1]):
                pack, mask, bound = sweep.pack[step], sweep.steps[step, 0], sweep.steps[step, 1]
                old, new = sweep.steps[step, 2], sweep.steps[step, 3]
                for row in range(count):
                    moves = (place[row] == old) & (np.int16(packs[pack, row] & mask) > bound)
                    place[row] = max(place[row], np.int16(new * moves))
            leaves = sweep.leaves[sweep.leaf_starts[tree] :]
            summed = scores[tree % len(scores)][first : first + count]
            for row in range(count):
                summed[row] += leaves[np.uint16(place[row])]

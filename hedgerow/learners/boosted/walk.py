"""Compiled walks from the roots to the leaves. Each row is summed in tree order, whatever its batch."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hedgerow.learners.compiled import inlined, kernel
from hedgerow.learners.interface import Flags, Floats, Ints

_BLOCK = 256


class Routes(NamedTuple):
    """The splits, laid out so that a step needs no branch, which the processor could not predict.

    A value goes right if it is above the split's threshold, or if its slot at the split says so.
    """

    roots: Ints
    column: NDArray[np.uint32]
    threshold: Floats
    offset: NDArray[np.uint64]
    """Where each split's slots start in `slot_right`."""
    slot_right: Flags
    children: NDArray[np.int32]
    """Left and right in turn."""
    n_codes: Ints
    """By column: one more than the highest category code that a split lists, or 0 for a number."""
    expected: Floats
    leaves: Floats


@kernel
def _slots(n_codes: Ints, values: Floats) -> NDArray[np.uint32]:
    slots = np.zeros((len(values), len(n_codes)), dtype=np.uint32)
    for row in range(len(values)):
        for column in range(len(n_codes)):
            value = values[row, column]
            if n_codes[column] == 0:
                slots[row, column] = not math.isnan(value)
            elif 0 <= value < n_codes[column]:
                slots[row, column] = int(value) + 1
    return slots


@inlined
def _child(routes: Routes, split: int, values: Floats, slots: NDArray[np.uint32], row: int) -> int:
    # Unsigned, so that numba adds no test for negative indices.
    at = np.uint64(split)
    column = routes.column[at]
    right = (values[row, column] > routes.threshold[at]) | routes.slot_right[
        routes.offset[at] + slots[row, column]
    ]
    return routes.children[at + at + np.uint64(right)]  # type: ignore[no-any-return]


@kernel
def add_leaves(routes: Routes, values: Floats, scores: Floats) -> None:
    """A block of rows goes down each tree level by level, so that their steps overlap in the processor."""
    node = np.empty(_BLOCK, dtype=np.int32)
    walking = np.empty(_BLOCK, dtype=np.uint32)
    for first in range(0, len(values), _BLOCK):
        block = values[first : first + _BLOCK]
        slots = _slots(routes.n_codes, block)
        for tree, root in enumerate(routes.roots):
            for row in range(len(block)):
                node[row], walking[row] = root, row
            count = len(block) if root >= 0 else 0
            while count:
                still = 0
                for turn in range(count):
                    row = walking[turn]
                    child = _child(routes, node[row], block, slots, row)
                    node[row], walking[np.uint64(still)] = child, row
                    still += child >= 0
                count = still
            output = tree % scores.shape[1]
            for row in range(len(block)):
                scores[first + row, output] += routes.leaves[~node[row]]


@kernel
def add_contributions(routes: Routes, values: Floats, output: Ints, n_outputs: int, moved: Floats) -> None:
    for first in range(0, len(values), _BLOCK):
        block = values[first : first + _BLOCK]
        slots = _slots(routes.n_codes, block)
        for turn in range(0, len(routes.roots), n_outputs):
            for row in range(len(block)):
                node = routes.roots[turn + output[first + row]]
                while node >= 0:
                    child = _child(routes, node, block, slots, row)
                    after = routes.expected[child] if child >= 0 else routes.leaves[~child]
                    moved[first + row, routes.column[node]] += after - routes.expected[node]
                    node = child


def apply_link(link: str, scores: Floats) -> Floats:
    if link == "logit":
        scores = np.column_stack([np.zeros(len(scores)), scores])
    if link != "identity":
        _exponentiate(scores, link != "log")
    return scores


@kernel
def _exponentiate(scores: Floats, to_chances: bool) -> None:
    """One value at a time: a vectorised exponential may round a row differently in another batch."""
    for row in scores:
        shift = row.max() if to_chances else 0.0
        for output in range(len(row)):
            row[output] = math.exp(row[output] - shift)
        if to_chances:
            row /= row.sum()

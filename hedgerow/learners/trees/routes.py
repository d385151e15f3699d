"""Sending rows down branches. Growing and predicting share the one rule here."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hedgerow.learners.compiled import inlined, kernel
from hedgerow.learners.interface import Floats, Ints

Rows = NDArray[np.uint32]


class Routes(NamedTuple):
    """Each node's split. Branches count from 0 within their node."""

    branches: Ints
    """How many; 0 for a leaf, whose other fields mean nothing."""
    column: Ints
    threshold: Floats
    """A number at most this takes branch 0, a larger one branch 1. NaN where the column holds categories."""
    missing: Ints
    """The branch of NaN."""
    other: Ints
    """The branch of a category that `table` does not list."""
    start: Ints
    size: Ints
    """The node's stretch of `table`."""
    table: NDArray[np.int8]
    """A branch for each category code, or -1."""

    def take(self, nodes: Ints) -> "Routes":
        return Routes._make([*(field[nodes] for field in self[:-1]), self.table])


def by_column(values: Floats) -> Floats:
    """Columns by rows, always of one array type, so that each kernel compiles once."""
    columns = np.asfortranarray(values, dtype=np.float64).T
    columns.flags.writeable = False
    return columns


@inlined
def _rule(routes: Routes, node: int) -> tuple[float, int, int, int, int]:
    """Plain numbers, since handing all the arrays to `_branch` costs more than its work."""
    start, size = routes.start[node], routes.size[node]
    return routes.threshold[node], routes.missing[node], routes.other[node], start, size


@inlined
def _branch(value: float, rule: tuple[float, int, int, int, int], table: NDArray[np.int8]) -> int:
    threshold, missing, other, start, size = rule
    branch = int(value > threshold)
    if value != value:
        branch = missing
    elif threshold != threshold:
        listed = table[start + int(value)] if 0 <= value < size else -1
        branch = listed if listed >= 0 else other
    return branch


@kernel
def descend(columns: Floats, routes: Routes, first_child: Ints, reached: Ints) -> None:
    """Moves each row from its node in `reached` to its leaf."""
    # A block of rows takes one step at a time, so that their waits for memory overlap.
    for block in range(0, len(reached), 256):
        moving = True
        while moving:
            moving = False
            for row in range(block, min(block + 256, len(reached))):
                node = reached[row]
                if routes.branches[node]:
                    value = columns[routes.column[node], row]
                    reached[row] = first_child[node] + _branch(value, _rule(routes, node), routes.table)
                    moving = True


@kernel
def divide(
    columns: Floats, routes: Routes, rows: Rows, starts: Ints, stops: Ints, divided: Rows, ends: Ints
) -> None:
    """Copies each split's stretch of `rows` to `divided`, branch by branch; `ends` starts as zeros.

    Rows keep their order, so a node's sums do not depend on which other trees grow beside it.
    """
    child = filled = 0
    for split in range(len(starts)):
        values, rule, table = columns[routes.column[split]], _rule(routes, split), routes.table
        for i in range(starts[split], stops[split]):
            ends[child + _branch(values[rows[i]], rule, table)] += 1
        for branch in range(child, child + routes.branches[split]):
            ends[branch], filled = filled, filled + ends[branch]
        for i in range(starts[split], stops[split]):
            branch = child + _branch(values[rows[i]], rule, table)
            divided[ends[branch]] = rows[i]
            ends[branch] += 1
        child += routes.branches[split]

"""One round of backfitting: each column's curve in turn moves towards what the others leave unexplained.

A curve is penalised by its `stiffness` times the squares of its steps from bin to bin, or of its categories'
effects. That is a normal prior, and the stiffness moves towards the value that makes the rows likeliest
(MacKay's update). So a noisy column flattens, and one with real spikes keeps them.
"""

from typing import NamedTuple

import numpy as np

from hedgerow.learners.interface import Flags, Floats, Ints
from hedgerow.learners.trees.bins import Codes
from hedgerow.learners.trees.routes import kernel

_LOOSEST, _STIFFEST = 1e-2, 1e3
"""The bounds on a stiffness: in the curvature of a typical row, and in that of all the rows."""
_LOOSE_SLOT_ROWS = 5.0
"""Missing values and unseen categories are drawn towards no effect with the weight of this many rows."""


class Layout(NamedTuple):
    """Each column's slots are its bins or categories, then missing values, then unseen categories."""

    codes: Codes
    sizes: Ints
    starts: Ints
    is_category: Flags
    monotone: Ints


@kernel
def _smooth(curvature: Floats, pull: Floats, stiffness: float, curve: Floats) -> float:
    """Solves the tridiagonal system into `curve`, and gives its degrees of freedom."""
    size = len(curve)
    # What the bins before each one, and those after it, add to its curvature.
    before, carried = np.zeros(size), pull.copy()
    for i in range(1, size):
        held = curvature[i - 1] + before[i - 1]
        passed = stiffness / (stiffness + held)
        before[i] = held * passed
        carried[i] += carried[i - 1] * passed
    after, freedom = 0.0, 0.0
    for i in range(size - 1, -1, -1):
        held = curvature[i] + before[i]
        if i == size - 1:
            curve[i] = carried[i] / held
        else:
            curve[i] = (carried[i] + stiffness * curve[i + 1]) / (held + stiffness)
        freedom += curvature[i] / (held + after)
        after = (curvature[i] + after) * stiffness / (stiffness + curvature[i] + after)
    return freedom


@kernel
def _rise(curve: Floats, weight: Floats, direction: int) -> None:
    """Pools neighbours until the curve keeps to its direction."""
    means, weights, ends = np.empty(len(curve)), np.empty(len(curve)), np.empty(len(curve), np.int64)
    last = -1
    for i in range(len(curve)):
        last += 1
        means[last], weights[last], ends[last] = curve[i], weight[i], i
        while last and direction * (means[last] - means[last - 1]) < 0:
            last -= 1
            weights[last] += weights[last + 1]
            means[last] += (means[last + 1] - means[last]) * weights[last + 1] / weights[last]
            ends[last] = i
    pool = 0
    for i in range(len(curve)):
        pool += i > ends[pool]
        curve[i] = means[pool]


@kernel
def sweep(
    layout: Layout,
    slope: Floats,
    bend: Floats,
    effects: Floats,
    stiffness: Floats,
    scores: Floats,
    rate: float,
    noise: float,
) -> None:
    """`slope` and `bend` are each row's first and second derivative. Changes all the arrays but `bend`."""
    whole = bend.sum()
    for column in range(len(layout.sizes)):
        codes, size, start = layout.codes[column], layout.sizes[column], layout.starts[column]
        own = effects[start : start + size + 2]
        curvature, pull, wanted = np.zeros(size + 2), np.zeros(size + 2), np.zeros(size + 2)
        for row in range(len(codes)):
            curvature[codes[row]] += bend[row]
            pull[codes[row]] -= slope[row]
        total = 0.0
        for slot in range(size + 2):
            pull[slot] += curvature[slot] * own[slot]
            total += pull[slot]
        for slot in range(size + 2):
            pull[slot] -= curvature[slot] * total / whole
            wanted[slot] = pull[slot] / (curvature[slot] + _LOOSE_SLOT_ROWS * whole / len(codes))
        freedom, squares = 0.0, 0.0
        if layout.is_category[column]:
            for slot in range(size):
                wanted[slot] = pull[slot] / (curvature[slot] + stiffness[column])
                freedom += (
                    curvature[slot] * (1 - curvature[slot] / whole) / (curvature[slot] + stiffness[column])
                )
                squares += wanted[slot] ** 2
        elif size:
            freedom = _smooth(curvature[:size], pull[:size], stiffness[column], wanted[:size]) - 1
            if layout.monotone[column]:
                _rise(wanted[:size], curvature[:size], layout.monotone[column])
            for slot in range(1, size):
                squares += (wanted[slot] - wanted[slot - 1]) ** 2
        likeliest = noise * max(freedom, 1e-9) / max(squares, 1e-100)
        stiffness[column] = min(max(likeliest, _LOOSEST * whole / len(codes)), _STIFFEST * whole)
        for slot in range(size + 2):
            wanted[slot] = rate * (wanted[slot] - own[slot])
            own[slot] += wanted[slot]
        for row in range(len(codes)):
            scores[row] += wanted[codes[row]]
            slope[row] += wanted[codes[row]] * bend[row]

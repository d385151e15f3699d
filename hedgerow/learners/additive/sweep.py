"""One round of backfitting: each column's curve in turn moves towards what the others leave unexplained.

A curve is penalised by its `stiffness` times the squares of its steps from bin to bin, or of its categories'
effects. That is a normal prior, and the stiffness moves towards the value that makes the rows likeliest
(MacKay's update). So a noisy column flattens, and one with real spikes keeps them.
"""

from typing import NamedTuple

import numpy as np

from hedgerow.learners.compiled import kernel
from hedgerow.learners.interface import Flags, Floats, Ints
from hedgerow.learners.trees.bins import Codes

_LOOSEST = 1e-2
"""The least stiffness, in the curvature of a typical row."""
_USUAL, _USUAL_FREEDOM = 0.03, 2.0
"""A stiffness leans towards this share of all the rows' curvature, as so many degrees of freedom would.
Without that, a weak column of a small table would flatten for good."""
_SLOPE_ROWS = 20.0
"""A slope is drawn towards 0 with the weight of this many rows."""
_LOOSE_SLOT_ROWS = 5.0
"""Missing values and unseen categories are drawn towards no effect with the weight of this many rows."""


class Layout(NamedTuple):
    """Each column's slots are its bins or categories, then missing values, then unseen categories."""

    codes: Codes
    sizes: Ints
    starts: Ints
    is_category: Flags
    monotone: Ints
    trend: Floats
    """By slot: a number's standardised value, along which its curve may slope at little cost."""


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
def _sloped(
    curvature: Floats, pull: Floats, stiffness: float, trend: Floats, hold: float, curve: Floats
) -> tuple[float, float]:
    """A slope along `trend` plus a smooth part, into `curve`. Gives that part's freedom and squared steps."""
    freedom = _smooth(curvature, pull, stiffness, curve) - 1
    mimic = np.empty(len(curve))
    _smooth(curvature, curvature * trend, stiffness, mimic)
    rest = trend - mimic
    firmness = (rest * curvature * trend).sum() + hold
    slope = (rest * pull).sum() / firmness
    freedom -= (rest * curvature * mimic).sum() / firmness
    squares = 0.0
    for i in range(1, len(curve)):
        squares += (curve[i] - curve[i - 1] - slope * (mimic[i] - mimic[i - 1])) ** 2
    curve += slope * rest
    return freedom, squares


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
    smoothing: float,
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
        freedom, squares, stiff = 0.0, 0.0, stiffness[column] * smoothing
        usual = _USUAL * whole
        if layout.is_category[column]:
            for slot in range(size):
                wanted[slot] = pull[slot] / (curvature[slot] + stiff)
                freedom += curvature[slot] * (1 - curvature[slot] / whole) / (curvature[slot] + stiff)
                squares += wanted[slot] ** 2
        elif size:
            trend, hold = layout.trend[start : start + size], _SLOPE_ROWS * smoothing * whole / len(codes)
            freedom, squares = _sloped(curvature[:size], pull[:size], stiff, trend, hold, wanted[:size])
            usual *= size
            if layout.monotone[column]:
                _rise(wanted[:size], curvature[:size], layout.monotone[column])
        likeliest = (max(freedom, 0) + _USUAL_FREEDOM) / (squares / noise + _USUAL_FREEDOM / usual)
        stiffness[column] = max(likeliest, _LOOSEST * whole / len(codes))
        for slot in range(size + 2):
            wanted[slot] = rate * (wanted[slot] - own[slot])
            own[slot] += wanted[slot]
        for row in range(len(codes)):
            scores[row] += wanted[codes[row]]
            slope[row] += wanted[codes[row]] * bend[row]

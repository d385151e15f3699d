"""Whether the very newest outcomes look broken, before the last fit leans on them.

Each sign is held against the table's own past, so that quiet nights, seasons and growth do not show it.
"""

import numpy as np
import pandas as pd

from hedgerow.learners.interface import Floats
from hedgerow.schemas.problem import Problem

_FEWEST_ROWS, _FEWEST_BLOCKS, _CHANCE, _LEAST_FACTOR = 10, 8, 1e-6, 4


def broken_outcomes(rows: pd.DataFrame, problem: Problem, newest: int) -> str | None:
    """What is wrong with up to the `newest` last rows, if anything."""
    outcomes = rows.sort_values([problem.time or "_row", "_row"])[problem.target]
    if alike := _alike(pd.factorize(outcomes)[0]):
        return f'"{problem.target}" holds one value in all of the newest {alike:,} rows'
    if not problem.classes and _has_new_unit(outcomes.to_numpy(np.float64), newest):
        return f'"{problem.target}" seems to be in another unit in the newest rows'
    return None


def _alike(codes: np.ndarray) -> int:
    """The length of the closing run of one value, if it is over twice as long as any before it.

    >>> _alike(np.array([0, 1, 2] * 20 + [0] * 19)), _alike(np.array(([0] * 19 + [1, 2] * 20) * 2 + [0] * 19))
    (19, 0)
    """
    *earlier, last = np.diff([0, *(np.flatnonzero(np.diff(codes)) + 1), len(codes)])
    if not earlier or last < max(_FEWEST_ROWS, 2 * max(earlier) + 1):
        return 0
    return int(last) if np.mean(codes[:-last] == codes[-1]) ** last < _CHANCE else 0


def _has_new_unit(values: Floats, newest: int) -> bool:
    """Each block's usual size is set against the last but one's, since the change may fall within a block."""
    sizes = np.log(np.abs(values[values != 0]))
    for length in (newest >> halving for halving in range(12)):
        if length >= _FEWEST_ROWS and len(sizes) // length >= _FEWEST_BLOCKS:
            usual = np.median(sizes[len(sizes) % length :].reshape(-1, length), axis=1)
            jumps = np.abs(usual[2:] - usual[:-2])
            if jumps[-1] > max(np.log(_LEAST_FACTOR), 2 * jumps[:-2].max()):
                return True
    return False

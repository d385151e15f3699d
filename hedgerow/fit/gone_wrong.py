"""Signs that a last fit has gone wrong: broken newest outcomes, or scores far from the tested model's."""

import numpy as np
import pandas as pd

from hedgerow.learners.interface import Floats
from hedgerow.model.examples import targets
from hedgerow.review.feed import CHANCE
from hedgerow.review.symptoms import LEAST_FACTOR
from hedgerow.schemas.problem import Problem
from hedgerow.text import spell_number

_FEWEST_ROWS, _FEWEST_BLOCKS = 10, 8
_MOST_MOVED = 2.0
"""In standard deviations of the fitted rows' target."""
_MOST_MOVED_CHANCE, _LEAST_AGREEMENT, _LEAST_SPREAD = 0.3, 0.25, 0.05


def broken_outcomes(rows: pd.DataFrame, problem: Problem, newest: int) -> str | None:
    """What is wrong with up to the `newest` last rows, if anything.

    Each sign is held against the table's own past, so that quiet nights, seasons and growth do not show it.
    """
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
    return int(last) if np.mean(codes[:-last] == codes[-1]) ** last < CHANCE else 0


def _has_new_unit(values: Floats, newest: int) -> bool:
    """Each block's usual size is set against the last but one's, since the change may fall within a block."""
    sizes = np.log(np.abs(values[values != 0]))
    for length in (newest >> halving for halving in range(12)):
        if length >= _FEWEST_ROWS and len(sizes) // length >= _FEWEST_BLOCKS:
            usual = np.median(sizes[len(sizes) % length :].reshape(-1, length), axis=1)
            jumps = np.abs(usual[2:] - usual[:-2])
            # A holiday can be as sharp a fall, but only to about a level that the table has known.
            beyond = max(usual[:-2].min() - usual[-1], usual[-1] - usual[:-2].max())
            least = np.log(LEAST_FACTOR if beyond > np.log(LEAST_FACTOR) / 2 else LEAST_FACTOR**2)
            if jumps[-1] > max(least, 2 * jumps[:-2].max()):
                return True
    return False


def departure(now: Floats, was: Floats, fitted: pd.DataFrame, problem: Problem) -> str | None:
    """How the last fit's scores lie too far from those of the model that was `fitted` and tested, if so."""
    if not np.isfinite(now).all():
        return "some of its predictions are not finite"
    if not problem.classes:
        moved, usual = float(np.sqrt(np.mean((now - was) ** 2))), float(targets(fitted, problem).std())
        if moved > _MOST_MOVED * usual:
            return (
                f"its predictions lie {spell_number(moved)} from the tested model's, "
                f"where the target's standard deviation was {spell_number(usual)}"
            )
        return None
    if (moved := float(np.abs(now - was).sum(axis=1).mean() / 2)) > _MOST_MOVED_CHANCE:
        return f"its probabilities lie {moved:.2f} from the tested model's, on average"
    now, was = now - now.mean(axis=0), was - was.mean(axis=0)
    least = _LEAST_AGREEMENT * np.linalg.norm(now) * np.linalg.norm(was)
    if was.std() > _LEAST_SPREAD and np.sum(now * was) < least:
        return "it ranks the same rows in quite another order than the tested model"
    return None

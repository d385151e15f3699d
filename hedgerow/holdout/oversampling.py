"""Tells the rows that oversampling made from the real ones, by the trace that `split.oversampled` names."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from hedgerow.errors import InputError
from hedgerow.holdout.hashing import row_digests
from hedgerow.learners.interface import Flags, Floats
from hedgerow.schemas.spec import Oversampled
from hedgerow.tables.names import resolve
from hedgerow.text import did_you_mean

MOST_DECIMALS = 7
_FEWEST_COLUMNS = 3
_MOST_COLUMNS = 8
_NEIGHBOURS = 24
_AT_ONCE = 2_000
_MOST_PASSES = 8


def made_up(rows: pd.DataFrame, target: str, columns: Sequence[str], how: Oversampled) -> Flags:
    """`columns` are those in which a repeat agrees. Of equal rows, the first is taken to be real."""
    labels = rows[target].astype("str").str.casefold()
    made = np.zeros(len(rows), dtype=bool)
    for label in how.classes:
        inside = np.flatnonzero(labels == label.casefold())
        if not len(inside):
            hint = did_you_mean(label, map(str, rows[target].dropna().unique()))
            raise InputError(f'split.oversampled names "{label}", which is no class of "{target}". {hint}')
        own = rows.iloc[inside]
        made[inside] = pd.Series(row_digests(own, columns)).duplicated()
        if how.trace == "decimals":
            made[inside] |= _has_more_decimals(own, how.decimals)
        elif how.trace == "lines":
            left = inside[~made[inside]]
            numbers = rows[list(columns)].iloc[left].select_dtypes("float").to_numpy(np.float64)
            made[left] = between_others(numbers)
    return made


def is_off_grid(values: Floats, decimals: int) -> Flags:
    with np.errstate(invalid="ignore", over="ignore"):
        return np.asarray(np.abs(values * 10**decimals - np.round(values * 10**decimals)) > 1e-4)


def _has_more_decimals(rows: pd.DataFrame, decimals: Mapping[str, int]) -> Flags:
    found = np.zeros(len(rows), dtype=bool)
    for name, count in decimals.items():
        values = rows[resolve(name, rows.columns, "split.oversampled.decimals", "the table")]
        found |= is_off_grid(pd.to_numeric(values, errors="coerce").to_numpy(np.float64), count)
    return found


def between_others(values: Floats) -> Flags:
    """The rows that lie on a straight line between two others, as exactly as their rounding allows.

    Only the ends of such lines are real. Each pass thins the rows out, so that the next sees further.
    """
    made = np.zeros(len(values), dtype=bool)
    table = pd.DataFrame(values)
    finest = table.nunique().where(table.notna().mean() > 0.5, 0).nlargest(_MOST_COLUMNS)
    values = values[:, finest.index[finest > 2]]
    if values.shape[1] < _FEWEST_COLUMNS:
        return made
    steps = np.array([_step(column) for column in values.T])
    for _ in range(_MOST_PASSES):
        left = np.flatnonzero(~made & ~np.isnan(values).any(axis=1))
        if len(left) < 3 or not (found := _on_a_line(values[left], steps)).any():
            break
        made[left[found]] = True
    return made


def _step(values: Floats) -> float:
    decimals = next((at for at in range(MOST_DECIMALS) if not is_off_grid(values, at).any()), MOST_DECIMALS)
    return 10.0**-decimals


def _on_a_line(values: Floats, steps: Floats) -> Flags:
    spread = values.std(axis=0) + 1e-300
    # The rows may have been made from neighbours by raw or by standardised distance.
    trees = [KDTree(view) for view in (values, values / spread)]
    count, found = min(_NEIGHBOURS, len(values) - 1), np.zeros(len(values), dtype=bool)
    unit = np.maximum(steps, spread / 1_000)  # A coarse column must not outweigh those that show the line.
    for start in range(0, len(values), _AT_ONCE):
        some = slice(start, start + _AT_ONCE)
        nearest = np.hstack([tree.query(tree.data[some], count + 1, eps=0.2)[1][:, 1:] for tree in trees])
        away = values[nearest] - values[some, None]
        ways = away / unit
        ways /= np.linalg.norm(ways, axis=2, keepdims=True) + 1e-300
        opposed = (ways @ ways.transpose(0, 2, 1)).reshape(len(ways), -1).argmin(axis=1)
        one, other = (away[np.arange(len(away)), side] / steps for side in np.divmod(opposed, 2 * count))
        line = one - other
        share = (one * line).sum(axis=1) / ((line**2).sum(axis=1) + 1e-300)
        fits = (np.abs(one - share[:, None] * line) <= 1.5).all(axis=1)
        # Within the rounding of an end, any row seems to be on the line.
        is_apart = np.minimum(*((np.abs(end) > 1.5).sum(axis=1) for end in (one, other))) >= 2
        is_long = (np.abs(line) > 6).sum(axis=1) >= _FEWEST_COLUMNS
        found[some] = fits & is_apart & is_long & (share > 0) & (share < 1)
    return found

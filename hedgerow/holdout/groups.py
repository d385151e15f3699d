"""Which rows `split.group` binds: those that share a column's value, several columns' values, or a run."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from hedgerow.holdout.hashing import Digests, mix, row_digests, text_digests, value_digests
from hedgerow.schemas.contract import RISING, ROW_ORDER, RUNS


def group_digests(rows: pd.DataFrame, columns: Sequence[str]) -> Digests:
    """0 for a row that is blank in all the columns, and so is bound to no other."""
    named = [name for name in columns if name not in RUNS]
    digests = mix(value_digests(rows[named[0]])) if len(columns) == 1 else row_digests(rows, named)
    if len(named) < len(columns):
        order = np.argsort(rows[ROW_ORDER].to_numpy(), kind="stable")
        goes_on = digests[order][1:] == digests[order][:-1]
        if RISING in columns:
            steps = [np.diff(pd.factorize(rows[name].iloc[order], sort=True)[0]) for name in named]
            goes_on = np.min(steps, axis=0) > 0
        starts = np.r_[True, ~goes_on][: len(rows)]
        # A run is known by its first row, so that it is the same run when rows come before or after it.
        digests[order] = mix(text_digests(rows["_key"].iloc[order[starts]].tolist()))[np.cumsum(starts) - 1]
    return np.where(rows[named].isna().all(axis=1), np.uint64(0), digests)

"""Which rows `split.group` binds: those that share a column's value, several columns' values, or a run."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from hedgerow.holdout.hashing import Digests, mix, row_digests, text_digests, value_digests
from hedgerow.learners.interface import Ints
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


def linked_families(*links: Digests) -> Ints:
    """A number for each row, shared by those that any chain of equal digests joins. 0 links nothing."""
    size, edges = len(links[0]), []
    for digests in links:
        members = np.flatnonzero(digests)
        codes = pd.factorize(digests[members])[0]
        leader = np.empty(len(members), dtype=np.int64)
        leader[codes] = members
        edges.append(np.stack([members, leader[codes]]))
    ends = np.concatenate(edges, axis=1)
    graph = coo_array((np.ones(ends.shape[1], dtype=bool), tuple(ends)), shape=(size, size))
    return np.asarray(connected_components(graph, directed=False)[1], np.int64)

"""What rows knew of one partition of the events, as totals that add up with those of the other partitions.

The work grows with the logarithm of a key's rows. A sum adds whole parts and billionths apart. Both are whole
numbers, so it is the same to the bit in any order, in any partitions, and in the SQL export.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from itertools import groupby
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from hedgerow.features.known import microseconds
from hedgerow.features.timeline import Timeline
from hedgerow.learners.interface import Floats, Ints
from hedgerow.schemas.contract import RelatedContract
from hedgerow.schemas.fields import window_length

BILLION = 1e9
_EXACT = 2.0**53


class Total(NamedTuple):
    column: str
    kind: Literal["count", "filled", "wholes", "billionths", "min", "max", "is", "last", "latest", "value"]
    window: str = "all"
    category: str = ""


COUNT, LAST = Total("", "count"), Total("", "last")
"""`LAST` is the moment at which the latest event became known."""


def totals_in(
    events: pd.DataFrame, table: RelatedContract, asked: pd.DataFrame, wanted: Sequence[Total]
) -> tuple[Ints, dict[Total, Any]]:
    """The index of those `asked` that knew any of the events, and their totals."""
    lookup = _Lookup(Timeline(events, table), asked)
    found = {}
    for _, own in groupby(sorted(wanted), lambda total: total.column):
        lookup.forget()  # One column's working arrays at a time.
        found |= {total: lookup.total(total) for total in own}
    return lookup.places, found


def opening(cutoff: pd.Series, window: str) -> Ints:
    length = window_length(window)
    assert length is not None
    return microseconds(cutoff - length)


def spelling_order(name: str) -> tuple[str, str]:
    return name.lower(), name


def over_ranges(combine: np.ufunc, values: Floats, starts: Ints, ends: Ints) -> Floats:
    """Each `values[start:end]` combined, by a segment tree that is climbed a level at a time.

    >>> over_ranges(np.fmax, np.array([3.0, 1, 4, 1, 5]), np.array([0, 1, 2]), np.array([2, 5, 2])).tolist()
    [3.0, 5.0, nan]
    """
    nothing = np.nan if combine.identity is None else float(combine.identity)
    found = np.full(len(starts), nothing)
    at = np.flatnonzero(starts < ends)
    starts, ends, gathered = starts[at], ends[at], found[at]
    while len(at):
        combine(gathered, np.where(starts & 1, values[starts], nothing), out=gathered)
        combine(gathered, np.where(ends & 1, values[ends - 1], nothing), out=gathered)
        starts, ends, values = (starts + 1) >> 1, ends >> 1, combine(values[:-1:2], values[1::2])
        if not (going := starts < ends).all():
            found[at] = gathered
            at, starts, ends, gathered = at[going], starts[going], ends[going], gathered[going]
    return found


class _Lookup:
    def __init__(self, timeline: Timeline, asked: pd.DataFrame) -> None:
        keys = timeline.find(asked["_key"].to_numpy())
        starts, ends = timeline.start(keys), timeline.reach(keys, microseconds(asked["cutoff"]))
        knew = ends > starts
        self.places: Ints = asked.index.to_numpy()[knew]
        self._timeline, self._keys, self._cutoff = timeline, keys[knew], asked["cutoff"][knew]
        self._starts, self._ends = {"all": starts[knew]}, ends[knew]
        self._kept: dict[Hashable, Any] = {}

    def forget(self) -> None:
        self._kept.clear()

    def total(self, total: Total) -> Any:
        starts, ends, timeline = self._from(total.window), self._ends, self._timeline
        match total.kind:
            case "count":
                return ends - starts
            case "last":
                return timeline.known[ends - 1]
            case "value":
                return timeline.rows[total.column].iloc[timeline.order[ends - 1]]
        values = self._once("values", lambda: timeline.column(total.column))
        match total.kind:
            case "filled":
                return self._added("filled", lambda: ~np.isnan(values), starts)
            case "is":
                names = timeline.rows[total.column].cat.categories.str.lower()
                is_it = np.flatnonzero(names == total.category)
                return self._added(("is", total.category), lambda: np.isin(values, is_it), starts)
            case "min" | "max":
                return over_ranges(np.fmin if total.kind == "min" else np.fmax, values, starts, ends)
            case "latest" if timeline.rows[total.column].dtype == "category":
                return self._latest_category(timeline.rows[total.column].cat.categories, values)
            case "latest":
                return over_ranges(np.fmax, values, self._latest, ends)
        wholes = self._once("wholes", lambda: np.floor(np.nan_to_num(values) + 0.5))
        if total.kind == "billionths":
            return self._added(
                "billionths", lambda: np.floor((np.nan_to_num(values) - wholes) * BILLION + 0.5), starts
            )
        if self._once("small", lambda: np.abs(wholes).sum() < _EXACT):
            return self._added("running", lambda: wholes, starts)
        # A running total would let one huge value blur every later window.
        return over_ranges(np.add, wholes, starts, ends)

    def _latest_category(self, categories: pd.Index, codes: Floats) -> np.ndarray:
        names = sorted(categories.tolist(), key=spelling_order)
        ranks = np.append(pd.Index(names, dtype="str").get_indexer(categories), np.nan)
        ranks = ranks[np.nan_to_num(codes, nan=-1).astype(np.int64)]
        latest = np.nan_to_num(over_ranges(np.fmax, ranks, self._latest, self._ends), nan=-1)
        return np.array([*names, None], object)[latest.astype(np.int64)]

    @cached_property
    def _latest(self) -> Ints:
        """Where the rows at the latest known moment begin. Among such ties the greatest value counts."""
        return self._timeline.reach(self._keys, self._timeline.known[self._ends - 1])

    def _added(self, key: Hashable, whole_numbers: Callable[[], Any], starts: Ints) -> Ints:
        def running() -> Ints:
            totals = np.zeros(len(self._timeline.order) + 1, np.int64)
            np.cumsum(whole_numbers(), dtype=np.int64, out=totals[1:])
            return totals

        totals: Ints = self._once(key, running)
        return totals[self._ends] - totals[starts]

    def _from(self, window: str) -> Ints:
        if window not in self._starts:
            self._starts[window] = self._timeline.reach(self._keys, opening(self._cutoff, window))
        return self._starts[window]

    def _once(self, key: Hashable, make: Callable[[], Any]) -> Any:
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]

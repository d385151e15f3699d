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
) -> tuple[Ints, list[Any]]:
    """The index of those `asked` that knew any of the events, and their totals."""
    lookup = _Lookup(Timeline(events, table), asked)
    found: dict[Total, Any] = {}
    for _, group in groupby(sorted(wanted), lambda total: total.column):
        lookup.begin(own := list(group))
        found |= {total: lookup.total(total) for total in own}
    return lookup.places, [found[total] for total in wanted]


def opening(cutoff: pd.Series, window: str) -> Ints:
    length = window_length(window)
    assert length is not None
    return microseconds(cutoff - length)


def spelling_order(name: str) -> tuple[str, str]:
    return name.lower(), name


def extremes(pick: np.ufunc, values: Floats, starts: Ints, ends: Ints) -> Floats:
    """The least or greatest of each `values[start:end]`, from the two runs of a power of two that cover it.

    >>> extremes(np.fmax, np.array([3.0, 1, 4, 1, 5]), np.array([0, 1, 2]), np.array([2, 5, 2])).tolist()
    [3.0, 5.0, nan]
    """
    found, levels = np.full(len(starts), np.nan), np.frexp(ends - starts)[1].astype(np.int8)
    in_order, counts = np.argsort(levels, kind="stable"), np.bincount(levels, minlength=1)
    runs, spare = values.copy(), np.empty_like(values)
    for level, at in enumerate(np.split(in_order, counts.cumsum()[:-1])[1:]):
        length = 1 << level
        if half := length >> 1:
            runs, spare = pick(runs[:-half], runs[half:], out=spare[: len(runs) - half]), runs
        found[at] = pick(runs[starts[at]], runs[ends[at] - length])
    return found


def sums(values: Floats, starts: Ints, ends: Ints) -> Floats:
    """Of each `values[start:end]` alone, by a segment tree that is climbed a level at a time.

    >>> sums(np.array([1e30, 1, 4, 1, 5]), np.array([0, 1, 2]), np.array([2, 5, 2])).tolist()
    [1e+30, 11.0, 0.0]
    """
    found, at = np.zeros(len(starts)), np.arange(len(starts))
    while (going := starts < ends).any():
        at, starts, ends = at[going], starts[going], ends[going]
        found[at] += np.where(starts & 1, values[starts], 0)
        found[at] += np.where(ends & 1, values[ends - 1], 0)
        starts, ends, values = (starts + 1) >> 1, ends >> 1, values[:-1:2] + values[1::2]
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
        self._totals: Sequence[Total] = ()

    def begin(self, totals: Sequence[Total]) -> None:
        """On those of one column, whose working arrays take the place of the last one's."""
        self._kept, self._totals = {}, totals

    def total(self, total: Total) -> Any:
        starts, ends, timeline = self._from(total.window), self._ends, self._timeline
        match total.kind:
            case "count":
                return ends - starts
            case "last":
                return timeline.known[ends - 1]
            case "value":
                return timeline.rows[total.column].iloc[timeline.order[ends - 1]]
            case "is":
                names = timeline.rows[total.column].cat.categories.str.lower()
                is_it, codes = np.append(names == total.category, False), self._codes(total.column)
                return self._added(("is", total.category), lambda: is_it[codes], starts)
            case "latest" if timeline.rows[total.column].dtype == "category":
                return self._latest_category(total.column)
        values = self._once("values", lambda: timeline.column(total.column))
        match total.kind:
            case "filled":
                return self._added("filled", lambda: ~np.isnan(values), starts)
            case "min" | "max":
                return self._once(total.kind, lambda: self._extremes(total.kind, values))[total.window]
            case "latest":
                return extremes(np.fmax, values, self._latest, ends)
        wholes = self._once("wholes", lambda: np.floor(np.nan_to_num(values) + 0.5))
        if total.kind == "billionths":
            return self._added(
                "billionths", lambda: np.floor((np.nan_to_num(values) - wholes) * BILLION + 0.5), starts
            )
        if self._once("small", lambda: np.abs(wholes).sum() < _EXACT):
            return self._added("running", lambda: wholes, starts)
        # A running total would let one huge value blur every later window.
        return sums(wholes, starts, ends)

    def _extremes(self, kind: str, values: Floats) -> dict[str, Floats]:
        """Of all windows at once, since most of the work is over the events."""
        windows = [total.window for total in self._totals if total.kind == kind]
        starts, ends = np.concatenate(list(map(self._from, windows))), np.tile(self._ends, len(windows))
        found = extremes(np.fmin if kind == "min" else np.fmax, values, starts, ends)
        return dict(zip(windows, np.split(found, len(windows)), strict=True))

    def _codes(self, column: str) -> Any:
        timeline = self._timeline
        return self._once("codes", lambda: timeline.rows[column].cat.codes.to_numpy()[timeline.order])

    def _latest_category(self, column: str) -> np.ndarray:
        categories = self._timeline.rows[column].cat.categories
        names = sorted(categories.tolist(), key=spelling_order)
        ranks = np.append(pd.Index(names, dtype="str").get_indexer(categories), np.nan)[self._codes(column)]
        latest = np.nan_to_num(extremes(np.fmax, ranks, self._latest, self._ends), nan=-1)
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

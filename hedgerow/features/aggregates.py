"""Computes related features. The work grows with the logarithm of a key's rows, however many it has.

A sum adds whole parts and billionths apart. Both are whole numbers, so it is the same to the bit in any
order, on any number of cores, and in the SQL export.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from hedgerow.features.known import DAY, microseconds
from hedgerow.features.timeline import Timeline
from hedgerow.learners.interface import Flags, Floats, Ints
from hedgerow.limits import LARGEST_NUMBER
from hedgerow.schemas.contract import Aggregate
from hedgerow.schemas.fields import window_length

BILLION = 1e9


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


class Lookup:
    """What some rows of the main table knew of one related table."""

    def __init__(self, timeline: Timeline, rows: pd.DataFrame) -> None:
        self.timeline, keys = timeline, timeline.find(rows)
        as_of, cutoff = timeline.moments(rows)
        # Searches and sums are several times quicker in the timeline's own order.
        order = np.lexsort((microseconds(cutoff), keys))
        self._back = np.argsort(order)
        self._keys, self._as_of, self._cutoff = keys[order], microseconds(as_of)[order], cutoff.iloc[order]
        self.ends = timeline.reach(self._keys, microseconds(self._cutoff))
        self._starts = {"all": timeline.start(self._keys)}
        self._kept: dict[Hashable, Floats] = {}

    @property
    def matched(self) -> Flags:
        return np.asarray((self.ends > self._starts["all"])[self._back])

    def seen(self) -> Ints:
        """The positions in the timeline of all that any of these rows knew."""
        size = len(self.timeline.order) + 1
        edges = np.bincount(self._starts["all"], minlength=size) - np.bincount(self.ends, minlength=size)
        return np.flatnonzero(edges.cumsum() > 0)

    def features(self, wanted: Mapping[str, Aggregate]) -> dict[str, Any]:
        return dict(self._features(wanted))

    def _features(self, wanted: Mapping[str, Aggregate]) -> Iterator[tuple[str, Any]]:
        def column_of(name: str) -> str:
            return wanted[name].column or ""

        for _, names in groupby(sorted(wanted, key=column_of), column_of):
            self._kept.clear()  # One column's working arrays at a time.
            for name in names:
                yield name, self._feature(wanted[name])
        self._kept.clear()

    def _feature(self, one: Aggregate) -> Any:
        column = one.column or ""
        if one.statistic == "value":
            places = np.where(self.ends > self._starts["all"], self.ends - 1, -1)
            places = np.append(self.timeline.order, -1)[places][self._back]
            return self.timeline.rows[column].array.take(places, allow_fill=True)
        if one.statistic == "latest" and self.timeline.table.columns[column].type == "category":
            names = pd.Index(sorted(self.timeline.rows[column].cat.categories, key=str.lower), dtype="str")
            ranks = names.get_indexer(self.timeline.rows[column].cat.categories)
            codes = np.nan_to_num(self._values(column), nan=-1).astype(np.int64)
            latest = over_ranges(np.fmax, np.append(ranks, np.nan)[codes], self._latest, self.ends)
            return pd.Categorical.from_codes(
                np.nan_to_num(latest, nan=-1).astype(np.int64)[self._back], names
            )
        with np.errstate(invalid="ignore", divide="ignore"):
            values = self._number(one, column)
        return np.where(np.abs(values) <= LARGEST_NUMBER, values + 0.0, np.nan)[self._back]

    def _number(self, one: Aggregate, column: str) -> Floats:
        starts = self._from(one.window)
        count = (self.ends - starts).astype(np.float64)
        match one.statistic:
            case "count":
                return count
            case "sum":
                return self._sum(column, one.window)
            case "mean":
                return self._mean(column, one.window)
            case "mean_vs_usual":
                return self._mean(column, one.window) - self._mean(column, "all")
            case "min" | "max":
                return over_ranges(
                    np.fmin if one.statistic == "min" else np.fmax, self._values(column), starts, self.ends
                )
            case "latest":
                return over_ranges(np.fmax, self._values(column), self._latest, self.ends)
            case "share":
                names = self.timeline.rows[column].cat.categories.str.lower()
                is_it = np.isin(self._values(column), np.flatnonzero(names == (one.category or "").lower()))
                return self._totals(_running(is_it), starts) / count
            case "count_vs_usual":
                length = (microseconds(self._cutoff) - self._opening(one.window)).astype(np.float64)
                usual = (self.ends - self._starts["all"]) * length
                return np.asarray(count * np.maximum(self._since(np.fmin), length) / usual)
        return self._since(np.fmin if one.statistic == "days_since_first" else np.fmax) / DAY

    @cached_property
    def _latest(self) -> Ints:
        """Where the rows at the latest known moment begin. Among such ties the greatest value counts."""
        last = np.append(self.timeline.known, 0)[self.ends - 1]
        return np.where(self.ends > self._starts["all"], self.timeline.reach(self._keys, last), self.ends)

    def _since(self, pick: np.ufunc) -> Floats:
        times = self._values(self.timeline.table.time or "")
        return self._once(
            pick, lambda: self._as_of - over_ranges(pick, times, self._starts["all"], self.ends)
        )

    def _mean(self, column: str, window: str) -> Floats:
        filled = self._once("filled", lambda: _running(~np.isnan(self._values(column))))
        return self._sum(column, window) / self._totals(filled, self._from(window))

    def _sum(self, column: str, window: str) -> Floats:
        def add() -> Floats:
            values, starts = self._values(column), self._from(window)
            wholes = self._once("wholes", lambda: np.floor(np.nan_to_num(values) + 0.5))
            parts = self._once(
                "parts", lambda: _running(np.floor((np.nan_to_num(values) - wholes) * BILLION + 0.5))
            )
            # A running total of the whole parts would let one huge value blur every later window.
            total = over_ranges(np.add, wholes, starts, self.ends)
            return (total * BILLION + self._totals(parts, starts)) / BILLION

        return self._once(("sum", window), add)

    def _totals(self, running: Any, starts: Ints) -> Floats:
        return np.asarray(running[self.ends] - running[starts], dtype=np.float64)

    def _values(self, column: str) -> Floats:
        return self._once("values", lambda: self.timeline.column(column))

    def _opening(self, window: str) -> Ints:
        length = window_length(window)
        assert length is not None
        return microseconds(self._cutoff - length)

    def _from(self, window: str) -> Ints:
        if window not in self._starts:
            self._starts[window] = self.timeline.reach(self._keys, self._opening(window))
        return self._starts[window]

    def _once(self, key: Hashable, make: Callable[[], Any]) -> Floats:
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]


def _running(values: Any) -> Ints:
    totals = np.zeros(len(values) + 1, np.int64)
    np.cumsum(values, dtype=np.int64, out=totals[1:])
    return totals

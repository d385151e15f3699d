"""Panels: the same places, people or things, with one row each in period after period. No label is read."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hedgerow.holdout.clocks import Clock, find_clocks
from hedgerow.holdout.hashing import row_digests
from hedgerow.learners.interface import Ints
from hedgerow.tables.key_names import is_place
from hedgerow.text import name_pieces

_MOST_CLOCKS = 3
_FEWEST_KEYS = 5
_FILLED, _NEARLY_FULL = 0.5, 0.9
_DOUBLED = 0.02
_NEXT_PERIOD = 0.8
_RISING_SHARE = 0.4
_ONWARD = {"year", "yr", "wave"}
"""Unlike months or days, these never come round again within one series."""


@dataclass(frozen=True)
class Panel:
    key: tuple[str, ...]
    codes: Ints
    """Each row's key as a number."""
    clock: Clock

    @property
    def comes_again(self) -> bool:
        """Places and segments do, so their future is a matter of time. People may be new ones."""
        return len(self.key) > 1 or is_place(self.key[0]) or self.codes.max() < _FEWEST_KEYS - 1


def find_panel(rows: pd.DataFrame) -> Panel | None:
    """Most pairs of a key and a period have a row, and hardly any has two. Chance would double a fifth."""
    for clock, periods in _periods(rows):
        most_keys = math.ceil(len(rows) / _FILLED / (periods.max() + 1))
        # The first rows spare most columns of a long table a full count.
        names = [
            str(name)
            for name, values in rows.head(2 * most_keys).items()
            if values.dtype.kind != "M" and name != clock.name and values.nunique() <= most_keys
        ]
        segments = tuple(name for name in names if rows[name].dtype.name in ("category", "boolean"))
        single = [(name,) for name in sorted(names, key=lambda name: not is_place(name))]
        for key in (*single, segments) if len(segments) > 1 else single:
            codes, keys = pd.factorize(row_digests(rows, key))
            cells = len(keys) * (periods.max() + 1)
            # With few keys, a table of one row a period would be filled enough.
            filled = _FILLED if len(keys) >= _FEWEST_KEYS else _NEARLY_FULL
            if len(keys) < 2 or not filled * cells <= len(rows) <= cells / (1 - _DOUBLED):
                continue
            if pd.Series(periods * len(keys) + codes).duplicated().mean() <= _DOUBLED:
                return Panel(key, codes, clock)
    return None


def rising_runs(rows: pd.DataFrame, order: Ints) -> tuple[str, Ints] | None:
    """In a panel that has lost its key, the period goes up by one from row to row, and then starts again.

    Gives that column, and each row's run.
    """
    for clock, periods in _periods(rows):
        steps = np.diff(periods[order])
        rises = steps[steps > 0]
        is_onward = clock.is_date or _ONWARD.intersection(name_pieces(clock.name))
        if is_onward and len(rises) >= _RISING_SHARE * len(steps) and np.mean(rises == 1) >= _NEXT_PERIOD:
            runs = np.empty(len(rows), dtype=np.int64)
            runs[order] = np.cumsum(np.r_[False, steps <= 0])
            return clock.name, runs
    return None


def _periods(rows: pd.DataFrame) -> Iterator[tuple[Clock, Ints]]:
    """However many years they span: nobody is born in each of them."""
    for clock in find_clocks(rows, most_years=math.inf)[:_MOST_CLOCKS]:
        if clock.can_split and clock.is_complete:
            yield clock, pd.factorize(clock.moments, sort=True, use_na_sentinel=False)[0]

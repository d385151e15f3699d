"""The marks of a broken feed in one column: changes too abrupt and too large for a population to make."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from hedgerow.learners.interface import Flags, Floats
from hedgerow.schemas.data_spec import ColumnType
from hedgerow.text import percent

LEAST_FACTOR = 4
"""Weeks for months is the smallest change of unit that leaves a skewed column within its old range."""
LEAST_VALUES = 5
_QUARTILES = [0.25, 0.5, 0.75]


class Symptom(NamedTuple):
    kind: Literal["blank", "scaled", "out of range", "stuck", "recoded"]
    words: str
    """What follows the column's name. They quote no cell, since it may be a test row's."""
    chance: float
    """How often rows like the usual ones would show it."""
    size: float = 1.0
    """For `scaled`, the factor or its inverse, whichever is larger."""


@dataclass(frozen=True)
class Values:
    """One column of some rows."""

    column: pd.Series
    type: ColumnType

    @cached_property
    def filled(self) -> pd.Series:
        return self.column.dropna()

    @cached_property
    def numbers(self) -> Floats:
        return np.asarray(self.filled.to_numpy(np.float64))

    @cached_property
    def counts(self) -> Counter[object]:
        """Categories count as one whatever their case."""
        values = self.filled.tolist()
        return Counter(map(str.casefold, values) if self.type == "category" else values)

    @cached_property
    def bulk(self) -> tuple[float, float]:
        low, high = np.quantile(self.numbers, [0.005, 0.995])
        return float(low), float(high)


def symptoms(usual: Values, found: Values) -> Iterator[Symptom]:
    """The plainest first."""
    yield from _blank(usual, found)
    if min(len(usual.filled), len(found.filled)) < LEAST_VALUES or usual.type in ("date", "text"):
        return
    yield from _stuck(usual, found)
    if usual.type == "category":
        yield from _recoded(usual, found)
    if usual.type == "number":
        yield from _scaled(usual.numbers, found.numbers)
        yield from _out_of_range(usual, found)


def _chance(count: int, rows: int, usual_count: int, usual_rows: int) -> float:
    """Of this count or more. Two more of each kind among the usual rows keep a few from looking certain."""
    return float(bdtrc(count - 1, rows, (usual_count + 2) / (usual_rows + 4))) if count else 1.0


def _blank(usual: Values, found: Values) -> Iterator[Symptom]:
    before, now = (len(side.filled) / max(len(side.column), 1) for side in (usual, found))
    if before - now >= 0.5 or now < before / 10:
        blanks = [len(side.column) - len(side.filled) for side in (found, usual)]
        chance = _chance(blanks[0], len(found.column), blanks[1], len(usual.column))
        yield Symptom("blank", f"is blank in {percent(1 - now)} of them, from {percent(1 - before)}", chance)


def _stuck(usual: Values, found: Values) -> Iterator[Symptom]:
    ((commonest, now),) = found.counts.most_common(1)
    before = usual.counts[commonest]
    others_now, others_before = 1 - now / len(found.filled), 1 - before / len(usual.filled)
    if others_before >= 0.1 and others_now <= others_before / 20:
        words = f"holds one value in {percent(1 - others_now)} of them, from {percent(1 - others_before)}"
        yield Symptom("stuck", words, _chance(now, len(found.filled), before, len(usual.filled)))


def _recoded(usual: Values, found: Values) -> Iterator[Symptom]:
    unknown = sum(count for value, count in found.counts.items() if value not in usual.counts)
    # Good and Turing: values seen once tell how often a new one is to be expected.
    singles = sum(count == 1 for count in usual.counts.values())
    if (share := unknown / len(found.filled)) >= 0.6 and singles <= len(usual.filled) / 10:
        words = f"holds categories never seen before in {percent(share)} of them"
        yield Symptom("recoded", words, _chance(unknown, len(found.filled), singles, len(usual.filled)))


def _scaled(usual: Floats, found: Floats) -> Iterator[Symptom]:
    before, now = usual[usual != 0], found[found != 0]
    if min(len(before), len(now)) < LEAST_VALUES:
        return
    if 0.05 < np.mean(before < 0) < 0.95:  # Around zero a shift would pass for a factor, so take the spread.
        before, now = before - np.median(before), now - np.median(now)
    before, now = np.abs(before), np.abs(now)
    old, new = np.quantile(before, _QUARTILES), np.quantile(now, _QUARTILES)
    if not (old.all() and new.all()):
        return
    factor = float(new[1] / old[1])
    ratios = new / old if factor > 1 else old / new
    # New rows may be the small end of the usual ones, as in an age of account. A new unit goes below it.
    if (
        ratios[1] < LEAST_FACTOR
        or ratios.min() < LEAST_FACTOR / 2
        or (factor < 1 and now.min() >= before.min())
    ):
        return
    beyond = [int(np.sum(side > old[1] if factor > 1 else side < old[1])) for side in (now, before)]
    words = (
        f"is about {float(f'{ratios[1]:.2g}'):,g} times {'larger' if factor > 1 else 'smaller'} than before"
    )
    yield Symptom("scaled", words, _chance(beyond[0], len(now), beyond[1], len(before)), float(ratios[1]))


def _out_of_range(usual: Values, found: Values) -> Iterator[Symptom]:
    """Most values well beyond the usual ones, or a tenth far beyond: if normal, 4 and 8 deviations."""
    low, high = usual.bulk

    def beyond(values: Floats, widths: float) -> Flags:
        margin = widths * (high - low)
        return (values < low - margin) | (values > high + margin) | ((values > 0) & (values < low / 10))

    for widths, least in ((0.25, 0.5), (1, 0.1)):
        count = int(beyond(found.numbers, widths).sum())
        if (share := count / len(found.numbers)) >= least:
            chance = _chance(
                count, len(found.numbers), int(beyond(usual.numbers, widths).sum()), len(usual.numbers)
            )
            yield Symptom(
                "out of range", f"lies far outside its usual range in {percent(share)} of them", chance
            )

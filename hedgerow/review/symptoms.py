"""The marks of a broken feed in one column: changes too abrupt and too large for a population to make."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, Self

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


class _Sizes(NamedTuple):
    values: Floats
    quartiles: Floats

    @classmethod
    def of(cls, numbers: Floats, is_centred: bool) -> Self:
        sizes = np.abs(numbers - np.median(numbers) if is_centred else numbers)
        return cls(sizes, np.quantile(sizes, _QUARTILES))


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
    def counts(self) -> pd.Series:
        """Categories count as one whatever their case."""
        counts = self.filled.value_counts(sort=False)
        if self.type != "category":
            return counts
        counts = counts[counts > 0]
        return counts.groupby(np.array([value.casefold() for value in counts.index], dtype=object)).sum()

    @cached_property
    def bulk(self) -> tuple[float, float]:
        low, high = np.quantile(self.numbers, [0.005, 0.995])
        return float(low), float(high)

    @cached_property
    def not_zero(self) -> Floats:
        return np.asarray(self.numbers[self.numbers != 0])

    @cached_property
    def is_around_zero(self) -> bool:
        """There a shift would pass for a factor, so sizes are measured from the median."""
        return bool(0.05 < np.mean(self.not_zero < 0) < 0.95)

    @cached_property
    def sizes(self) -> _Sizes:
        return _Sizes.of(self.not_zero, self.is_around_zero)


def symptoms(usual: Values, found: Values, is_tail: bool = False) -> Iterator[Symptom]:
    """The plainest first. The tail of a sorted delivery may well hold one value, or only new ones."""
    yield from _blank(usual, found)
    if min(len(usual.filled), len(found.filled)) < LEAST_VALUES or usual.type in ("date", "text"):
        return
    if not is_tail:
        yield from _stuck(usual, found)
    if usual.type == "category" and not is_tail:
        yield from _recoded(usual, found)
    if usual.type == "number":
        yield from _scaled(usual, found)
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
    now, before = int(found.counts.max()), int(usual.counts.get(found.counts.idxmax(), 0))
    others_now, others_before = 1 - now / len(found.filled), 1 - before / len(usual.filled)
    if others_before >= 0.1 and others_now <= others_before / 20:
        words = f"holds one value in {percent(1 - others_now)} of them, from {percent(1 - others_before)}"
        yield Symptom("stuck", words, _chance(now, len(found.filled), before, len(usual.filled)))


def _recoded(usual: Values, found: Values) -> Iterator[Symptom]:
    unknown = int(found.counts[~found.counts.index.isin(usual.counts.index)].sum())
    # Good and Turing: values seen once tell how often a new one is to be expected.
    singles = int((usual.counts == 1).sum())
    if (share := unknown / len(found.filled)) >= 0.6 and singles <= len(usual.filled) / 10:
        words = f"holds categories never seen before in {percent(share)} of them"
        yield Symptom("recoded", words, _chance(unknown, len(found.filled), singles, len(usual.filled)))


def _scaled(usual: Values, found: Values) -> Iterator[Symptom]:
    if min(len(usual.not_zero), len(found.not_zero)) < LEAST_VALUES:
        return
    (before, old), (now, new) = usual.sizes, _Sizes.of(found.not_zero, usual.is_around_zero)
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

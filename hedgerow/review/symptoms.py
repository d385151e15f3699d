"""How one column of some rows differs from its usual values, in the ways that a broken export does."""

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
_MEASURED = 20
"""A column with fewer distinct values may be a year or a tariff, which can take a new value any day."""


class Symptom(NamedTuple):
    kind: Literal["blank", "scaled", "out of range", "stuck", "recoded"]
    phrase: str
    """What follows the column's name. They quote no cell, since it may be a test row's."""
    chance: float
    """How often rows like the usual ones would show it."""
    size: float = 1.0
    """For `scaled`, the factor or its inverse, whichever is larger."""
    is_clear: bool = False
    """Whether not even a chosen part of the usual rows, such as the largest customers, would show it."""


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

    @property
    def is_measured(self) -> bool:
        return self.type == "number" and len(self.counts) >= _MEASURED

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


def chance_of(count: int, rows: int, usual_count: int, usual_rows: int) -> float:
    """Of this count or more. Two more of each kind among the usual rows keep a few from looking certain."""
    return float(bdtrc(count - 1, rows, (usual_count + 2) / (usual_rows + 4))) if count else 1.0


def _blank(usual: Values, found: Values) -> Iterator[Symptom]:
    before, now = (len(side.filled) / max(len(side.column), 1) for side in (usual, found))
    if before - now >= 0.5 or now < before / 10:
        blanks = [len(side.column) - len(side.filled) for side in (found, usual)]
        chance = chance_of(blanks[0], len(found.column), blanks[1], len(usual.column))
        phrase = f"is blank in {percent(1 - now)} of them, from {percent(1 - before)}"
        yield Symptom("blank", phrase, chance, is_clear=before >= 0.8)


def _stuck(usual: Values, found: Values) -> Iterator[Symptom]:
    now, before = int(found.counts.max()), int(usual.counts.get(found.counts.idxmax(), 0))
    others_now, others_before = 1 - now / len(found.filled), 1 - before / len(usual.filled)
    if others_before >= 0.1 and others_now <= others_before / 20:
        phrase = f"holds one value in {percent(1 - others_now)} of them, from {percent(1 - others_before)}"
        chance = chance_of(now, len(found.filled), before, len(usual.filled))
        is_filler = usual.is_measured and found.counts.idxmax() in (0, -1) and others_before > 0.95
        yield Symptom("stuck", phrase, chance, is_clear=is_filler)


def _recoded(usual: Values, found: Values) -> Iterator[Symptom]:
    unknown = int(found.counts[~found.counts.index.isin(usual.counts.index)].sum())
    # Good and Turing: values seen once tell how often a new one is to be expected.
    singles = int((usual.counts == 1).sum())
    if (share := unknown / len(found.filled)) >= 0.6 and singles <= len(usual.filled) / 10:
        phrase = f"holds categories never seen before in {percent(share)} of them"
        chance = chance_of(unknown, len(found.filled), singles, len(usual.filled))
        # One new value is a new branch or product.
        yield Symptom("recoded", phrase, chance, is_clear=share >= 0.9 and len(found.counts) > 1)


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
    phrase = (
        f"is about {float(f'{ratios[1]:.2g}'):,g} times {'larger' if factor > 1 else 'smaller'} than before"
    )
    unheard_of = np.mean(now > before.max() if factor > 1 else now < before.min())
    is_clear = bool(unheard_of >= 0.2 or ratios[1] >= 50) and len(found.counts) > 1
    chance = chance_of(beyond[0], len(now), beyond[1], len(before))
    yield Symptom("scaled", phrase, chance, float(ratios[1]), is_clear)


def _out_of_range(usual: Values, found: Values) -> Iterator[Symptom]:
    """Most values well beyond the usual ones, or a tenth far beyond: if normal, 4 and 8 deviations."""
    low, high = usual.bulk

    def beyond(values: Floats, widths: float) -> Flags:
        margin = widths * (high - low)
        return (values < low - margin) | (values > high + margin) | ((values > 0) & (values < low / 10))

    for widths, least in ((0.25, 0.5), (1, 0.1)):
        count = int(beyond(found.numbers, widths).sum())
        if (share := count / len(found.numbers)) >= least:
            chance = chance_of(
                count, len(found.numbers), int(beyond(usual.numbers, widths).sum()), len(usual.numbers)
            )
            outside = (found.numbers < usual.numbers.min()) | (found.numbers > usual.numbers.max())
            is_clear = widths == 1 and usual.is_measured and bool(outside.mean() >= least)
            phrase = f"lies far outside its usual range in {percent(share)} of them"
            yield Symptom("out of range", phrase, chance, is_clear=is_clear)

"""Whether newly arrived rows look like a broken feed: changes too abrupt and too large for a population.

It reads inputs alone, and tells only what it found.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from hedgerow.holdout.memory import positions
from hedgerow.learners.interface import Flags, Floats, Ints
from hedgerow.schemas.data_spec import ColumnType
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.problem import Input
from hedgerow.text import counted, percent

LEAST_FACTOR = 4
"""Weeks for months is the smallest change of unit that leaves a skewed column within its old range."""
LEAST_VALUES = 5
_QUARTILES = [0.25, 0.5, 0.75]


MOST_ROWS = 20_000
"""A sample of this size settles any change that counts as a break."""
CHANCE = 1e-6
"""Low, since every column of every delivery is tried, every week."""
LATEST_ROWS = 2_000
_LATEST_VALUES = 100
_SWING = 8
"""A column that moves with time, such as a temperature, has to change by this factor."""
_LEAST_TAIL = 50


class Symptom(NamedTuple):
    kind: Literal["blank", "scaled", "out of range", "stuck", "recoded"]
    phrase: str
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
        phrase = f"holds one value in {percent(1 - others_now)} of them, from {percent(1 - others_before)}"
        yield Symptom("stuck", phrase, _chance(now, len(found.filled), before, len(usual.filled)))


def _recoded(usual: Values, found: Values) -> Iterator[Symptom]:
    unknown = int(found.counts[~found.counts.index.isin(usual.counts.index)].sum())
    # Good and Turing: values seen once tell how often a new one is to be expected.
    singles = int((usual.counts == 1).sum())
    if (share := unknown / len(found.filled)) >= 0.6 and singles <= len(usual.filled) / 10:
        phrase = f"holds categories never seen before in {percent(share)} of them"
        yield Symptom("recoded", phrase, _chance(unknown, len(found.filled), singles, len(usual.filled)))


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
    yield Symptom("scaled", phrase, _chance(beyond[0], len(now), beyond[1], len(before)), float(ratios[1]))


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


class Break(NamedTuple):
    column: str
    rows: str
    """Which rows show it."""
    phrase: str


def spread_over(count: int, most: int = MOST_ROWS) -> Ints:
    """Evenly spaced positions, which keep the rows' order.

    >>> spread_over(10, 4).tolist(), spread_over(2, 4).tolist()
    ([0, 2, 5, 7], [0, 1])
    """
    size = min(count, most)
    return np.arange(size) * count // max(size, 1)


class UsualRows:
    """What a feed gave while it was sound. Tables come oldest first, and may have a `_group`."""

    def __init__(
        self, rows: pd.DataFrame, inputs: Sequence[Input], latest: pd.DataFrame | None = None
    ) -> None:
        """A change that the `latest` rows already show has been accepted, or came gradually."""
        latest = rows.tail(LATEST_ROWS) if latest is None else latest
        rows = rows.iloc[spread_over(len(rows))]
        self._columns = [_UsualColumn(column, rows, latest) for column in inputs if column.name in rows]

    @property
    def moving(self) -> list[str]:
        """The columns that change with the rows' order, such as a month or a counter."""
        return [column.name for column in self._columns if column.moves_on]

    def breaks(self, rows: pd.DataFrame, which: str, total: int = 0, in_part: bool = True) -> Iterator[Break]:
        """At most one a column: in all of `rows`, or else from some point on.

        `which` names the rows, and `total` counts them if these are a sample.
        """
        sample = rows.iloc[spread_over(len(rows))]
        tails = [size for halving in range(1, 9) if (size := len(sample) >> halving) >= _LEAST_TAIL]
        for column in self._columns:
            if column.name not in sample:
                continue
            values = sample[[column.name, *(["_group"] if "_group" in sample else [])]]
            if whole := next(column.symptoms(values), None):
                yield Break(column.name, which, whole.phrase)
                continue
            for size in tails if in_part else ():
                if part := next(column.symptoms(values.tail(size), is_tail=True), None):
                    count = size * (total or len(rows)) // len(sample)
                    yield Break(column.name, f"the last {count:,} of {which}", part.phrase)
                    break


class _UsualColumn:
    def __init__(self, column: Input, rows: pd.DataFrame, latest: pd.DataFrame) -> None:
        self.name, self._type = column.name, column.type
        self._is_of_the_group = _is_of_the_group(rows, column.name)
        # A column that is mostly zero needs more rows to show its unit.
        telling = np.flatnonzero(latest[column.name].ne(0).fillna(True))[-_LATEST_VALUES:]
        start = telling[0] if len(telling) == _LATEST_VALUES else 0
        self._usual, self._latest = self._values(rows), self._values(latest.iloc[start:])
        self.moves_on = _moves_on(self._usual)

    def symptoms(self, rows: pd.DataFrame, is_tail: bool = False) -> Iterator[Symptom]:
        found = self._values(rows)
        shown = [symptom for symptom in symptoms(self._usual, found, is_tail) if symptom.chance < CHANCE]
        sudden = {one.kind: one for one in symptoms(self._latest, found, is_tail)} if shown else {}
        if not self.moves_on:
            return (symptom for symptom in shown if symptom.kind in sudden)
        has_left = any(symptom.kind == "out of range" for symptom in shown)
        is_blank = any(symptom.kind == "blank" for symptom in shown)
        return (
            symptom
            for symptom in sudden.values()
            if (is_blank and symptom.kind == "blank") or (has_left and symptom.size >= _SWING)
        )

    def _values(self, rows: pd.DataFrame) -> Values:
        # One odd customer is one odd value, however many rows.
        if self._is_of_the_group and "_group" in rows:
            return Values(rows[self.name][~rows["_group"].duplicated().to_numpy()], self._type)
        return Values(rows[self.name], self._type)


def _is_of_the_group(rows: pd.DataFrame, name: str) -> bool:
    if "_group" not in rows or (groups := rows["_group"].nunique()) == len(rows):
        return False
    pairs = pd.factorize(rows["_group"])[0] * (len(rows) + 1) + pd.factorize(rows[name])[0]
    return len(pd.unique(pairs)) - groups < (len(rows) - groups) / 4


def _moves_on(values: Values) -> bool:
    """Whether nearby rows resemble each other, as in a month or a counter: new rows then differ by nature."""
    lag = max(5, len(values.filled) // 500)
    if len(values.filled) < 4 * lag or values.type in ("date", "text") or len(values.counts) < 2:
        return False
    if values.type == "number":
        ranks = values.filled.rank().to_numpy(np.float64)
        return bool(np.mean((ranks[lag:] - ranks[:-lag]) ** 2) < 0.3 * 2 * ranks.var())
    codes = pd.factorize(values.filled)[0]
    by_chance = 1 - np.sum((np.bincount(codes) / len(codes)) ** 2)
    return bool(np.mean(codes[lag:] != codes[:-lag]) < 0.3 * by_chance)


def broken_feed(breaks: Iterable[Break], advice: str) -> Iterator[Finding]:
    """One finding for them all, if there are any."""
    first: dict[str, Break] = {}
    for one in breaks:
        first.setdefault(one.column, one)
    if first:
        told = [f'In {one.rows}, "{one.column}" {one.phrase}.' for one in first.values()]
        more = [f"So it is with {counted(len(told) - 3, 'more column')}."] if told[3:] else []
        message = " ".join(["The feed looks broken.", *told[:3], *more, advice])
        yield Finding(kind="broken_feed", severity="warning", columns=tuple(first), message=message)


def placed(rows: pd.DataFrame, assignments: pd.DataFrame, moment: str | None) -> pd.DataFrame:
    """A run's rows, oldest first, with `_part`, `_group` and `_delivery`: the run that first saw each."""
    known = assignments.iloc[positions(rows["_key"], assignments["_key"])]
    rows = rows.assign(
        _part=known["part"].array, _group=known["group"].array, _delivery=known["first_run"].array
    )
    return rows.sort_values(["_delivery", *([moment] if moment else []), "_row"])


def breaks_since(champion: pd.DataFrame, today: pd.DataFrame, inputs: Sequence[Input]) -> Iterator[Break]:
    """Of two `placed` tables. Each delivery is tried alone, so that sound ones do not dilute a bad one."""
    fitted = champion[champion["_part"].isin(["train", "validation"])]
    last = champion[champion["_delivery"] == champion["_delivery"].iloc[-1]]
    usual = UsualRows(fitted, inputs, champion.tail(int(np.clip(len(last), 20, LATEST_ROWS))))
    arrived = today[positions(today["_key"], champion["_key"]) < 0]
    for run, delivery in arrived.groupby("_delivery"):
        yield from usual.breaks(delivery, f"the {counted(len(delivery), 'row')} that run {run} first saw")

    # An export can also break for the rows that it already had.
    found = positions(fitted["_key"], today["_key"])
    before, again = fitted[found >= 0], today.iloc[found[found >= 0]]
    if len(before):
        same_rows = UsualRows(before, inputs, latest=before.iloc[spread_over(len(before), LATEST_ROWS)])
        yield from same_rows.breaks(again, "the rows that the champion was fitted on", in_part=False)

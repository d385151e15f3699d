"""Whether newly arrived rows look like a broken feed: changes too abrupt and too large for a population.

It reads inputs alone, and tells only what it found.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from hedgerow.holdout.memory import positions
from hedgerow.learners.interface import Ints
from hedgerow.review.symptoms import Symptom, Values, symptoms
from hedgerow.schemas.contract import Form
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.problem import Input
from hedgerow.tables.typing.forms import other_currencies
from hedgerow.text import counted, quoted_list

MOST_ROWS = 20_000
"""A sample of this size settles any change that counts as a break."""
CHANCE = 1e-6
"""Low, since every column of every delivery is tried, every week."""
LATEST_ROWS = 2_000
_LATEST_VALUES = 100
_SWING = 8
"""A column that moves with time, such as a temperature, has to change by this factor."""
_LEAST_TAIL = 50


class Break(NamedTuple):
    column: str
    rows: str
    """Which rows show it."""
    phrase: str
    is_clear: bool = False
    """Whether it is reason enough to refuse a batch that is to be scored."""
    is_stuck: bool = False


def tails_of(count: int) -> list[int]:
    """The lengths of the endings in which a break that began part of the way through is sought."""
    return [size for halving in range(1, 9) if (size := count >> halving) >= _LEAST_TAIL]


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
        for column in self._columns:
            if column.name not in sample:
                continue
            values = sample[[column.name, *(["_group"] if "_group" in sample else [])]]
            if whole := list(column.symptoms(values)):
                yield _told(column.name, which, whole)
                continue
            for size in tails_of(len(sample)) if in_part else ():
                if part := list(column.symptoms(values.tail(size), is_tail=True)):
                    count = size * (total or len(rows)) // len(sample)
                    yield _told(column.name, f"the last {count:,} of {which}", part)
                    break


def _told(column: str, rows: str, shown: Sequence[Symptom]) -> Break:
    plainest = shown[0]
    return Break(column, rows, plainest.phrase, any(one.is_clear for one in shown), plainest.kind == "stuck")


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


def in_other_currencies(
    before: Mapping[str, Form], now: Mapping[str, Form], names: Iterable[str], prefix: str = ""
) -> Iterator[Break]:
    """Dollars for euros are too close in size for the values to show it."""
    for name in (name for name in names if name in before and name in now):
        if new := other_currencies(now[name].marks, before[name]):
            phrase = f"has amounts in {quoted_list(new)}, which the champion's rows had not"
            yield Break(prefix + name, "this run's rows", phrase, is_clear=True)


def broken_feed(breaks: Iterable[Break], advice: str) -> Iterator[Finding]:
    """One finding for them all, if there are any."""
    first: dict[str, Break] = {}
    for one in sorted(breaks, key=lambda one: not one.is_clear):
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

"""A related table's rows in order of key and time, so that what a row knew is one stretch of them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hedgerow.features.known import known_at, microseconds
from hedgerow.learners.interface import Ints
from hedgerow.schemas.contract import ColumnContract, Contract, RelatedContract
from hedgerow.text import counted

THOUSANDS = ",. '\xa0\u202f"
"""What a spreadsheet puts between the digits of a key that it takes for a number."""
MOST_GROUPS = 6
_GROUPED = "[1-9][0-9]{{0,2}}(?:{})".format(
    "|".join(f"(?:[{mark}][0-9]{{3}}){{1,{MOST_GROUPS}}}" for mark in THOUSANDS)
)


def distinct_keys(
    rows: pd.DataFrame, names: Sequence[str], ours: Sequence[ColumnContract]
) -> tuple[Ints, pd.Index]:
    """Each row's position among the keys, or -1 if any part of its key is missing.

    Categories match whatever their case, as they do everywhere. 2,100 is 2100, but 007 and 7 are two keys.
    """
    codes, keys = np.zeros(len(rows), np.int64), None
    for name, column in zip(names, ours, strict=True):
        own, values = pd.factorize(rows[name])
        spelled = pd.Index(np.asarray(values)).astype("str")
        if column.type == "date":
            spelled = pd.Index(microseconds(pd.Series(values))).astype("str")
        elif column.type in ("category", "text") and (grouped := spelled.str.fullmatch(_GROUPED)).any():
            spelled = spelled.where(~grouped, spelled.str.replace(f"[{THOUSANDS}]", "", regex=True))
        same, spelled = (spelled.str.lower() if column.type == "category" else spelled).factorize()
        own = np.append(same, -1)[own]
        if keys is None:
            codes, keys = own, pd.Index(spelled)
            continue
        is_whole = (codes >= 0) & (own >= 0)
        joint, pairs = pd.factorize(codes[is_whole] * len(spelled) + own[is_whole])
        first, second = np.divmod(pairs, max(len(spelled), 1))
        codes, keys = np.full(len(rows), -1), keys[first] + "\x1f" + pd.Index(spelled)[second]
        codes[is_whole] = joint
    assert keys is not None
    return codes, keys


class Timeline:
    """Rows without a key or a time match nothing, and are left out."""

    def __init__(self, rows: pd.DataFrame, table: RelatedContract, main: Contract) -> None:
        self.rows, self.table, self._moment = rows, table, main.moment
        self._ours = [main.columns[name] for name in table.key]
        codes, self.keys = distinct_keys(rows, list(table.key.values()), self._ours)
        usable = np.flatnonzero((codes >= 0) & (rows[table.time].notna().to_numpy() if table.time else True))
        known = (known_at(rows, table) if table.time else np.zeros(len(rows), np.int64))[usable]
        by_time = np.argsort(known)
        self._moments, usable = known[by_time], usable[by_time]
        del known, by_time
        # One number orders the rows by key and then time, so that one search finds any row's place.
        self._width = len(usable) + 1
        self._places = np.sort(codes[usable] * self._width + np.arange(len(usable)))
        self.order: Ints = usable[self._places % self._width]
        """Positions in `rows`."""

    @cached_property
    def known(self) -> Ints:
        return np.asarray(self._moments[self._places % self._width])

    def column(self, name: str) -> NDArray[Any]:
        """In this order, as floats: a category is its code, and a date its microseconds."""
        values = self.rows[name]
        if values.dtype == "category":
            return np.asarray(np.where(values.isna(), np.nan, values.cat.codes)[self.order])
        if values.dtype.kind == "M":
            return np.asarray(microseconds(values)[self.order].astype(np.float64))
        return np.asarray(values.to_numpy(np.float64, na_value=np.nan)[self.order])

    def own_keys(self, rows: pd.DataFrame) -> tuple[Ints, pd.Index]:
        return distinct_keys(rows, list(self.table.key), self._ours)

    def find(self, rows: pd.DataFrame) -> Ints:
        """The position among `keys` of each of the main table's rows, or -1."""
        codes, keys = self.own_keys(rows)
        found = np.append(self.keys.get_indexer(keys), -1)[codes]
        return np.asarray(np.where(rows[self._moment].isna(), -1, found) if self.table.time else found)

    def moments(self, rows: pd.DataFrame) -> "tuple[pd.Series[Any], pd.Series[Any]]":
        """Each row's `as_of`, and the moment before which a related row must be known to count."""
        if not self.table.time:
            return (pd.Series(np.ones(len(rows), "datetime64[us]")),) * 2
        as_of = rows[self._moment].fillna(pd.Timestamp(0))
        return as_of, as_of - self.table.known_after if self.table.known_after else as_of

    def start(self, keys: Ints) -> Ints:
        """Where each key's rows begin."""
        return np.searchsorted(self._places, keys * self._width)

    def reach(self, keys: Ints, moments: Ints) -> Ints:
        """Where each key's rows that were known strictly before a moment end."""
        return np.searchsorted(self._places, keys * self._width + np.searchsorted(self._moments, moments))


def respelled(timeline: Timeline, rows: pd.DataFrame) -> int:
    """How many rows match no key, but would if leading zeros, case and spaces did not count."""

    def plain(keys: pd.Index) -> pd.Index:
        return keys.str.lower().str.replace(" ", "").str.replace("(^|\x1f)0+", r"\1", regex=True)

    codes, keys = timeline.own_keys(rows)
    lost = timeline.keys.get_indexer(keys) < 0
    if lost.any():
        # A key of theirs that is also one of ours has an owner, and is no other's misspelling.
        lost[lost] = plain(keys[lost]).isin(plain(timeline.keys[keys.get_indexer(timeline.keys) < 0]))
    return int(np.append(lost, False)[codes].sum())


def respelling_advice(name: str, count: int) -> str:
    return (
        f'The key of {counted(count, "row")} is in "{name}" only in another spelling, as 007 is of 7, '
        "so they have no history. Spell it alike in both tables or, if it is a number, give it "
        "type: number in data.columns."
    )

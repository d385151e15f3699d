"""Types and checks a related table a piece at a time, by what was decided on its sample."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa

from hedgerow.errors import InputError
from hedgerow.features.event_ids import EVENT, copies, event_digests
from hedgerow.features.event_table import keyed
from hedgerow.features.keys import NO_KEY
from hedgerow.features.known import WRITTEN, how_written
from hedgerow.features.related_forms import Marks, without_other_currencies
from hedgerow.holdout.hashing import mix
from hedgerow.schemas.contract import ColumnContract, Contract, Form, RelatedContract
from hedgerow.tables.arrow_types import Mask, decoded, mask
from hedgerow.tables.pieces import Keep, Piece, SortedPieces, writing
from hedgerow.tables.quarantine import quarantine_of
from hedgerow.tables.reading.layout import SET_ASIDE
from hedgerow.tables.rules import failures
from hedgerow.tables.typing.categories import spelled_as
from hedgerow.tables.typing.columns import Converted
from hedgerow.tables.typing.typed_columns import Typist, sound_cells

MOST_LISTED = 100_000
"""Rows in a related table's quarantine. Any further ones are only counted."""


@dataclass(frozen=True)
class Batch:
    raw: pa.Table
    failed: dict[tuple[str, str], Mask]
    valid: Mask
    """Like `failed`, among the rows that have no fault."""
    rows: pd.DataFrame
    """The valid ones, typed."""

    def cells(self, name: str) -> pa.ChunkedArray:
        """Those of `rows`, as written."""
        cells = sound_cells(self.raw, name)
        return cells if self.valid.all() else cells.filter(self.valid)


class BatchTypist:
    def __init__(
        self,
        typist: Typist,
        used: Mapping[str, ColumnContract],
        keys: Collection[str],
        time: str | None,
        fitted: Mapping[str, Form],
    ) -> None:
        """`fitted` is how a model's numbers were written, if these rows are to be scored by one."""
        self._typist, self._used, self._keys, self._time, self._fitted = typist, used, keys, time, fitted
        self.marks: dict[str, set[str]] = {name: set() for name in used}
        """Of all the rows so far."""
        self._spellings: dict[str, list[str]] = {}

    def sample(self, converted: Mapping[str, Converted]) -> Batch:
        """It settles how categories are spelled, so it comes first."""
        batch = self._batch(self._typist.raw, converted, self._typist.form_marks)
        for name in self._categories:
            batch.rows[name] = self._typist.finished(name, batch.rows[name].array)
            self._spellings[name] = batch.rows[name].cat.categories.tolist()
        return batch

    def further(self, raw: pa.Table) -> Batch:
        converted, marks = {}, {}
        for name, column in self._used.items():
            # A key has very many categories, and sorting them would be most of the work.
            if name in self._keys and column.type == "category" and column.values is None:
                column = column.model_copy(update={"type": "text"})
            converted[name], marks[name] = self._typist.further(raw, name, column)
        batch = self._batch(raw, converted, marks)
        for name in self._categories:
            batch.rows[name] = spelled_as(pd.Categorical(batch.rows[name]), self._spellings[name])
        return batch

    @property
    def _categories(self) -> list[str]:
        return [name for name, one in self._used.items() if one.type == "category" and name not in self._keys]

    def _batch(self, raw: pa.Table, converted: Mapping[str, Converted], marks: Marks) -> Batch:
        for name, held in self.marks.items():
            held.update(marks[name])
        converted = without_other_currencies(raw, converted, marks, self._fitted)
        failed, numbers = failures(converted, self._used), sound_cells(raw, "_row").to_numpy()
        valid = ~np.any([*failed.values(), np.zeros(len(numbers), bool)], axis=0)
        kept = slice(None) if valid.all() else valid
        columns = {"_row": numbers[kept]} | {name: converted[name].values[kept] for name in self._used}
        batch = Batch(raw, failed, valid, pd.DataFrame(columns, copy=False))
        if time := self._time:
            batch.rows[WRITTEN] = how_written(
                columns[time], batch.cells(time), marks[time], self._used[time].format
            )
        return batch


@dataclass
class Failures:
    """Gathers the rows that break the contract."""

    rows: int = 0
    unlisted: int = 0
    """Of those, the ones past `MOST_LISTED` that were meant as data."""
    _raw: list[pa.Table] = field(default_factory=list)
    _failed: list[dict[tuple[str, str], Mask]] = field(default_factory=list)

    def noted(self, batch: Batch) -> Batch:
        sound = mask(batch.raw["_fault"].is_null())
        is_bad = ~sound
        is_bad[sound] = ~batch.valid
        bad, room = np.flatnonzero(is_bad), max(MOST_LISTED - self.rows, 0)
        self.rows += len(bad)
        self.unlisted += int((~batch.raw["_fault"].take(bad[room:]).to_pandas().isin(SET_ASIDE)).sum())
        is_bad[bad[room:]] = False
        self._raw.append(decoded(batch.raw.take(bad[:room])))
        self._failed.append({rule: rows[is_bad[sound]] for rule, rows in batch.failed.items()})
        return batch

    def quarantine(self) -> pd.DataFrame:
        passed = [np.zeros(raw["_fault"].null_count, bool) for raw in self._raw]
        failed = {
            rule: np.concatenate(
                [own.get(rule, none) for own, none in zip(self._failed, passed, strict=True)]
            )
            for rule in sorted(set(chain(*self._failed)))
        }
        return quarantine_of(pa.concat_tables(self._raw), failed, None)


def drafted(batches: Iterable[Batch], table: RelatedContract, main: Contract, keep: Keep) -> list[Piece]:
    """Sorted by key or, if its events have ids, so that the deliveries of one event lie together."""
    pieces = []
    for batch in batches:
        rows = keyed(batch.rows, table, main)
        if table.id:
            ids, numbers = event_digests(batch.cells(table.id)), rows["_row"].to_numpy().astype(np.uint64)
            events = np.where(ids == NO_KEY, mix(numbers), ids ^ mix(rows["_key"].to_numpy()))
            rows = rows.append_column(EVENT, pa.array(events))
        pieces.append(keep(writing(rows, EVENT if table.id else "_key")))
        del batch, rows
    return pieces


def without_copies(drafts: list[Piece], table: RelatedContract, rows: int, keep: Keep) -> Iterator[Piece]:
    """Sorted by key. The source has that many `rows`."""
    is_copy = np.zeros(rows + 1, bool)
    for numbers in copies(SortedPieces(drafts, EVENT), table):
        is_copy[numbers] = True
    for draft in drafts:
        with draft.open() as file:
            events = file.read().drop_columns(EVENT)
        yield keep(writing(events.filter(~is_copy[events["_row"].to_numpy()]), "_key"))


def refuse_repeated_keys(rows: pd.DataFrame) -> None:
    """Of a table without a time. `rows` have `_key` and `_row`."""
    rows = rows[rows["_key"].duplicated(keep=False) & (rows["_key"] != NO_KEY)].sort_values("_row")
    if len(rows):
        repeated = rows["_key"].to_numpy()[rows["_key"].duplicated().argmax()]
        first, second = rows["_row"][rows["_key"] == repeated].iloc[:2]
        raise InputError(
            f"has several rows for one key, as in rows {first:,} and {second:,}. Without a time there is no "
            "telling which were known when a prediction was made, and later ones would leak the future. "
            "Set its time to the date on which each row became known, or keep one row a key."
        )

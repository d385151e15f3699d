"""Finds the column that names a table's events, and the events that were delivered more than once."""

import re
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from hedgerow.features.keys import NO_KEY, digests_of
from hedgerow.features.known import WRITTEN
from hedgerow.holdout.hashing import Digests, mix
from hedgerow.learners.interface import Ints
from hedgerow.schemas.contract import RelatedContract
from hedgerow.tables.pieces import SortedPieces
from hedgerow.tables.raw_pieces import FIRST_ROWS
from hedgerow.tables.typing.cells import Cells, whole_numbers
from hedgerow.tables.typing.infer import infer_type

EVENT = "_group"
"""The column with a digest of each event's key and id, under a name that no source may use."""
_NAMED_AS_ID = re.compile(r"(?i:(^|[\W_])(id|key))$|[a-z](Id|ID)$")
_FEWEST_EVENTS = 10
_NEARLY_ALL = 0.95


def numbers_the_rows(name: str, values: np.ndarray) -> bool:
    """Amounts this close together would repeat."""
    if not len(values) or (values != np.floor(values)).any():
        return False
    if _NAMED_AS_ID.search(name):
        return True
    return bool(np.ptp(values) < len(values) ** 2 / 30 and np.diff(np.sort(values)).all())


def find_id(
    rows: pd.DataFrame, table: RelatedContract, names: Iterable[str], cells: Callable[[str], pa.ChunkedArray]
) -> str | None:
    """The column of codes that differs from each event to the next, unless they are equal in every way.

    Like a type, it is found from the whole table: here, from its first rows. `cells` are those of `rows`.
    """
    sample, candidates = rows.iloc[:FIRST_ROWS], []
    for name in names:
        column = Cells.of(cells(name).slice(0, FIRST_ROWS))
        if 5 * column.distinct(column.filled) < len(sample):
            continue
        events = sample.assign(_id=_codes(column))
        events = events[~events.duplicated([*_compared(rows.columns), "_id"])]
        ids, is_named = events["_id"][events["_id"] >= 0], bool(_NAMED_AS_ID.search(name))
        if ids.nunique() < max(_NEARLY_ALL * len(events), 2 if is_named else _FEWEST_EVENTS):
            continue
        kind = table.columns[name].type if name in table.columns else infer_type(column)
        if kind == "number":
            is_code = numbers_the_rows(
                name, column.by_row(column.numbers.values)[ids.drop_duplicates().index]
            )
        else:
            # With one event a key, a column may describe the key, as an address does.
            is_code = kind in ("text", "category") and (
                is_named or bool(events.duplicated(list(table.key.values())).any())
            )
        candidates += [(not is_named, name)] if is_code else []
    return min(candidates, key=lambda one: one[0])[1] if candidates else None


def event_digests(ids: pa.ChunkedArray) -> Digests:
    """Equal for equal cells, and NO_KEY for a missing one."""
    cells = Cells.of(ids)
    if pa.types.is_integer(cells.values.type):
        digests = mix(cells.values.fill_null(0).to_numpy().view(np.uint64))
        return cells.by_row(np.where(cells.filled, digests, NO_KEY))
    return cells.by_row(digests_of(whole_numbers(cells.text)))


def copies(events: SortedPieces, table: RelatedContract) -> Iterator[Ints]:
    """The numbers of the rows to leave out, so that each event counts once. `events` are sorted by EVENT.

    Under a declared id the earliest version stays, and the least of a tie, whatever the rows' order.
    An id that was only found drops nothing but exact copies.
    """
    compared = dict.fromkeys([table.time, *_compared(events.columns)])
    values = [name for name in compared if name and name not in table.key.values()]
    for stretch in events.stretches():
        if events.whole(stretch, [])[EVENT].is_unique:
            continue
        rows = events.whole(stretch, ["_key", "_row", *values])
        rows = rows[rows[EVENT].duplicated(keep=False)]
        versions = rows.assign(**{name: _comparable(rows[name]) for name in values})
        versions = versions.sort_values([*values, "_row"])
        is_copy = versions.duplicated([EVENT, "_key", *(values if table.id_is_found else ())])
        yield versions["_row"][is_copy].to_numpy()


def _compared(columns: Iterable[str]) -> list[str]:
    return [name for name in columns if name not in ("_row", "_key", EVENT, WRITTEN)]


def _comparable(values: pd.Series) -> pd.Series:
    return values.astype("str").str.lower() if values.dtype == "category" else values


def _codes(cells: Cells) -> Ints:
    """Equal for equal cells, and -1 for a missing one."""
    values = cells.values if pa.types.is_integer(cells.values.type) else whole_numbers(cells.text)
    return cells.by_row(values.dictionary_encode().indices.fill_null(-1).to_numpy().astype(np.int64))

"""Finds the column that names a table's events, and the events that were delivered more than once."""

import re
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd
import pyarrow as pa

from hedgerow.features.known import WRITTEN
from hedgerow.features.timeline import distinct_keys
from hedgerow.learners.interface import Flags, Ints
from hedgerow.schemas.contract import Contract, RelatedContract
from hedgerow.tables.typing.cells import Cells, whole_numbers
from hedgerow.tables.typing.infer import infer_type

_NAMED_AS_ID = re.compile(r"(?i:(^|[\W_])(id|key))$|[a-z](Id|ID)$")
_SAMPLE_ROWS = 20_000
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
    sample, candidates = rows.iloc[:_SAMPLE_ROWS], []
    for name in names:
        column = Cells.of(cells(name).slice(0, _SAMPLE_ROWS))
        if 5 * column.distinct(column.filled) < len(sample):
            continue
        events = sample.assign(_id=_codes(column))
        events = events[~events.duplicated([*_compared(rows), "_id"])]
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


def copies(rows: pd.DataFrame, ids: pa.ChunkedArray, table: RelatedContract, main: Contract) -> Flags:
    """The rows to leave out, so that each event counts once.

    Under a declared id the earliest version stays, and the least of a tie, whatever the rows' order.
    An id that was only found drops nothing but exact copies.
    """
    codes, found = _codes(Cells.of(ids)), np.zeros(len(rows), bool)
    repeated = np.flatnonzero((codes >= 0) & (np.bincount(codes + 1)[codes + 1] > 1))
    theirs = list(table.key.values())
    values = [name for name in dict.fromkeys([table.time, *_compared(rows)]) if name and name not in theirs]
    versions = rows.iloc[repeated]
    keys, _ = distinct_keys(versions, theirs, [main.columns[name] for name in table.key])
    versions = pd.DataFrame(
        {name: _comparable(versions[name]).array for name in values} | {"_id": codes[repeated], "_key": keys}
    ).sort_values(values)
    is_copy = versions.duplicated(["_id", "_key", *(values if table.id_is_found else ())])
    found[repeated[versions.index[is_copy]]] = True
    return found


def _compared(rows: pd.DataFrame) -> list[str]:
    return [name for name in rows.columns if name not in ("_row", WRITTEN)]


def _comparable(values: pd.Series) -> pd.Series:
    return values.astype("str").str.lower() if values.dtype == "category" else values


def _codes(cells: Cells) -> Ints:
    """Equal for equal cells, and -1 for a missing one."""
    values = cells.values if pa.types.is_integer(cells.values.type) else whole_numbers(cells.text)
    return cells.by_row(values.dictionary_encode().indices.fill_null(-1).to_numpy().astype(np.int64))

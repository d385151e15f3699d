"""The split's memory: a table of every key ever seen, with the furthest part that it has been in.

`group` and `copy` are digests that link related rows (0 links nothing). `label` and `later` are digests of
the target and of the columns that are in no key.
`present` says that the last run saw the row. A row without a key keeps the links that an edited row had.
"""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hedgerow.learners.interface import Ints
from hedgerow.schemas.split import FURTHEST_PART

QUARANTINED, UNPLACED, TEST, VALIDATION, TRAIN = range(-2, 3)
"""Parts, from the outside in. A row's furthest part only ever rises; the last two have been fitted on."""

_TYPES = {
    "key": "str", FURTHEST_PART: "int8", "group": "uint64", "copy": "uint64", "label": "uint64",
    "later": "uint64", "first_run": "str", "present": "bool",
}  # fmt: skip


def empty_memory() -> pd.DataFrame:
    return pd.DataFrame(columns=list(_TYPES)).astype(_TYPES)


def positions(keys: pd.Series, among: pd.Series) -> Ints:
    """Where each key is in `among`, or -1."""
    if keys.empty:  # As on a first run; hashing a million others takes a second.
        return np.empty(0, dtype=np.int64)
    wanted, known = (pa.array(texts, pa.large_string()) for texts in (keys, among))
    return np.asarray(pc.index_in(wanted, value_set=known, skip_nulls=True).fill_null(-1), dtype=np.int64)


def valid_rows(memory: pd.DataFrame) -> pd.DataFrame:
    return memory[memory[FURTHEST_PART] != QUARANTINED].reset_index(drop=True)


def updated(memory: pd.DataFrame, today: pd.DataFrame, quarantined: pd.Series) -> pd.DataFrame:
    """`memory` with today's rows, which have its columns, in place of their old selves."""
    memory = valid_rows(memory)
    found = positions(memory["key"], today["key"])
    before, after = memory[found >= 0], today.iloc[found[found >= 0]]
    links = ["group", "copy"]
    relinked = (before[links].to_numpy() != after[links].to_numpy()).any(axis=1)
    former = before[relinked & (before[FURTHEST_PART] > TEST)].assign(key=None)
    refused = pd.DataFrame({"key": quarantined.unique(), FURTHEST_PART: QUARANTINED, "first_run": ""})
    refused = refused.assign(**dict.fromkeys([*links, "label", "later"], np.uint64(0)))
    parts = [*(gone.assign(present=False) for gone in (memory[found < 0], former, refused)), today]
    merged = pd.concat([part[list(_TYPES)].astype(_TYPES) for part in parts])
    return merged.sort_values("key", kind="stable", ignore_index=True)


def newly_quarantined(quarantine: pd.DataFrame, memory: pd.DataFrame) -> pd.DataFrame:
    known = memory.loc[memory[FURTHEST_PART] == QUARANTINED, "key"]
    return quarantine[positions(quarantine["_key"], known) < 0]

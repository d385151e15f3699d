"""Row keys: the names by which the split knows a row from week to week."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from hedgerow.holdout.hashing import Words, row_words, value_words
from hedgerow.holdout.memory import TEST, positions, valid_rows
from hedgerow.schemas.contract import Contract

_DIGITS = 16


def first_key_columns(contract: Contract) -> tuple[str, ...]:
    """Ignored columns count, as they tell rows apart; a row that changes its label or part is the same."""
    return tuple(name for name in contract.columns if name not in (contract.target, contract.part))


def row_keys(
    rows: pd.DataFrame, contract: Contract, columns: Sequence[str], memory: pd.DataFrame
) -> pd.Series:
    """The id; or else a digest of `columns`, a dash, and which of the rows with those values this is."""
    if contract.id is not None:
        return rows[contract.id].astype("str").reset_index(drop=True)
    words = row_words(rows, columns)
    stems = _in_hex(words)
    keys = _joined(stems, pd.Series(words).groupby(words, sort=False).cumcount() + 1)

    memory = valid_rows(memory).dropna(subset="key")
    labels = value_words(rows[contract.target])
    fitted = memory[memory["exposure"] > TEST]
    found = positions(fitted["key"], keys)
    lost = fitted["key"][(found < 0) | (labels[found] != fitted["label"].to_numpy())].str[:_DIGITS]
    unsure = positions(stems, lost) >= 0
    if unsure.any():
        known = memory.assign(stem=memory["key"].str[:_DIGITS])
        repeats = pd.DataFrame({"stem": stems, "label": labels})[unsure]
        keys[unsure] = _rematched(repeats, known[positions(known["stem"], repeats["stem"]) >= 0])
    return keys


def _rematched(repeats: pd.DataFrame, known: pd.DataFrame) -> pd.Series:
    """Keys for rows with equal values whose order no longer says which is which.

    Rows take the keys that had their label, then any that are left, the most exposed first: a row
    that may have been fitted on is taken to have been.
    """
    known = known.assign(number=known["key"].str[_DIGITS + 1 :].astype("int64"))
    free = known.sort_values(["exposure", "number"], ascending=[False, True])
    matched = []
    for shared in (["stem", "label"], ["stem"]):
        asking = repeats.assign(turn=repeats.groupby(shared).cumcount()).reset_index(names="position")
        offered = free.assign(turn=free.groupby(shared).cumcount())
        pairs = asking.merge(offered, on=[*shared, "turn"]).set_index("position")["key"]
        matched.append(pairs)
        repeats, free = repeats.drop(index=pairs.index), free[positions(free["key"], pairs) < 0]
    last = repeats["stem"].map(known.groupby("stem")["number"].max()).astype("int64")
    matched.append(_joined(repeats["stem"], last + repeats.groupby("stem").cumcount() + 1))
    return pd.concat(matched).sort_index()


def _in_hex(words: Words) -> pd.Series:
    digits = np.frombuffer(words.astype(">u8").tobytes().hex().encode(), dtype=f"S{_DIGITS}")
    return pd.Series(pa.array(digits).cast(pa.large_string()), dtype="str")


def _joined(stems: pd.Series, numbers: pd.Series) -> pd.Series:
    spelled = pa.array(numbers.to_numpy()).cast(pa.large_string())
    return stems + "-" + pd.Series(spelled, dtype="str", index=stems.index)

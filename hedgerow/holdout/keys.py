"""Row keys: the names by which the split knows a row from week to week."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from hedgerow.holdout.hashing import Words, row_words, value_words
from hedgerow.holdout.memory import TEST, positions, valid_rows
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.split import SplitState

_DIGITS = 16


def first_key_columns(contract: Contract) -> tuple[str, ...]:
    """Ignored columns count, as they tell rows apart; a row that changes its label or part is the same."""
    return tuple(name for name in contract.of_source.columns if name not in (contract.target, contract.part))


def later_columns(contract: Contract, key_columns: Sequence[str]) -> list[str]:
    """Those that are in no key: the user's split column, and any that came after the first run."""
    return sorted(set(contract.of_source.columns) - {*key_columns, contract.target})


def row_keys(
    rows: pd.DataFrame,
    contract: Contract,
    columns: Sequence[str],
    state: SplitState | None,
    memory: pd.DataFrame,
) -> pd.Series:
    """The id; or else a digest of `columns`, a dash, and which of the rows with those values this is."""
    if contract.id is not None:
        return rows[contract.id].astype("str")
    words = row_words(rows, columns)
    stems = _in_hex(words)
    keys = _joined(stems, pd.Series(words).groupby(words, sort=False).cumcount() + 1)
    if state is None:
        return keys

    # Rows with equal keyed values may still differ in these.
    marks = pd.DataFrame({"label": value_words(rows[contract.target])})
    if (later := later_columns(contract, columns)) == later_columns(state.contract, columns):
        marks["later"] = row_words(rows, later)
    memory = valid_rows(memory).dropna(subset="key")
    found, is_fitted = positions(memory["key"], keys), memory["exposure"] > TEST
    differs = (marks.to_numpy()[found] != memory[marks.columns].to_numpy()).any(axis=1)
    lost = memory["key"][np.where(found < 0, is_fitted | memory["present"], is_fitted & differs)]
    unsure = positions(stems, lost.str[:_DIGITS]) >= 0
    if unsure.any():
        known = memory.assign(stem=memory["key"].str[:_DIGITS])
        repeats = pd.concat([stems.rename("stem"), marks], axis=1)[unsure]
        keys[unsure] = _rematched(repeats, known[positions(known["stem"], repeats["stem"]) >= 0])
    return keys


def _rematched(repeats: pd.DataFrame, known: pd.DataFrame) -> pd.Series:
    """Keys for rows with equal values whose order no longer says which is which.

    Rows take the keys that agree with them in most. Where there is a choice they take the most exposed: a
    row that may have been fitted on is taken to have been.
    """
    known = known.assign(number=known["key"].str[_DIGITS + 1 :].astype("int64"))
    free = known.sort_values(["exposure", "present", "number"], ascending=[False, False, True])
    marks, waiting, matched = list(repeats.columns), repeats, []
    for shared in (marks[:count] for count in range(len(marks), 0, -1)):
        taken = free.loc[_paired(waiting, free, shared)].sort_values("number")
        pairs = _paired(waiting, taken, shared)
        matched.append(pairs.map(taken["number"]))
        waiting, free = waiting.drop(index=pairs.index), free.drop(index=taken.index)
    last = waiting["stem"].map(known.groupby("stem")["number"].max()).astype("int64")
    numbers = pd.concat([*matched, last + waiting.groupby("stem").cumcount() + 1]).astype("int64")
    # Rows alike in everything are numbered in their order, so that the next run finds the same keys.
    in_order = _paired(repeats, repeats.loc[numbers.sort_values(kind="stable").index], marks)
    return _joined(repeats["stem"], in_order.map(numbers).sort_index())


def _paired(asking: pd.DataFrame, offered: pd.DataFrame, shared: list[str]) -> pd.Series:
    """For the nth row of `asking` with some `shared` values, the index of the nth such row of `offered`."""
    left, right = (
        side[shared].assign(turn=side.groupby(shared).cumcount()).reset_index(names=name)
        for side, name in ((asking, "asking"), (offered, "offered"))
    )
    return left.merge(right, on=[*shared, "turn"]).set_index("asking")["offered"]


def _in_hex(words: Words) -> pd.Series:
    digits = np.frombuffer(words.astype(">u8").tobytes().hex().encode(), dtype=f"S{_DIGITS}")
    return pd.Series(pa.array(digits).cast(pa.large_string()), dtype="str")


def _joined(stems: pd.Series, numbers: pd.Series) -> pd.Series:
    spelled = pa.array(numbers.to_numpy()).cast(pa.large_string())
    return stems + "-" + pd.Series(spelled, dtype="str", index=stems.index)

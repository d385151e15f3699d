"""Rows that look new only because their keys changed. The champion knows them, so they would flatter it."""

import numpy as np
import pandas as pd

from hedgerow.holdout.hashing import Digests, mix, text_digests, value_digests
from hedgerow.holdout.memory import positions
from hedgerow.review.feed import spread_over
from hedgerow.schemas.contract import Contract
from hedgerow.text import counted, quoted_list

_STARTS = 3


def rekeyed_rows(
    champion: pd.DataFrame, arrived: pd.DataFrame, keys: pd.Series, contract: Contract
) -> str | None:
    """Why the arrived rows are not new, if so. `champion` has its fitted rows, and `keys` all of today's."""
    gone = champion[positions(champion["_key"], keys) < 0]
    if not len(gone) or len(gone) < len(arrived) / 20:
        return None
    columns = [name for name in contract.inputs if name in champion and name in arrived]
    steady = _steady_columns(gone.iloc[spread_over(len(gone))], arrived, columns)
    if len(steady) < len(columns) / 2 or not _tell_rows_apart(champion, steady, columns):
        return None
    came_back = f"Of the rows that it was fitted on, {len(gone):,} vanished and others like them appeared"
    if contract.id is not None:
        return f'{came_back} under a new "{contract.id}". Check that it names each row for good.'
    advice = "Set data.id to a column that names each row for good, and run once with --resplit."
    if changed := [name for name in columns if name not in steady]:
        return f"{came_back} with another {quoted_list(changed)}. {advice}"
    unused = [name for name in contract.columns if name not in columns and name != contract.target]
    return (
        f"{came_back}, changed only among {counted(len(unused), 'unused column')}: {quoted_list(unused)}. "
        f"{advice}"
    )


def _steady_columns(gone: pd.DataFrame, arrived: pd.DataFrame, columns: list[str]) -> list[str]:
    """The most columns on which the vanished rows match arrived ones, found greedily from a few starts."""
    digests = {name: (_digests(gone, name), _digests(arrived, name)) for name in columns}
    varied = sorted(columns, key=lambda name: -len(pd.unique(digests[name][0])))
    # Some come back as test rows, or not at all.
    enough = min(len(gone), len(arrived)) / 2

    def grown_from(start: int) -> list[str]:
        steady, old, new = [], np.zeros(len(gone), np.uint64), np.zeros(len(arrived), np.uint64)
        for name in varied[start:] + varied[:start]:
            wider = old + digests[name][0], new + digests[name][1]
            if pd.Series(wider[0]).isin(wider[1]).sum() >= enough:
                steady.append(name)
                old, new = wider
        return steady

    return max(map(grown_from, range(_STARTS)), key=len)


def _tell_rows_apart(rows: pd.DataFrame, some: list[str], columns: list[str]) -> bool:
    """Rows over a few coarse columns match by chance."""
    distinct = [len(rows[names].drop_duplicates()) if names else 0 for names in (some, columns)]
    return distinct[0] >= max(0.8 * distinct[1], len(rows) / 2)


def _digests(rows: pd.DataFrame, name: str) -> Digests:
    return mix(mix(value_digests(rows[name])) ^ text_digests([name])[0])

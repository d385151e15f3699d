"""The tables that a split hands on."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from hedgerow.holdout.hashing import mix, row_words
from hedgerow.holdout.memory import TEST, TRAIN, VALIDATION
from hedgerow.holdout.split import PART_NAMES
from hedgerow.schemas.contract import Contract


def assignments_of(
    rows: pd.DataFrame, placed: pd.DataFrame, contract: Contract, key_columns: Sequence[str]
) -> pd.DataFrame:
    """`group` is the first of the rows that stay together; edits show in the two digests."""
    names = pd.array([*PART_NAMES.values(), "unlabelled", "immature"], dtype="str")
    position = pd.Index(list(PART_NAMES)).get_indexer(pd.Index(placed["part"]))
    position[rows[contract.target].isna()] = len(PART_NAMES)
    position[placed["immature"]] = len(PART_NAMES) + 1
    return rows[["_key", "_row"]].assign(
        part=names.take(position),
        group=rows["_row"].groupby(placed["family"].to_numpy()).transform("min"),
        first_run=placed["first_run"].array,
        values=row_words(rows, [*(name for name in key_columns if name in rows), contract.target]),
        later=placed["later"].to_numpy(),
    )


def part_tables(
    rows: pd.DataFrame, placed: pd.DataFrame, contract: Contract
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Train, validation and test, in an order and with categories that tell nothing of one another."""
    columns = ["_key", "_row", *_modelled(contract)]
    order = np.argsort(placed["word"].to_numpy(), kind="stable")
    part, family = placed["part"].to_numpy()[order], placed["family"].to_numpy()[order]
    group = np.zeros(len(rows), dtype=np.int64)
    for side in (part > TEST, part == TEST):
        group[side] = pd.factorize(family[side])[0]
    for exposure in (TRAIN, VALIDATION, TEST):
        table = rows[columns].take(order[part == exposure])
        table = pd.concat([table, pd.Series(group[part == exposure], table.index, name="_group")], axis=1)
        for name in table.select_dtypes("category"):
            used = table[name].cat.remove_unused_categories()
            table[name] = used.cat.reorder_categories(used.cat.categories.sort_values())
        yield PART_NAMES[exposure], table


def identify_test(rows: pd.DataFrame, placed: pd.DataFrame, contract: Contract) -> tuple[pd.DataFrame, str]:
    """The test rows' keys as digests, and one digest of their keys and values in any order."""
    is_test = (placed["part"] == TEST).to_numpy()
    words = placed["word"].to_numpy()[is_test]
    content = mix(words ^ row_words(rows[is_test], _modelled(contract))).sum(dtype=np.uint64)
    return pd.DataFrame({"key": np.sort(words)}), f"{int(content):016x}"


def _modelled(contract: Contract) -> list[str]:
    roles = [
        name
        for name in (contract.target, contract.weight, contract.exposure, contract.time)
        if name is not None
    ]
    return list(dict.fromkeys([*contract.inputs, *roles]))

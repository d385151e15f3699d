"""When two keys are the same, and the digest by which a row finds its events."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from hedgerow.features.known import microseconds
from hedgerow.holdout.hashing import Digests, mix
from hedgerow.learners.interface import Ints
from hedgerow.schemas.contract import ColumnContract
from hedgerow.tables.arrow_types import TEXT, mask
from hedgerow.text import counted

NO_KEY = np.uint64(0)
THOUSANDS = ",. '\xa0\u202f"
"""What a spreadsheet puts between the digits of a key that it takes for a number."""
MOST_GROUPS = 6
_GROUPED = "[1-9][0-9]{{0,2}}(?:{})".format(
    "|".join(f"(?:[{mark}][0-9]{{3}}){{1,{MOST_GROUPS}}}" for mark in THOUSANDS)
)
_HASHED_AT_ONCE = 2**13


def spelled_keys(rows: pd.DataFrame, names: Sequence[str], ours: Sequence[ColumnContract]) -> pd.Series:
    """Each row's key as one text, which is missing if any part is.

    Categories match whatever their case, as they do everywhere. 2,100 is 2100, but 007 and 7 are two keys.
    """
    whole, *more = (_spelled(rows[name], column) for name, column in zip(names, ours, strict=True))
    for part in more:
        whole = whole + "\x1f" + part
    return whole


def _spelled(values: pd.Series, column: ColumnContract) -> pd.Series:
    if values.dtype != "str":
        codes, distinct = pd.factorize(values)
        text = pd.Series(microseconds(pd.Series(distinct)) if column.type == "date" else np.asarray(distinct))
        return pd.Series(_spelled(text.astype("str"), column).array.take(codes, allow_fill=True))
    text = values.reset_index(drop=True)
    if column.type in ("category", "text") and _may_be_grouped(text):
        text = text.mask(text.str.fullmatch(_GROUPED), text.str.replace(f"[{THOUSANDS}]", "", regex=True))
    return text.str.lower() if column.type == "category" else text


def _may_be_grouped(text: pd.Series) -> bool:
    """Told from its bytes, since the pattern takes longer to compile than a small table takes to read."""
    data = bytes(_as_arrow(text).buffers()[2] or b"")
    return any(mark.encode() in data for mark in THOUSANDS)


def _as_arrow(texts: pd.Series | pa.Array) -> pa.Array:
    return pa.table({"texts": texts})["texts"].cast(TEXT).combine_chunks()


def distinct_keys(
    rows: pd.DataFrame, names: Sequence[str], ours: Sequence[ColumnContract]
) -> tuple[Ints, pd.Index]:
    """Each row's position among the keys, or -1."""
    codes, keys = pd.factorize(spelled_keys(rows, names, ours))
    return codes, pd.Index(keys)


def digests_of(texts: pd.Series | pa.Array) -> Digests:
    """The sum of a scramble of each byte and its place. Workspaces store these, so this never changes.

    >>> [hex(one) for one in digests_of(pd.Series(["c042", None], dtype="str"))]
    ['0xc59e228329ea657e', '0x0']
    """
    text = _as_arrow(texts)
    found = np.zeros(len(text), np.uint64)
    if not len(text):
        return found
    offsets = np.frombuffer(text.buffers()[1], np.int64)[text.offset :][: len(text) + 1]
    data = np.frombuffer(text.buffers()[2] or b"", np.uint8)
    for start in range(0, len(text), _HASHED_AT_ONCE):
        edges = offsets[start : start + _HASHED_AT_ONCE + 1]
        places = np.arange(edges[0], edges[-1]) - np.repeat(edges[:-1], np.diff(edges))
        running = np.zeros(len(places) + 1, np.uint64)
        np.cumsum(mix((places << 8 | data[edges[0] : edges[-1]]).view(np.uint64)), out=running[1:])
        found[start : start + _HASHED_AT_ONCE] = np.diff(running[edges - edges[0]])
    return np.where(mask(text.is_valid()), mix(found), NO_KEY)


def loosely(keys: pd.Series) -> pd.Series:
    """As they would match if leading zeros, case and spaces did not count."""
    return keys.str.lower().str.replace(" ", "").str.replace("(^|\x1f)0+", r"\1", regex=True)


def respelling_advice(name: str, count: int) -> str:
    return (
        f'The key of {counted(count, "row")} is in "{name}" only in another spelling, as 007 is of 7, '
        "so they have no history. Spell it alike in both tables or, if it is a number, give it "
        "type: number in data.columns."
    )

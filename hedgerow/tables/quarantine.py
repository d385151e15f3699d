"""The rows that break the contract, and why."""

import hashlib
import json
from collections import Counter
from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa

from hedgerow.errors import InputError
from hedgerow.tables.arrow_types import Mask, as_text, mask
from hedgerow.tables.names import RESERVED, fold
from hedgerow.tables.reading.layout import SET_ASIDE
from hedgerow.tables.rules import describe_rule
from hedgerow.text import counted

_TEXT_COLUMNS = ("_key", "source", "column", "rule", "value")
_NO_FAILURES = pd.DataFrame({name: pd.array([], "str") for name in _TEXT_COLUMNS})
_NO_FAILURES.insert(1, "_row", np.zeros(0, np.int64))
_SHOWN_CHARACTERS = 80
ON_FIELDS = (
    "Put quotes round any value that holds the separator. If the header lacks a name, add it, or set "
    "data.read.header_row and list every column under data.read.names (for init, --header-row and --names)."
)


def quarantine_of(
    raw: pa.Table, failed: Mapping[tuple[str, str], Mask], ids: pd.Series | None
) -> pd.DataFrame:
    """One row for each failure, in the source's order. `failed` and `ids` cover the rows without a fault."""
    sound = mask(raw["_fault"].is_null())
    if sound.all() and not failed:
        return _NO_FAILURES.copy()
    faulty, positions = np.flatnonzero(~sound), np.flatnonzero(sound)
    faults = raw["_fault"].take(faulty).to_pylist()
    rules = [fault if fault in SET_ASIDE else "fields" for fault in faults]
    values = [None if fault in SET_ASIDE else fault for fault in faults]
    pieces = [pd.DataFrame({"at": faulty, "column": "", "rule": rules, "value": values})]
    for (name, rule), rows in failed.items():
        cells = as_text(raw[name].take(positions[rows])).to_pandas()
        pieces.append(pd.DataFrame({"at": positions[rows], "column": name, "rule": rule, "value": cells}))
    found = pd.concat(pieces).sort_values("at", kind="stable", ignore_index=True)
    at = found.pop("at").to_numpy()
    rows_at, repeats = np.unique(at, return_inverse=True)
    keys = (
        np.full(len(rows_at), None)
        if ids is None
        else ids.set_axis(positions).reindex(rows_at).to_numpy(object, copy=True)
    )
    unnamed = pd.isna(keys)
    keys[unnamed] = _digests(raw.take(rows_at[unnamed])) if unnamed.any() else []
    found.insert(0, "_key", keys[repeats])
    found.insert(1, "_row", raw["_row"].to_numpy()[at])
    found.insert(2, "source", as_text(raw["_source"].take(at)).to_pandas())
    return found.fillna({"value": ""}).astype(dict.fromkeys(_TEXT_COLUMNS, "str"))


def commonest_reasons(quarantine: pd.DataFrame) -> list[tuple[str, str, int, str]]:
    """Column, rule, rows and an example value, commonest first. A whole row's fault has no column."""
    reasons = quarantine.fillna({"column": "", "value": ""}).groupby(["column", "rule"])["value"]
    listed = [
        (str(column), str(rule), len(values), _shortened(values.iloc[0]))
        for (column, rule), values in reasons
    ]
    return sorted(listed, key=lambda reason: -reason[2])


def explain(quarantine: pd.DataFrame, advice: str | None = None) -> str:
    """The commonest reasons, a line each."""
    lines = []
    for column, rule, rows, example in commonest_reasons(quarantine)[:5]:
        first = quarantine[(quarantine["column"].fillna("") == column) & (quarantine["rule"] == rule)].iloc[0]
        subject = f'"{column}"' if column else "the row"
        shown = f': "{example}"' if example else ""
        place = f"row {first['_row']:,} ({first['source']})"
        lines.append(f"  {counted(rows, 'row')}: {subject} {describe_rule(rule)}, as in {place}{shown}")
    advice = advice or (
        "Correct the source, list spellings of a missing value under data.missing, or change data.columns."
    )
    is_ragged = quarantine["value"].str.contains(r"^\d+ fields? instead of").all()
    return "\n".join([*lines, ON_FIELDS if is_ragged else advice])


def refuse_if_too_many(
    quarantine: pd.DataFrame,
    total: int,
    limit: float,
    scope: str = "rows",
    advice: str | None = None,
    unlisted: int = 0,
) -> None:
    """Raises if over the share `limit` of `total` rows broke the contract. Rows set aside never count."""
    broken = quarantine[~quarantine["rule"].isin(SET_ASIDE)]
    rows = broken["_row"].nunique() + unlisted
    share = rows / max(total, 1)
    if share > limit:
        raise InputError(
            f"{rows:,} of {total:,} {scope} ({share:.1%}) would be quarantined, and data.max_quarantined "
            f"allows {limit * 100:g}%.\n{explain(broken, advice)}"
        )


def _shortened(value: str) -> str:
    return value if len(value) <= _SHOWN_CHARACTERS else f"{value[:_SHOWN_CHARACTERS]}…"


def _digests(rows: pa.Table) -> list[str]:
    """Keys that depend neither on a row's position nor on the order of the columns."""
    names = [*sorted((name for name in rows.column_names if name not in RESERVED), key=fold), "_fault"]
    seen: Counter[str] = Counter()
    keys = []
    for batch in rows.select(names).to_batches(10_000):
        for cells in zip(*(as_text(column).to_pylist() for column in batch.columns), strict=True):
            content = hashlib.sha256(
                json.dumps([cell.strip() for cell in cells if cell]).encode()
            ).hexdigest()[:32]
            seen[content] += 1
            keys.append(f"{content}-{seen[content]}")
    return keys

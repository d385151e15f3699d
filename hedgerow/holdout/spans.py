"""The dates that each part spans."""

import pandas as pd

from hedgerow.schemas.contract import Contract
from hedgerow.schemas.split import Spans

_PARTS = ("train", "validation", "test")


def date_spans(rows: pd.DataFrame, parts: pd.Series, contract: Contract) -> Spans | None:
    """By the column that dates the rows; failing that, by one that the split follows, or else the first."""
    dated = [name for name, column in contract.columns.items() if column.type == "date" and name in rows]
    declared = contract.time or contract.as_of
    found = []
    for name in [declared] if declared else dated if contract.part else dated[:1]:
        ends = rows[name].groupby(parts.array).agg(["min", "max"]).dropna()
        spans = {part: (ends["min"][part], ends["max"][part]) for part in _PARTS if part in ends.index}
        found += [Spans(column=name, parts=spans)] if spans else []
    return max(found, key=lambda one: one.is_out_of_time, default=None)

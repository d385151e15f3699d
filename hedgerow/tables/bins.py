"""`data.columns.X.bins`, read as the column's own values are."""

from collections import Counter
from itertools import pairwise

import pandas as pd

from hedgerow.errors import InputError
from hedgerow.schemas.contract import ColumnContract
from hedgerow.tables.rules import declared_values


def declared_edges(name: str, column: ColumnContract) -> tuple[float, ...] | None:
    """A date's are days since 1970, and a time's are hours."""
    if column.bins is None or column.type in ("category", "boolean"):
        return None
    written = [one for one in column.bins if isinstance(one, str)]
    if column.type == "text" or len(written) < len(column.bins):
        otherwise = "" if column.type == "text" else ", or list the upper end of each bin"
        raise InputError(
            f'data.columns.{name}.bins: "{name}" is read as {column.type}, so it has no categories to group. '
            f"Set its type to category{otherwise}."
        )
    values = declared_values(name, column, "bins", written) if written else []
    if column.type == "date":
        values = [(value - pd.Timestamp(0).as_unit("us")) / pd.Timedelta(days=1) for value in values]
    edges = tuple(float(value) / (3_600 if column.type == "time" else 1) for value in values)
    for text, (low, high) in zip(written[1:], pairwise(edges), strict=True):
        if high <= low:
            raise InputError(f"data.columns.{name}.bins must rise, and {text} does not. Put them in order.")
    return edges


def declared_groups(name: str, column: ColumnContract) -> tuple[tuple[str, ...], ...] | None:
    """A category that is listed alone is a group of one. A boolean's are no and yes."""
    if column.bins is None or column.type not in ("category", "boolean"):
        return None
    groups = [
        declared_values(name, column, "bins", [group] if isinstance(group, str) else group)
        for group in column.bins
        if group
    ]
    if column.type == "boolean":
        groups = [["yes" if value else "no" for value in group] for group in groups]
    counts = Counter(value.casefold() for group in groups for value in group)
    if twice := [value for group in groups for value in group if counts[value.casefold()] > 1]:
        raise InputError(f'data.columns.{name}.bins lists "{twice[0]}" twice. Keep it in one group.')
    return tuple(map(tuple, groups))

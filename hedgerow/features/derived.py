"""Runs `data.derive` and `data.where` on typed rows, the same way for training and for scoring."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from hedgerow.errors import InputError
from hedgerow.features.functions import Kind
from hedgerow.features.translation import translate
from hedgerow.schemas.contract import ColumnContract, Expression
from hedgerow.tables.arrow_types import TEXT, TIMESTAMP, Mask, mask
from hedgerow.tables.dialects import DIALECTS
from hedgerow.tables.typing.cells import Cells
from hedgerow.tables.typing.columns import Converted, convert

OUTSIDE = "the row is outside data.where"
_SEALED: dict[str, Any] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "lock_configuration": True,
}


def evaluate(
    expression: Expression,
    key: str,
    rows: pd.DataFrame,
    columns: Mapping[str, ColumnContract],
    wanted: Kind | None = None,
) -> tuple[pa.ChunkedArray, Kind]:
    """The values as a typed source would hold them."""
    import duckdb

    named = {name: (f"c{at}", columns[name].type) for at, name in enumerate(expression.reads)}
    sql, kind = translate(expression.sql, key, named, DIALECTS["duckdb"], wanted)
    given = {alias: _for_sql(rows[name], columns[name]) for name, (alias, _) in named.items()}
    try:
        with duckdb.connect(config=_SEALED) as connection:
            table = connection.from_arrow(pa.table(given | {"place": np.arange(len(rows))}))
            values = table.project(sql).to_arrow_table().column(0)
    except duckdb.Error as error:
        raise InputError(
            f"{key} cannot be computed ({str(error).splitlines()[0][:200]}). Correct it."
        ) from None
    if kind == "date":
        return values.cast(pa.int64(), safe=False).cast(TIMESTAMP), kind
    return values.cast({"number": pa.float64(), "boolean": pa.bool_(), "text": TEXT}[kind]), kind


def is_within(where: Expression, rows: pd.DataFrame, columns: Mapping[str, ColumnContract]) -> Mask:
    """As in SQL, a row for which the answer is missing is outside."""
    return mask(evaluate(where, "data.where", rows, columns, "boolean")[0].combine_chunks())


def typed(values: pa.ChunkedArray, column: ColumnContract) -> Converted:
    return convert(Cells.of(values, column.missing), column)


def _for_sql(values: pd.Series, column: ColumnContract) -> pa.Array:
    array = pa.array(values, from_pandas=True)
    if column.type == "date":
        return array.cast(TIMESTAMP).cast(pa.int64()).cast(pa.float64(), safe=False)
    return array.cast(
        {"number": pa.float64(), "time": pa.float64(), "boolean": pa.int32()}.get(column.type, TEXT)
    )

"""Checks and runs `data.derive` and `data.where` on typed rows, the same way for training and for scoring."""

from collections.abc import Collection, Mapping
from contextlib import closing
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa

from hedgerow.errors import InputError
from hedgerow.schemas.contract import ColumnContract, Contract, Expression
from hedgerow.schemas.data_spec import ColumnType, DataSpec
from hedgerow.sql.dialects import Dialect, DuckDB
from hedgerow.sql.expressions import Kind, columns_read
from hedgerow.sql.parts import Parts
from hedgerow.sql.translation import translate
from hedgerow.tables.arrow_types import TEXT, TIMESTAMP, Mask, as_text, mask
from hedgerow.tables.names import find
from hedgerow.tables.rules import describe_rule, failures
from hedgerow.tables.typing.cells import Cells
from hedgerow.tables.typing.columns import Converted, convert
from hedgerow.tables.typing.roles import KEYS, Roles
from hedgerow.text import did_you_mean

OUTSIDE = "the row is outside data.where"
SEALED: dict[str, Any] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "lock_configuration": True,
}


def checked(
    data: DataSpec, known: Collection[str], roles: Roles
) -> tuple[dict[str, Expression], Expression | None]:
    """`data.derive` and `data.where`, with the columns that each reads among the `known` and the derived."""
    for role in ("target", "id"):
        if (name := roles.named.get(role)) in data.derive:
            raise InputError(
                f'{KEYS[role]} "{name}" is derived, but must be a column of the source. Add it there.'
            )
    derived: dict[str, Expression] = {}
    target = roles.named["target"]
    for name, sql in data.derive.items():
        derived[name] = checked_expression(
            sql, f"data.derive.{name}", [*known, *derived], target, data.derive
        )
    return derived, checked_expression(
        data.where, "data.where", [*known, *derived], target, ()
    ) if data.where else None


def translated(
    expression: Expression,
    key: str,
    columns: Mapping[str, tuple[str, ColumnType]],
    sql: Dialect,
    parts: Parts,
    wanted: Kind | None = None,
) -> tuple[str, Kind]:
    """`columns` gives the SQL and the type of each that it reads, however it spells them."""
    return translate(expression.sql, key, lambda name: columns[find(name, columns) or ""], sql, parts, wanted)


class Evaluator:
    """One for all of a table's expressions, since DuckDB takes longer to start than to compute most."""

    def __init__(self, rows: pd.DataFrame, columns: Mapping[str, ColumnContract]) -> None:
        """Both may gain columns later."""
        self._rows, self._columns, self._database = rows, columns, duckdb.connect(config=SEALED)

    def close(self) -> None:
        self._database.close()

    def values(
        self, expression: Expression, key: str, wanted: Kind | None = None
    ) -> tuple[pa.ChunkedArray, Kind]:
        """As a typed source would hold them."""
        rows, columns = self._rows, self._columns
        named = {name: (f"c{at}", columns[name].type) for at, name in enumerate(expression.reads)}
        parts = Parts()
        sql, kind = translated(expression, key, named, DuckDB(), parts, wanted)
        given = {alias: _for_sql(rows[name], columns[name]) for name, (alias, _) in named.items()}
        try:
            table = self._database.from_arrow(pa.table(given | {"place": np.arange(len(rows))}))
            for step in parts.steps:
                table = table.project(
                    ", ".join(["*", *(f"{part} AS {alias}" for alias, part in step.items())])
                )
            values = table.project(sql).to_arrow_table().column(0)
        except duckdb.Error as error:
            raise InputError(
                f"{key} cannot be computed ({str(error).splitlines()[0][:200]}). Correct it."
            ) from None
        if kind == "date":
            return values.cast(pa.int64(), safe=False).cast(TIMESTAMP), kind
        return values.cast({"number": pa.float64(), "boolean": pa.bool_(), "text": TEXT}[kind]), kind

    def is_within(self, where: Expression, key: str = "data.where") -> Mask:
        """As in SQL, a row for which the answer is missing is outside."""
        return mask(self.values(where, key, "boolean")[0].combine_chunks())


def typed(values: pa.ChunkedArray, column: ColumnContract) -> Converted:
    return convert(Cells.of(values, column.missing), column)


def with_derived(rows: pd.DataFrame, contract: Contract, needed: Collection[str]) -> pd.DataFrame:
    """Rows to score, with the `needed` columns. Their rules and `data.where` add to `_problem`."""
    rows = rows.copy(deep=False)
    columns, problems = contract.columns, rows["_problem"].copy()
    with closing(Evaluator(rows, columns)) as evaluator:
        for name, expression in contract.derived.items():
            if name not in needed:
                continue
            values = evaluator.values(expression, f"data.derive.{name}")[0]
            converted = typed(values, columns[name])
            rows[name] = converted.values
            for (_, rule), failing in failures({name: converted}, {name: columns[name]}).items():
                at, phrase = (
                    np.flatnonzero(failing & problems.isna().to_numpy()),
                    describe_rule(rule, columns[name]),
                )
                problems.iloc[at] = [
                    f"{name} {phrase}" if cell is None else f'{name}: "{cell[:80]}" {phrase}'
                    for cell in as_text(values.take(at).combine_chunks()).to_pylist()
                ]
        if where := contract.where:
            problems = problems.mask(~evaluator.is_within(where) & problems.isna().to_numpy(), OUTSIDE)
    return rows.assign(_problem=problems)


def checked_expression(
    sql: str, key: str, columns: Collection[str], target: str, later: Collection[str]
) -> Expression:
    """`columns` may be named, but for the `target`. Those that are derived `later` may not."""
    reads = []
    for name in columns_read(sql, key):
        found = find(name, columns)
        if found == target:
            raise InputError(
                f'{key} names the target, "{target}", which is not known when a prediction is made. '
                "Use other columns."
            )
        if found is None and find(name, later):
            raise InputError(
                f'{key} names "{name}" before it is derived. Derive it first, under its own name.'
            )
        if found is None:
            others = [column for column in columns if column != target]
            raise InputError(
                f'{key}: "{name}" is not a column. {did_you_mean(name, others)} '
                "Text goes in 'single' quotes."
            )
        reads.append(found)
    return Expression(sql=sql, reads=tuple(dict.fromkeys(reads)))


def _for_sql(values: pd.Series, column: ColumnContract) -> pa.Array:
    array = pa.array(values, from_pandas=True)
    if column.type == "date":
        return array.cast(TIMESTAMP).cast(pa.int64()).cast(pa.float64(), safe=False)
    return array.cast(
        {"number": pa.float64(), "time": pa.float64(), "boolean": pa.int32()}.get(column.type, TEXT)
    )

"""Applies the contract's rules with pandera, and says in words what each failure means."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from hedgerow.errors import InputError
from hedgerow.schemas.contract import ColumnContract
from hedgerow.tables.arrow_types import Mask
from hedgerow.tables.typing.columns import Converted, cells_of, convert

_TYPE_PHRASES = {"number": "a number", "date": "a date", "time": "a time of day", "boolean": "yes or no"}
_PHRASES = {
    "type": "is not of the column's type",
    "finite": "is infinite or too large",
    "percent": "is unlike the rest of the column in its use of %",
    "currency": "is in another currency than the model was fitted on",
    "decimal": "has an unclear decimal mark",
    "nullable": "is missing",
    "min": "is below the minimum",
    "max": "is above the maximum",
    "values": "is not among the allowed values",
    "fields": "is malformed",
}


def describe_rule(rule: str, column: ColumnContract | None = None) -> str:
    """What is wrong with a value that breaks a rule.

    >>> describe_rule("min", ColumnContract(type="number", min="18"))
    'is below the minimum, 18'
    """
    if column is not None and rule == "type":
        form = f" in the form {column.format or '%Y-%m-%d'}" if column.type == "date" else ""
        return f"is not {_TYPE_PHRASES.get(column.type, 'a value')}{form}"
    if column is not None and rule in ("min", "max"):
        return f"{_PHRASES[rule]}, {getattr(column, rule)}"
    return _PHRASES.get(rule, f"is a {rule.replace('_', ' ')}")


def failures(
    converted: Mapping[str, Converted], columns: Mapping[str, ColumnContract]
) -> dict[tuple[str, str], Mask]:
    """The rows that fail, by column and rule. A value that could not be converted fails for that alone."""
    failed = {(name, rule): rows for name in columns for rule, rows in converted[name].failed.items()}
    for name, column in columns.items():
        for rule, positions in _broken_rules(name, column, converted[name].values).items():
            rows = np.zeros(len(converted[name].values), dtype=bool)
            rows[positions] = True
            for unconverted in converted[name].failed.values():
                rows &= ~unconverted
            failed[name, rule] = rows
    return failed


def _broken_rules(name: str, column: ColumnContract, values: Any) -> dict[str, list[int]]:
    if column.nullable and column.min is None and column.max is None and column.values is None:
        return {}
    import pandera.pandas as pandera  # It loads slowly, and most columns have no rule.

    checks = []
    if column.min is not None:
        least = declared_values(name, column, "min", [column.min])[0]
        checks.append(pandera.Check.ge(least, error="min"))
    if column.max is not None:
        greatest = declared_values(name, column, "max", [column.max])[0]
        checks.append(pandera.Check.le(greatest, error="max"))
        if column.min is not None and least > greatest:
            raise InputError(
                f"data.columns.{name}: min {column.min} is above max {column.max}. Exchange them."
            )
    if column.values is not None:
        checks.append(
            pandera.Check.isin(declared_values(name, column, "values", column.values), error="values")
        )
    try:
        pandera.SeriesSchema(checks=checks, nullable=column.nullable).validate(pd.Series(values), lazy=True)
    except pandera.errors.SchemaErrors as errors:
        cases = errors.failure_cases.groupby("check")["index"]
        return {str(rule).removeprefix("not_"): rows.tolist() for rule, rows in cases}
    return {}


def declared_values(name: str, column: ColumnContract, key: str, declared: Sequence[str]) -> list[Any]:
    """A rule's values from the spec, in the column's type."""
    if key in ("min", "max") and column.type not in ("number", "date", "time"):
        raise InputError(
            f'data.columns.{name}.{key} needs numbers or dates, but "{name}" is read as {column.type}. '
            "Set its type, or remove the rule."
        )
    typed = convert(
        cells_of(declared), column.model_copy(update={"percent": any("%" in text for text in declared)})
    )
    values = pd.Series(typed.values)
    if values.hasnans:
        text = declared[int(values.isna().argmax())]
        raise InputError(f'data.columns.{name}.{key}: "{text}" {describe_rule("type", column)}. Correct it.')
    return list(values)


def declared_numbers(texts: Sequence[str], column: ColumnContract) -> list[float]:
    """A rule's values from the spec, as the typed column holds them."""
    column = column.model_copy(update={"percent": any("%" in text for text in texts)})
    values = pd.Series(convert(cells_of(texts), column).values).dropna()
    return list(map(float, values.astype("int64") if column.type == "date" else values))

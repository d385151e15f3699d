"""How a related table's numbers are written, so that another currency or unit is noticed."""

from collections.abc import Collection, Mapping

import pandas as pd
import pyarrow as pa

from hedgerow.errors import InputError
from hedgerow.schemas.contract import ColumnContract, Form
from hedgerow.tables.typing.cells import Cells
from hedgerow.tables.typing.columns import Converted
from hedgerow.tables.typing.forms import foreign, other_currencies, units_of
from hedgerow.tables.typing.typed_columns import sound_cells
from hedgerow.text import counted, quoted_list

Marks = Mapping[str, Collection[str]]
"""By column, those of scale, currency and time zone."""


def number_forms(sample: pa.Table, marks: Marks, columns: Mapping[str, ColumnContract]) -> dict[str, Form]:
    return {
        name: Form(marks=tuple(sorted(marks[name])), units=units_of(sample, name))
        for name, column in columns.items()
        if column.type == "number"
    }


def without_other_currencies(
    raw: pa.Table, converted: Mapping[str, Converted], marks: Marks, fitted: Mapping[str, Form]
) -> dict[str, Converted]:
    """With the amounts failed that are not in the model's currency."""
    found = dict(converted)
    for name, form in fitted.items():
        if name in converted and other_currencies(marks[name], form):
            cells = Cells.of(sound_cells(raw, name))
            found[name] = converted[name].failing("currency", cells.by_row(foreign(cells, form)))
    return found


def refuse_other_currencies(
    quarantine: pd.DataFrame, today: Mapping[str, Form], fitted: Mapping[str, Form], most: int
) -> None:
    for name, count in quarantine["column"][quarantine["rule"] == "currency"].value_counts().items():
        if count > most:
            others = other_currencies(today[str(name)].marks, fitted[str(name)])
            raise InputError(
                f'"{name}" has {counted(count, "amount")} in {quoted_list(others)}, and the model was '
                "fitted on another currency. Convert them."
            )

"""How a related table's numbers are written, so that another currency or unit is noticed."""

from collections.abc import Mapping

from hedgerow.errors import InputError
from hedgerow.schemas.contract import ColumnContract, Form
from hedgerow.tables.typing.cells import Cells
from hedgerow.tables.typing.columns import Converted
from hedgerow.tables.typing.forms import foreign, other_currencies, units_of
from hedgerow.tables.typing.typed_columns import Typist
from hedgerow.text import counted, quoted_list


def number_forms(typist: Typist, columns: Mapping[str, ColumnContract]) -> dict[str, Form]:
    return {
        name: Form(marks=typist.form_marks[name], units=units_of(typist.raw, name))
        for name, column in columns.items()
        if column.type == "number"
    }


def without_other_currencies(
    typist: Typist, converted: Mapping[str, Converted], fitted: Mapping[str, Form], most: int
) -> dict[str, Converted]:
    """The columns with amounts that are not in the model's currency, which fail. Over `most` are refused."""
    found = {}
    for name, form in fitted.items():
        if name in converted and (others := other_currencies(typist.form_marks[name], form)):
            cells = Cells.of(typist.sound(name))
            is_foreign = cells.by_row(foreign(cells, form))
            if (count := int(is_foreign.sum())) > most:
                raise InputError(
                    f'"{name}" has {counted(count, "amount")} in {quoted_list(others)}, and the model was '
                    "fitted on another currency. Convert them."
                )
            found[name] = converted[name].failing("currency", is_foreign)
    return found

"""Findings on numbers that are read without a fault, and yet may not mean what they say."""

import re
from collections.abc import Iterator

import pandas as pd
import pyarrow.compute as pc

from hedgerow.schemas.findings import Finding
from hedgerow.tables.arrow_types import TEXT
from hedgerow.tables.typing.cells import Cells
from hedgerow.tables.typing.dates import DAY_NUMBERS
from hedgerow.tables.typing.numbers import one_currency
from hedgerow.text import quoted_list

_NAMED_AS_DATE = re.compile(
    r"(?i)date|datum|fecha|birth|born|expir|(^|[\W_])(dob|dt|day|at|on|due|since|start|end|when|time)$"
    r"|(open|clos|creat|join|appli|issu|start|sign|hir|updat|order|shipp|register)ed$"
)
_RECENT_DAYS = (36_526, 49_310)
"""From 2000 to 2034: few amounts keep within so narrow a band."""
_MOST_COMPARED = 20_000


def suspicions(cells: Cells, column: str) -> Iterator[Finding]:
    """Why an undeclared column of numbers may hold dates or codes instead."""
    yield from _day_numbers(cells, column)
    yield from _merged_spellings(cells, column)


def mixed_currencies(cells: Cells, column: str) -> Iterator[Finding]:
    # Whoever writes C$ in some rows means another dollar by a bare $ in others.
    if not one_currency({"USD" if name == "$" else name for name in cells.currencies}):
        message = (
            f'"{column}" holds amounts in {quoted_list(sorted(cells.currencies))}, which are read as plain '
            "numbers. Convert them to one currency."
        )
        yield Finding(kind="mixed_values", severity="warning", columns=(column,), message=message)


def _day_numbers(cells: Cells, column: str) -> Iterator[Finding]:
    values, is_named = cells.numbers.values, bool(_NAMED_AS_DATE.search(column))
    least, most = DAY_NUMBERS if is_named else _RECENT_DAYS
    inside = (values >= least) & (values <= most)
    if cells.numbers.dressed.any() or cells.rows(inside) <= 0.95 * cells.rows(cells.numbers.read):
        return
    if is_named or (cells.distinct(inside) >= 10 and not (values[inside] % 1).any()):
        message = (
            f'"{column}" may hold dates as a spreadsheet\'s day numbers, but is read as plain numbers. '
            f"Set data.columns.{column}.type to date if so, and otherwise to number."
        )
        yield Finding(
            kind="day_numbers", severity="warning" if is_named else "info", columns=(column,), message=message
        )


def _merged_spellings(cells: Cells, column: str) -> Iterator[Finding]:
    """One program writes one number one way, so 1.1 beside 1.10 suggests two codes."""
    if cells.values.type != TEXT or len(cells.values) > _MOST_COMPARED:
        return
    plain = cells.numbers.read & ~cells.numbers.dressed
    text = pc.replace_substring_regex(cells.values.filter(plain), r"^\+|\.0*$", "")
    spelled = pd.Series(cells.numbers.values[plain], text.to_pandas())
    spelled = spelled[~spelled.index.duplicated() & (spelled != 0) & ~spelled.index.str.startswith(".")]
    twins = spelled[spelled.duplicated(keep=False)].sort_values(kind="stable").index
    # Amounts seldom repeat, and two programs may have written them.
    if len(twins) and (2 * len(spelled) <= cells.rows(plain) or max(map(len, twins)) > 15):
        message = (
            f'In "{column}", "{twins[0]}" and "{twins[1]}" are read as one number. Set '
            f"data.columns.{column}.type to category if they are different codes, and otherwise to number."
        )
        yield Finding(kind="merged_spellings", severity="warning", columns=(column,), message=message)

"""Columns from which nothing can be learned: identifiers, free text, constant and empty ones."""

import re

import numpy as np
import pandas as pd
from scipy.special import pdtr, xlogy

from hedgerow.learners.interface import Floats
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.problem import Input, Problem
from hedgerow.tables.typing.numbers import has_fractions
from hedgerow.text import quoted_list

_FEWEST_VALUES = 8
_DISTINCT_SHARE = 0.95
_WORDS_IN_A_NAME = 6
_BY_CHANCE = 1e-6
_NEIGHBOURS = 5
_NAMED_AS_ID = re.compile(r"(?i:(^|[\W_])(id|key))$|[a-z](Id|ID)$|^(?i:id)[\W_]")
_MESSAGES = {
    "identifier": "Left out as an identifier: {names}. A value that names one row says nothing about new "
    "rows. Name it in data.id if it is the rows' key, or else in data.ignore.",
    "free_text": "Left out as free text: {names}. To learn from its words, give it `use: words` in "
    "data.columns. If the values are categories, set the type to category there.",
    "constant_column": "Left out as constant: {names}. One value in every training row tells no rows apart. "
    "Check the export, or add it to data.ignore.",
    "empty_column": "Left out as empty: {names}. No training row has a value to learn from. "
    "Check the export, or add it to data.ignore.",
}


def find_unusable(rows: pd.DataFrame, problem: Problem) -> tuple[Finding, ...]:
    """One finding for each kind of unusable column that the rows hold."""
    kinds = {column.name: _fault(rows[column.name], column, rows["_group"]) for column in problem.inputs}
    return tuple(
        Finding(kind=kind, severity="info", columns=names, message=message.format(names=quoted_list(names)))
        for kind, message in _MESSAGES.items()
        if (names := tuple(name for name, found in kinds.items() if found == kind))
    )


def _fault(values: pd.Series, column: Input, groups: pd.Series) -> str | None:
    present = values.dropna()
    if present.empty:
        return "empty_column"
    # One value beside blanks is not constant: being filled in may matter.
    if len(present) == len(values) and (present == present.iloc[0]).all():
        return "constant_column"
    if column.use:
        return None
    if is_identifier(values, column, groups):
        return "identifier"
    return "free_text" if column.type == "text" else None


def is_identifier(values: pd.Series, column: Input, groups: pd.Series) -> bool:
    if column.type in ("boolean", "date", "time") or (column.type == "number" and has_fractions(values)):
        return False
    is_filled = values.notna().to_numpy()
    return 2 * is_filled.sum() >= len(values) and _identifies(values[is_filled], column, groups[is_filled])


def _identifies(values: pd.Series, column: Input, groups: pd.Series) -> bool:
    codes, distinct = pd.factorize(values)
    if len(distinct) < _FEWEST_VALUES:
        return False
    # Copies of a row repeat its identifier, so a value counts once in each group.
    occurrences = len(pd.unique(pd.factorize(groups)[0] * len(distinct) + codes))
    if len(distinct) < max(_DISTINCT_SHARE * occurrences, len(values) / 2):
        return False
    if column.type != "number":
        words = values.head(1_000).astype("str").str.split().map(len, na_action="ignore").mean()
        return bool(column.type == "category" or words <= _WORDS_IN_A_NAME)
    if _NAMED_AS_ID.search(column.name):
        return True
    return _too_few_repeats(np.sort(distinct.to_numpy()), occurrences - len(distinct))


def _too_few_repeats(distinct: Floats, repeats: int) -> bool:
    """Amounts packed this closely would repeat by chance; numbers that were issued never do."""
    if np.abs(distinct).max() > 2**53:
        return False
    steps = (distinct - distinct[0]).astype(np.int64)
    steps //= np.gcd.reduce(steps)
    if repeats == 0 and distinct[-1] - distinct[0] == len(distinct) - 1:
        return True
    taken = (_NEIGHBOURS - 1) / (steps[_NEIGHBOURS:] - steps[:-_NEIGHBOURS] - 1)
    # The birthday problem: -log of the chance of no repeat, where a share `taken` of the numbers is in use.
    expected = len(distinct) * np.mean(1 + xlogy(1 - taken, 1 - taken) / taken)
    return bool(repeats < expected / 4 and pdtr(repeats, expected) < _BY_CHANCE)

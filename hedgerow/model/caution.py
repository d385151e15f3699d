"""The `caution` column: a row's blanks and categories that no fitted row had."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hedgerow.learners.interface import UNSEEN, Floats
from hedgerow.model.fitted import FittedModel
from hedgerow.model.outputs import columns_read
from hedgerow.schemas.contract import Contract, Form

MOST_LETTERS = 80
"""Of a value that is quoted."""


class Watched(NamedTuple):
    """A column in which a row may hold what the model never met."""

    name: str
    was_never_blank: bool
    feature: int | None
    """The position of its feature, if that knows a list of categories."""
    is_made: bool

    @property
    def blank(self) -> str:
        return f"{self.name} is blank"

    @property
    def unknown(self) -> tuple[str, ...]:
        """The words around its value. A computed value is not quoted, since SQL has it in lower case only."""
        return (f"{self.name} is unknown",) if self.is_made else (f'{self.name}: "', '" is unknown')


def watched_columns(model: FittedModel, contract: Contract) -> list[Watched]:
    """The source's columns come first."""
    coded = {feature.source: at for at, feature in enumerate(model.features) if feature.kind == "category"}
    made, full = set(contract.made), {name for name, form in contract.forms.items() if not form.blanks}
    return [
        Watched(name, name in full, coded.get(name), name in made)
        for name in contract.needs(columns_read(model))
        if name in full or name in coded
    ]


def with_made_forms(contract: Contract, fitted: pd.DataFrame) -> Contract:
    """Notes which computed columns no fitted row lacks, as the split does for the source's."""
    full = {name: Form() for name in contract.made if name in fitted and not fitted[name].hasnans}
    return contract.model_copy(update={"forms": contract.forms | full})


def cautions(watched: list[Watched], rows: pd.DataFrame, values: Floats) -> Any:
    """Text for each row, missing where there is nothing to say. `values` are the rows' features."""
    said, is_told = np.full(len(rows), "", dtype=object), np.zeros(len(rows), np.bool_)

    def tell(among: np.ndarray, text: Any) -> None:
        said[among] += "; " + text
        is_told[among] = True

    for column in watched:
        if column.was_never_blank and (blank := rows[column.name].isna().to_numpy()).any():
            tell(blank, column.blank)
        if column.feature is not None and (unseen := values[:, column.feature] == UNSEEN).any():
            before, *after = column.unknown
            held = rows[column.name][unseen].astype("str").str[:MOST_LETTERS].to_numpy(object)
            tell(unseen, before + held + after[0] if after else before)
    told = pd.Series(said[is_told], np.flatnonzero(is_told), dtype="str").str[2:]
    return told.reindex(range(len(rows))).array

"""The columns that look like the rows' id, their group and their time, judged without the target."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from hedgerow.audit.columns import is_identifier
from hedgerow.audit.markers import find_markers
from hedgerow.holdout.clocks import find_clocks
from hedgerow.schemas.audit import Proposal
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.problem import Input
from hedgerow.tables.key_names import naming


def identifiers(rows: pd.DataFrame, contract: Contract) -> list[str]:
    """The inputs that a run would leave out as identifiers."""
    return [name for name in contract.inputs if name in rows and _names_rows(rows, name, contract)]


def propose(rows: pd.DataFrame, contract: Contract) -> list[Proposal]:
    """For the keys that the spec leaves unset."""
    names = [name for name in (*contract.inputs, *contract.ignored, contract.as_of) if name in rows]
    columns = rows[list(dict.fromkeys(names))].reset_index(drop=True)
    found = [
        _ids(columns, contract) if contract.id is None else iter(()),
        _groups(columns) if not contract.grouping else iter(()),
        _times(columns, contract) if contract.time is None and contract.part is None else iter(()),
    ]
    return [best for proposals in found if (best := next(proposals, None))]


def _names_rows(rows: pd.DataFrame, name: str, contract: Contract) -> bool:
    column = Input(name=name, type=contract.columns[name].type)
    return is_identifier(rows[name], column, pd.Series(np.arange(len(rows)), rows.index))


def _ids(columns: pd.DataFrame, contract: Contract) -> Iterator[Proposal]:
    """A plain counter may be the export's own, and people's names repeat sooner or later."""
    unique = [str(name) for name, values in columns.items() if values.notna().all() and values.is_unique]

    def weakness(name: str) -> tuple[int, bool]:
        values = columns[name]
        is_counter = values.dtype.kind in "if" and values.max() - values.min() == len(values) - 1
        return -naming(name), is_counter or bool(values.head(100).astype("str").str.contains(" ").any())

    for name in sorted(unique, key=weakness):
        if _names_rows(columns, name, contract):
            why = "differs in every row; as the id, it keeps an edited row in its part"
            yield Proposal(key="data.id", column=name, why=why)


def _groups(columns: pd.DataFrame) -> Iterator[Proposal]:
    markers = [one for one in find_markers(columns, np.arange(len(columns)), seed=0) if one.is_evident]
    for marker in sorted(markers, key=lambda one: (-naming(one.columns[0]), -one.codes.max())):
        [name] = marker.columns
        values = columns[name]
        if 2 * values.count() < len(values):
            continue
        why = (
            f"has {values.nunique():,} values in {values.count():,} rows; "
            "set it if the model will meet new ones"
        )
        yield Proposal(key="split.group", column=name, why=why)


def _times(columns: pd.DataFrame, contract: Contract) -> Iterator[Proposal]:
    clocks = [clock for clock in find_clocks(columns) if clock.is_date]
    for clock in sorted(clocks, key=lambda one: one.name != contract.as_of):
        first, last = (pd.Timestamp(int(end(clock.moments)), unit="us") for end in (np.nanmin, np.nanmax))
        why = f"runs from {first:%Y-%m-%d} to {last:%Y-%m-%d}; set it if the model will meet later rows"
        if clock.format:
            why += f', and give the column {{type: date, format: "{clock.format}"}}'
        yield Proposal(key="split.time", column=clock.name, why=why)

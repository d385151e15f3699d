"""Rows that are copies of each other, as against rows that merely happen to agree."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from hedgerow.holdout.hashing import row_digests
from hedgerow.holdout.memory import positions, valid_rows
from hedgerow.holdout.near_copies import near_digests
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.split import CopiesSummary, CopyRule
from hedgerow.text import counted

# Values this common are a default, such as an account never used, and one part could not hold them fairly.
COMMON_SHARE = 0.05
COMMON_ROWS = 100


def find_copies(
    rows: pd.DataFrame,
    contract: Contract,
    setting: str,
    remembered: CopyRule | None,
    memory: pd.DataFrame | None = None,
) -> tuple[pd.DataFrame, CopiesSummary]:
    """Each row's digest and whether it is bound to the rows that share it. `rows` needs no target."""
    ignored = tuple(sorted(contract.ignored))
    if remembered and (remembered.ignored != ignored or not set(remembered.columns) <= set(rows.columns)):
        remembered = None  # What tells rows apart for the model has changed.
    columns = remembered.columns if remembered else _telling_columns(rows, contract)
    digests = row_digests(rows, columns)
    codes = pd.factorize(digests)[0]
    sizes = np.bincount(codes)
    if remembered is not None:
        together = remembered.together
    elif setting == "auto":
        together = _chance_pairs(rows, columns) < max(1, _pairs(sizes) / 10)
    else:
        together = setting != "independent"
    is_common = (sizes > max(COMMON_ROWS, COMMON_SHARE * len(rows))) & (setting in ("auto", "near"))
    linked = ~is_common & together & bool(columns)
    if setting == "near":
        before = np.zeros(len(rows), dtype=np.uint64)
        if remembered and memory is not None:
            known = valid_rows(memory)
            before = np.append(known["copy"].to_numpy(), np.uint64(0))[positions(rows["_key"], known["key"])]
        is_linked = linked[codes]
        digests[is_linked] = near_digests(rows[is_linked], columns, digests[is_linked], before[is_linked])
        codes = pd.factorize(digests)[0]
        sizes, linked = np.bincount(codes), np.bincount(codes, is_linked) > 0
        is_common = ~linked
    copies = rows[["_key", "_row"]].assign(values=digests, linked=linked[codes])
    findings = _findings(sizes[linked & (sizes > 1)], int(sizes[is_common & together].sum()), setting)
    return copies, CopiesSummary(
        rule=CopyRule(columns=columns, ignored=ignored, together=together), findings=findings
    )


def _telling_columns(rows: pd.DataFrame, contract: Contract) -> tuple[str, ...]:
    """The inputs, less those that name each row and so would hide every copy."""
    return tuple(name for name in contract.inputs if not _names_each_row(rows[name]))


def _names_each_row(values: pd.Series) -> bool:
    if values.dtype.kind in "Mb" or (values.dtype.kind == "f" and not (values % 1 == 0).all()):
        return False
    return bool(values.is_unique)


def _chance_pairs(rows: pd.DataFrame, columns: Sequence[str]) -> float:
    """The pairs of equal rows to expect if the columns were independent."""
    all_pairs = max(1.0, len(rows) * (len(rows) - 1) / 2)
    expected = all_pairs
    for name in columns:
        if expected < 1:
            break
        expected *= _pairs(rows[name].value_counts(dropna=False, sort=False).to_numpy()) / all_pairs
    return expected


def _pairs(sizes: np.ndarray) -> float:
    return float((sizes * (sizes - 1.0)).sum() / 2)


def _findings(sizes: np.ndarray, common: int, setting: str) -> tuple[Finding, ...]:
    messages = []
    if len(sizes):
        messages.append(
            f"{counted(int(sizes.sum()), 'row')} are "
            f"{'copies or near copies' if setting == 'near' else 'copies'} of one another, in "
            f"{counted(len(sizes), 'set')}. A model tested on a copy of a row that it was fitted on looks "
            f"better than it is, so each set stays in one fold, and in one part unless dates or your own "
            f"column decide the split."
        )
    if common:
        messages.append(
            f"{counted(common, 'row')} share values so common that they were split row by row. "
            "If they are true copies, set split.copies: together."
        )
    return tuple(Finding(kind="copies", severity="info", message=message) for message in messages)

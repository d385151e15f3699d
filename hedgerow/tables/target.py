"""Refuses a target from which nothing can be learned, and names what emptied it."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa

from hedgerow.errors import InputError
from hedgerow.limits import MAX_CLASSES
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.findings import Finding
from hedgerow.tables.quarantine import explain
from hedgerow.tables.typing.categories import as_written
from hedgerow.tables.typing.cells import Cells
from hedgerow.text import counted, quoted_list


@dataclass(frozen=True)
class Losses:
    """The target as it was written, and what became of the rows that are not among the valid ones."""

    written: pa.ChunkedArray
    filtered: pd.Series | None
    quarantine: pd.DataFrame


def check_target(rows: pd.DataFrame, contract: Contract, losses: Losses, where: str) -> Iterator[Finding]:
    name, target = contract.target, rows[contract.target]
    subject, classes = f'{where}: the target "{name}"', contract.task == "classification"
    removed = _removed(contract, losses)
    if not (target.nunique() > 1 if classes else target.min() < target.max()):
        raise InputError(f"{subject} {_nothing_left(target, classes, removed, losses.quarantine)}")
    if classes and (count := target.nunique()) > MAX_CLASSES:
        raise InputError(
            f"{subject} has {count:,} classes, such as {quoted_list(target.cat.categories[:3])}, and the "
            f"limit is {MAX_CLASSES}. Check data.target; if it holds amounts, set data.task to regression."
        )
    if contract.weight:
        _check_weights(target, rows[contract.weight], classes, where)
    if (values := removed.get("data.missing")) is not None:
        message = (
            f'data.missing applies to every column, so it takes the target "{name}" from {_rows_of(values)}. '
            "Move each code to the column that it is meant for, as data.columns.COLUMN.missing."
        )
        yield Finding(kind="targets_removed", severity="warning", columns=(name,), message=message)
    labels = {label.casefold(): label for label in target.cat.categories} if classes else {}
    if classes and (values := removed.get("data.where")) is not None:
        gone = [label for label in sorted(values.unique()) if label.casefold() not in labels]
        if gone:
            message = f'data.where leaves no row whose "{name}" is {quoted_list(gone)}, so the model will '
            message += "never predict that."
            yield Finding(kind="targets_removed", severity="warning", columns=(name,), message=message)
    for label in sorted(labels.keys() & {"na", "n/a", "nan", "null", "?"}):
        message = f'"{labels[label]}" is read as a class of "{name}". '
        message += "If it means no label, list it under data.missing."
        yield Finding(kind="missing_as_class", severity="warning", columns=(name,), message=message)


def _removed(contract: Contract, losses: Losses) -> dict[str, pd.Categorical]:
    """The real labels that each key of the spec takes away. Words such as NA are none."""
    name, own = contract.target, contract.columns[contract.target].missing
    shared = [marker for marker in contract.missing if marker not in own]
    lists = {"data.missing": shared, f"data.columns.{name}.missing": own}
    taken: dict[str, Cells | None] = {
        key: Cells.of(losses.written, markers).listed for key, markers in lists.items() if markers
    }
    if losses.filtered is not None:
        taken["data.where"] = Cells.of(pa.table({name: losses.filtered})[name], contract.missing_in(name))
    found = {key: as_written(one)[one.by_row(one.unread(~one.filled))] for key, one in taken.items() if one}
    return {key: values for key, values in found.items() if len(values)}


def _rows_of(values: pd.Categorical) -> str:
    return f"{counted(len(values), 'row')} with {quoted_list(sorted(values.unique()), most=3)}"


def _nothing_left(
    target: pd.Series, classes: bool, removed: dict[str, pd.Categorical], quarantine: pd.DataFrame
) -> str:
    said, advice = "is empty in every row", "Fill it in, or check data.target."
    if target.count():
        only = target.dropna().iloc[0]
        said = f'has a single class, "{only}"' if classes else f"is {only:g} in every row"
        advice = f"Add rows {'of another class' if classes else 'with other values'}, or check data.target."
    if removed:
        said += ", since " + " and ".join(f"{key} removes {_rows_of(one)}" for key, one in removed.items())
        advice = f"Change {' or '.join(removed)}."
    if "data.missing" in removed:
        advice += " A code that is meant for one column belongs under data.columns.COLUMN.missing."
    dropped = f"\nSome rows were quarantined:\n{explain(quarantine)}" if len(quarantine) else ""
    return f"{said}. {advice}{dropped}"


def _check_weights(target: pd.Series, weights: pd.Series, classes: bool, where: str) -> None:
    weighed, name = target[weights > 0].dropna(), target.name
    subject = f'{where}: data.weight "{weights.name}" is 0 in every'
    if weighed.empty:
        raise InputError(
            f"{subject} labelled row, so there is nothing to learn. Correct it, or remove the key."
        )
    if not classes and weighed.min() == weighed.max():
        raise InputError(
            f'{subject} row whose "{name}" is not {weighed.iloc[0]:g}, so there is nothing to learn. '
            "Correct it, or remove the key."
        )
    if classes and (empty := [label for label, rows in weighed.value_counts(sort=False).items() if not rows]):
        others = f" To do without that class, list it under data.columns.{name}.missing."
        raise InputError(
            f'{subject} row whose "{name}" is {quoted_list(empty)}, so nothing can be learned of that class. '
            f"Correct it, or remove the key.{others if weighed.nunique() > 1 else ''}"
        )

"""Adverse reasons: only what pushed a row towards the positive class, in the words that the spec gives."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from hedgerow.errors import InputError
from hedgerow.learners.interface import Floats
from hedgerow.model.features import BOOLEAN_NAMES
from hedgerow.model.fitted import FittedModel
from hedgerow.model.reasons import NO_PUSH, contributions
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.data_spec import ColumnSpec
from hedgerow.tables.names import find

ADVERSE_REASONS = 4
"""How many are given unless a number is asked for."""


def adverse_columns(
    model: FittedModel, contract: Contract, rows: pd.DataFrame, values: Floats, most: int
) -> dict[str, Any]:
    """`reason_1`, `value_1`, `contribution_1` and so on: only what pushed towards the positive class.

    Of columns that share a reason's text, the one that pushed hardest speaks for all.
    """
    moved, texts = contributions(model, values, np.ones(len(values), np.int64)), reason_texts(model, contract)
    for text, count in Counter(texts).items():
        if count > 1:
            same = np.flatnonzero([one == text for one in texts])
            moved[:, same] *= moved[:, same].argmax(axis=1)[:, None] == np.arange(count)
    columns: dict[str, Any] = {}
    for rank, place in enumerate(np.argsort(-moved, axis=1, kind="stable")[:, :most].T, start=1):
        size = moved[np.arange(len(moved)), place]
        named, spelled = np.where(size > NO_PUSH, place, -1), np.full(len(moved), None)
        for at in np.unique(named[named >= 0]):
            name = model.sources[at]
            spelled[named == at] = _spelled(rows[name][named == at], contract.columns[name].type).to_numpy()
        columns[f"reason_{rank}"] = pd.array(texts, dtype="str").take(named, allow_fill=True)
        columns[f"value_{rank}"] = pd.array(spelled, dtype="str")
        columns[f"contribution_{rank}"] = np.where(named >= 0, size, np.nan)
    return columns


def reason_texts(model: FittedModel, contract: Contract) -> list[str]:
    """For each of the model's `sources`."""
    given = {name: column.reason for name, column in contract.columns.items()}
    return [given.get(name) or name for name in model.sources]


def check_adverse(model: FittedModel) -> None:
    if model.problem.positive is None:
        raise InputError(
            "Adverse reasons are what pushed a row towards the positive one of two classes, and "
            f'"{model.problem.target}" does not have two. Use --reasons alone.'
        )


def with_reasons(contract: Contract, declared: Mapping[str, ColumnSpec]) -> Contract:
    """With the spec's present wording, which needs no new fit."""
    texts = {find(name, contract.columns): column.reason for name, column in declared.items()}
    columns = {
        name: one.model_copy(update={"reason": texts.get(name)}) for name, one in contract.columns.items()
    }
    return contract.model_copy(update={"columns": columns})


def _spelled(values: pd.Series, kind: str) -> pd.Series:
    if kind == "boolean":
        return values.map(dict(zip((False, True), BOOLEAN_NAMES, strict=True)))
    if kind == "time":
        return pd.to_datetime(values, unit="s").dt.strftime("%H:%M:%S")
    if kind == "date":
        return pd.to_datetime(values).dt.strftime("%Y-%m-%d %H:%M:%S").str.removesuffix(" 00:00:00")
    return values.astype("str").str.removesuffix(".0" if kind == "number" else "")

"""Why a row got its score: each table column's contribution, in the prediction's own units.

A tree's contributions are probabilities, and a logistic model's are log-odds, so a blend could not add them.
Here all become changes in the probability or the number, and a row's sum to its distance from the usual one.
"""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from hedgerow.errors import InputError
from hedgerow.learners.interface import Floats, Ints
from hedgerow.learners.links import LINKS, total
from hedgerow.model.features import BOOLEAN_NAMES
from hedgerow.model.fitted import FittedModel
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.data_spec import ColumnSpec
from hedgerow.tables.names import find

NO_PUSH = 1e-12
"""A smaller contribution is rounding."""
_CELLS_AT_ONCE = 2**21

ADVERSE_REASONS = 4
"""How many are given unless a number is asked for."""


def reason_columns(model: FittedModel, values: Floats, predicted: Floats, most: int) -> dict[str, Any]:
    """`reason_1`, `contribution_1` and so on, the largest first. A column that did nothing is no reason."""
    n_outputs = predicted.shape[1]
    output = np.ones(len(values), np.int64) if n_outputs == 2 else predicted.argmax(axis=1)
    moved = contributions(model, values, output)
    order = np.argsort(-np.abs(moved), axis=1, kind="stable")[:, :most]
    names = pd.array(model.sources, dtype="str")
    columns: dict[str, Any] = {}
    for rank, place in enumerate(order.T, start=1):
        size = moved[np.arange(len(moved)), place]
        columns[f"reason_{rank}"] = names.take(np.where(size != 0, place, -1), allow_fill=True)
        columns[f"contribution_{rank}"] = np.where(size != 0, size, np.nan)
    return columns


def usual_outputs(model: FittedModel) -> Floats:
    """The blend's one row of outputs from which contributions are measured, before calibration."""
    return model.trend.usual(_usual_blend(model)) if model.trend else _usual_blend(model)


def _usual_blend(model: FittedModel) -> Floats:
    return total(
        m.weight * LINKS[m.predictor.link].outputs(m.predictor.base_scores[None]) for m in model.members
    )


def contributions(model: FittedModel, values: Floats, output: Ints) -> Floats:
    """Rows by `sources`: how far each moves the chance of the row's class `output`, or its number."""
    names, n_classes = model.sources, len(model.problem.classes)
    places = {name: place for place, name in enumerate(names)}
    moved = np.zeros((len(values), len(names)))
    step = max(1, _CELLS_AT_ONCE // max(values.shape[1] * max(n_classes, 1), 1))
    for start in range(0, len(values), step):
        rows = slice(start, start + step)
        shares = [
            member.weight
            * LINKS[member.predictor.link].contributions(member.predictor, values[rows], output[rows])
            for member in model.members
        ]
        if model.trend:
            shares = [model.trend.share_out(values[rows], _usual_blend(model)[0, 0], total(shares))]
        for own in shares:
            for feature, column in zip(model.features, own.T, strict=True):
                moved[rows, places[feature.source]] += column
    if model.output.calibration:
        moved *= _stretch(model, values, output)[:, None]
    return moved


def _stretch(model: FittedModel, values: Floats, output: Ints) -> Floats:
    """How many times further from the usual output each row lies once both are calibrated."""
    before, usual, rows = model.before_output(values), usual_outputs(model), np.arange(len(values))
    was, now = (
        (before - usual)[rows, output],
        (model.output.apply(before) - model.output.apply(usual))[rows, output],
    )
    # Of many classes, calibration can take a row across the usual; its reasons then keep their direction.
    return np.divide(now, was, out=np.ones(len(was)), where=(np.abs(was) > NO_PUSH) & (now * was > 0))


def adverse_columns(
    model: FittedModel, contract: Contract, rows: pd.DataFrame, values: Floats, most: int
) -> dict[str, Any]:
    """`reason_1`, `value_1`, `contribution_1` and so on: only what pushed towards the unwanted class.

    Of columns that share a reason's text, the one that pushed hardest speaks for all.
    """
    unwanted = np.full(len(values), int(not model.problem.favours_positive))
    moved, texts = contributions(model, values, unwanted), reason_texts(model, contract)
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

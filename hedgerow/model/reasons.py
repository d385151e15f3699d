"""Why a row got its score: each table column's contribution, in the prediction's own units.

A tree's contributions are probabilities, and a logistic model's are log-odds, so a blend could not add them.
Here all become changes in the probability or the number, and a row's sum to its distance from the usual one.
"""

from typing import Any

import numpy as np
import pandas as pd

from hedgerow.learners.interface import Floats, Ints
from hedgerow.learners.links import LINKS, total
from hedgerow.model.fitted import FittedModel, blend

NO_PUSH = 1e-12
"""A smaller contribution is rounding."""
_CELLS_AT_ONCE = 2**21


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
        for member in model.members:
            own = LINKS[member.predictor.link].contributions(member.predictor, values[rows], output[rows])
            for feature, column in zip(model.features, own.T, strict=True):
                moved[rows, places[feature.source]] += member.weight * column
    if model.output.calibration:
        moved *= _stretch(model, values, output)[:, None]
    return moved


def _stretch(model: FittedModel, values: Floats, output: Ints) -> Floats:
    """How many times further from the usual output each row lies once both are calibrated."""
    before, usual, rows = blend(model.members, values), usual_outputs(model), np.arange(len(values))
    was, now = (
        (before - usual)[rows, output],
        (model.output.apply(before) - model.output.apply(usual))[rows, output],
    )
    # Of many classes, calibration can take a row across the usual; its reasons then keep their direction.
    return np.divide(now, was, out=np.ones(len(was)), where=(np.abs(was) > NO_PUSH) & (now * was > 0))

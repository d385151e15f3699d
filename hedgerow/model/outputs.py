"""A model's scores as the columns that users get."""

from typing import Any

import pandas as pd

from hedgerow.errors import InputError
from hedgerow.learners.interface import Floats
from hedgerow.learners.metrics import decide
from hedgerow.model.fitted import FittedModel
from hedgerow.schemas.contract import Contract
from hedgerow.tables.names import fold


def output_columns(model: FittedModel, predicted: Floats) -> dict[str, Any]:
    """`prediction`, `probability_<label>` for each class, and `points` where the model has a scale."""
    classes = model.problem.classes
    if not classes:
        return {"prediction": predicted[:, 0]}
    chances = {f"probability_{label}": predicted[:, position] for position, label in enumerate(classes)}
    points = (
        {"points": pd.array(scale.of(predicted), dtype="Int64")} if (scale := model.output.points) else {}
    )
    labels = pd.array(classes, dtype="str").take(decide(predicted, model.cutoff))
    return {"prediction": labels, **chances, **points}


def range_columns(model: FittedModel, values: Floats, predicted: Floats, level: float) -> dict[str, Any]:
    assert model.output.ranges
    return dict(zip(("low", "high"), model.output.ranges.bounds(values, predicted, level), strict=True))


def check_interval(model: FittedModel, level: float) -> None:
    if not 0 < level < 1:
        raise InputError(f"The interval is {level:g}. Give the share of outcomes to cover, as in 0.9.")
    if model.problem.classes:
        raise InputError(
            f'An interval is a range around a number, and "{model.problem.target}" has classes. '
            "Their probabilities say how sure the model is."
        )
    if model.output.ranges is None:
        raise InputError(
            "This model has no ranges: too few rows were held out to learn them, or an earlier version "
            "fitted it. Run its spec again, with split.validation above 0 or search.folds: 5."
        )
    model.output.ranges.reach(level)


def id_name(model: FittedModel, contract: Contract) -> str:
    """What the output calls the id column: its own name, unless one of the output's columns has that."""
    name = contract.id or ""
    taken = {"prediction", "undecided", "problem"}
    taken |= {fold(f"probability_{label}") for label in model.problem.classes}
    taken |= {"points"} if model.output.points else set()
    taken |= {"low", "high"} if model.output.ranges else set()
    stem, _, rank = fold(name).partition("_")
    is_taken = fold(name) in taken or (stem in ("reason", "value", "contribution") and rank.isdecimal())
    return f"id_{name}" if is_taken else name

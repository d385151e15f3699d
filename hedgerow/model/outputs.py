"""A model's scores as the columns that users get."""

from typing import Any

import numpy as np
import pandas as pd

from hedgerow.errors import InputError
from hedgerow.learners.interface import Floats, Ints
from hedgerow.learners.metrics import decide
from hedgerow.model.fitted import FittedModel
from hedgerow.schemas.contract import Contract
from hedgerow.tables.names import fold


def columns_read(model: FittedModel) -> list[str]:
    """By the model and by its rules."""
    ruled = (name for rule in model.output.rules for name in rule.when.reads)
    return list(dict.fromkeys([*model.sources, *ruled]))


def ruled_classes(model: FittedModel, fitting: Ints | None) -> Ints | None:
    """From the position of the rule that fits each row, to that of its class. -1 stands for none."""
    return None if fitting is None else np.array([*(rule.then for rule in model.output.rules), -1])[fitting]


def output_columns(model: FittedModel, predicted: Floats, fitting: Ints | None = None) -> dict[str, Any]:
    """`prediction`, `probability_<label>` for each class, and `points` where the model has a scale.

    Given the rule that is `fitting` each row, it decides, and `rule` has its reason.
    """
    classes = model.problem.classes
    if not classes:
        return {"prediction": predicted[:, 0]}
    chances = {f"probability_{label}": predicted[:, position] for position, label in enumerate(classes)}
    points = (
        {"points": pd.array(scale.of(predicted), dtype="Int64")} if (scale := model.output.points) else {}
    )
    decided, told = decide(predicted, model.cutoff), {}
    if fitting is not None and (ruled := ruled_classes(model, fitting)) is not None:
        decided = np.where(ruled < 0, decided, ruled)
        reasons = pd.array([rule.reason for rule in model.output.rules], dtype="str")
        told = {"rule": reasons.take(fitting, allow_fill=True)}
    return {"prediction": pd.array(classes, dtype="str").take(decided), **chances, **points, **told}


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
    taken = {"prediction", "undecided", "problem", "caution"}
    taken |= {fold(f"probability_{label}") for label in model.problem.classes}
    taken |= {"points"} if model.output.points else set()
    taken |= {"rule"} if model.output.rules else set()
    taken |= {"low", "high"} if model.output.ranges else set()
    stem, _, rank = fold(name).partition("_")
    is_taken = fold(name) in taken or (stem in ("reason", "value", "contribution") and rank.isdecimal())
    return f"id_{name}" if is_taken else name

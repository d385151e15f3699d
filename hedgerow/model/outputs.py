"""A model's scores as the columns that users get."""

from typing import Any

import pandas as pd

from hedgerow.learners.examples import Floats
from hedgerow.learners.metrics import decide
from hedgerow.model.fitted import FittedModel


def output_columns(model: FittedModel, predicted: Floats) -> dict[str, Any]:
    """`prediction`, and `probability_<label>` for each class."""
    classes = model.problem.classes
    if not classes:
        return {"prediction": predicted[:, 0]}
    chances = {f"probability_{label}": predicted[:, position] for position, label in enumerate(classes)}
    return {"prediction": pd.array(classes, dtype="str").take(decide(predicted, model.cutoff)), **chances}

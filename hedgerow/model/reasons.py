"""Why a row got its score: each table column's contribution, in the prediction's own units.

A tree's contributions are probabilities, and a logistic model's are log-odds, so a blend could not add them.
Here all become changes in the probability or the number, and a row's sum to its distance from the usual one.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from hedgerow.learners.boosted.model import BoostedModel
from hedgerow.learners.interface import Floats, Ints
from hedgerow.learners.linear.model import LinearModel
from hedgerow.learners.trees.tree import Tree
from hedgerow.model.fitted import FittedModel, Learned

_CELLS_AT_ONCE = 2**21


def reason_columns(model: FittedModel, values: Floats, predicted: Floats, most: int) -> dict[str, Any]:
    """`reason_1`, `contribution_1` and so on, the largest first. A column that did nothing is no reason."""
    n_outputs = predicted.shape[1]
    output = np.ones(len(values), np.int64) if n_outputs == 2 else predicted.argmax(axis=1)
    moved = contributions(model, values, output)
    order = np.argsort(-np.abs(moved), axis=1, kind="stable")[:, :most]
    names, columns = pd.array(sources(model), dtype="str"), {}
    for rank, place in enumerate(order.T, start=1):
        size = moved[np.arange(len(moved)), place]
        columns[f"reason_{rank}"] = names.take(np.where(size != 0, place, -1), allow_fill=True)
        columns[f"contribution_{rank}"] = np.where(size != 0, size, np.nan)
    return columns


def sources(model: FittedModel) -> list[str]:
    """The table columns that the model reads."""
    return list(dict.fromkeys(feature.source for feature in model.features))


def contributions(model: FittedModel, values: Floats, output: Ints) -> Floats:
    """Rows by `sources`: how far each moves the chance of the row's class `output`, or its number."""
    names, n_classes = sources(model), len(model.problem.classes)
    places = {name: place for place, name in enumerate(names)}
    moved = np.zeros((len(values), len(names)))
    step = max(1, _CELLS_AT_ONCE // max(values.shape[1] * max(n_classes, 1), 1))
    for start in range(0, len(values), step):
        rows = slice(start, start + step)
        for member in model.members:
            own = _in_own_units(member.predictor, values[rows], output[rows], n_classes)
            for feature, column in zip(model.features, own.T, strict=True):
                moved[rows, places[feature.source]] += member.weight * column
    return moved


def _in_own_units(predictor: Learned, values: Floats, output: Ints, n_classes: int) -> Floats:
    is_logged = isinstance(predictor, BoostedModel) and predictor.link == "log"
    if isinstance(predictor, Tree) or not (n_classes or is_logged):
        return predictor.contributions(values, output)
    usual = _usual_scores(predictor)[:, None]
    if is_logged:
        moved = predictor.contributions(values, output)
        return moved * _log_mean(usual[0], usual[0] + _total(moved.T))[:, None]
    scored = range(n_classes) if n_classes > 2 else [1]
    by_class = [predictor.contributions(values, np.full(len(values), one)) for one in scored]
    if n_classes == 2:
        usual, by_class = np.array([[0.0], usual[0]]), [np.zeros(values.shape), *by_class]
    scores = usual + np.array([_total(moved.T) for moved in by_class])
    # A chance moves by its logarithmic mean times the change in its logarithm. That change is its score's,
    # less the average of all scores' changes, weighted by those means: exact, since chances sum to 1.
    means = _log_mean(_log_chances(usual), _log_chances(scores))
    shares, rows = means / _total(means), np.arange(len(values))
    own = np.array(by_class)[output, rows]
    ahead = _total(share[:, None] * (own - moved) for share, moved in zip(shares, by_class, strict=True))
    return np.asarray(means[output, rows][:, None] * ahead)


def _usual_scores(predictor: LinearModel | BoostedModel) -> Floats:
    """The scores from which the learner measures its contributions."""
    if isinstance(predictor, LinearModel):
        return _total([np.array(predictor.intercept), *(term.usual for term in predictor.terms)])
    # Leaf ~n lies n + 1 from the end of the reversed leaves.
    at_roots = np.concatenate([predictor.expected, predictor.leaves[::-1]])[predictor.roots]
    return np.asarray(predictor.start + at_roots.reshape(-1, len(predictor.start)).sum(axis=0))


def _log_chances(scores: Floats) -> Floats:
    shifted = scores - scores.max(axis=0)
    return np.asarray(shifted - np.log(_total(np.exp(shifted))))


def _log_mean(first: Floats, second: Floats) -> Floats:
    """``(exp(a) - exp(b)) / (a - b)``, which is the slope of exp between them."""
    gap = np.maximum(np.abs(first - second), 1e-300)
    return np.asarray(np.exp(np.maximum(first, second)) * (-np.expm1(-gap) / gap))


def _total(parts: Iterable[Floats]) -> Floats:
    """One after another, since NumPy's order of adding depends on the size of the batch."""
    return np.asarray(sum(parts))

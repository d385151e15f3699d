"""Rows as a learner takes them: encoded features, with targets, weights and exposures."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from hedgerow.learners.interface import Column, Examples, Floats
from hedgerow.model.features import Feature, Words, category_codes, codes_of, encode, learn_features
from hedgerow.schemas.problem import Problem


def learn_examples(
    rows: pd.DataFrame, problem: Problem, seed: int, also: Sequence[Feature] = ()
) -> tuple[tuple[Feature, ...], Examples]:
    """The features that these rows teach, and the rows as a learner should see them.

    A row's words are scored by weights that were learned without it, as a new row's will be. Otherwise the
    learner would trust them far too much.
    """
    features: list[Feature] = []
    held_out: dict[int, Floats] = {}
    for feature in (*learn_features(rows, problem.inputs), *also):
        if not isinstance(feature, Words):
            features.append(feature)
            continue
        for taught, scores in _taught(feature, rows, problem, seed):
            held_out[len(features)] = scores
            features.append(taught)
    return tuple(features), to_examples(rows, problem, features, held_out)


def _taught(blank: Words, rows: pd.DataFrame, problem: Problem, seed: int) -> Iterable[tuple[Words, Floats]]:
    """One for a number or two classes, and else one for each class, with the rows' held-out scores."""
    from hedgerow.learners.words import fit_words

    filled, known = rows[blank.source].notna().to_numpy(), to_examples(rows, problem, ())
    classes = list(range(len(problem.classes)))[problem.positive is not None :]
    outputs = known.target[:, None] == classes if classes else known.target[:, None]
    groups = pd.factorize(rows["_group"][filled])[0]
    texts = rows[blank.source][filled].tolist()
    fit = fit_words(texts, outputs[filled].astype(np.float64), known.weight[filled], groups, seed)
    if fit is None:
        yield blank, blank.encode(rows)
        return
    scores = np.full(outputs.shape, np.nan)
    scores[filled] = fit.held_out
    shared = {"terms": fit.terms, "rarities": tuple(fit.rarities.tolist()), "by_unicode": fit.by_unicode}
    for output, label in enumerate([problem.classes[at] for at in classes] or [None]):
        own = {"label": label, "weights": tuple(fit.weights[:, output].tolist())}
        yield blank.model_copy(update=shared | own), scores[:, output]


def to_examples(
    rows: pd.DataFrame,
    problem: Problem,
    features: Sequence[Feature],
    given: Mapping[int, Floats] | None = None,
) -> Examples:
    target, weight, exposure = targets(rows, problem), weights(rows, problem), exposures(rows, problem)
    if exposure is not None and len(rows):
        target, weight = target / exposure, weight * exposure / (float(weight @ exposure) / len(rows) or 1.0)
    return Examples(
        columns=_with_bins(features, problem),
        values=encode(rows, features, given),
        target=target,
        weight=weight,
        n_classes=len(problem.classes),
        exposure=exposure,
        favours_positive=problem.favours_positive,
    )


def _with_bins(features: Sequence[Feature], problem: Problem) -> tuple[Column, ...]:
    declared = {one.name: one for one in problem.inputs if one.has_bins}

    def column(feature: Feature) -> Column:
        if (bins := declared.get(feature.source)) is None or not feature.takes_bins:
            return feature.column
        if bins.groups is None:
            return replace(feature.column, edges=bins.edges)
        codes = codes_of(feature.categories or ())
        groups = tuple(tuple(int(codes[name.casefold()]) for name in group) for group in bins.groups)
        return replace(feature.column, groups=groups)

    return tuple(map(column, features))


def targets(rows: pd.DataFrame, problem: Problem) -> Floats:
    """Numbers, or positions in `problem.classes`; a label that only test rows hold is UNSEEN."""
    if problem.classes:
        return category_codes(rows[problem.target], problem.classes)
    return np.array(rows[problem.target], dtype=np.float64)


def weights(rows: pd.DataFrame, problem: Problem) -> Floats:
    """Scaled to a mean of 1, so that penalties and smoothing do not depend on the weights' unit."""
    if problem.weight is None or rows.empty:
        return np.ones(len(rows))
    weight = np.array(rows[problem.weight], dtype=np.float64)
    return weight / (float(weight.mean()) or 1.0)


def exposures(rows: pd.DataFrame, problem: Problem) -> Floats | None:
    return None if problem.exposure is None else np.array(rows[problem.exposure], dtype=np.float64)

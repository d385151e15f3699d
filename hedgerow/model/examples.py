"""Rows as a learner takes them: encoded features, with targets, weights and exposures."""

from collections.abc import Mapping, Sequence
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
    untaught = (*learn_features(rows, problem.inputs), *also)
    worded = _taught([one for one in untaught if isinstance(one, Words)], rows, problem, seed)
    for feature in untaught:
        if not isinstance(feature, Words):
            features.append(feature)
            continue
        for taught, scores in worded[feature.source]:
            held_out[len(features)] = scores
            features.append(taught)
    return tuple(features), to_examples(rows, problem, features, held_out)


def _taught(
    blanks: Sequence[Words], rows: pd.DataFrame, problem: Problem, seed: int
) -> dict[str, list[tuple[Words, Floats]]]:
    """By column: one for a number or two classes, and else one for each class, with the held-out scores."""
    if not blanks:
        return {}
    from hedgerow.learners.words import fit_words

    texts, known = rows[[blank.source for blank in blanks]], to_examples(rows, problem, ())
    filled = texts.notna().any(axis=1).to_numpy()
    classes = list(range(len(problem.classes)))[problem.positive is not None :]
    outputs = known.target[:, None] == classes if classes else known.target[:, None]
    groups = pd.factorize(rows["_group"][filled])[0]
    columns = [own[filled].astype("str").fillna("").tolist() for _, own in texts.items()]
    fits = fit_words(columns, outputs[filled].astype(np.float64), known.weight[filled], groups, seed)
    labels: Sequence[str | None] = [problem.classes[at] for at in classes] or [None]
    taught = {}
    for blank, fit in zip(blanks, fits, strict=True):
        if fit is None:
            taught[blank.source] = [(blank, blank.encode(rows))]
            continue
        scores = np.zeros(outputs.shape)
        scores[filled] = fit.held_out
        scores[texts[blank.source].isna().to_numpy()] = np.nan
        shared = {"terms": fit.terms, "rarities": tuple(fit.rarities.tolist()), "by_unicode": fit.by_unicode}
        taught[blank.source] = [
            (blank.model_copy(update=shared | {"label": label, "weights": tuple(weights.tolist())}), own)
            for label, weights, own in zip(labels, fit.weights.T, scores.T, strict=True)
        ]
    return taught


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
        if isinstance(feature, Words) and len(problem.classes) <= 2:
            # Among like texts, the held-out score is lowest where the target is highest. Trees learn that.
            return replace(feature.column, monotone=1)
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

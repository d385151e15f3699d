"""Models that predict each row without having seen it, its copies or its group."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.ensemble import (
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.linear_model import LogisticRegression, Ridge

from hedgerow.audit.check import FOLDS, Subject
from hedgerow.audit.threads import shared_out
from hedgerow.learners.interface import Examples, Flags, Floats, Ints

_FITTED_ROWS = 25_000
_MOST_FEATURES = 40
_MOST_CATEGORIES = 30
_MOST_INDICATORS = 200
_MOST_BOOSTED_CLASSES = 6
_LEAST_CHANCE = 1e-4
_MOST_DEVIATIONS = 5


class Judge:
    """A linear model, which suits small and smooth tables, beside trees, which suit the rest."""

    def __init__(self, values: Floats, is_category: Flags, target: Floats, n_classes: int, seed: int) -> None:
        self._is_category, self._n_classes = is_category, n_classes
        numbers = np.ma.masked_invalid(values[:, ~is_category])
        self._mean, self._spread = numbers.mean(axis=0).filled(0), numbers.std(axis=0).filled(0) + 1e-300
        self._blank = numbers.min(axis=0).filled(0) - 1
        most = min(_MOST_CATEGORIES, _MOST_INDICATORS // max(1, int(is_category.sum())))
        self._levels = [
            _commonest(column, most) for column in np.nan_to_num(values[:, is_category].T, nan=-2)
        ]

        linear = LogisticRegression(max_iter=60, tol=1e-3) if n_classes else Ridge()
        self._models = (linear, _trees(n_classes, len(target), np.sort(is_category), seed))
        for model, encoded in zip(self._models, self._encode(values), strict=True):
            model.fit(encoded, target.astype(np.int64) if n_classes else target)

    def predict(self, values: Floats) -> Floats:
        """Models by rows by outputs: each class's log chance, or one number."""
        opinions = np.zeros((len(self._models), len(values), max(self._n_classes, 1)))
        for opinion, model, encoded in zip(opinions, self._models, self._encode(values), strict=True):
            if self._n_classes:
                opinion[:, model.classes_] = model.predict_proba(encoded)
            else:
                opinion[:, 0] = model.predict(encoded)
        return np.log(np.maximum(opinions, _LEAST_CHANCE)) if self._n_classes else opinions

    def _encode(self, values: Floats) -> tuple[Floats, Floats]:
        """For the linear model and for the trees. Rare categories share code 0."""
        numbers, categories = values[:, ~self._is_category], values[:, self._is_category]
        scores = (numbers - self._mean) / self._spread
        scaled = np.nan_to_num(scores.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS))
        indicators = [
            column[:, None] == levels
            for column, levels in zip(np.nan_to_num(categories.T, nan=-2), self._levels, strict=True)
        ]
        codes = [(matches.argmax(axis=1) + 1) * matches.any(axis=1) for matches in indicators]
        filled = np.where(np.isnan(numbers), self._blank, numbers)
        return np.hstack([scaled, *indicators]), np.column_stack([filled, *codes])


@dataclass(frozen=True)
class Panel:
    """For each fold, a judge that was fitted on the other folds."""

    subject: Subject
    features: Ints
    judges: tuple[Judge, ...]

    def predict(self, rows: Ints) -> Floats:
        """Each row's own judge's opinions."""
        examples = self.subject.examples
        opinions = np.zeros((2, len(rows), max(examples.n_classes, 1)))
        for fold, judge in enumerate(self.judges):
            held_out = self.subject.folds[rows] == fold
            if held_out.any():
                opinions[:, held_out] = judge.predict(examples.values[np.ix_(rows[held_out], self.features)])
        return opinions


def fit_panel(subject: Subject, target: Floats) -> Panel | None:
    """None where some fold leaves one target only, so that there is nothing to learn."""
    examples = subject.examples
    features = np.sort(subject.strongest(_MOST_FEATURES))
    is_category = np.array([examples.columns[at].categories is not None for at in features])
    samples = [subject.sample(_sample_size(examples), among=subject.folds != fold) for fold in range(FOLDS)]
    if any(len(np.unique(target[rows])) < 2 for rows in samples):
        return None

    def judge(rows: Ints) -> Judge:
        values = examples.values[np.ix_(rows, features)]
        return Judge(values, is_category, target[rows], examples.n_classes, subject.seed)

    return Panel(subject, features, tuple(shared_out(judge, samples, len(subject))))


def _sample_size(examples: Examples) -> int:
    """Each further class adds work, so the sample shrinks."""
    return _FITTED_ROWS * 2 // int(np.clip(examples.n_classes, 2, 8))


def _commonest(codes: Floats, most: int) -> Floats:
    distinct, counts = np.unique(codes, return_counts=True)
    return distinct[np.sort(np.argsort(-counts, kind="stable")[:most])]


def _trees(n_classes: int, n_rows: int, is_category: Flags, seed: int) -> Any:
    if n_classes > _MOST_BOOSTED_CLASSES:
        # Boosting grows a tree for each class in each round; a forest serves all classes at once.
        return ExtraTreesClassifier(
            30, min_samples_leaf=3, max_leaf_nodes=500, max_features=0.3, random_state=seed
        )
    booster = HistGradientBoostingClassifier if n_classes else HistGradientBoostingRegressor
    return booster(
        learning_rate=0.25,
        max_iter=40,
        max_leaf_nodes=12,
        min_samples_leaf=int(np.clip(n_rows // 50, 2, 20)),
        l2_regularization=5.0,
        categorical_features=is_category,
        early_stopping=False,
        random_state=seed,
    )

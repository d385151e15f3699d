"""Measures a doubt: one quick model predicts the same rows twice, as the split has it and more strictly."""

from collections.abc import Container, Iterable
from dataclasses import dataclass

import lightgbm
import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from hedgerow.audit.check import Subject
from hedgerow.holdout.folds import Fold
from hedgerow.learners.interface import Floats, Ints
from hedgerow.learners.metrics import METRICS
from hedgerow.schemas.findings import QuickScores
from hedgerow.text import spell_number

ROWS = 6_000
FOLDS = 3
ERRORS = 3
_FEATURES = 20
_CLASSES = 4
_ROUNDS = 25
_TRIMMED = 0.005
_SETTINGS = {
    "learning_rate": 0.19, "max_bin": 63, "num_leaves": 24, "feature_fraction_bynode": 0.5,
    "min_data_per_group": 4, "cat_smooth": 2, "objective": "l2",
    "num_threads": 1, "deterministic": True, "force_col_wise": True, "verbose": -1,
}  # fmt: skip


@dataclass(frozen=True)
class Gap:
    scores: QuickScores
    share: float
    """The share of the stricter squared error that the laxer way hides."""
    errors: float
    """The size of that difference in standard errors."""
    kinship: float
    """The correlation between the stricter way's errors on two rows of one cluster."""

    @property
    def change(self) -> str:
        """As in "ROC AUC falls from 0.85 to 0.64"."""
        label, first, second = METRICS[self.scores.metric].label, self.scores.uncured, self.scores.cured
        before, after = spell_number(first), spell_number(second)
        if self.scores.metric == "roc_auc":
            before, after = f"{first:.2f}", f"{second:.2f}"
            first, second = float(before), float(after)
        verb = "goes" if first == second else "falls" if second < first else "rises"
        return f"{label} {verb} from {before} to {after}"

    def exceeds(self, share: float, errors: float = ERRORS) -> bool:
        return self.share >= share and self.errors >= errors


def measure_gap(
    subject: Subject,
    lax: Iterable[Fold],
    strict: Iterable[Fold],
    clusters: Ints,
    by_heart: bool = True,
    withheld: Container[int] = (),
) -> Gap | None:
    """Both ways hold out the same rows. Those of one cluster count as one piece of evidence.

    Small leaves show what a model could learn `by_heart`. Where that is not in question, they add noise.
    The strict way does without the features at the `withheld` positions.
    """
    truth = outputs(subject)
    leaf, features = 4 if by_heart else 20, np.sort(subject.strongest(_FEATURES)).tolist()
    usual = _predictions(subject, truth, lax, features, leaf)
    doubted = _predictions(
        subject, truth, strict, [at for at in features if at not in withheld] or features, leaf
    )
    scored = ~np.isnan(usual + doubted).any(axis=1)
    truth, usual, doubted = truth[scored], usual[scored], doubted[scored]
    if len(truth) < 2 or not np.ptp(truth, axis=0).any():
        return None
    before, after = (((truth - predicted) ** 2).sum(axis=1) for predicted in (usual, doubted))
    excess, clusters = after - before, pd.factorize(clusters[scored])[0]
    spread = np.sqrt((np.bincount(clusters, excess - excess.mean()) ** 2).sum())
    share = float(excess.sum() / (after.sum() + 1e-300))
    if subject.problem.classes:
        varied = np.ptp(truth, axis=0) > 0
        first, second = (roc_auc_score(truth[:, varied], p[:, varied]) for p in (usual, doubted))
        scores = QuickScores(metric="roc_auc", uncured=first, cured=second)
        if first - second < min(0.02, share / 4):  # The ranking held, and the probabilities did not.
            scores = QuickScores(metric="brier", uncured=before.mean(), cured=after.mean())
    else:
        scores = QuickScores(metric="rmse", uncured=np.sqrt(before.mean()), cured=np.sqrt(after.mean()))
    return Gap(scores, share, float(excess.sum() / (spread + 1e-300)), _kinship(truth - doubted, clusters))


def dealt(groups: Ints, seed: int) -> Ints:
    """Each row's fold, with every group whole."""
    codes, distinct = pd.factorize(groups)
    return np.asarray(np.random.default_rng(seed).permutation(len(distinct))[codes] % FOLDS)


def _kinship(errors: Floats, clusters: Ints) -> float:
    errors, sizes = errors - errors.mean(axis=0), np.bincount(clusters)
    squares = (errors**2).sum()
    products = sum((np.bincount(clusters, output) ** 2).sum() for output in errors.T) - squares
    return float(products / ((sizes * (sizes - 1)).sum() * squares / len(errors) + 1e-300))


def outputs(subject: Subject) -> Floats:
    """Rows by outputs: whether the row is of each common class, or its number less any wild tail."""
    target, count = subject.examples.target, subject.examples.n_classes
    if not count:
        return np.asarray(target.clip(*np.quantile(target, [_TRIMMED, 1 - _TRIMMED]))[:, None])
    commonest = np.argsort(-np.bincount(target.astype(np.int64)), kind="stable")[:_CLASSES]
    return np.asarray(target[:, None] == ([1] if count == 2 else commonest), np.float64)


def _predictions(
    subject: Subject, truth: Floats, folds: Iterable[Fold], features: list[int], leaf: int
) -> Floats:
    examples = subject.examples
    categories = [at for at, feature in enumerate(features) if examples.columns[feature].categories]
    predicted = np.full(truth.shape, np.nan)
    for fold in folds:
        if len(fold.fitted) < 2 or not len(fold.held_out):
            continue
        fitted, held_out = (examples.values[rows[:, None], features] for rows in (fold.fitted, fold.held_out))
        fitted[:, categories] += 1  # LightGBM takes no negative code.
        held_out[:, categories] += 1
        data = lightgbm.Dataset(fitted, np.zeros(len(fitted)), categorical_feature=categories)
        for output, known in enumerate(truth[fold.fitted].T):
            centre, scale = known.mean(), known.std() or 1.0
            data.set_label((known - centre) / scale)
            model = lightgbm.train(
                _SETTINGS | {"seed": subject.seed, "min_data_in_leaf": leaf}, data, _ROUNDS
            )
            guesses = centre + scale * np.asarray(model.predict(held_out, num_threads=1))
            predicted[fold.held_out, output] = guesses.clip(known.min(), known.max())
    return predicted

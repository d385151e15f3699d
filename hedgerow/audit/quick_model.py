"""Measures a doubt: one quick model predicts the same rows twice, as the split has it and more strictly."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import lightgbm
import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from hedgerow.audit.check import Subject
from hedgerow.holdout.folds import Fold
from hedgerow.learners.interface import Flags, Floats, Ints
from hedgerow.schemas.findings import QuickScores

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
    pairs: int
    """How many such pairs there are."""
    explained: float
    """The share of the target's variation that the stricter way explains."""
    fall: float
    """How much more of it the laxer way explains."""

    @property
    def change(self) -> str:
        """As in "ROC AUC falls from 0.85 to 0.64"."""
        return self.scores.change

    def exceeds(self, share: float, errors: float = ERRORS) -> bool:
        return self.share >= share and self.errors >= errors


def measure_gap(
    subject: Subject,
    lax: Iterable[Fold],
    strict: Iterable[Fold],
    clusters: Ints,
    by_heart: bool = True,
    withheld: Collection[int] = (),
) -> Gap | None:
    """Both ways hold out the same rows. Those of one cluster count as one piece of evidence.

    Small leaves show what a model could learn `by_heart`. Where that is not in question, they add noise.
    The strict way does without the features at the `withheld` positions.
    """
    truth = outputs(subject)
    leaf, ranked = 4 if by_heart else 20, subject.strongest(len(subject.features)).tolist()
    features = sorted([at for at in ranked if at not in withheld][:_FEATURES])
    usual = _predictions(subject, truth, lax, sorted({*features, *withheld}), leaf)
    doubted = _predictions(subject, truth, strict, features, leaf)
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
    else:
        scores = QuickScores(metric="rmse", uncured=np.sqrt(before.mean()), cured=np.sqrt(after.mean()))
    variation = truth.var(axis=0).sum()
    return Gap(
        scores,
        share,
        errors=float(excess.sum() / (spread + 1e-300)),
        kinship=_kinship(truth - doubted, clusters),
        pairs=int((np.bincount(clusters) * (np.bincount(clusters) - 1)).sum() // 2),
        explained=float(1 - after.mean() / variation),
        fall=float(excess.mean() / variation),
    )


def without(subject: Subject, names: Collection[str]) -> Gap | None:
    """The same folds either way, and the strict one lacks these columns."""
    withheld = [at for at, feature in enumerate(subject.features) if feature.source in names]
    folds = _random_folds(subject)
    return measure_gap(subject, folds, folds, subject.related_rows, by_heart=False, withheld=withheld)


def leaning_on(subject: Subject) -> tuple[float, pd.Series]:
    """The share of the variation that one fit explains, and each column's part in that, largest first."""
    truth, features = outputs(subject), sorted(subject.strongest(_FEATURES).tolist())
    fold, gains = _random_folds(subject)[0], np.zeros(len(features))
    predicted = _predictions(subject, truth, [fold], features, 10, gains)[fold.held_out]
    truth = truth[fold.held_out]
    shares = (
        pd.Series(gains / (gains.sum() or 1)).groupby([subject.features[at].source for at in features]).sum()
    )
    variation = truth.var(axis=0).sum() if len(truth) else 0
    explained = 1 - ((truth - predicted) ** 2).sum(axis=1).mean() / variation if variation else 0
    return float(np.nan_to_num(explained)), shares.sort_values(ascending=False)


def leaving_out(subject: Subject, left_out: Flags) -> QuickScores | None:
    """With every row, and without these."""
    uncured, cured = (_quick_score(subject, among) for among in (None, ~left_out))
    if uncured is None or cured is None:
        return None
    return QuickScores(metric="roc_auc" if subject.problem.classes else "rmse", uncured=uncured, cured=cured)


def _quick_score(subject: Subject, among: Flags | None) -> float | None:
    """Within these rows, which are divided row by row."""
    truth, rows = outputs(subject), subject.sample(ROWS, among)
    if len(rows) < 2 * FOLDS:
        return None
    fold, features = dealt(rows, subject.seed), sorted(subject.strongest(_FEATURES).tolist())
    folds = [Fold(rows[fold != k], rows[fold == k]) for k in range(FOLDS)]
    predicted, truth = _predictions(subject, truth, folds, features, 4)[rows], truth[rows]
    if not subject.problem.classes:
        return float(np.sqrt(np.mean((truth - predicted) ** 2)))
    varied = np.ptp(truth, axis=0) > 0
    return float(roc_auc_score(truth[:, varied], predicted[:, varied])) if varied.any() else None


def _random_folds(subject: Subject) -> list[Fold]:
    rows = subject.sample(ROWS)
    fold = dealt(subject.related_rows[rows], subject.seed)
    return [Fold(rows[fold != k], rows[fold == k]) for k in range(FOLDS)]


def dealt(groups: Ints, seed: int) -> Ints:
    """Each row's fold, with every group whole."""
    codes, distinct = pd.factorize(groups)
    return np.asarray(np.random.default_rng(seed).permutation(len(distinct))[codes] % FOLDS)


def _kinship(errors: Floats, clusters: Ints) -> float:
    errors, sizes = errors - errors.mean(axis=0), np.bincount(clusters)
    squares = (errors**2).sum()
    products = sum((np.bincount(clusters, output) ** 2).sum() for output in errors.T) - squares
    pairs = (sizes * (sizes - 1)).sum()
    return float(products / (pairs * squares / len(errors))) if pairs and squares else 0.0


def outputs(subject: Subject) -> Floats:
    """Rows by outputs: whether the row is of each common class, or its number less any wild tail."""
    target, count = subject.examples.target, subject.examples.n_classes
    if not count:
        return np.asarray(target.clip(*np.quantile(target, [_TRIMMED, 1 - _TRIMMED]))[:, None])
    commonest = np.argsort(-np.bincount(target.astype(np.int64)), kind="stable")[:_CLASSES]
    return np.asarray(target[:, None] == ([1] if count == 2 else commonest), np.float64)


def _predictions(
    subject: Subject, truth: Floats, folds: Iterable[Fold], features: list[int], leaf: int,
    gains: Floats | None = None,
) -> Floats:  # fmt: skip
    """Adds what each feature gains the fits to `gains`."""
    examples = subject.examples
    categories = [at for at, feature in enumerate(features) if examples.columns[feature].categories]
    predicted = np.full(truth.shape, np.nan)
    for fold in folds:
        if len(fold.fitted) < 2 or not len(fold.held_out):
            continue
        if not features:
            predicted[fold.held_out] = truth[fold.fitted].mean(axis=0)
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
            if gains is not None:
                gains += model.feature_importance("gain") * scale**2
            guesses = centre + scale * np.asarray(model.predict(held_out, num_threads=1))
            predicted[fold.held_out, output] = guesses.clip(known.min(), known.max())
    return predicted

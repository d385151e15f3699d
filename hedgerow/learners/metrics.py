"""Every metric: a tally of weighted sums, and a formula that turns each batch of sums into a score."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from hedgerow.learners import tallies
from hedgerow.learners.interface import Flags, Floats
from hedgerow.learners.losses import DEVIANCES
from hedgerow.learners.tallies import Outcomes, Tally, decide

__all__ = ["METRICS", "Metric", "decide", "default_metric"]


@dataclass(frozen=True)
class Metric:
    """A weighted score, NaN where it is undefined.

    >>> METRICS["mae"](np.array([1.0, 2.0]), np.array([[1.0], [6.0]]), weight=np.array([3.0, 1.0]))
    1.0
    """

    name: str
    label: str
    scope: Literal["regression", "classes", "two classes"]
    tally: Tally
    formula: Callable[[Floats], Floats]
    worst: float = 0.0
    best: float = 1.0
    needs: str = "rows with weight"
    """What it is undefined without."""
    rests_on: Literal["all", "positive", "predicted positive", "rarer"] = "all"
    """The rows whose number limits how well it can be known."""
    is_peak: bool = False
    """Whether it is the best over all cut-offs, which luck raises."""
    loss: str | None = None
    """The loss with a log link that it is the deviance of."""

    @property
    def higher_is_better(self) -> bool:
        return self.best > self.worst

    def applies(self, n_classes: int) -> bool:
        fits = {"regression": n_classes == 0, "classes": n_classes >= 2, "two classes": n_classes == 2}
        return fits[self.scope]

    def __call__(
        self, target: Floats, predicted: Floats, weight: Floats, cutoff: float | Floats = 0.5
    ) -> float:
        if not len(target) or not np.isfinite(predicted).all():
            return math.nan
        return float(self.of(self.tally(Outcomes(target, predicted, weight, cutoff)))[0])

    def of(self, tables: Iterable[Floats]) -> Floats:
        """The score of each batch in a tally's tables."""
        with np.errstate(all="ignore"):
            scores = np.column_stack([self.formula(table) for table in tables])
            mean = _mean_where(scores, ~np.isnan(scores))
        low, high = sorted((self.worst, self.best))
        return np.where(np.isfinite(mean), mean.clip(low, high), np.nan)


def default_metric(n_classes: int, has_exposure: bool = False) -> str:
    return {0: "poisson_deviance" if has_exposure else "rmse", 2: "roc_auc"}.get(n_classes, "log_loss")


def _mean_where(scores: Floats, counts: Flags) -> Floats:
    return np.asarray(np.where(counts, scores, 0).sum(axis=1) / counts.sum(axis=1))


def _roc_auc(table: Floats) -> Floats:
    """The chance that a row of the class outscores one of the rest; a tie counts half."""
    rest, members = table[:, 0], table[:, 1]
    above = members.cumsum(axis=1)
    return np.asarray((rest * ((above - members / 2) / above[:, -1:])).sum(axis=1) / rest.sum(axis=1))


def _gini(table: Floats) -> Floats:
    return 2 * _roc_auc(table) - 1


def _ks(table: Floats) -> Floats:
    """The widest gap between the two classes' distributions of scores."""
    above = table.cumsum(axis=2)
    share = above / above[:, :, -1:]
    return np.asarray(np.abs(share[:, 1] - share[:, 0]).max(axis=1))


def _average_precision(table: Floats) -> Floats:
    """The precision at each row of the class, averaged over them."""
    members, above = table[:, 1], table.cumsum(axis=2)
    precision = np.where(members > 0, above[:, 1] / above.sum(axis=1), 0)
    return np.asarray((members * precision).sum(axis=1) / members.sum(axis=1))


def _accuracy(table: Floats) -> Floats:
    return np.asarray(table[:, 0].sum(axis=1) / table[:, 1].sum(axis=1))


def _balanced_accuracy(table: Floats) -> Floats:
    return _mean_where(table[:, 0] / table[:, 1], table[:, 1] > 0)


def _right_among(table: Floats, whole: Floats) -> Floats:
    """Of two classes, the positive one's share; of more, the mean over those that occur or are predicted."""
    shares = table[:, 0] / whole
    if shares.shape[1] == 3:  # Two classes and the unseen labels.
        return shares[:, 1]
    return _mean_where(np.nan_to_num(shares), table[:, 1] + table[:, 2] > 0)


def _precision(table: Floats) -> Floats:
    return _right_among(table, table[:, 2])


def _recall(table: Floats) -> Floats:
    return _right_among(table, table[:, 1])


def _f1(table: Floats) -> Floats:
    return _right_among(table, (table[:, 1] + table[:, 2]) / 2)


def _mean(table: Floats) -> Floats:
    return table[:, 1] / table[:, 0]


def _root_mean(table: Floats) -> Floats:
    return np.sqrt(_mean(table))


def _r2(table: Floats) -> Floats:
    weight, errors, total, squares = table.T
    spread = squares - total**2 / weight
    return np.where(spread > 1e-12 * squares, 1 - errors / spread, np.nan)


_BOTH = "rows of at least two classes"
_POSITIVE = "rows of the positive class"

# fmt: off
METRICS: dict[str, Metric] = {metric.name: metric for metric in (
    Metric("roc_auc", "ROC AUC", "classes", tallies.rankings, _roc_auc, needs=_BOTH, rests_on="rarer"),
    Metric("gini", "Gini", "two classes", tallies.rankings, _gini, worst=-1, needs=_BOTH, rests_on="rarer"),
    Metric("ks", "KS", "two classes", tallies.rankings, _ks, needs=_BOTH, rests_on="rarer", is_peak=True),
    Metric("average_precision", "Average precision", "classes", tallies.rankings, _average_precision,
           needs=_POSITIVE, rests_on="positive"),
    Metric("log_loss", "Log loss", "classes", tallies.surprises, _mean, worst=math.inf, best=0),
    Metric("brier", "Brier score", "classes", tallies.probability_errors, _mean, worst=2, best=0),
    Metric("accuracy", "Accuracy", "classes", tallies.decisions, _accuracy),
    Metric("balanced_accuracy", "Balanced accuracy", "classes", tallies.decisions, _balanced_accuracy,
           rests_on="rarer"),
    Metric("precision", "Precision", "classes", tallies.decisions, _precision,
           needs="rows predicted positive", rests_on="predicted positive"),
    Metric("recall", "Recall", "classes", tallies.decisions, _recall, needs=_POSITIVE, rests_on="positive"),
    Metric("f1", "F1", "classes", tallies.decisions, _f1, needs=_POSITIVE, rests_on="positive"),
    Metric("rmse", "RMSE", "regression", tallies.squared_errors, _root_mean, worst=math.inf, best=0),
    Metric("mae", "MAE", "regression", tallies.absolute_errors, _mean, worst=math.inf, best=0),
    Metric("r2", "R²", "regression", tallies.squared_errors, _r2, worst=-math.inf,
           needs="a target that varies"),
    *(Metric(f"{name}_deviance", f"{name.capitalize()} deviance", "regression", tallies.Deviances(deviance),
             _mean, worst=math.inf, best=0, needs=deviance.needs, loss=name)
      for name, deviance in DEVIANCES.items()),
)}
# fmt: on

"""Single values far outside their column, and rows whose values do not fit together."""

import numpy as np
import pandas as pd
from scipy.special import ndtri
from sklearn.ensemble import IsolationForest

from hedgerow.audit.check import (
    SAMPLE_ROWS,
    Check,
    CheckResult,
    FlaggedRows,
    Subject,
    share_of_rows,
    spell,
    worst,
)
from hedgerow.learners.interface import Floats, Ints
from hedgerow.schemas.findings import Finding
from hedgerow.text import quoted_list

_ODD_RARITY = 8.0
_ODD_DISTANCE = 9.0
_TREES = 50
_RIDGE = 0.02
_FEWEST_ROWS = 100
_FEWEST_DISTINCT = 20
_MOST_COLUMNS = 40
_FILLING_SWEEPS = 4
_EXTREME_SHARE = 0.002


_FEWEST_VALUES = 20
# The deeper anchor still stands when bad values fill the outer 1%.
_ANCHORS = ((0.01, 5.0), (0.05, 3.0))
_POINT_MASS = 0.2


def find_outliers(subject: Subject) -> CheckResult:
    """Scores run from 0 to 1, and pass one half at the limit of either test."""
    measured = [at for at, feature in enumerate(subject.features) if feature.kind in ("number", "days")]
    excess, blamed = _odd_values(subject, measured)
    row_excess, row_blamed = _odd_rows(subject, measured)
    # A value that is odd by itself is the plainer explanation.
    by_row = (excess <= 1) & (row_excess > excess)
    excess, blamed = np.where(by_row, row_excess, excess), np.where(by_row, row_blamed, blamed)
    outlier = excess > 1
    score = 1 - 1 / (1 + excess)

    column = pd.Series(index=pd.RangeIndex(len(subject)), dtype="str")
    value = column.copy()
    for at in np.unique(blamed[outlier]):
        rows, name = outlier & (blamed == at), subject.features[at].source
        column[rows], value[rows] = name, [spell(cell) for cell in subject.rows[name][rows]]
    columns = {
        "outlier_score": score,
        "outlier": outlier,
        "outlier_column": column.array,
        "outlier_value": value.array,
    }
    if not outlier.any():
        return CheckResult(rows=FlaggedRows(columns, outlier, outlier))

    names = tuple(column.value_counts().index)
    shown = worst(score, outlier)
    message = (
        f"There are outlying values of {quoted_list(names)} in {share_of_rows(outlier)}, such as "
        f"{column[shown[0]]} = {value[shown[0]]} in row {subject.rows['_row'].iloc[shown[0]]}. They may be "
        "mistakes, and can bend a model. Set min and max in data.columns, list placeholders in "
        "data.missing, or set audit.drop: [outliers]."
    )
    reasons = ("is far outside the column's other values", "does not fit the rest of the row")
    notes = {at: f"{column[at]} = {value[at]} {reasons[int(by_row[at])]}" for at in shown}
    finding = Finding(kind="outliers", severity="info", columns=names, message=message)
    to_show = column[shown].unique().tolist()
    return CheckResult((finding,), subject.show(notes, to_show), FlaggedRows(columns, outlier, outlier))


def _odd_values(subject: Subject, measured: list[int]) -> tuple[Floats, Ints]:
    """Each row's rarest value as a multiple of the limit, and its feature."""
    excess, blamed = np.zeros(len(subject)), np.zeros(len(subject), dtype=np.int64)
    for at in measured:
        scores = rarity(subject.examples.values[:, at]) / _ODD_RARITY
        blamed[scores > excess] = at
        excess = np.maximum(excess, scores)
    return excess, blamed


def _odd_rows(subject: Subject, measured: list[int]) -> tuple[Floats, Ints]:
    """Each row's isolation as a multiple of the limit, and the feature that fits it least.

    The forest sees misfits, not values: how far each value lies from what the row's others imply. A row that
    is large in every way that goes together is then an ordinary one.
    """
    values, sample = subject.examples.values, subject.sample(SAMPLE_ROWS)
    distinct = {at: pd.Series(values[sample, at]).nunique() for at in measured}
    chosen = sorted((at for at in measured if distinct[at] >= _FEWEST_DISTINCT), key=lambda at: -distinct[at])
    features = np.array(chosen[:_MOST_COLUMNS], dtype=np.int64)
    if len(features) < 2 or len(subject) < _FEWEST_ROWS:
        return np.zeros(len(subject)), np.zeros(len(subject), dtype=np.int64)
    scales = [_normal_scale(values[sample, at]) for at in features]

    def normal_scores(rows: Ints) -> Floats:
        return np.column_stack(
            [np.interp(values[rows, at], *scale) for at, scale in zip(features, scales, strict=True)]
        )

    covariance = np.cov(np.nan_to_num(normal_scores(sample)), rowvar=False)
    # The ridge stops columns that are almost copies from magnifying their rounding.
    precision = np.asarray(np.linalg.inv(covariance + _RIDGE * np.eye(len(features))), dtype=np.float64)

    def misfits(rows: Ints) -> tuple[Floats, Floats]:
        """Each value's misfit in deviations, and how far the row's Mahalanobis distance passes the usual."""
        scores = _fill_blanks(normal_scores(rows), precision)
        pulls = scores @ precision
        surplus = np.maximum((pulls * scores).sum(axis=1) - len(features), 0)
        return pulls / np.sqrt(np.diag(precision)), np.sqrt(surplus)

    fitted = misfits(sample)[0]
    forest = IsolationForest(n_estimators=_TREES, random_state=subject.seed).fit(fitted)
    # The forest only ranks: some row is always the most isolated. The distance says whether it is far.
    limit = np.quantile(-forest.score_samples(fitted[:: len(fitted) // 4_000 + 1]), 0.99) * _ODD_DISTANCE
    excess, blamed = np.zeros(len(subject)), np.zeros(len(subject), dtype=np.int64)
    for rows in subject.chunks():
        misfit, distance = misfits(rows)
        excess[rows] = -forest.score_samples(misfit) * distance / limit
        blamed[rows] = features[np.abs(misfit).argmax(axis=1)]
    return excess, blamed


def _fill_blanks(scores: Floats, precision: Floats) -> Floats:
    """Each blank as the row's other values imply it, so that they are not blamed for its absence."""
    blank = np.isnan(scores)
    filled = np.nan_to_num(scores)
    for at in np.tile(np.flatnonzero(blank.any(axis=0)), _FILLING_SWEEPS):
        filled[:, at] -= blank[:, at] * (filled @ precision[at]) / precision[at, at]
    return filled


def _normal_scale(values: Floats) -> tuple[Floats, Floats]:
    """Knots that map a column to a standard normal one, flat beyond its extreme quantiles."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    shares = (np.cumsum(counts) - counts / 2) / counts.sum()
    knots = np.unique(np.linspace(0, len(distinct) - 1, 256).astype(np.int64))
    return distinct[knots], ndtri(shares[knots].clip(_EXTREME_SHARE, 1 - _EXTREME_SHARE))


OUTLIERS = Check("Outliers", "Rows far from the others", find_outliers)


def rarity(values: Floats) -> Floats:
    """For each value, r such that its tail would yield one as extreme about once in 10^r rows; 0 in the bulk.

    >>> amounts = np.r_[np.exp(np.linspace(0, 3, 200) ** 1.5), -500]
    >>> np.flatnonzero(rarity(amounts) > 8).tolist()
    [200]
    """
    scores = np.zeros(len(values))
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if len(distinct) < 3:
        return scores
    # A point mass is neither odd nor part of a tail.
    usual = point_mass(distinct, counts)
    ordered = np.repeat(distinct, counts * (distinct != usual))
    if len(ordered) < _FEWEST_VALUES:
        return scores
    step = typical_step(distinct)
    for sign in (1, -1):
        for share, ratio in _ANCHORS:
            scores = np.maximum(
                scores, _upper_rarity(sign * values, (sign * ordered)[::-sign], share, ratio, step)
            )
    return np.where(values == usual, 0, scores)


def point_mass(distinct: Floats, counts: Ints) -> float:
    """The commonest value if it fills much of a column, as 0 does for none and 999 for never; else NaN."""
    return float(distinct[counts.argmax()]) if counts.max() >= _POINT_MASS * counts.sum() else np.nan


def typical_step(distinct: Floats) -> float:
    """The usual distance between neighbouring values: 1 for counts, next to nothing for measurements."""
    return float(np.quantile(np.diff(distinct), 0.5, method="lower"))


def _upper_rarity(values: Floats, descending: Floats, share: float, ratio: float, step: float) -> Floats:
    """Extends the tail from three quantiles, each `ratio` times rarer than the last (Pickands' estimator)."""
    depth = max(2.0, share * len(descending))
    ratio = min(ratio, np.sqrt(len(descending) / 2 / depth))
    outer, middle, inner = descending[(depth * ratio ** np.arange(3)).astype(np.int64)]
    # Floors, since ties or chance can pinch the quantiles together.
    least = max(step, (outer - descending[len(descending) // 2]) / 5)
    before = max(middle - inner, least)
    width = max(outer - middle, before / 2, least)
    growth = max(width / before, 1.001)
    beyond = np.flatnonzero(values > outer)
    widths = np.log1p((values[beyond] - outer) / width * (1 - 1 / growth)) / np.log(growth)
    scores = np.zeros(len(values))
    scores[beyond] = np.log10(len(descending) / depth) + widths * np.log10(ratio)
    return scores

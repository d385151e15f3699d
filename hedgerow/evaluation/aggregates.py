"""The tables and curves that the report draws, each of a size that does not grow with the rows."""

from collections.abc import Sequence

import numpy as np

from hedgerow.evaluation.scored import Scored
from hedgerow.learners.interface import Floats
from hedgerow.learners.metrics import decide
from hedgerow.schemas.evaluation import Band, ClassCurves, Confusion, Curve, Histogram, LiftBand

BANDS = 10
CURVE_POINTS = 200
MOST_CURVES = 10


def confusion(scored: Scored, classes: Sequence[str]) -> Confusion:
    width = len(classes)
    cell = scored.target.astype(np.int64) % (width + 1) * width + decide(scored.predicted, scored.cutoffs)
    rows, weighted = (
        np.bincount(cell, weight, (width + 1) * width).reshape(-1, width) for weight in (None, scored.weight)
    )
    return Confusion(
        classes=tuple(classes),
        rows=rows[:-1].tolist(),
        weighted=weighted[:-1].tolist() if np.ptp(scored.weight) else None,
        unseen=rows[-1].tolist() if rows[-1].any() else None,
    )


def class_curves(scored: Scored, classes: Sequence[str]) -> tuple[ClassCurves, ...]:
    totals = np.bincount(scored.target.astype(np.int64) + 1, scored.weight, len(classes) + 1)
    if np.count_nonzero(totals) < 2:
        return ()
    commonest = np.sort(np.argsort(-totals[1:], kind="stable")[:MOST_CURVES])
    return tuple(
        _curves(classes[k], _levels(scored.predicted[:, k], (scored.target == k) * 1.0, scored.weight))
        for k in ([1] if len(classes) == 2 else commonest)
        if totals[k + 1]
    )


def predicted_against_actual(scored: Scored) -> tuple[Band, ...]:
    """Of a number, or of the positive one of two classes."""
    actual = (scored.target == 1) * 1.0 if scored.n_classes else scored.target
    return _bands(_levels(scored.predicted[:, -1], actual, scored.weight))


def residuals(scored: Scored) -> Histogram:
    """Over the middle 99% of the rows, so that one wild residual does not flatten the rest."""
    residual, share = scored.target - scored.predicted[:, 0], scored.weight / scored.weight.sum()
    low, high = np.quantile(residual[share > 0], [0.005, 0.995], method="nearest")
    if high - low <= 1e-9 * abs(high):
        margin = max(abs(high), 1) / 2
        low, high = low - margin, high + margin
    bins = int(np.clip(np.sqrt(len(residual)), 5, 40))
    shares, edges = np.histogram(residual, bins, (low, high), weights=share)
    return Histogram(
        edges=edges.tolist(),
        shares=shares.tolist(),
        below=share[residual < low].sum(),
        above=share[residual > high].sum(),
    )


def _levels(predicted: Floats, actual: Floats, weight: Floats) -> Floats:
    """For each distinct prediction, rising: its rows, its weight, and the sums of predicted and actual."""
    predicted, actual, weight = (values[weight > 0] for values in (predicted, actual, weight))
    level = np.unique(predicted, return_inverse=True)[1]
    return np.array(
        [np.bincount(level, sums) for sums in (None, weight, weight * predicted, weight * actual)]
    )


def _bands(levels: Floats) -> tuple[Band, ...]:
    weight = levels[1]
    count = np.clip(levels[0].sum() // 5, 1, BANDS)
    band = np.minimum((weight.cumsum() - weight / 2) / weight.sum() * count, count - 1).astype(np.int64)
    return tuple(
        Band(rows=int(rows), share=held / weight.sum(), predicted=predicted / held, actual=actual / held)
        for rows, held, predicted, actual in zip(*(np.bincount(band, sums) for sums in levels), strict=True)
        if rows
    )


def _curves(label: str, levels: Floats) -> ClassCurves:
    weight, members = levels[1, ::-1], levels[3, ::-1]
    flagged, found, false = weight.cumsum(), members.cumsum(), (weight - members).cumsum()
    recall, precision, false_rate = found / found[-1], found / flagged, false / (false[-1] or 1)
    # Points are evenly spaced along the ROC curve, so steep stretches keep their detail.
    length = recall + false_rate
    kept = np.unique(length.searchsorted(np.linspace(0, length[-1], CURVE_POINTS)))
    rate, calibration = found[-1] / flagged[-1], _bands(levels)
    return ClassCurves(
        label=label,
        rate=rate,
        roc=_curve(np.r_[0, false_rate[kept]], np.r_[0, recall[kept]]),
        precision_recall=_curve(np.r_[0, recall[kept]], np.r_[precision[0], precision[kept]]),
        calibration=calibration,
        lift=_lift(calibration[::-1], rate),
    )


def _curve(x: Floats, y: Floats) -> Curve:
    return Curve(x=x.round(5).tolist(), y=y.round(5).tolist())


def _lift(bands: Sequence[Band], rate: float) -> tuple[LiftBand, ...]:
    shares = np.cumsum([band.share for band in bands])
    found = np.cumsum([band.share * band.actual for band in bands])
    return tuple(
        LiftBand(**band.model_dump(), lift=band.actual / rate, cumulative_share=share, captured=captured)
        for band, share, captured in zip(bands, shares / shares[-1], found / found[-1], strict=True)
    )

"""The full account of how a model scored: every metric with its interval and baseline, and the pictures."""

from collections.abc import Sequence

import numpy as np

from hedgerow.evaluation import aggregates
from hedgerow.evaluation.calibration import clearest_gap
from hedgerow.evaluation.intervals import Jackknife, with_interval
from hedgerow.evaluation.ratios import ratio
from hedgerow.evaluation.scored import Scored, point_figures
from hedgerow.learners.interface import Flags, Floats
from hedgerow.learners.metrics import METRICS
from hedgerow.schemas.evaluation import Assessment, Coverage, Covered

_BANDS = 5
_BAND_ROWS = 30


def assess(scored: Scored, baseline: Floats, classes: Sequence[str], seed: int) -> Assessment:
    """`baseline` is the one prediction that `constant_prediction` makes for every row."""
    jackknife, figures = Jackknife(scored, seed), point_figures(scored)
    baselines = point_figures(scored.at_constant(baseline))
    for name, figure in figures.items():
        if figure.value is not None:
            figure = with_interval(METRICS[name], figure.value, jackknife)
        figures[name] = figure.model_copy(update={"baseline": baselines[name].value})
    assessment = Assessment(
        metrics=figures,
        rows=len(scored),
        ruled=int(scored.is_ruled.sum()),
        units=jackknife.units,
        resampled_by=scored.unit,
        cutoff=scored.cutoff if scored.n_classes == 2 else None,
    )
    if all(figure.value is None for figure in figures.values()):
        return assessment
    gap = clearest_gap(scored)
    said = {"miscalibration": gap.described(classes) if gap else None}
    return assessment.model_copy(update=_pictures(scored, classes) | said)


def _pictures(scored: Scored, classes: Sequence[str]) -> dict[str, object]:
    if scored.n_classes:
        return {
            "confusion": aggregates.confusion(scored, classes),
            "curves": aggregates.class_curves(scored, classes),
        }
    return {
        "residuals": aggregates.residuals(scored),
        "predicted_against_actual": aggregates.predicted_against_actual(scored),
    }


def coverage(scored: Scored, low: Floats, high: Floats) -> Coverage:
    """How often the rows' ranges hold their outcomes."""
    predicted, inside = scored.predicted[:, 0], (low <= scored.target) & (scored.target <= high)

    def covered(rows: Flags) -> Covered:
        some = scored.take(rows)
        return Covered(
            rows=len(some),
            predicted=np.average(predicted[rows], weights=some.weight),
            share=ratio(some, inside[rows]),
            width=np.average((high - low)[rows], weights=some.weight),
        )

    count, weighed = min(_BANDS, len(scored) // _BAND_ROWS), scored.weight > 0
    band = np.searchsorted(np.quantile(predicted, np.arange(1, count) / count), predicted)
    overall, errors = covered(weighed), np.abs(scored.target - predicted)
    share = min(overall.share.value or 0, 1)
    return Coverage(
        overall=overall,
        bands=tuple(covered(weighed & (band == k)) for k in np.unique(band[weighed])) if count > 1 else (),
        constant_width=2 * np.quantile(errors, share, method="inverted_cdf", weights=scored.weight),
    )

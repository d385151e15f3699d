"""The full account of how a model scored: every metric with its interval and baseline, and the pictures."""

from collections.abc import Sequence

from hedgerow.evaluation import aggregates
from hedgerow.evaluation.calibration import clearest_gap
from hedgerow.evaluation.intervals import with_interval
from hedgerow.evaluation.jackknife import Jackknife
from hedgerow.evaluation.scored import Scored, point_figures
from hedgerow.learners.interface import Floats
from hedgerow.learners.metrics import METRICS
from hedgerow.schemas.evaluation import Assessment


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
        units=jackknife.units,
        resampled_by=scored.unit,
        cutoff=scored.cutoff if scored.n_classes == 2 else None,
    )
    if all(figure.value is None for figure in figures.values()):
        return assessment
    gap = clearest_gap(scored)
    said = {"miscalibration": gap.in_words(classes) if gap else None}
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

"""The full account of how a model scored: every metric with its interval and baseline, and the pictures."""

from collections.abc import Sequence
from dataclasses import replace

from hedgerow.evaluation import aggregates
from hedgerow.evaluation.intervals import with_interval
from hedgerow.evaluation.jackknife import Jackknife
from hedgerow.evaluation.scored import Scored, point_figures
from hedgerow.learners.interface import Floats
from hedgerow.learners.metrics import METRICS
from hedgerow.schemas.evaluation import Assessment


def assess(scored: Scored, baseline: Floats, classes: Sequence[str], seed: int) -> Assessment:
    """`baseline` is the one prediction that `constant_prediction` makes for every row."""
    jackknife, figures, baselines = (
        Jackknife(scored, seed),
        point_figures(scored),
        _baselines(scored, baseline),
    )
    for name, figure in figures.items():
        if figure.value is not None:
            figure = with_interval(METRICS[name], figure.value, jackknife)
        figures[name] = figure.model_copy(update={"baseline": baselines[name]})
    assessment = Assessment(
        metrics=figures,
        rows=len(scored),
        units=jackknife.units,
        resampled_by=scored.unit,
        cutoff=scored.cutoff if scored.n_classes == 2 else None,
    )
    if all(figure.value is None for figure in figures.values()):
        return assessment
    return assessment.model_copy(update=_pictures(scored, classes))


def _baselines(scored: Scored, baseline: Floats) -> dict[str, float | None]:
    constant = scored.at_constant(baseline)
    figures = point_figures(constant)
    if scored.n_classes == 2 and figures["precision"].value is None:
        # A constant that flags no row has no precision; flagging rows blindly has the positives' share.
        figures["precision"] = point_figures(replace(constant, cutoff=-1.0))["precision"]
    return {name: figure.value for name, figure in figures.items()}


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

"""The output stage, learned from the winner's held-out predictions, and what those say against it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from hedgerow.errors import InputError
from hedgerow.evaluation.calibration import clearest_gap
from hedgerow.evaluation.cutoffs import at_cutoff, cutoff_flagging
from hedgerow.evaluation.scored import Scored, scored_rows
from hedgerow.evaluation.trend import missed_trend
from hedgerow.fit.held_out import HeldOut
from hedgerow.fit.ranges import Binned, fit_ranges
from hedgerow.fit.readable import lone_scorecard, straight_calibration, with_points
from hedgerow.learners.interface import CanTie, Floats, Ints
from hedgerow.learners.links import LINKS
from hedgerow.learners.metrics import Metric
from hedgerow.learners.tallies import decisions
from hedgerow.model.examples import learn_examples
from hedgerow.model.features import encode
from hedgerow.model.fitted import FittedModel
from hedgerow.model.output_stage import LEAST_CHANCE, Calibration, Ranges
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.spec import DecisionSpec, Points
from hedgerow.search.study import Study
from hedgerow.text import percent

_RANGE_ROWS = 20_000
_RANGE_FEATURES = 20

_LEAST_SLOPE = 0.01
_PULL = 1.0
"""Towards no change, in rows' worth: it settles a class that is absent, or perfectly separated."""

_SHARE_MISSED = 0.2
"""Of the share asked for, or of the rest."""


def with_output_stage(
    model: FittedModel,
    fitted: pd.DataFrame,
    held_out: HeldOut,
    decision: DecisionSpec,
    ranking: Sequence[str],
    seed: int,
    ruled: Ints | None = None,
    for_ranges: HeldOut | None = None,
) -> FittedModel:
    """`fitted` holds the model's rows, and `ranking` the columns, the most important first.

    `ruled` is the class that a policy rule gives each fitted row, or -1.
    """

    def staged(**fields: object) -> FittedModel:
        return replace(model, output=model.output.model_copy(update=fields))

    if decision.calibrate:
        if not held_out.scored.weight.any():
            raise InputError(
                "decision.calibrate is learned from held-out predictions, and no row was held out. "
                "Set split.validation above 0, or search.folds: 5."
            )
        calibrate = straight_calibration if lone_scorecard(model) else fit_calibration
        model = staged(calibration=calibrate(held_out.scored))
    model = with_points(model, decision.points or (None if decision.cutoff_points is None else Points()))
    held_out = held_out.through(model.output)
    if decision.flag_share is not None:
        model = staged(
            cutoff=cutoff_flagging(decision.flag_share, _like_new_rows(model, fitted, held_out, ruled))
        )
    if not model.problem.classes:
        floor = 0.0 if fitted[model.problem.target].min() >= 0 else None
        errors = for_ranges.through(model.output) if for_ranges else held_out
        model = staged(ranges=_ranges(model, errors.sample(_RANGE_ROWS, seed), ranking, floor, seed))
    return model


def _like_new_rows(model: FittedModel, fitted: pd.DataFrame, held_out: HeldOut, ruled: Ints | None) -> Scored:
    """Rows with probabilities such as the model will give."""
    # A lone tree gives a few distinct scores, which are not those of the trees fitted in the search.
    if not held_out.scored.weight.any() or (model.lone and isinstance(model.lone.predictor, CanTie)):
        return scored_rows(fitted, _as_if_new(model, fitted), model.problem, model.cutoff, ruled)
    return held_out.scored


def _as_if_new(model: FittedModel, fitted: pd.DataFrame) -> Floats:
    """The model knows its own rows' words too well, so those are scored as its learner saw them."""
    worded = [at for at, feature in enumerate(model.features) if feature.kind == "words"]
    if not worded:
        return model.score(fitted)
    features, examples = learn_examples(fitted, model.problem, seed=0)
    held_out = {one.column.name: values for one, values in zip(features, examples.values.T, strict=True)}
    values = encode(fitted, model.features, {at: held_out[model.features[at].column.name] for at in worded})
    return model.output.apply(model.before_output(values))


def _ranges(
    model: FittedModel, held_out: HeldOut, ranking: Sequence[str], floor: float | None, seed: int
) -> Ranges | None:
    places = {name: place for place, name in enumerate(ranking)}
    order = np.argsort([places.get(feature.source, len(places)) for feature in model.features], kind="stable")
    inputs = [
        Binned.of(at, feature.encode(held_out.rows), (feature.categories and len(feature.categories)) or None)
        for at in order[:_RANGE_FEATURES].tolist()
        for feature in [model.features[at]]
    ]
    return fit_ranges(held_out.scored, inputs, floor, seed)


def fit_calibration(held_out: Scored) -> Calibration:
    return _of_classes(held_out) if held_out.n_classes else _of_number(held_out)


def _of_classes(held_out: Scored) -> Calibration:
    """By log loss. For two classes this is beta calibration."""
    count, weight = held_out.n_classes, held_out.weight[:, None]
    logs = np.log(np.maximum(held_out.predicted, LEAST_CHANCE))
    actual = held_out.target[:, None] == np.arange(count)
    unchanged = np.repeat([1.0, 0.0], count)

    def loss_and_gradient(point: Floats) -> tuple[float, Floats]:
        chances = LINKS["softmax"].outputs(logs * point[:count] + point[count:])
        surprise = -np.sum(held_out.weight * np.log(np.maximum(chances[actual], 1e-300)))
        errors, moved = weight * (chances - actual), point - unchanged
        gradient = np.concatenate([(errors * logs).sum(axis=0), errors.sum(axis=0)]) + _PULL * moved
        return (surprise + _PULL * np.sum(moved**2) / 2) / len(logs), gradient / len(logs)

    bounds = [(_LEAST_SLOPE, None)] * count + [(None, None)] * count
    best = minimize(loss_and_gradient, unchanged, jac=True, method="L-BFGS-B", bounds=bounds).x
    return Calibration(slopes=best[:count].tolist(), shifts=best[count:].tolist())


def _of_number(held_out: Scored) -> Calibration:
    """The least-squares line; or one ratio, where a shift would ignore exposure or lead below 0."""
    predicted, target, weight = held_out.predicted[:, 0], held_out.target, held_out.weight
    centre, mean = np.average(predicted, weights=weight), np.average(target, weights=weight)
    variance = np.average((predicted - centre) ** 2, weights=weight)
    covariance = np.average((predicted - centre) * (target - mean), weights=weight)
    slope = max(covariance / variance, _LEAST_SLOPE) if variance > 0 else 1.0
    shift = float(mean - slope * centre)
    sinks = min(predicted.min(), mean) > 0 and target.min() >= 0 and slope * predicted.min() / 2 + shift < 0
    if sinks or held_out.exposure is not None:
        slope, shift = max(mean / centre, _LEAST_SLOPE) if centre else 1.0, 0.0
    return Calibration(slopes=(slope,), shifts=(shift,))


def output_findings(
    study: Study, model: FittedModel, held_out: HeldOut, decision: DecisionSpec, ruled: Ints | None = None
) -> Iterator[Finding]:
    """What the held-out rows say against the output stage."""
    yield from miscalibration(held_out.scored, model, study.rows)
    if decision.flag_share is not None:
        yield from _flag_share_missed(decision.flag_share, _like_new_rows(model, study.rows, held_out, ruled))
        yield from _searched_at_another_cutoff(study.metric, study.cutoff, model.cutoff)


def miscalibration(held_out: Scored, model: FittedModel, known: pd.DataFrame) -> Iterator[Finding]:
    if (gap := clearest_gap(held_out)) is None:
        return
    advice = "Calibration does not mend it: try other families, or a higher search.effort."
    if model.problem.time:
        advice = "The level moves with time, so retrain the model often."
    if trend := missed_trend(known, held_out, model.problem):
        advice = trend
    elif not model.output.calibration:
        mended = replace(held_out, predicted=fit_calibration(held_out).apply(held_out.predicted))
        advice = advice if clearest_gap(mended) else "Set decision.calibrate: true to correct them."
    message = (
        f"The {'probabilities' if held_out.n_classes else 'predictions'} are not calibrated, and "
        "cannot be taken "
        f"at their word: on validation rows, {gap.described(model.problem.classes)}. {advice}"
    )
    yield Finding(kind="miscalibrated", severity="warning", message=message)


def _flag_share_missed(asked: float, scored: Scored) -> Iterator[Finding]:
    reached, least, most = (at_cutoff(scored, cutoff).flagged for cutoff in (scored.cutoff, 1.5, -0.5))
    if abs(reached - asked) > _SHARE_MISSED * min(asked, 1 - asked):
        cause = (
            f"so many rows share one probability that the nearest cut-off flags {percent(reached)}. Add "
            "linear or boosted to search.families for finer scores."
            if least <= asked <= most
            else f"decision.rules leave the model only the shares from {percent(least)} to {percent(most)}. "
            "Change the share or the rules."
        )
        message = f"decision.flag_share asks for {percent(asked)}, but {cause}"
        yield Finding(kind="flag_share_missed", severity="warning", message=message)


def _searched_at_another_cutoff(metric: Metric, searched: float, used: float) -> Iterator[Finding]:
    if metric.tally is decisions and searched != used:
        message = (
            f"The candidates' {metric.label} was compared at a cut-off of {searched:.3g}, before "
            f"decision.flag_share gave {used:.3g}. To compare them there, set decision.cutoff: "
            f"{used:g} in its place."
        )
        yield Finding(kind="searched_at_another_cutoff", severity="info", message=message)

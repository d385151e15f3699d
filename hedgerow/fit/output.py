"""The output stage, learned from the winner's held-out predictions."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from hedgerow.errors import InputError
from hedgerow.evaluation.cutoffs import cutoff_flagging
from hedgerow.fit.calibrate import fit_calibration
from hedgerow.fit.held_out import HeldOut
from hedgerow.fit.ranges import Binned, fit_ranges
from hedgerow.fit.readable import lone_scorecard, straight_calibration, with_points
from hedgerow.learners.interface import CanTie, Floats
from hedgerow.model.features import encode, learn_examples, weights
from hedgerow.model.fitted import FittedModel, blend
from hedgerow.model.ranges import Ranges
from hedgerow.schemas.spec import DecisionSpec

_RANGE_ROWS = 20_000
_RANGE_FEATURES = 20


def with_output_stage(
    model: FittedModel,
    fitted: pd.DataFrame,
    held_out: HeldOut,
    decision: DecisionSpec,
    ranking: Sequence[str],
    seed: int,
) -> FittedModel:
    """`fitted` holds the train and validation rows, and `ranking` the columns, the most important first."""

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
    model = with_points(model, decision.points)
    held_out = held_out.through(model.output)
    if decision.flag_share is not None:
        chances, weight = chances_of_new_rows(model, fitted, held_out)
        model = staged(cutoff=cutoff_flagging(decision.flag_share, chances, weight))
    if not model.problem.classes:
        floor = 0.0 if fitted[model.problem.target].min() >= 0 else None
        model = staged(ranges=_ranges(model, held_out.sample(_RANGE_ROWS, seed), ranking, floor, seed))
    return model


def chances_of_new_rows(model: FittedModel, fitted: pd.DataFrame, held_out: HeldOut) -> tuple[Floats, Floats]:
    """Probabilities of the positive class such as the model will give, and their weights."""
    # A lone tree gives a few distinct scores, which are not those of the trees fitted in the search.
    if not held_out.scored.weight.any() or (model.lone and isinstance(model.lone.predictor, CanTie)):
        return _as_if_new(model, fitted)[:, 1], weights(fitted, model.problem)
    return held_out.scored.predicted[:, 1], held_out.scored.weight


def _as_if_new(model: FittedModel, fitted: pd.DataFrame) -> Floats:
    """The model knows its own rows' words too well, so those are scored as its learner saw them."""
    worded = [at for at, feature in enumerate(model.features) if feature.kind == "words"]
    if not worded:
        return model.score(fitted)
    features, examples = learn_examples(fitted, model.problem, seed=0)
    held_out = {one.source: values for one, values in zip(features, examples.values.T, strict=True)}
    values = encode(fitted, model.features, {at: held_out[model.features[at].source] for at in worded})
    return model.output.apply(blend(model.members, values))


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

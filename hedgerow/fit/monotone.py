"""Checks on the fitted model that each monotone column keeps its direction."""

import numpy as np

from hedgerow.errors import InputError
from hedgerow.learners.interface import Floats
from hedgerow.model.fitted import FittedModel
from hedgerow.registries import FAMILIES

_ROWS, _STEPS = 100, 40
_ROUNDING = 1e-9


def check_monotone(model: FittedModel, values: Floats, seed: int) -> None:
    """Moves each such column through its range in some fitted rows. If each member obeys, so does a blend."""
    rows = values[np.random.default_rng(seed).permutation(len(values))[:_ROWS]]
    for place, feature in enumerate(model.features):
        if not feature.monotone or not len(known := values[~np.isnan(values[:, place]), place]):
            continue
        along = np.unique(np.quantile(known, np.linspace(0, 1, _STEPS)))
        moved = np.repeat(rows, len(along), axis=0)
        moved[:, place] = np.tile(along, len(rows))
        for member in model.members:
            predicted = member.predictor.predict(moved)[:, -1].reshape(len(rows), len(along))
            if (feature.monotone * np.diff(predicted) < -_ROUNDING * np.abs(predicted).max()).any():
                raise InputError(
                    f"The fitted {FAMILIES[member.family].noun} breaks the monotone rule on "
                    f'"{feature.source}", so it is not kept. Leave "{member.family}" out of search.families.'
                )

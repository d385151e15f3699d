"""Under a split by time, a champion may know later rows than the newcomer's held-out fits did."""

import numpy as np
import pandas as pd

from hedgerow.errors import InputError
from hedgerow.fit.held_out import HeldOut
from hedgerow.fit.onward import unstaged
from hedgerow.fit.refit import refit
from hedgerow.holdout.memory import positions
from hedgerow.model.fitted import FittedModel
from hedgerow.schemas.search_result import Winner
from hedgerow.search.study import Study


def on_level_terms(
    study: Study, winner: Winner, model: FittedModel, held_out: pd.DataFrame, their_keys: pd.Series
) -> pd.DataFrame:
    """The held-out predictions, with none for a new row from a fit that knew less than the champion."""
    times, is_theirs = study.rows[str(study.problem.time)], positions(study.rows["_key"], their_keys) >= 0
    if not is_theirs.any():
        return held_out
    is_known, is_behind = (times <= times[is_theirs].max()).to_numpy(), np.zeros(len(times), dtype=np.bool_)
    for fold in study.folds():
        is_behind[fold.held_out] = is_known.sum() > len(fold.fitted)
    if (rows := study.rows[is_behind & ~is_known]).empty:
        return held_out
    try:
        caught_up = refit(study, winner, study.rows[is_known])[0]
    except InputError:  # Its own held-out predictions then stand, which can only favour the champion.
        return held_out
    found = HeldOut.of(study.rows, held_out, study.problem, model.cutoff)
    found.scored.predicted[positions(rows["_key"], held_out["_key"])] = model.output.apply(
        unstaged(caught_up, rows)
    )
    return found.table

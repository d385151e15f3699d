"""How far the score and each column have moved, from the development rows to the latest ones."""

from typing import Literal

import numpy as np
import pandas as pd

from hedgerow.model.fitted import FittedModel
from hedgerow.review.drift import measure_drift, score_drift
from hedgerow.schemas.decisions import Stability
from hedgerow.schemas.fields import spell_time

_FEWEST_ROWS, _MOST_ROWS = 30, 50_000
_LATEST_SHARE = 0.2


def stability_of(
    model: FittedModel,
    fitted: pd.DataFrame,
    tested: pd.DataFrame,
    waiting: pd.DataFrame,
    dated_by: str | None,
    seed: int,
) -> Stability | None:
    """It reads no label. `waiting` are the rows without an outcome yet. None if the rows are too few."""
    basis: Literal["dates", "unlabelled", "test"] = "unlabelled" if len(waiting) >= _FEWEST_ROWS else "test"
    latest, since = waiting if basis == "unlabelled" else tested, None
    if dated_by:
        rows = pd.concat([part for part in (fitted, tested, waiting) if len(part)])
        latest = rows[rows[dated_by] > fitted[dated_by].max()]
        if len(latest) < _FEWEST_ROWS:
            start = rows[dated_by].quantile(1 - _LATEST_SHARE, interpolation="higher")
            fitted, latest = fitted[fitted[dated_by] < start], rows[rows[dated_by] >= start]
        basis, since = "dates", spell_time(latest[dated_by].min())
    if min(len(fitted), len(latest)) < _FEWEST_ROWS:
        return None
    rng = np.random.default_rng(seed)
    before, after = (part.take(np.sort(rng.permutation(len(part))[:_MOST_ROWS])) for part in (fitted, latest))
    # A date moves on by nature.
    inputs = [one for one in model.problem.inputs if one.name in model.sources and one.type != "date"]
    columns = measure_drift(before, after, inputs)
    return Stability(
        development=len(fitted),
        latest=len(latest),
        basis=basis,
        since=since,
        score=score_drift(model.score(before), model.score(after)),
        columns=tuple(one.model_copy(update={"new_categories": ()}) for one in columns),
    )

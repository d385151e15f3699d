"""The split by time: the latest rows are the test set, and the boundaries only roll forward."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from hedgerow.holdout.memory import TEST, TRAIN, UNPLACED, VALIDATION
from hedgerow.learners.interface import Ints
from hedgerow.schemas.spec import SplitSpec
from hedgerow.schemas.split import Boundaries


def roll_boundaries(times: pd.Series, settings: SplitSpec, old: Boundaries) -> Boundaries:
    moments, counts = np.unique(times.to_numpy("datetime64[us]"), return_counts=True)
    share_from = np.cumsum(counts[::-1])[::-1] / len(times)

    def nearest(share: float, first: int, last: int) -> int:
        """The moment, from `first` to `last`, at or after which lies the nearest to `share` of the rows."""
        return int(np.clip(np.abs(share_from - share).argmin(), min(first, last), last))

    test, validation = None, None
    end = len(moments)
    if settings.test:
        end = nearest(settings.test, 2 if settings.validation else 1, end - 1)
        test = _later(moments[end].item(), old.test)
    if settings.validation and end > 1:
        start = nearest(settings.test + settings.validation, 1, end - 1)
        validation = _later(moments[start].item(), old.validation)
    return Boundaries(validation=validation or old.validation, test=test)


def parts_by_time(times: pd.Series, exposure: Ints, boundaries: Boundaries, gap: timedelta | None) -> Ints:
    """UNPLACED marks the unused rows: those in a gap, and fitted rows whose dates were moved later."""
    part = np.full(len(times), TRAIN)
    for start, period in ((boundaries.validation, VALIDATION), (boundaries.test, TEST)):
        if start is not None:
            part[times >= start - (gap or timedelta(0))] = UNPLACED
            part[times >= start] = period
    return np.where(part < exposure, UNPLACED, part)


def _later(moment: datetime, old: datetime | None) -> datetime:
    return moment if old is None else max(moment, old)

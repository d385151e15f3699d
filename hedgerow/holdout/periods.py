"""The split by time: the latest rows are the test set, and the boundaries only roll forward."""

from collections.abc import Iterator
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hedgerow.errors import InputError
from hedgerow.holdout.memory import TEST, TRAIN, UNPLACED, VALIDATION
from hedgerow.learners.interface import Ints
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.fields import Span, spell_duration
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.spec import SplitSpec, TableSpec
from hedgerow.schemas.split import Boundaries


def too_young(moments: pd.Series, outcome_after: Span) -> NDArray[np.bool_]:
    """The rows whose outcome was not yet due at the table's latest moment."""
    return np.asarray(moments + outcome_after > moments.max())


def roll_boundaries(times: pd.Series, settings: SplitSpec, old: Boundaries) -> Boundaries:
    moments, counts = np.unique(times.to_numpy("datetime64[us]"), return_counts=True)
    share_from = np.cumsum(counts[::-1])[::-1] / len(times)

    def nearest(share: float, first: int, last: int) -> int:
        """The moment, from `first` to `last`, at or after which lies the nearest to `share` of the rows."""
        return int(np.clip(np.abs(share_from - share).argmin(), min(first, last), last))

    test, validation = None, None
    end = len(moments)
    test_share = settings.test
    if settings.test_from:
        test, end = settings.test_from, int(np.searchsorted(moments, np.datetime64(settings.test_from)))
        test_share = counts[end:].sum() / len(times)
    elif settings.test:
        first = 2 if settings.validation else 1
        if settings.validation_from:
            first = int(np.searchsorted(moments, np.datetime64(settings.validation_from))) + 1
        end = nearest(settings.test, first, end - 1)
        test = _later(moments[end].item(), old.test)
    if settings.validation_from:
        validation = settings.validation_from
        if test is not None and test <= validation:
            raise InputError(
                f'split.validation_from leaves too few dates for validation and test: "{times.name}" ends on '
                f"{times.max():%Y-%m-%d}. Choose an earlier date."
            )
    elif settings.validation and end > 1:
        start = nearest(test_share + settings.validation, 1, end - 1)
        validation = _later(moments[start].item(), old.validation)
    return Boundaries(validation=validation or old.validation, test=test)


def parts_by_time(times: pd.Series, furthest: Ints, boundaries: Boundaries, gap: Span | None) -> Ints:
    """UNPLACED marks the unused rows: those in a gap, and fitted rows whose dates were moved later."""
    part = np.full(len(times), TRAIN)
    for start, period in ((boundaries.validation, VALIDATION), (boundaries.test, TEST)):
        if start is not None:
            part[times >= start - (gap or timedelta(0))] = UNPLACED
            part[times >= start] = period
    return np.where(part < furthest, UNPLACED, part)


def fine_durations(rows: pd.DataFrame, contract: Contract, spec: TableSpec) -> Iterator[Finding]:
    """A wait shorter than the step between two dates does next to nothing, and is most often 6m for 6mo."""
    waits = (
        ("split.gap", spec.split.gap, contract.time),
        ("data.outcome_after", spec.data.outcome_after, contract.moment),
    )
    for key, wait, column in waits:
        if not wait or not isinstance(wait, timedelta) or column is None:
            continue
        steps = np.diff(np.unique(rows[column].to_numpy("datetime64[us]")))
        if len(steps) and wait < (step := steps.min().item()):
            written = spell_duration(wait)
            advice = (
                f"If you mean months, write {written}o: m is minutes."
                if written[-1] == "m"
                else "Lengthen it."
            )
            message = (
                f'{key} is {written}, which is finer than the dates in "{column}": they lie at least '
                f"{spell_duration(step)} apart. {advice}"
            )
            yield Finding(kind="fine_gap", severity="warning", columns=(column,), message=message)


def _later(moment: datetime, old: datetime | None) -> datetime:
    return moment if old is None else max(moment, old)

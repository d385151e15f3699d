"""The split by time: the latest rows are the test set, and the boundaries only roll forward.

Time is a column of dates, a column of whole periods, or the rows' own order.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hedgerow.errors import InputError
from hedgerow.holdout.memory import TEST, TRAIN, UNPLACED, VALIDATION
from hedgerow.learners.interface import Flags, Ints
from hedgerow.schemas.contract import ROW_ORDER, Contract
from hedgerow.schemas.fields import Span, Time, spell_duration, spell_time, usual_length
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.problem import Timing
from hedgerow.schemas.spec import SplitSpec, TableSpec
from hedgerow.schemas.split import Boundaries


def timing_of(contract: Contract, spec: TableSpec) -> Timing:
    """The gap is the outcome's window, unless the spec gives one."""
    wait, gap = spec.data.outcome_after, spec.split.gap
    if wait and contract.moment is None:
        raise InputError(
            f'data.outcome_after needs a date to count from, and "{contract.time}" holds none. '
            f"Set data.as_of{_or_read_as_years(contract)}."
        )
    if contract.time is None:
        return Timing()
    if gap and not contract.is_split_by_date:
        raise InputError(
            f'split.gap needs dates, and "{contract.time}" holds none. '
            f"Remove it{_or_read_as_years(contract)}."
        )
    if wait and gap is None:
        return Timing(time=contract.time, gap=wait, window_from=contract.moment)
    return Timing(time=contract.time, gap=gap)


def known_before(rows: pd.DataFrame, timing: Timing, start: Any) -> Flags:
    """The rows that a model may learn from, if it is to predict those from `start` on."""
    times = rows[timing.time]
    if not timing.gap:
        return np.asarray(times < start)
    if timing.window_from is None:
        return np.asarray(times < start - timing.gap)
    moments, later = rows[timing.window_from], times >= start
    if not later.any() and timing.window_from != timing.time:
        return np.asarray(~later)
    return np.asarray(moments + timing.gap <= (moments[later].min() if later.any() else start))


def too_young(moments: pd.Series, outcome_after: Span, until: datetime) -> Flags:
    """The rows whose outcome was not yet due."""
    return np.asarray(moments + outcome_after > until)


class _Moments:
    """The distinct times in order, each a possible boundary."""

    def __init__(self, rows: pd.DataFrame, timing: Timing) -> None:
        self.name, times = timing.time, rows[timing.time]
        self.are_dates = times.dtype.kind == "M"
        self.values, self._of_row, self.counts = np.unique(
            times.to_numpy("datetime64[us]" if self.are_dates else np.int64),
            return_inverse=True,
            return_counts=True,
        )
        self._free_from = self._of_row + 1
        """For each row, the first boundary that its outcome's window does not reach."""
        if timing.window_from and timing.gap:
            moments = rows[timing.window_from]
            begins = moments.groupby(self._of_row).min()[::-1].cummin()[::-1]
            self._free_from = np.searchsorted(begins.to_numpy(), (moments + timing.gap).to_numpy())

    def position(self, time: Time, key: str) -> int:
        if isinstance(time, datetime) != self.are_dates:
            example = spell_time(self.values[-1].item())
            raise InputError(
                f'split.{key} is {spell_time(time)}, and "{self.name}" holds values such as {example}. '
                "Write it as they are."
            )
        wanted: NDArray[Any] = np.array(time, self.values.dtype)
        return int(np.searchsorted(self.values, wanted))

    def after(self, start: int) -> int:
        """The first boundary that leaves a row from `start` on to learn from."""
        return int(self._free_from[self._of_row >= start].min(initial=len(self.values)))

    def nearest(self, share: float, first: int, last: int) -> int:
        """The moment, from `first` to `last`, at or after which lies the nearest to `share` of the rows."""
        share_from = np.cumsum(self.counts[::-1])[::-1] / self.counts.sum()
        return int(np.clip(np.abs(share_from - share).argmin(), min(first, last), last))

    def validation_shares(self, end: int) -> NDArray[np.float64]:
        """For each start, validation's share of the rows that the windows leave to it and to training."""
        size = len(self.values)
        train = np.bincount(self._free_from, minlength=size).cumsum()[:size]
        usable = self._of_row[(self._free_from <= end) | (end == size)]
        held = np.bincount(usable, minlength=size)[::-1].cumsum()[::-1]
        return np.where((train > 0) & (held > 0), held / np.maximum(held + train, 1), np.inf)


def roll_boundaries(rows: pd.DataFrame, timing: Timing, settings: SplitSpec, old: Boundaries) -> Boundaries:
    moments = _Moments(rows, timing)
    test, validation = None, settings.validation_from
    end, test_share = len(moments.values), settings.test
    given = None if validation is None else moments.position(validation, "validation_from")
    if settings.test_from is not None:
        test, end = settings.test_from, moments.position(settings.test_from, "test_from")
        test_share = moments.counts[end:].sum() / len(rows)
    elif settings.test:
        start = given if given is not None else moments.after(0) if settings.validation else 0
        end = moments.nearest(settings.test, moments.after(start), end - 1)
        test = _later(moments.values[end].item(), old.test)
    if validation is not None:
        if test is not None and _later(test, validation) == validation:
            raise InputError(
                f'split.validation_from leaves too few dates for validation and test: "{timing.time}" ends '
                f"on {spell_time(moments.values[-1].item())}. Choose an earlier date."
            )
    elif settings.validation and timing.window_from:
        end = end if test is None else moments.position(test, "test_from")
        validation = _between_windows(moments, end, settings.validation / (1 - settings.test), old.validation)
    elif settings.validation and end > 1:
        start = moments.nearest(test_share + settings.validation, 1, end - 1)
        validation = _later(moments.values[start].item(), old.validation)
    return Boundaries(validation=old.validation if validation is None else validation, test=test)


def _between_windows(moments: _Moments, end: int, share: float, old: Time | None) -> Time | None:
    """A window can be longer than validation's share, so the shares are of the rows that are left."""
    shares = moments.validation_shares(end)
    start = int(np.abs(shares - share).argmin())
    if np.isinf(shares[start]):
        return _later(moments.values[min(1, len(shares) - 1)].item(), old)
    # A boundary from before the window was declared may leave next to no rows. That one gives way.
    was = len(shares) if old is None else moments.position(old, "validation_from")
    is_ample = was < len(shares) and shares[start] / 2 <= shares[was] < np.inf
    return _later(moments.values[start].item(), old if is_ample else None)


def boundaries_in_rows(order: pd.Series, furthest: Ints) -> Boundaries:
    """A row's number changes as others are deleted, so the boundaries are found again by their rows."""
    ends = (order[furthest >= part].max() for part in (TRAIN, VALIDATION))
    validation, test = (None if pd.isna(end) else int(end) + 1 for end in ends)
    return Boundaries(validation=validation if (furthest == VALIDATION).any() else None, test=test)


def parts_by_time(rows: pd.DataFrame, timing: Timing, furthest: Ints, boundaries: Boundaries) -> Ints:
    """UNPLACED marks the unused rows: those in a gap, and fitted rows whose dates were moved later."""
    part = np.full(len(rows), TRAIN)
    for start, period in ((boundaries.validation, VALIDATION), (boundaries.test, TEST)):
        if start is not None:
            part[~known_before(rows, timing, start)] = UNPLACED
            part[rows[timing.time] >= start] = period
    if timing.window_from:  # Validation may have had to begin earlier.
        furthest = np.minimum(furthest, VALIDATION)
    return np.where(part < furthest, UNPLACED, part)


def fine_durations(rows: pd.DataFrame, contract: Contract, spec: TableSpec) -> Iterator[Finding]:
    """A wait shorter than the step between two dates does next to nothing, and is most often 6m for 6mo."""
    gap, window = spec.split.gap, spec.data.outcome_after
    waits = (
        ("split.gap", gap, contract.time if contract.is_split_by_date else None),
        ("data.outcome_after", window, contract.moment),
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
                else "It does next to nothing."
            )
            message = (
                f'{key} is {written}, which is finer than the dates in "{column}": they lie at least '
                f"{spell_duration(step)} apart. {advice}"
            )
            is_slip = written[-1] == "m"
            yield Finding(
                kind="fine_gap", severity="warning" if is_slip else "info", columns=(column,), message=message
            )
    if window and gap is not None and usual_length(gap) < 0.97 * usual_length(window):
        message = (
            f"split.gap is shorter than the {spell_duration(window)} that an outcome takes, so the model "
            "learns outcomes that were not known when the test period began. Remove split.gap, and run "
            "with --resplit."
        )
        yield Finding(kind="short_gap", severity="warning", message=message)


def _or_read_as_years(contract: Contract) -> str:
    if contract.time == ROW_ORDER:
        return ""
    return f' or, if it holds years, set data.columns.{contract.time}.format to "%Y"'


def _later(time: Any, old: Time | None) -> Time:
    later: Time = time if old is None else max(time, old)
    return later

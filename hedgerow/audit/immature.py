"""Doubts the newest rows' outcomes, where they are blank or too rosy because they have yet to happen."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import hypergeom, linregress, norm, poisson
from sklearn.isotonic import isotonic_regression
from sklearn.linear_model import LogisticRegression

from hedgerow.audit.check import FEWEST_MEASURED, Check, CheckResult, Subject
from hedgerow.audit.quick_model import leaving_out
from hedgerow.audit.time_order import as_dates
from hedgerow.holdout.clocks import Clock, find_clocks
from hedgerow.learners.interface import Flags, Floats
from hedgerow.schemas.fields import usual_length
from hedgerow.schemas.findings import Cure, Finding, QuickScores
from hedgerow.text import percent, spell_number

_NEWEST_SHARES = (0.025, 0.05, 0.1, 0.2, 0.3, 0.45)
_MOST_CLASSES = 5
_VANISHED = 0.3
_DIPPED = 0.45
_THINNED = 0.7
_BY_CHANCE = 1e-6
_ALONE_BY_CHANCE = 1e-2
_FORESEEN = 0.6
_SHORT_BY_CHANCE = 0.05
_SETTLED = 0.95
_OLDEST_SHARE = 0.3
_MONTH = timedelta(days=365.25 / 12)


@dataclass(frozen=True)
class _Signal:
    """Something that builds up as rows age. Both arrays run from the newest row to the oldest."""

    name: str
    ages: Floats
    values: Floats
    limit: float
    """The share of its usual level to which it must sink in the newest rows."""
    is_share: bool = True
    is_of_a_class: bool = False


def _check_maturity(subject: Subject) -> CheckResult:
    timeline = subject.context.timeline
    dates = timeline.drop(columns=subject.problem.target, errors="ignore")
    clocks = [clock for clock in find_clocks(dates) if clock.is_date]
    if not clocks or len(timeline) < FEWEST_MEASURED:
        return CheckResult(skipped="there are too few rows" if clocks else "no column holds dates")
    for clock in clocks:
        for signal in _signals(subject, clock):
            end = _faded_rows(signal)
            if end and not (
                _is_a_falling_rate(signal, end) or (subject.problem.time and _is_a_trend(signal, end))
            ):
                age = _settling_age(signal) + _unseen_age(subject, clock, signal)
                finding = _finding(subject, clock, signal, end, timedelta(microseconds=age))
                finding = finding.model_copy(update={"scores": _scores(subject, clock, signal)})
                return CheckResult((finding,), left_out=partial(_younger, clock.name, age))
    return CheckResult()


def _scores(subject: Subject, clock: Clock, signal: _Signal) -> QuickScores | None:
    """With the young rows' labels and without. None if the rows under audit hold no young ones."""
    own = find_clocks(subject.other_columns.filter([clock.name]))
    last_label = np.nanmax(clock.moments[subject.context.timeline[subject.problem.target].notna().to_numpy()])
    if not (
        own and subject.features and (is_young := own[0].moments > last_label - _settling_age(signal)).any()
    ):
        return None
    return leaving_out(subject, is_young)


def _younger(dated_by: str, age: float, rows: pd.DataFrame) -> Flags:
    [clock] = find_clocks(rows[[dated_by]])
    return np.asarray(clock.moments > np.nanmax(clock.moments) - age)


def _finding(subject: Subject, clock: Clock, signal: _Signal, end: int, age: timedelta) -> Finding:
    split = subject.context.arrangement
    wait = _spell_wait(age + usual_length(split.outcome_after or timedelta(0)))
    newest, older = float(signal.values[:end].mean()), float(signal.values[len(signal.values) // 2 :].mean())
    spell, link = (percent, "of") if signal.is_share else (spell_number, "in")
    message = (
        f'The newest outcomes seem not to be known yet: by "{clock.name}", {signal.name} {spell(newest)} '
        f"{link} the newest {end:,} rows, against {spell(older)} {link} the older half."
    )
    dated_by: Cure = {} if split.moment else {"as_of": clock.name, **as_dates(clock)}
    return Finding(
        kind="immature_labels",
        severity="warning",
        columns=(clock.name,),
        message=message,
        evidence={"rows": end, "newest": newest, "older": older},
        cure={"data": {**dated_by, "outcome_after": wait}} if clock.is_complete else {},
    )


def _signals(subject: Subject, clock: Clock) -> Iterator[_Signal]:
    problem, labels = subject.problem, subject.context.timeline[subject.problem.target]
    is_known = labels.notna().to_numpy()
    # Blanks after the last label are rows still to be scored, and bend nothing.
    ages = np.nanmax(clock.moments[is_known]) - clock.moments
    order = np.lexsort((np.random.default_rng(subject.seed).random(len(ages)), ages))
    order = order[ages[order] >= 0]
    yield _Signal(
        f'"{problem.target}" is filled in for', ages[order], is_known[order].astype(float), _THINNED
    )
    order = order[is_known[order]]
    # A declared wait or a test period hides the youngest rows, so a dip is all that is left to see.
    split = subject.context.arrangement
    limit = _DIPPED if split.outcome_after or split.test_length else _VANISHED
    if problem.classes:
        commonest = labels.value_counts().index[:_MOST_CLASSES]
        for label in commonest[::-1]:
            values = (labels == label).to_numpy(np.float64)[order]
            # The usual outcome fades only if open cases were left out, and then it all but vanishes.
            own = limit / 2 if label == commonest[0] else limit
            yield _Signal(f'"{problem.target}" is "{label}" in', ages[order], values, own, is_of_a_class=True)
    elif labels.min() >= 0:
        values = labels.clip(upper=float(labels.quantile(0.99))).to_numpy(np.float64)[order]
        yield _Signal(f'"{problem.target}" averages', ages[order], values, limit, is_share=False)


def _faded_rows(signal: _Signal) -> int | None:
    """How many of the newest rows hold far less of it than any stretch of the older half does."""
    values, size = signal.values, len(signal.values)
    older = values[size // 2 :]
    if size < FEWEST_MEASURED or not older.any():
        return None
    ends = np.searchsorted(signal.ages, signal.ages[(size * np.array(_NEWEST_SHARES)).astype(int)], "right")
    chances = {int(end): _chance(values[:end], older, signal.is_share) for end in ends if end <= size // 2}
    if min(chances.values(), default=1) > _BY_CHANCE:
        return None
    for end, chance in reversed(chances.items()):
        newest = values[:end].mean()
        # A low season would have come before.
        lowest = pd.Series(older).rolling(end).mean().min()
        if newest <= signal.limit * older.mean() and newest < lowest * _THINNED and chance < _ALONE_BY_CHANCE:
            return end
    return None


def _is_a_falling_rate(signal: _Signal, end: int) -> bool:
    """Whether a class was already growing rarer in the older half, and the newest rows only carry that on.

    Outcomes that have yet to happen leave the very newest rows far below any such curve.
    """
    ages, values = (side[len(side) // 2 :] for side in (signal.ages, signal.values))
    if not (signal.is_of_a_class and np.ptp(ages) and np.ptp(values)):
        return False
    line = linregress(ages, values)
    if line.slope <= 0 or line.pvalue > _ALONE_BY_CHANCE:
        return False
    scaled = (signal.ages / signal.ages.std())[:, None]
    curve = LogisticRegression().fit(scaled[end:], signal.values[end:])
    foreseen = _FORESEEN * curve.predict_proba(scaled[:end])[:, 1]
    newest = (end, end // 4, end // 16)
    return all(
        poisson.cdf(signal.values[:rows].sum(), foreseen[:rows].sum()) > _SHORT_BY_CHANCE for rows in newest
    )


def _is_a_trend(signal: _Signal, end: int) -> bool:
    """Whether an amount was already falling that fast in the older half, as a price may."""
    ages, values = (side[len(side) // 2 :] for side in (signal.ages, signal.values))
    if signal.is_share or not np.ptp(ages):
        return False
    line = linregress(ages, values)
    foreseen = line.intercept + line.slope * signal.ages[:end].mean()
    return bool(line.pvalue < _BY_CHANCE and foreseen <= signal.values[:end].mean() + 0.1 * values.mean())


def _chance(newest: Floats, older: Floats, is_share: bool) -> float:
    both = np.r_[newest, older]
    if is_share:
        return float(hypergeom.cdf(newest.sum(), len(both), both.sum(), len(newest)))
    noise = both.std() * math.sqrt(1 / len(newest) + 1 / len(older)) + 1e-300
    return float(norm.cdf((newest.mean() - older.mean()) / noise))


def _settling_age(signal: _Signal) -> float:
    """The age at which it reaches the level of the oldest rows."""
    oldest = int(len(signal.values) * (1 - _OLDEST_SHARE))
    rising = isotonic_regression(signal.values)
    return float(signal.ages[min(oldest, np.searchsorted(rising, _SETTLED * signal.values[oldest:].mean()))])


def _unseen_age(subject: Subject, clock: Clock, signal: _Signal) -> float:
    """Ages were counted from the last label, and the wait counts from the table's last row."""
    is_known = subject.context.timeline[subject.problem.target].notna().to_numpy()
    end = subject.context.arrangement.test_length or timedelta(0)
    return float(np.nanmax(clock.moments) - np.nanmax(clock.moments[is_known])) + end / timedelta(
        microseconds=1
    )


def _spell_wait(wait: timedelta) -> str:
    """
    >>> _spell_wait(timedelta(days=350)), _spell_wait(timedelta(days=20, hours=1))
    ('12mo', '21d')
    """
    return f"{math.ceil(wait / _MONTH)}mo" if wait > 3 * _MONTH else f"{wait.days + 1}d"


IMMATURE_LABELS = Check("Immature outcomes", "New rows whose outcome has yet to happen", _check_maturity)

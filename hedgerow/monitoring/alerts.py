"""When a period's live figures are cause for an alert: beyond noise, and large enough to matter."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from hedgerow.evaluation.scored import MIN_UNITS, Scored
from hedgerow.learners.metrics import METRICS, Metric
from hedgerow.monitoring.baseline import Promise
from hedgerow.review.drift import describe_drift
from hedgerow.schemas.evaluation import Figure
from hedgerow.schemas.monitoring import Alert
from hedgerow.schemas.review import ColumnDrift
from hedgerow.text import counted, percent, spell_number

FALL, FALL_FROM_TEST_ALONE = 2.8, 3.3
"""In standard errors. A sound period passes the first about once in 400. The second is higher because test
rows that were lucky stay so from week to week, and would raise one false alert after another."""
LEAST_FALL = 0.03
"""As a share of the promised score, since any fall is beyond noise on enough rows."""
MISS = 3.3
LEAST_MISS = 0.1
"""Actual less expected, as a share of the outcome's mean distance from its own mean."""
LEAST_ROWS = 30
LEAST_EFFECT = 0.1
"""A column whose drift moves the mean score by less of its standard deviation is no cause to act."""
LEAST_SHORTFALL = 0.03
_Z95 = 1.96


class _Estimate(NamedTuple):
    goodness: float
    """The score, negated where lower is better."""
    error: float


def _estimate(metric: Metric, figure: Figure | None, upward: bool = False) -> _Estimate | None:
    """Intervals lean, so the error is that of the side which faces the other estimate."""
    if figure is None or figure.value is None or figure.low is None or figure.high is None:
        return None
    end = figure.high if upward == metric.higher_is_better else figure.low
    error = abs(end - figure.value) or (figure.high - figure.low) / 2
    return _Estimate(figure.value if metric.higher_is_better else -figure.value, error / _Z95)


def _pooled(estimates: Sequence[_Estimate]) -> _Estimate:
    precisions = np.array([estimate.error for estimate in estimates]) ** -2.0
    mean = np.average([estimate.goodness for estimate in estimates], weights=precisions)
    return _Estimate(float(mean), float(precisions.sum() ** -0.5))


def score_fell(
    live: Mapping[str, Figure], promise: Promise, earlier: Sequence[Mapping[str, Figure]]
) -> Iterator[Alert]:
    """`earlier` holds the figures of the run's earlier periods that raised no alert.

    A small test set leaves the promise too vague to be clearly broken. So the fall may also be shown against
    all that is known of the model: its test, its held-out rows and those periods.
    """
    for name in dict.fromkeys([promise.metric, "roc_auc"]):
        metric, stated = METRICS[name], promise.test or promise.held_out
        now, promised = _estimate(metric, live.get(name), upward=True), _estimate(metric, stated.get(name))
        if now is None or promised is None:
            continue
        if promised.goodness - now.goodness <= max(_Z95 * now.error, LEAST_FALL * abs(promised.goodness)):
            continue
        known = [
            _estimate(metric, figures.get(name)) for figures in (promise.test, promise.held_out, *earlier)
        ]
        bars = ((promised, FALL_FROM_TEST_ALONE), (_pooled([one for one in known if one]), FALL))
        if any(one.goodness - now.goodness > bar * math.hypot(one.error, now.error) for one, bar in bars):
            figure = live[name]
            message = (
                f"{metric.label} is {spell_number(figure.value)} (95% interval {spell_number(figure.low)} to "
                f"{spell_number(figure.high)}), against {spell_number(stated[name].value)} on the "
                f"{'test' if promise.test else 'validation'} rows. Check the feed, then retrain on recent "
                f"rows."
            )
            yield Alert(kind="score_fell", message=message)
            return


class Balance(NamedTuple):
    """Actual against expected, for the number or for one class."""

    clarity: float
    """The gap in standard errors, or 0 if it is too small to matter."""
    actual: float
    expected: float
    of_class: str | None


def balance(scored: Scored, promise: Promise) -> Balance:
    """Of more than two classes, the one that is most clearly off."""
    classes = promise.problem.classes
    outputs = [1] if len(classes) == 2 else range(len(classes) or 1)
    return max((_balance(scored, output, promise) for output in outputs), key=lambda one: one.clarity)


def _balance(scored: Scored, output: int, promise: Promise) -> Balance:
    classes, predicted = promise.problem.classes, scored.predicted[:, output]
    outcome = (scored.target == output).astype(np.float64) if classes else scored.target
    actual, expected = (float(np.average(values, weights=scored.weight)) for values in (outcome, predicted))
    misses = np.bincount(
        pd.factorize(scored.units)[0], scored.weight * (outcome - predicted - actual + expected)
    )
    clarity = 0.0
    scatter = np.average(np.abs(outcome - actual), weights=scored.weight)
    if len(misses) >= MIN_UNITS and abs(actual - expected) > LEAST_MISS * scatter:
        error = float(np.sqrt(np.sum(misses**2) * len(misses) / (len(misses) - 1)) / scored.weight.sum())
        if (
            predicted.min() >= 0 and actual < expected
        ):  # Rows that lack the rare large outcomes look too sure.
            most = expected * (1 - expected) if classes else expected**2
            error = max(error * math.sqrt(expected / actual) if actual else 0, math.sqrt(most / len(scored)))
        # The model's own level was learned from a sample too.
        clarity = abs(actual - expected) / (
            error * math.sqrt(1 + len(scored) / promise.fitted_rows) or math.inf
        )
    return Balance(clarity, actual, expected, classes[output] if classes else None)


def miscalibrated(found: Balance, rows: int) -> Iterator[Alert]:
    if found.clarity > MISS and rows >= LEAST_ROWS:
        spell = percent if found.of_class else spell_number
        what = f'The rate of "{found.of_class}"' if found.of_class else "The mean outcome"
        advice = "If outcomes take time to settle, set data.outcome_after. Otherwise retrain on recent rows."
        if not found.of_class and found.actual > found.expected:
            advice = "It has risen since the model was fitted, so retrain on recent rows."
        message = f"{what} is {spell(found.actual)}, and the model expected {spell(found.expected)}. {advice}"
        yield Alert(kind="miscalibrated", message=message)


def coverage_fell(covered: float, level: float, units: int, promise: Promise) -> Iterator[Alert]:
    # The ranges were learned from a sample too.
    error = math.sqrt(level * (1 - level) * (1 / units + 1 / promise.fitted_rows))
    if units >= LEAST_ROWS and level - covered > max(MISS * error, LEAST_SHORTFALL):
        message = (
            f"The ranges held {percent(covered)} of the outcomes, and should hold {percent(level)}. "
            "Retrain on recent rows, which learns them again."
        )
        yield Alert(kind="coverage_fell", message=message)


def drifted(columns: Sequence[ColumnDrift], score: ColumnDrift | None) -> Iterator[Alert]:
    """Only if it reaches the scores. The column that moves them most comes first."""
    moved = sorted((column for column in columns if column.drifted), key=lambda column: -(column.effect or 0))
    shift = [f"the score (PSI {score.psi:.2f})"] if score and score.drifted else []
    moved = [column for column in moved if (column.effect or 0) >= LEAST_EFFECT] or (moved if shift else [])
    more = [counted(len(moved) - 5, "more column")] if moved[5:] else []
    if told := [*map(describe_drift, moved[:5]), *more, *shift]:
        message = (
            f"These rows differ from the model's training rows in {'; '.join(told)}. "
            "That moves the scores, so check the cut-offs and volumes that depend on them."
        )
        yield Alert(kind="drift", columns=tuple(column.column for column in moved), message=message)


def unscored(count: int, rows: int) -> Iterator[Alert]:
    if count > max(5, rows / 10):
        message = (
            f"{count:,} of {counted(rows, 'row')} got no prediction, since they break the table's rules. "
            "The `problem` column of the scores says why."
        )
        yield Alert(kind="broken_feed", message=message)

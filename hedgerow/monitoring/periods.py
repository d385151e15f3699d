"""The logged scores, measured period by period. A period appears once, however many runs scored it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field

from hedgerow.evaluation.scored import Scored
from hedgerow.learners.interface import Ints
from hedgerow.monitoring import alerts
from hedgerow.monitoring.baseline import Promise, figures_of
from hedgerow.monitoring.memo import key_of
from hedgerow.monitoring.run_log import RunLog
from hedgerow.schemas.base import Record
from hedgerow.schemas.evaluation import Figure
from hedgerow.schemas.monitoring import Alert, LiveFigure, Period

Figures = Mapping[str, Figure]


class _Share(NamedTuple):
    """One run's rows of a period."""

    log: RunLog
    rows: Ints

    def among(self, state: str) -> Ints:
        return np.asarray(self.rows[self.log.states[state][self.rows]])


class _Measured(Record):
    """What a period's outcomes show. All but the first two are fields of the period."""

    figures: dict[str, Figure] = Field(default_factory=dict)
    alerts: tuple[Alert, ...] = ()
    actual: float | None = None
    expected: float | None = None
    of_class: str | None = None
    coverage: float | None = None
    promised_coverage: float | None = None


def measure_periods(logs: Sequence[RunLog]) -> Iterator[Period]:
    """The oldest first. Runs that predict different things cannot share a period."""
    shares: dict[tuple[pd.Timestamp, str, object], list[_Share]] = defaultdict(list)
    for log in logs:
        problem = log.promise.problem
        for name, (start, rows) in log.stretches.items():
            shares[start, name, (problem.target, problem.classes, problem.exposure)].append(_Share(log, rows))
    sound: dict[str, list[Figures]] = defaultdict(list)
    for (_, name, _), parts in sorted(shares.items(), key=lambda item: item[0][0]):
        parts = sorted(parts, key=lambda part: (-len(part.rows), -int(part.log.promise.run)))
        period = _period(name, parts, sound[parts[0].log.promise.run])
        sound[period.run] += [] if period.alerts else [period.metrics]
        yield period


def _period(name: str, shares: Sequence[_Share], earlier: Sequence[Figures]) -> Period:
    lead, rows = shares[0].log, sum(len(share.rows) for share in shares)
    promise = lead.promise.at(lead.entries["as_of"].iloc[shares[0].rows].mean())
    counts: dict[str, Any] = {
        state: sum(len(share.among(state)) for share in shares) for state in lead.states
    }
    inputs, estimated, measured = lead.inputs[name], _estimated(shares), _measured(shares)
    live = measured.figures
    faults = [alert for share in shares for alert in share.log.inputs[name].faults]
    # A broken feed explains whatever else is seen, and retraining would only learn it.
    broken = [*faults, *alerts.unscored(counts["unscored"], rows)][:1]
    fallen = alerts.score_fell(live, promise, earlier) if counts["labelled"] >= alerts.LEAST_ROWS else ()
    return Period(
        period=name,
        run=promise.run,
        other_runs=tuple(sorted(share.log.promise.run for share in shares[1:])),
        metric=promise.metric,
        sources=tuple(dict.fromkeys(source for log, own in shares for source in log.sources(own))),
        rows=rows,
        flag_share=_flag_share(shares) if len(promise.problem.classes) == 2 else None,
        drift=inputs.drift,
        score_drift=inputs.score_drift,
        metrics={
            metric: LiveFigure(
                **live.get(metric, Figure(reason="No outcome is known yet.")).model_dump(),
                promised=promise.test.get(metric, Figure()).value,
                estimated=estimated.get(metric),
            )
            for metric in {**live, **estimated}
        },
        alerts=tuple(broken or [*fallen, *measured.alerts, *inputs.drifted]),
        **counts,
        **measured.model_dump(exclude={"figures", "alerts"}),
    )


def _flag_share(shares: Sequence[_Share]) -> float | None:
    decided = np.concatenate([log.decisions(rows[~log.states["unscored"][rows]]) for log, rows in shares])
    return float(decided.mean()) if len(decided) else None


def _estimated(shares: Sequence[_Share]) -> dict[str, float]:
    """The runs' own estimates, weighted by their rows."""
    each = pd.DataFrame([log.estimated(rows) for log, rows in shares], dtype=float)
    rows = pd.Series([len(share.rows) for share in shares])
    return {str(name): float((own * rows).sum() / rows[own.notna()].sum()) for name, own in each.items()}


def _measured(shares: Sequence[_Share]) -> _Measured:
    lead = shares[0].log
    labelled = [_Share(one.log, rows) for one in shares if len(rows := one.among("labelled"))]
    key = key_of(lead.promise.run, [log.key_of_outcomes(rows) for log, rows in labelled])
    return lead.memo.recall(key, _Measured, lambda: _measure(labelled, lead.promise))


def _measure(labelled: Sequence[_Share], promise: Promise) -> _Measured:
    parts = [(log, rows, log.scored(rows)) for log, rows in labelled]
    if not parts or not (scored := _joined([own for *_, own in parts])).weight.any():
        return _Measured()
    balance, covered, level = alerts.balance(scored, promise), None, None
    found = list(alerts.miscalibrated(balance, len(scored)))
    if not promise.problem.classes:
        ranged = np.hstack([log.covered(rows, own.target) for log, rows, own in parts])
        if count := ranged.shape[1]:
            covered, level = ranged.mean(axis=1).tolist()
            found += alerts.coverage_fell(covered, level, min(count, len(pd.unique(scored.units))), promise)
    return _Measured(
        figures=figures_of(scored),
        alerts=tuple(found),
        actual=balance.actual,
        expected=balance.expected,
        of_class=balance.of_class,
        coverage=covered,
        promised_coverage=level and round(level, 6),
    )


def _joined(parts: Sequence[Scored]) -> Scored:
    names = [name for name, values in vars(parts[0]).items() if np.ndim(values)]
    joined: dict[str, Any] = {name: np.concatenate([getattr(one, name) for one in parts]) for name in names}
    return replace(parts[0], **joined | {"units": pd.factorize(joined["units"])[0]})

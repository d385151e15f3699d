"""The whole of `hedgerow monitor`: from the log and the outcomes to the periods and their page."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pandas as pd

from hedgerow.errors import InputError
from hedgerow.monitoring.baseline import Baseline, Promise
from hedgerow.monitoring.entries import read_entries, with_outcomes
from hedgerow.monitoring.log import Batch, batches
from hedgerow.monitoring.memo import Memo
from hedgerow.monitoring.outcomes import Given, Outcomes, read_outcomes
from hedgerow.monitoring.page import render_monitor
from hedgerow.monitoring.periods import measure_periods
from hedgerow.monitoring.run_log import RunLog
from hedgerow.monitoring.standing import remember_told, with_standing
from hedgerow.schemas.job import Job
from hedgerow.schemas.monitoring import MONITORING_PAGE, Monitored, Period
from hedgerow.text import counted, quoted_list
from hedgerow.workspace.workspace import Workspace


def refuse_empty_log(job: Job) -> None:
    if not batches(Workspace.open(job.workspace)):
        raise InputError(
            "No scores have been recorded yet. Score a table with `hedgerow predict --record`, "
            "or set serve.predict."
        )


def monitor_job(job: Job, given: Given = None) -> Monitored:
    """It takes no lock on the workspace, so a run does not hold it up."""
    refuse_empty_log(job)
    workspace = Workspace.open(job.workspace)
    logged = batches(workspace)
    baselines = {batch.about.run: Baseline(workspace, batch.about.run) for batch in logged}
    promises = {run: baseline.promise() for run, baseline in baselines.items()}
    newest = promises[max(promises, key=int)]
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(read_entries, logged)
        outcomes = _outcomes(job, newest, logged, given)
    entries = with_outcomes(reading.result(), outcomes, job.spec.data.outcome_after)

    logs, memo = [], Memo(workspace)
    for run, promise in promises.items():
        own = {number: batch for number, batch in enumerate(logged) if batch.about.run == run}
        rows = entries if len(own) == len(logged) else entries[entries["batch"].isin(own)]
        roles = [(one.contract.id, one.contract.target, one.problem.task) for one in (promise, newest)]
        theirs = outcomes if roles[0] == roles[1] else None
        logs.append(RunLog(baselines[run], promise, own, rows, theirs, memo))
    periods = with_standing(list(measure_periods(logs)), workspace)
    memo.save()

    found = Monitored(
        name=job.spec.name,
        periods=periods,
        notes=(*_notes(periods, outcomes, newest), *_of_repeats(entries, logged)),
        report=workspace.root / MONITORING_PAGE,
        written=datetime.now(UTC).replace(microsecond=0),
    )
    content = render_monitor(found, workspace.ledger.promotions).encode()
    workspace.store.put(MONITORING_PAGE, lambda draft: draft.write_bytes(content))
    remember_told(periods, workspace)
    return found


def _outcomes(job: Job, newest: Promise, logged: Sequence[Batch], given: Given) -> Outcomes | None:
    if job.spec.data.outcome and given is None and newest.contract.moment:
        from hedgerow.monitoring.from_events import outcomes_from_events  # DuckDB loads slowly.

        return outcomes_from_events(job, newest, logged)
    return read_outcomes(job, newest, given)


def _of_repeats(entries: pd.DataFrame, logged: Sequence[Batch]) -> Iterator[str]:
    if len(replaced := entries["batch"][entries["replaced"]]):
        sources = quoted_list(dict.fromkeys(logged[number].about.source for number in replaced.unique()))
        yield f"A corrected delivery has replaced {counted(len(replaced), 'score')} from {sources}."
    if repeats := int(entries["repeat"].sum()) - len(replaced):
        yield f"Each row counts once, as it was first scored, which leaves out {counted(repeats, 'repeat')}."


def _notes(periods: Sequence[Period], outcomes: Outcomes | None, newest: Promise) -> Iterator[str]:
    reasons = {
        "unscored": "with no prediction",
        "fitted": "that the model was fitted or tested on",
        "immature": "too young for an outcome"
        + ("" if newest.contract.row_key else ", under data.outcome_after"),
    }
    left_out = {why: sum(getattr(period, name) for period in periods) for name, why in reasons.items()}
    for why, count in left_out.items():
        if count:
            yield f"The live score leaves out {counted(count, 'row')} {why}."
    if left_out[reasons["fitted"]] and not newest.contract.moment:
        yield "If those are the same customers at a later date, set data.as_of, so that they count."
    if any(figure.estimated is not None for period in periods for figure in period.metrics.values()):
        yield (
            "The estimated score needs no outcomes: it is what the model expects on the inputs that it met. "
            "It cannot see a change in how outcomes follow from them."
        )
    if outcomes is None:
        lack = (
            "data.source, and no outcomes were given"
            if newest.contract.id
            else "data.id to match outcomes by"
        )
        yield f"There is no live score, since the spec has no {lack}."
        return
    if outcomes.unreadable:
        yield f"{counted(outcomes.unreadable, 'outcome')} could not be read."
    if waiting := sum(period.rows - period.labelled for period in periods) - sum(left_out.values()):
        by = " and ".join(f'"{name}"' for name in (newest.contract.id, newest.contract.moment) if name)
        yield f"No outcome was found yet, by {by}, for {counted(waiting, 'scored row')}."
    if not newest.test:
        yield f"Run {newest.run} has no test score, so its live score is held against its validation score."

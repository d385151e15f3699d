"""The whole of `hedgerow monitor`: from the log and the outcomes to the periods and their page."""

from collections.abc import Iterator, Sequence

import pandas as pd

from hedgerow.errors import InputError
from hedgerow.monitoring.baseline import Baseline, Promise
from hedgerow.monitoring.entries import read_entries
from hedgerow.monitoring.log import batches
from hedgerow.monitoring.outcomes import Given, Outcomes, read_outcomes
from hedgerow.monitoring.page import render_monitor
from hedgerow.monitoring.periods import RunLog
from hedgerow.schemas.job import Job
from hedgerow.schemas.monitoring import Monitored, Period
from hedgerow.text import counted
from hedgerow.workspace.workspace import Workspace

_PAGE = "monitoring/report.html"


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
    outcomes: Outcomes | None
    if job.spec.data.outcome and given is None and newest.contract.moment:
        from hedgerow.monitoring.from_events import outcomes_from_events  # DuckDB loads slowly.

        outcomes = outcomes_from_events(job, newest, logged)
    else:
        outcomes = read_outcomes(job, newest, given)
    entries = read_entries(logged, outcomes, job.spec.data.outcome_after)

    dated: list[tuple[pd.Timestamp, Period]] = []
    for run, promise in promises.items():
        own = {number: batch for number, batch in enumerate(logged) if batch.about.run == run}
        rows = entries if len(own) == len(logged) else entries[entries["batch"].isin(own)]
        roles = [(one.contract.id, one.contract.target, one.problem.task) for one in (promise, newest)]
        dated += RunLog(
            baselines[run], promise, own, rows, outcomes if roles[0] == roles[1] else None
        ).periods()
    periods = tuple(period for _, period in sorted(dated, key=lambda pair: (pair[0], int(pair[1].run))))

    page = workspace.root / _PAGE
    notes = _notes(periods, outcomes, newest, int(entries["repeat"].sum()))
    found = Monitored(name=job.spec.name, periods=periods, notes=tuple(notes), report=page)
    content = render_monitor(found, workspace.ledger.promotions).encode()
    workspace.store.put(_PAGE, lambda draft: draft.write_bytes(content))
    return found


def _notes(
    periods: Sequence[Period], outcomes: Outcomes | None, newest: Promise, repeats: int
) -> Iterator[str]:
    reasons = {
        "unscored": "with no prediction",
        "fitted": "that the model was fitted on",
        "immature": "too young for an outcome"
        + ("" if newest.contract.row_key else ", under data.outcome_after"),
    }
    left_out = {why: sum(getattr(period, name) for period in periods) for name, why in reasons.items()}
    for why, count in left_out.items():
        if count:
            yield f"The live score leaves out {counted(count, 'row')} {why}."
    if repeats:
        yield f"Each row counts once, though {counted(repeats, 'row')} had been scored before."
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
        yield f'No outcome was found yet, by "{newest.contract.id}", for {counted(waiting, "scored row")}.'
    if not newest.test:
        yield f"Run {newest.run} has no test score, so its live score is held against its validation score."

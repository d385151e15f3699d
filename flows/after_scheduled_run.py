"""What follows a scheduled run, however it ended: scoring new files, monitoring and pruning."""

from collections.abc import Callable
from contextlib import suppress

from prefect import get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.states import Completed

from hedgerow.errors import HedgerowError, InputError, explained
from hedgerow.flows.pages import ALERTED
from hedgerow.flows.run import Run
from hedgerow.flows.ui import announce
from hedgerow.schemas.job import Job
from hedgerow.text import counted, redact, sentences
from hedgerow.workspace.workspace import Workspace


class AlertedError(HedgerowError):
    """The work was done, and found something to act on."""


def keep_up(job: Job, run: Run) -> dict[str, str]:
    """Gives what went wrong, by the name of the state that says so. It raises nothing."""
    serve, troubles = job.spec.serve, dict[str, str]()
    if serve.predict and not serve.predict.cron:
        troubles |= _attempt("predict", job, lambda: score_and_tell(job, run.workspace, run.id))
    if serve.monitor:
        for name, told in _attempt("monitor", job, lambda: _monitor(job, run)).items():
            troubles[name] = sentences(troubles.get(name), told)
    if keep := serve.keep:
        troubles |= _attempt("prune", job, lambda: _prune(run, keep))
    return troubles


def _attempt(name: str, job: Job, work: Callable[[], str]) -> dict[str, str]:
    """`work` gives its result in words."""

    @task(
        name=name,
        task_run_name=name,
        tags=["hedgerow", name],
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=0,
    )
    def as_task() -> State[None]:
        with explained():
            return Completed(message=work())

    try:
        as_task()
    except AlertedError as alert:
        return {ALERTED: str(alert)}
    except Exception as error:
        reason = redact(str(error)) or type(error).__name__
        with suppress(Exception):  # Prefect itself may be what failed.
            announce(f"{name}-failed", job.spec.name, reason)
        return {f"{name.capitalize()}Failed": f"Then {name} failed: {reason}"}
    return {}


def score_and_tell(job: Job, workspace: Workspace, run: str) -> str:
    from hedgerow.monitoring.watch import Doubt
    from hedgerow.serving.scheduled import score_as_asked

    outcomes = list(score_as_asked(job, workspace, run))
    told = " ".join(outcome for outcome in outcomes if isinstance(outcome, str))
    if refused := [str(outcome) for outcome in outcomes if isinstance(outcome, InputError)]:
        get_run_logger().info("%s", told)
        raise InputError(f"{counted(len(refused), 'file')} could not be scored. {' '.join(refused[:5])}")
    if doubts := " ".join([outcome for outcome in outcomes if isinstance(outcome, Doubt)][:5]):
        get_run_logger().info("%s", told)
        announce("predict-alerted", job.spec.name, doubts)
        raise AlertedError(f"The scores were written, with a warning. {doubts}")
    return told


def _monitor(job: Job, run: Run) -> str:
    from hedgerow.flows.monitor import run_monitor
    from hedgerow.monitoring.log import batches

    if not batches(run.workspace):
        return "Nothing was monitored: no scores have been recorded yet."
    if alerts := run_monitor(job).alerts:
        raise AlertedError(f"Monitoring has {counted(len(alerts), 'alert')}. {alerts[0]}")
    return "Monitored, with no alert."


def _prune(run: Run, keep: int) -> str:
    removed, freed = run.workspace.prune(keep)
    return f"Deleted {counted(len(removed), 'run')} and freed {freed / 1e6:,.1f} MB."

"""A step as a Prefect task."""

from collections.abc import Callable
from typing import Any, cast

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.context import TaskRunContext
from prefect.runtime import flow_run
from prefect.states import Completed

from hedgerow.errors import HedgerowError, SourceUnavailableError
from hedgerow.flows.audience import RETRY_DELAYS, Audience, ending_of_step
from hedgerow.flows.runtime.crashes import mark_crashed, server_loss
from hedgerow.flows.stops import stops_unmasked
from hedgerow.tasks.step import R, Step


class InPrefect(Audience):
    """The flow that this is made in."""

    takes_subflows = True

    def __init__(self) -> None:
        self.flow_run = flow_run.get_id()

    def watch(self, step: Step[..., R], perform: Callable[[], tuple[R, bool]]) -> tuple[R, bool]:
        return _as_task(step, perform)

    def mark_crashed(self, flow_run: str) -> None:
        mark_crashed(flow_run)

    def loss(self) -> HedgerowError | None:
        return server_loss()


def _as_task(step: Step[..., R], perform: Callable[[], tuple[R, bool]]) -> tuple[R, bool]:
    """Prefect is shown no argument, since it would walk through a table and store a password."""

    @task(
        name=step.name,
        task_run_name=step.name,
        description=step.work.__doc__,
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=len(RETRY_DELAYS) if step.is_retried else 0,
        retry_delay_seconds=cast(list[float], RETRY_DELAYS),
        retry_condition_fn=_is_flaky,
    )
    def performed() -> Any:
        tag_task_run(step.name)
        with stops_unmasked():
            outcome = perform()
        ending = ending_of_step(*outcome)
        return Completed(name=ending.name, message=ending.message, data=outcome)

    return cast(tuple[R, bool], performed(return_state=True).result())


def tag_task_run(name: str) -> None:
    """Tags that a task has from its start make it wait on the server for concurrency slots, at each run."""
    context = TaskRunContext.get()
    assert context is not None
    context.task_run.tags += ["hedgerow", name]


def _is_flaky(task: Any, task_run: Any, state: Any) -> bool:
    return isinstance(state.result(raise_on_failure=False), SourceUnavailableError)

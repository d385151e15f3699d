"""What makes a plain function a step: a Prefect task that is timed, recorded and kept from the test rows."""

import time
from collections.abc import Callable, Collection
from dataclasses import is_dataclass
from functools import wraps
from typing import Any, Concatenate, Literal, ParamSpec, TypeVar, cast

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.context import TaskRunContext
from prefect.states import Completed
from pydantic import BaseModel

from hedgerow.schemas.handles import AllRows, Artifact, SealedTest
from hedgerow.schemas.run import RunRecord
from hedgerow.tasks.step_results import step_result
from hedgerow.tasks.stops import stops_unmasked
from hedgerow.workspace.progress import listener
from hedgerow.workspace.run import Run
from hedgerow.workspace.step_scope import StepScope
from hedgerow.workspace.workspace import Workspace

P = ParamSpec("P")
T = TypeVar("T")
Sight = Literal["all rows", "fitted rows", "test rows"]


def step(
    sees: Sight = "fitted rows", **options: Any
) -> Callable[[Callable[Concatenate[StepScope, P], T]], Callable[Concatenate[Run, P], T]]:
    """The flow passes its run, and the function gets a scope in its place.

    A step imports its heavy work inside the function that writes, so that a cached run loads none.
    """

    def make(function: Callable[Concatenate[StepScope, P], T]) -> Callable[Concatenate[Run, P], T]:
        name = function.__name__

        @task(
            name=name,
            task_run_name=name,
            description=function.__doc__,
            cache_policy=NO_CACHE,
            persist_result=False,
            **{"retries": 0, **options},
        )
        def as_task(run: Run, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
            tag_task_run(name)
            known = set(run.record.findings)
            with stops_unmasked():
                result = function(StepScope(run, name, sees != "fitted rows"), *arguments, **keywords)
            state, record = run.states.get(name, "completed"), run.record
            found = [finding for finding in record.findings if finding not in known]
            message = None if state == "skipped" else step_result(name, record, found)
            return Completed(name=state.capitalize(), message=message, data=result)

        @wraps(function)
        def call(run: Run, /, *arguments: P.args, **keywords: P.kwargs) -> T:
            if sees == "fitted rows" and _leads_to_test_rows([arguments, keywords], run.restricted):
                raise TypeError(f"{name} may read fitted rows only, and was given a way to the test rows.")
            listener.get().step(name)
            began = time.perf_counter()
            try:
                result = as_task(run, arguments, keywords, return_state=True).result()
            except BaseException:
                run.states[name] = "failed"
                raise
            finally:
                run.end_step(name, time.perf_counter() - began)
            if run.states[name] == "completed":
                run.checkpoint()
            return cast(T, result)

        return call

    return make


def tag_task_run(name: str) -> None:
    """Tags that a task has from its start make it wait on the server for concurrency slots, at each run."""
    context = TaskRunContext.get()
    assert context is not None
    context.task_run.tags += ["hedgerow", name]


def _leads_to_test_rows(value: object, restricted: Collection[str]) -> bool:
    """By type, or by a file's content, however it is named or wrapped."""
    if isinstance(value, SealedTest | AllRows | Run | Workspace):
        return True
    if isinstance(value, Artifact):
        return value.digest in restricted
    if isinstance(value, RunRecord):
        return bool(value.artifacts)
    if isinstance(value, BaseModel) or is_dataclass(value):
        value = vars(value)
    if isinstance(value, dict):
        value = list(value.values())
    return isinstance(value, list | tuple) and any(_leads_to_test_rows(item, restricted) for item in value)

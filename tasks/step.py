"""What makes a plain function a step: a Prefect task that is timed, recorded and kept from the test rows."""

import time
from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.context import TaskRunContext
from prefect.states import Completed
from pydantic import BaseModel

from hedgerow.schemas.handles import Artifact, SealedTest
from hedgerow.workspace.progress import listener
from hedgerow.workspace.run import Run

P = ParamSpec("P")
T = TypeVar("T")
StepFunction = Callable[Concatenate[Run, P], T]


def step(function: StepFunction[P, T], **options: Any) -> StepFunction[P, T]:
    """A step imports its heavy work inside the function that writes, so that a cached run loads none."""
    name = function.__name__

    @task(
        name=name,
        task_run_name=name,
        description=function.__doc__,
        cache_policy=NO_CACHE,
        persist_result=False,
        **options,
    )
    def as_task(run: Run, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        tag_task_run(name)
        result = function(run, *arguments, **keywords)
        state = run.states.get(name, "completed")
        return result if state == "completed" else Completed(name=state.capitalize(), data=result)

    @wraps(function)
    def call(run: Run, /, *arguments: P.args, **keywords: P.kwargs) -> T:
        if name != "evaluate" and any(_sealed_in([arguments, keywords])):
            raise TypeError(f"Only evaluate may take the test rows, and {name} was given them.")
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


def tag_task_run(name: str) -> None:
    """Tags that a task has from its start make it wait on the server for concurrency slots, at each run."""
    context = TaskRunContext.get()
    assert context is not None
    context.task_run.tags += ["hedgerow", name]


def _sealed_in(value: object) -> Iterator[bool]:
    """Finds the sealed handle, and the file inside it, however they are wrapped."""
    if isinstance(value, SealedTest):
        yield True
    elif isinstance(value, Artifact):
        yield value.path.name == "test.parquet"
    elif isinstance(value, BaseModel):
        yield from _sealed_in(vars(value))
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _sealed_in(item)

"""A step as a Prefect task. Outside a flow, it is a plain call."""

import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, cast

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.context import FlowRunContext, TaskRunContext
from prefect.exceptions import TerminationSignal
from prefect.states import Completed

from hedgerow.errors import SourceUnavailableError
from hedgerow.tasks.step import R, Step
from hedgerow.text import sentences

RETRY_DELAYS = [1, 2, 4]


def is_in_flow() -> bool:
    return FlowRunContext.get() is not None


def as_task(step: Step[..., R], perform: Callable[[], tuple[R, bool]]) -> tuple[R, bool]:
    """Prefect is shown no argument, since it would walk through a table and store a password."""
    if not is_in_flow():
        return perform()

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
            result, was_cached = outcome = perform()
        kinds = ", ".join(dict.fromkeys(finding.kind for finding in result.findings))
        message = sentences(result.told(), f"Found {kinds}." if kinds else "") or "Nothing was found."
        return Completed(name="Cached" if was_cached else "Completed", message=message, data=outcome)

    return cast(tuple[R, bool], performed(return_state=True).result())


def tag_task_run(name: str) -> None:
    """Tags that a task has from its start make it wait on the server for concurrency slots, at each run."""
    context = TaskRunContext.get()
    assert context is not None
    context.task_run.tags += ["hedgerow", name]


def _is_flaky(task: Any, task_run: Any, state: Any) -> bool:
    return isinstance(state.result(raise_on_failure=False), SourceUnavailableError)


@contextmanager
def stops_unmasked() -> Iterator[None]:
    """Raises the stop in place of any error that follows one.

    A signal's exception is raised in whatever code is running, and compiled libraries such as pydantic
    replace it with an error of their own. Prefect needs its handler left alone, so this listens beside it.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    ear, mouth = socket.socketpair()
    with ear, mouth:
        ear.setblocking(False)
        mouth.setblocking(False)
        before = signal.set_wakeup_fd(mouth.fileno(), warn_on_full_buffer=False)
        try:
            yield
        except Exception:
            heard = b""
            with suppress(BlockingIOError):
                heard = ear.recv(65_536)
            if signal.SIGTERM in heard:
                raise TerminationSignal(signal.SIGTERM) from None
            if signal.SIGINT in heard:
                raise KeyboardInterrupt from None
            raise
        finally:
            signal.set_wakeup_fd(before)

"""Whoever is shown a run's steps: Prefect, a journal that is kept for it, or nobody."""

from collections.abc import Callable

from hedgerow.errors import HedgerowError
from hedgerow.flows.pages import Ending
from hedgerow.tasks.step import R, Result, Step
from hedgerow.text import sentences

RETRY_DELAYS = [1, 2, 4]


class Audience:
    """Nobody."""

    flow_run: str | None = None
    takes_subflows = False

    def watch(self, step: Step[..., R], perform: Callable[[], tuple[R, bool]]) -> tuple[R, bool]:
        """Calls `perform`, which gives the step's result and whether it came from the cache."""
        return perform()

    def mark_crashed(self, flow_run: str) -> None:
        """Ends an earlier run that died before it could say so."""

    def loss(self) -> HedgerowError | None:
        """The true cause of an error, if the audience has gone."""
        return None


def ending_of_step(result: Result, was_cached: bool) -> Ending:
    kinds = ", ".join(dict.fromkeys(finding.kind for finding in result.findings))
    message = sentences(result.told(), f"Found {kinds}." if kinds else "") or "Nothing was found."
    return Ending("COMPLETED", "Cached" if was_cached else "Completed", message)

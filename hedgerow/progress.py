"""How a run tells whoever started it what it is doing."""

import logging
from contextvars import ContextVar

from hedgerow.errors import HedgerowError


class Progress:
    """Shows nothing but what the user must know. The terminal has its own."""

    def step(self, name: str) -> None:
        """A step began."""

    def advance(self, done: int, total: int) -> None:
        """The step has done this many of the parts that it knows of."""

    def say(self, message: str) -> None:
        logging.getLogger("hedgerow").warning(message)

    def give_up(self, error: HedgerowError) -> None:
        """The run is lost, but its step cannot be stopped. Only a process that does nothing else may end."""


listener: ContextVar[Progress] = ContextVar("listener", default=Progress())  # noqa: B039 (it has no state)

"""The `hedgerow` command. It ends each error with one line and an exit code."""

import atexit
import gc
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from hedgerow.cli.commands import app
from hedgerow.errors import HedgerowError, explained

_YOUNG_COLLECTIONS = 1_000
"""Before each full one."""


class _Terminated(BaseException):
    pass


def _terminate(*_: object) -> None:
    raise _Terminated


@contextmanager
def _tidy_when_terminated() -> Iterator[None]:
    """SIGTERM unwinds the command as Ctrl-C does, so that drafts are deleted, and then ends the process."""
    before = signal.signal(signal.SIGTERM, _terminate)
    try:
        yield
    except _Terminated:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)
    finally:
        signal.signal(signal.SIGTERM, before)


def main() -> None:
    # A full collection walks every imported object and finds next to nothing. Young garbage still goes.
    gc.set_threshold(*gc.get_threshold()[:2], _YOUNG_COLLECTIONS)
    atexit.register(gc.freeze)  # Spares the interpreter a last such walk.
    try:
        with _tidy_when_terminated(), explained():
            app()
    except HedgerowError as error:
        from hedgerow.cli.terminal import printable  # Which `--help` does not wait for.

        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(error.exit_code)

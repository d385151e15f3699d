"""The errors that hedgerow explains to its user, without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager


class HedgerowError(Exception):
    """Something outside the spec and the data went wrong: a server, the disk, the workspace."""

    exit_code = 1


class InputError(HedgerowError):
    """The spec or the data is at fault. The message names the place, what was found and what to try."""

    exit_code = 2


class BrokenBatchError(InputError):
    """The rows to score, or a table that they draw on, are clearly broken."""

    exit_code = 3


class SourceUnavailableError(InputError):
    """A remote source did not answer, so another try may succeed."""


@contextmanager
def explained() -> Iterator[None]:
    """Makes the machine's refusals, such as a full disk, errors that need no traceback."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        place = f"{error.filename}: " if error.filename else ""
        raise HedgerowError(
            f"{place}{error.strerror}. Nothing is lost: put that right, and run again."
        ) from error
    except MemoryError as error:
        raise HedgerowError(
            "There is not enough memory. Try fewer columns, or search.effort: quick."
        ) from error

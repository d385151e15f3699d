"""The errors that hedgerow explains to its user, without a traceback."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class HedgerowError(Exception):
    """Something outside the spec and the data went wrong: a server, the disk, the workspace."""

    exit_code = 1


class InputError(HedgerowError):
    """The spec or the data is at fault. The message names the place, what was found and what to try."""

    exit_code = 2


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


def did_you_mean(name: str, options: Iterable[str]) -> str:
    """A sentence that offers the nearest option, or else lists the first few.

    >>> did_you_mean("prise", ["area", "price"])
    'Did you mean "price"?'
    >>> did_you_mean("z", ["area", "price"])
    'Choose from "area", "price".'
    """
    spelled = {option.casefold(): option for option in options}
    nearest = difflib.get_close_matches(name.casefold(), spelled, n=1)
    if nearest:
        return f'Did you mean "{spelled[nearest[0]]}"?'
    return f"Choose from {some(spelled.values(), most=15)}."


def some(names: Iterable[object], most: int = 5) -> str:
    """The first few names in quotes, and how many more there are.

    >>> some("abc", most=2)
    '"a", "b" and 1 more'
    """
    listed = list(names)
    shown = ", ".join(f'"{name}"' for name in listed[:most])
    return shown if len(listed) <= most else f"{shown} and {len(listed) - most:,} more"


def counted(count: int, noun: str) -> str:
    """A count with its noun.

    >>> counted(1, "row"), counted(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{count:,} {noun}" + ("" if count == 1 else "s")

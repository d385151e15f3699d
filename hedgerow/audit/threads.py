"""Threads for the audit, on which no library starts more, so that sums keep their order."""

import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from threadpoolctl import ThreadpoolController

LONG_TABLE = 10_000
"""With fewer rows a check is mostly Python, and gains nothing from running beside another."""
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_ONE_AT_A_TIME = threading.Lock()
"""Thread limits and warning filters belong to the whole process."""
_HARMLESS = (
    "lbfgs failed to converge",  # Stopping early only regularises more.
    "The number of unique classes",  # Many small classes are no mistake.
    "`sklearn.utils.parallel.delayed` should be used",  # It found the filters emptied by another thread.
)


@contextmanager
def steady_threads() -> Iterator[Executor]:
    """Gives more threads, and limits the libraries on this one too.

    The limit reaches only libraries that are loaded already, so a check imports them with its module.
    """
    libraries = ThreadpoolController()
    with _ONE_AT_A_TIME, libraries.limit(limits=1), _sifted_warnings(), _more_threads(libraries) as pool:
        yield pool


def shared_out(work: Callable[[_Item], _Result], items: Iterable[_Item], rows: int) -> list[_Result]:
    """`map`, on two threads if the table has many `rows`. For a check that runs under `steady_threads`."""
    if rows < LONG_TABLE:
        return list(map(work, items))
    with _more_threads(ThreadpoolController()) as pool:
        return list(pool.map(work, items))


@contextmanager
def _more_threads(libraries: ThreadpoolController) -> Iterator[Executor]:
    # OpenMP's limit is each thread's own.
    pool = ThreadPoolExecutor(2, initializer=lambda: libraries.limit(limits=1))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def _sifted_warnings() -> Iterator[None]:
    """Sifts them afterwards: no filter holds while scikit-learn rewrites the filters on several threads."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        yield
    for one in {str(one.message): one for one in caught}.values():
        if not str(one.message).startswith(_HARMLESS):
            warnings.warn_explicit(one.message, one.category, one.filename, one.lineno)

"""The conditions under which checks run, so that they give the same result on every machine."""

import threading
import warnings
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager

from threadpoolctl import ThreadpoolController

_ONE_AT_A_TIME = threading.Lock()
"""Thread limits and warning filters belong to the whole process."""
_HARMLESS = (
    "lbfgs failed to converge",  # Stopping early only regularises more.
    "The number of unique classes",  # Many small classes are no mistake.
    "`sklearn.utils.parallel.delayed` should be used",  # It found the filters emptied by another thread.
)


@contextmanager
def steady_threads() -> Iterator[Executor]:
    """Gives more threads. On them and on this one, libraries start none, so sums keep their order.

    The limit reaches only libraries that are loaded already, so a check imports them with its module.
    """
    libraries = ThreadpoolController()
    with _ONE_AT_A_TIME, libraries.limit(limits=1), _sifted_warnings():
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

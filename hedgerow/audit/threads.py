"""The conditions under which checks run, so that they give the same result on every machine."""

import warnings
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager

from threadpoolctl import ThreadpoolController


@contextmanager
def steady_threads() -> Iterator[Executor]:
    """Gives more threads. On them and on this one, libraries start none, so sums keep their order.

    The limit reaches only libraries that are loaded already, so a check imports them with its module.
    """
    libraries = ThreadpoolController()
    # Warning filters belong to the process, so they are set around all threads; OpenMP's limit does not.
    with libraries.limit(limits=1), without_harmless_warnings():
        beside = ThreadPoolExecutor(2, initializer=lambda: libraries.limit(limits=1))
        try:
            yield beside
        finally:
            beside.shutdown(cancel_futures=True)


@contextmanager
def without_harmless_warnings() -> Iterator[None]:
    """Stopping early only regularises more; and many small classes are no mistake."""
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        yield

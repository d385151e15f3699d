"""Loops that numba compiles. It is slow to import, so that waits until one of them is first called."""

import threading
from collections.abc import Callable
from functools import update_wrapper
from typing import Any, TypeVar, cast

_Function = TypeVar("_Function", bound=Callable[..., Any])
_COMPILING = threading.RLock()


def kernel(function: _Function) -> _Function:
    """Marks a loop to be compiled. It frees the interpreter while it runs."""
    return cast(_Function, _Kernel(function, nogil=True, error_model="numpy", cache=True))


def inlined(function: _Function) -> _Function:
    """Marks a helper to be compiled into the kernels that call it."""
    return cast(_Function, _Kernel(function, inline="always"))


class _Kernel:
    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        update_wrapper(self, function)
        self._function, self._options = function, options
        self._compiled: Callable[..., Any] | None = None

    def __call__(self, *args: Any, **named: Any) -> Any:
        return (self._compiled or self._compile())(*args, **named)

    def _compile(self) -> Callable[..., Any]:
        from numba import njit

        with _COMPILING:
            if self._compiled is None:
                # A compiled loop can call only compiled ones, which numba looks up in its module.
                module = self._function.__globals__
                for name in self._function.__code__.co_names:
                    if isinstance(called := module.get(name), _Kernel):
                        module[name] = called._compile()
                try:
                    self._compiled = njit(**self._options)(self._function)
                except RuntimeError:  # numba has no folder to write to, as in a locked container.
                    self._options["cache"] = False
                    self._compiled = njit(**self._options)(self._function)
            return self._compiled

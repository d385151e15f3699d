"""Ctrl-C and SIGTERM in the middle of a step."""

import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress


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
            if signal.SIGTERM in heard and callable(handler := signal.getsignal(signal.SIGTERM)):
                handler(signal.SIGTERM, None)
            if signal.SIGINT in heard:
                raise KeyboardInterrupt from None
            raise
        finally:
            signal.set_wakeup_fd(before)

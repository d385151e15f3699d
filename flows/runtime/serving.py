"""`hedgerow serve` and `hedgerow ui`: a server that lasts, and the schedules that run on it."""

import asyncio
import contextvars
import errno
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from hedgerow.errors import InputError
from hedgerow.flows.runtime import settings
from hedgerow.flows.runtime.connection import Connection, configured_server, reporting_to, running_server
from hedgerow.flows.runtime.own_server import (
    PASSWORD,
    is_loopback,
    kept_password,
    lasting_server,
    own_password,
    password_path,
)
from hedgerow.flows.runtime.server_process import listen
from hedgerow.progress import listener
from hedgerow.schemas.job import Job

USUAL_PORT = 4200


def ui(port: int | None, host: str) -> None:
    """Serves the UI until stopped, or names the server that already does."""
    with _until_stopped(), settings.quiet(), _server(port, host, settings.user_settings()) as connection:
        _announce(connection)
        if connection.starting:
            _wait_until(connection.starting.has_stopped)
            raise connection.starting.failure()


def serve(jobs: Sequence[tuple[Path, Job]], port: int | None, host: str) -> None:
    """Runs each spec on its schedule until stopped."""
    with _until_stopped(), settings.quiet():
        from hedgerow.flows.runtime import scheduled_entrypoint, schedules  # Only now is Prefect quiet.

        deployments = schedules.deployments_of(jobs)
        chosen, stop = settings.user_settings(), threading.Event()
        with (
            _server(port, host, chosen) as connection,
            reporting_to(connection, chosen),
            # Each run is `python -m`, which would import from the current folder.
            settings.environment({"PYTHONSAFEPATH": "1"}),
            scheduled_entrypoint.ending_runs_with_this_process(),
            # Prefect's runners take over SIGTERM on the main thread, and only the last would hear it.
            ThreadPoolExecutor() as pool,
        ):
            _announce(connection)
            own = connection.starting
            runs = schedules.run_deployments(deployments, stop.is_set)
            running = pool.submit(contextvars.copy_context().run, asyncio.run, runs)
            try:
                _wait_until(lambda: running.done() or bool(own and own.has_stopped()))
                if own and own.has_stopped():
                    # The runners would go on retrying it for minutes. Their runs end with this process.
                    listener.get().give_up(own.failure())
                    raise own.failure()
                running.result()
            finally:
                stop.set()


def _wait_until(is_over: Callable[[], bool]) -> None:
    """By sleeping, the one way to wait that Ctrl-C interrupts on Windows too."""
    while not is_over():
        time.sleep(0.2)


@contextmanager
def _until_stopped() -> Iterator[None]:
    """Ctrl-C and SIGTERM both unwind the block, and are no error."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            yield
    finally:
        signal.signal(signal.SIGTERM, before)


@contextmanager
def _server(port: int | None, host: str, chosen: Mapping[str, str]) -> Iterator[Connection]:
    password = chosen.get(PASSWORD)
    if not is_loopback(host) and not password:
        raise InputError(
            f'--host "{host}" opens the server to other machines, which need a password that you choose. '
            f"Set {PASSWORD} to user:password, or leave out --host."
        )
    if password and not password.partition(":")[2]:
        raise InputError(f"{PASSWORD} has no password. Write it as user:password.")
    if existing := configured_server(chosen) or running_server(chosen):
        yield existing
        return
    port, password = _free_port(host, port), password or own_password()
    if not password.partition(":")[2]:
        raise InputError(f"{password_path()} has no password. Write it as user:password, or delete it.")
    with lasting_server(host, port, {**chosen, PASSWORD: password}) as server:
        yield Connection(server.api_url, server.url, password, server)


def _free_port(host: str, port: int | None) -> int:
    """The port asked for; else Prefect's usual one; else 0, which stands for any."""
    try:
        with listen(host, USUAL_PORT if port is None else port) as probe:
            return int(probe.getsockname()[1])
    except OverflowError:
        raise InputError(f"--port {port} is not a port. Choose one from 1024 to 65535.") from None
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise InputError(
                f'Cannot listen on "{host}", port {port or USUAL_PORT}: {error.strerror}. '
                "Check --host and --port."
            ) from None
        if port is not None:
            raise InputError(f"Port {port} is in use. Choose another with --port, or leave it out.") from None
        return 0


def _announce(connection: Connection) -> None:
    connection.wait()
    note = "Ctrl-C stops it" if connection.starting else "already running, so --port and --host do not apply"
    print(f"Prefect UI: {connection.ui_url} ({note})", flush=True)
    if connection.password and connection.password == kept_password():  # Never shown: logs are widely read.
        print(f"To sign in, paste the line in {password_path()}. It has the form user:password.", flush=True)

"""Starts and finds the Prefect servers that run on hedgerow's own database."""

import ipaddress
import os
import secrets
import sqlite3
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from hedgerow.errors import HedgerowError
from hedgerow.home import SET_HOME, home_path

PASSWORD = "PREFECT_SERVER_API_AUTH_STRING"
# No other setting of the user's reaches the server, least of all their database.
INHERITED = (
    PASSWORD,
    "PREFECT_SERVER_ANALYTICS_ENABLED",
    "PREFECT_SERVER_SERVICES_",
    "PREFECT_SERVER_EVENTS_",
)


def home() -> Path:
    """The folder of hedgerow's Prefect database, which only its owner can read."""
    folder = home_path()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / "server.log").touch()
    except OSError as error:
        raise HedgerowError(
            f"{folder}: cannot keep Prefect's database here ({error.strerror}). {SET_HOME}"
        ) from error
    return folder


def has_automations() -> bool:
    address = f"{(home() / 'prefect.db').as_uri()}?mode=rw"
    with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as database:
        return database.execute("select 1 from automation where enabled").fetchone() is not None
    return False  # No server has made its tables yet.


def new_password() -> str:
    return f"hedgerow:{secrets.token_urlsafe()}"


def password_path() -> Path:
    return home_path() / "password"


def kept_password() -> str | None:
    """The one that `ui` or `serve` made, if this user may read it."""
    try:
        return password_path().read_text().strip() or None
    except (OSError, HedgerowError):
        return None


def own_password() -> str:
    """Made on first use. The file is closed to others before it holds anything, whatever the home's mode."""
    with FileLock(home() / "password.lock"):
        path = password_path()
        path.touch(mode=0o600)
        path.chmod(0o600)
        if (password := kept_password()) is None:
            path.write_text(f"{(password := new_password())}\n")
    return password


@dataclass
class OwnServer:
    process: subprocess.Popen[bytes]
    url: str = ""
    ready: bool = False

    @property
    def api_url(self) -> str:
        return f"{self.url}/api"

    def wait(self) -> None:
        """Returns once the server answers."""
        while not self.ready:
            self.ready = self.next_line() == "ready"

    def has_stopped(self) -> bool:
        return self.process.poll() is not None

    def next_line(self) -> str:
        assert self.process.stdout is not None
        if line := self.process.stdout.readline():
            return line.decode().strip()
        raise self.failure()

    def failure(self) -> HedgerowError:
        return HedgerowError(
            f"hedgerow's Prefect server stopped; {home() / 'server.log'} says why. If its database is "
            f"damaged, delete {home() / 'prefect.db'}: it holds only what the UI shows."
        )


def _environment(lasting: bool, settings: Mapping[str, str]) -> dict[str, str]:
    return {
        **{name: value for name, value in os.environ.items() if not name.upper().startswith("PREFECT_")},
        "HEDGEROW_HOME": str(home()),
        "PREFECT_HOME": str(home()),
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": "",
        "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": "false",
        # With a memo, a server that skips the block types records them as registered for all later ones.
        "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": str(lasting),
        # A run waits for its last events before it stops a temporary server. The task run recorder writes at
        # once; its own interval must stay, since it rounds one under a second to 0 and then takes a core.
        "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL": "5" if lasting else "0.3",
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home() / "ui"),
        **{name: value for name, value in settings.items() if name.startswith(INHERITED) and value},
    }


@contextmanager
def _server(host: str, port: int, lasting: bool, settings: Mapping[str, str]) -> Iterator[OwnServer]:
    module = "hedgerow.flows.runtime.server_process"
    with (home() / "server.log").open("ab") as log:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", module, host, str(port), "lasting" if lasting else "temporary"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            cwd=home(),
            env=_environment(lasting, settings),
            # Ctrl-C must not stop it before the run has reported its end. The second is for Windows.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
    assert process.stdin is not None
    server = OwnServer(process)
    try:
        name = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        server.url = f"http://{f'[{name}]' if ':' in name else name}:{server.next_line()}"
        yield server
    finally:
        process.communicate(b"\n")  # Not just closed: a fork of this process may hold the pipe too.


@contextmanager
def temporary_server(password: str, settings: Mapping[str, str]) -> Iterator[OwnServer]:
    """Begins to start a server with no UI or scheduler."""
    with _server("127.0.0.1", 0, False, {**settings, PASSWORD: password}) as server:
        yield server


@contextmanager
def lasting_server(host: str, port: int, settings: Mapping[str, str]) -> Iterator[OwnServer]:
    """Begins to start the home's one server with a UI and a scheduler, which other runs then find."""
    record = home() / "server.url"
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(home() / "server.lock", timeout=1))
        except Timeout:
            raise HedgerowError(
                f"{home()}: another `hedgerow ui` or `hedgerow serve` has a server here. "
                "Stop it, or set HEDGEROW_HOME to another folder."
            ) from None
        record.unlink(missing_ok=True)
        server = stack.enter_context(_server(host, port, True, settings))
        record.write_text(server.api_url)
        stack.callback(record.unlink, missing_ok=True)
        yield server


def lasting_api_url() -> str | None:
    """The address of the home's lasting server, if its owner is alive."""
    try:
        with FileLock(home() / "server.lock", timeout=0):
            return None  # A record without its lock was left by a killed process.
    except Timeout:
        try:
            return (home() / "server.url").read_text() or None
        except FileNotFoundError:
            return None


def is_loopback(host: str) -> bool:
    """Whether only this machine can be meant, whatever DNS says.

    >>> [is_loopback(host) for host in ["localhost", "::1", "0.0.0.0", "127.0.0.1.example.com"]]
    [True, True, False, False]
    """
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"

"""hedgerow's own Prefect server: its database, and what stands in front of Prefect's app."""

import asyncio
import gc
import os
import random
import socket
import sqlite3
import threading
import time
import zlib
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass
from pathlib import Path

import prefect
import uvicorn
from filelock import FileLock
from prefect.server.api.server import create_app
from prefect.server.database import provide_database_interface
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hedgerow.flows.runtime.catching_up import catch_up, keep_catching_up
from hedgerow.flows.runtime.own_server import PASSWORD, is_loopback
from hedgerow.flows.runtime.reports import with_reports

# Kept in SQLite's own version field, to save loading a hundred migrations when none is due.
VERSION = zlib.crc32(prefect.__version__.encode()) >> 1
_BUSY_SECONDS = 30
_LONGEST_PAUSE = 0.3


def serve(
    listener: socket.socket, lasting: bool, released: threading.Event, must_finish: threading.Lock
) -> None:
    """Answers until `released`. It holds `must_finish` while ending the process could harm the database."""
    password = os.environ.get(PASSWORD)
    api = RetryWhileBusy(create_app(ephemeral=not lasting))
    app = SameOriginOnly(with_reports(api, password), password is not None)
    gc.freeze()
    gc.enable()
    _migrate(Path("prefect.db"), must_finish)
    config = uvicorn.Config(
        app, log_config=None, access_log=False, lifespan="on", timeout_graceful_shutdown=2
    )
    with must_finish:
        asyncio.run(_answer(uvicorn.Server(config), listener, released))


async def _answer(server: uvicorn.Server, listener: socket.socket, released: threading.Event) -> None:
    serving = asyncio.create_task(server.serve([listener]))
    while not (server.started or serving.done()):
        await asyncio.sleep(0.01)
    if server.started:
        await catch_up()
        catching_up = asyncio.create_task(keep_catching_up())
        os.write(1, b"ready\n")
        os.dup2(2, 1)  # Nobody reads the pipe from here on.
        while not (released.is_set() or serving.done()):
            await asyncio.sleep(0.05)
        catching_up.cancel()
        server.should_exit = True
    await serving


def _migrate(database: Path, must_finish: AbstractContextManager[object]) -> None:
    """Brings the database up to this version of Prefect, one process at a time."""
    with FileLock(database.with_suffix(".lock")):
        version = _pragma(database, "user_version")
        if version == (0,):
            for stale in database.parent.glob(f"{database.name}*"):  # A killed start leaves half a schema.
                stale.unlink(missing_ok=True)
        if version != (VERSION,):
            with nullcontext() if version == (0,) else must_finish:
                asyncio.run(provide_database_interface().create_db())
                _pragma(database, f"user_version = {VERSION}")


def _pragma(database: Path, statement: str) -> object:
    with closing(sqlite3.connect(database, timeout=60)) as connection:
        return connection.execute(f"pragma {statement}").fetchone()


@dataclass(frozen=True)
class SameOriginOnly:
    """Refuses what another site asks a browser to send.

    CORS only hides answers: it stops neither a simple POST nor a WebSocket, so the Origin is checked.
    A site that points its own name at this machine (DNS rebinding) has a matching Origin, so
    a server with no password also answers to loopback names only.
    """

    app: ASGIApp
    has_password: bool

    def allows(self, host: str, origin: str | None) -> bool:
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        same_origin = origin in (None, f"http://{host}", f"https://{host}")
        return same_origin and (self.has_password or is_loopback(name))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_unframed(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), (b"x-frame-options", b"DENY")]
            await send(message)

        headers = {name: value.decode("latin-1") for name, value in scope.get("headers", ())}
        if scope["type"] == "lifespan" or self.allows(headers.get(b"host", ""), headers.get(b"origin")):
            await self.app(scope, receive, send_unframed)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await send({"type": "http.response.start", "status": 403})
            await send({"type": "http.response.body", "body": b"Requests from other sites are refused."})


@dataclass(frozen=True)
class RetryWhileBusy:
    """Tries a request again while the database is busy, as Prefect's client does and its UI does not.

    SQLite fails a transaction at once if another wrote between its first read and its first write. Prefect
    rolls it back and answers 503.
    """

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] in ("GET", "HEAD"):
            return await self.app(scope, receive, send)
        deadline = time.monotonic() + _BUSY_SECONDS
        read: list[Message] = []
        while await self._was_busy(scope, read, receive, send, may_retry=time.monotonic() < deadline):
            await asyncio.sleep(random.uniform(0, _LONGEST_PAUSE))

    async def _was_busy(
        self, scope: Scope, read: list[Message], receive: Receive, send: Send, may_retry: bool
    ) -> bool:
        """One try. `read` keeps what has been read of the request, for the next."""
        again, is_busy = list(read), False

        async def receive_again() -> Message:
            if again:
                return again.pop(0)
            read.append(await receive())
            return read[-1]

        async def send_unless_busy(message: Message) -> None:
            nonlocal is_busy
            if message["type"] == "http.response.start":
                is_busy = may_retry and message["status"] == 503
            if not is_busy:
                await send(message)

        try:
            await self.app(dict(scope), receive_again, send_unless_busy)
        except Exception:
            if not is_busy:  # Starlette raises an error again after answering it.
                raise
        return is_busy

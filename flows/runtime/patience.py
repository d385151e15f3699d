"""Tries a request again while the server's database is busy, as Prefect's client does and its UI does not.

SQLite fails a transaction at once if another wrote between its first read and its first write. Prefect
rolls it back and answers 503.
"""

import asyncio
import random
import time
from dataclasses import dataclass

from starlette.types import ASGIApp, Message, Receive, Scope, Send

_MOST_SECONDS = 30
_LONGEST_PAUSE = 0.3


@dataclass(frozen=True)
class PatientWhileBusy:
    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] in ("GET", "HEAD"):
            return await self.app(scope, receive, send)
        deadline = time.monotonic() + _MOST_SECONDS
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

"""Keeps other web pages from driving hedgerow's own server through the user's browser."""

import ipaddress
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from starlette.types import ASGIApp, Message, Receive, Scope, Send


def is_loopback(host: str) -> bool:
    """Whether only this machine can be meant, whatever DNS says.

    >>> [is_loopback(host) for host in ["localhost", "::1", "0.0.0.0", "127.0.0.1.example.com"]]
    [True, True, False, False]
    """
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@dataclass(frozen=True)
class SameOriginOnly:
    """Refuses what another site asks a browser to send.

    CORS only hides answers: it stops neither a simple POST nor a WebSocket, so the Origin is checked.
    A site that points its own name at this machine (DNS rebinding) has a matching Origin, so
    a server with no password also answers to loopback names only.
    """

    app: "ASGIApp"
    has_password: bool

    def allows(self, host: str, origin: str | None) -> bool:
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        same_origin = origin in (None, f"http://{host}", f"https://{host}")
        return same_origin and (self.has_password or is_loopback(name))

    async def __call__(self, scope: "Scope", receive: "Receive", send: "Send") -> None:
        async def send_unframed(message: "Message") -> None:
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

"""The process that runs Prefect's server. `own_server` starts it and sets its environment.

It prints its port, then "ready". It stops when its standard input closes, as that does however the
parent dies. Imports are late so that the port is known, and the parent free to go on, at once.
"""

import gc
import os
import socket
import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from uvicorn import Server


def listen(host: str, port: int) -> socket.socket:
    return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)


async def serve(server: "Server", listener: socket.socket, released: threading.Event) -> None:
    import asyncio

    serving = asyncio.create_task(server.serve([listener]))
    while not (server.started or serving.done()):
        await asyncio.sleep(0.01)
    if server.started:
        os.write(1, b"ready\n")
        os.dup2(2, 1)  # Nobody reads the pipe from here on.
        while not (released.is_set() or serving.done()):
            await asyncio.sleep(0.05)
        server.should_exit = True
    await serving


def main(host: str, port: int, lasting: bool) -> None:
    listener = listen(host, port)
    os.write(1, b"%d\n" % listener.getsockname()[1])
    released, must_finish = threading.Event(), threading.Lock()

    # On Windows, loading a library hangs while another thread reads standard input itself.
    parent = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def watch_parent() -> None:
        os.read(parent, 1)
        released.set()
        must_finish.acquire(timeout=60)
        os._exit(0)

    threading.Thread(target=watch_parent, daemon=True).start()
    gc.disable()  # Collecting while importing finds nothing and takes a sixth of the time.
    import asyncio

    import uvicorn
    from prefect.server.api.server import create_app

    from hedgerow.flows.runtime.database import migrate
    from hedgerow.flows.runtime.guard import SameOriginOnly
    from hedgerow.flows.runtime.patience import PatientWhileBusy
    from hedgerow.flows.runtime.reports import with_reports

    password = os.environ.get("PREFECT_SERVER_API_AUTH_STRING")
    prefect = PatientWhileBusy(create_app(ephemeral=not lasting))
    app = SameOriginOnly(with_reports(prefect, password), password is not None)
    gc.freeze()
    gc.enable()
    migrate(Path("prefect.db"), must_finish)
    config = uvicorn.Config(
        app, log_config=None, access_log=False, lifespan="on", timeout_graceful_shutdown=2
    )
    with must_finish:
        asyncio.run(serve(uvicorn.Server(config), listener, released))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), lasting=sys.argv[3] == "lasting")
    os._exit(0)  # All is written, and tearing down the interpreter takes a second.

"""The process that runs Prefect's server. `own_server` starts it and sets its environment.

It prints its port, then "ready". It stops when its standard input closes, as that does however the
parent dies. Imports are late so that the port is known, and the parent free to go on, at once.
"""

import gc
import os
import socket
import sys
import threading


def listen(host: str, port: int) -> socket.socket:
    return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)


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
    from hedgerow.flows.runtime.server_app import serve

    serve(listener, lasting, released, must_finish)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), lasting=sys.argv[3] == "lasting")
    os._exit(0)  # All is written, and tearing down the interpreter takes a second.

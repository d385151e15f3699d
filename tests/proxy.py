"""A company's proxy, which cannot reach this machine's loopback."""

import socketserver
import threading
from contextlib import contextmanager


@contextmanager
def refusing_proxy():
    """Gives the environment that names it, and the list of the requests that it gets."""
    asked = []

    class Refuse(socketserver.StreamRequestHandler):
        def handle(self):
            asked.append(self.rfile.readline())
            self.wfile.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Refuse) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        names = [f"{scheme}_proxy" for scheme in ("http", "https", "all")]
        url = f"http://127.0.0.1:{server.server_address[1]}"
        environment = dict.fromkeys(names, url) | {"no_proxy": "intranet.invalid"}
        try:
            yield environment | {name.upper(): value for name, value in environment.items()}, asked
        finally:
            server.shutdown()

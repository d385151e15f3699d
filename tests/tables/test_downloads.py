"""URL sources, against servers on loopback."""

import contextlib
import gzip
import http.server
import os
import tempfile
import threading
import time
from pathlib import Path

import fsspec.asyn
import psutil
import pytest

from hedgerow import limits
from hedgerow.errors import InputError, SourceUnavailableError
from hedgerow.tables.reading import remote

TABLE = b"x,y\n1,a\n2,b\n"


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.asked.append(self.path)
        moved = self.path.startswith("/moved")
        self.send_response(302 if moved else 200)
        for name, value in server.headers.items():
            self.send_header(name, value)
        self.end_headers()
        for line in () if moved else server.body.splitlines(keepends=True):
            self.wfile.write(line)
            server.lines_sent += 1
            time.sleep(server.pause)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    for name in ("http_proxy", "no_proxy", "all_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as made:
        made.asked, made.headers, made.body, made.pause, made.lines_sent = [], {}, TABLE, 0, 0
        made.url = f"http://127.0.0.1:{made.server_port}"
        made.handle_error = lambda *arguments: None
        threading.Thread(target=made.serve_forever, args=[0.01], daemon=True).start()
        yield made
        made.shutdown()


def test_a_url_goes_through_the_proxy_unless_it_is_exempt(desk, server, monkeypatch, closed_port):
    url = f"http://127.0.0.1:{closed_port}/t.csv"
    monkeypatch.setenv("HTTP_PROXY", server.url)
    assert len(desk.read(source=url).rows) == 2
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with pytest.raises(SourceUnavailableError):
        desk.read(source=url)
    assert server.asked == [url]


def test_a_signed_url_arrives_as_it_was_written_even_after_a_redirect(desk, server):
    signed = "/a%2Fb%7E/t.csv?X-Credential=key%2F2024%2Fs3&sig=a%2Bb%3D%3a&at=1%3A2"
    server.headers = {"Location": signed}
    for path in (signed, "/moved.csv", "/my prêts 5%.csv"):
        assert len(desk.read(source=server.url + path).rows) == 2
    assert server.asked == [signed, "/moved.csv", signed, "/my%20pr%C3%AAts%205%25.csv"]


@pytest.mark.parametrize(
    ("name", "packings", "announced"),
    [("t.csv.gz", 1, True), ("t.csv.gz", 1, False), ("t.csv.gz", 2, True), ("t.csv", 1, True)],
)
def test_gzip_is_undone_as_often_as_it_was_done(desk, server, name, packings, announced):
    server.headers = {"Content-Encoding": "gzip"} if announced else {}
    for _ in range(packings):
        server.body = gzip.compress(server.body)
    assert desk.read(source=f"{server.url}/{name}").rows["x"].tolist() == [1, 2]


def test_a_download_may_take_any_time_while_it_keeps_coming(desk, server, monkeypatch):
    """On the client's clock, a minute passes for each line."""
    monkeypatch.setattr(fsspec.asyn.get_loop(), "time", lambda: time.monotonic() + 60 * server.lines_sent)
    server.body, server.pause = TABLE + b"3,a\n" * 60, 0.002
    assert len(desk.read(source=f"{server.url}/t.csv").rows) == 62


def test_silence_ends_a_download(desk, server, monkeypatch):
    monkeypatch.setattr(remote, "SILENT_SECONDS", 0.1)
    server.pause = 3
    with pytest.raises(SourceUnavailableError, match="Timeout"):
        desk.read(source=f"{server.url}/t.csv")


@pytest.mark.parametrize("body", [TABLE, b"\xff"], ids=["read", "refused"])
def test_a_download_is_deleted_only_once_it_is_closed(desk, server, monkeypatch, tmp_path, body):
    """Windows cannot delete an open file."""
    still_open, unlink = [], os.unlink

    def watched_unlink(*arguments, **options):
        still_open.append(
            [one for one in psutil.Process().open_files() if tmp_path in Path(one.path).parents]
        )
        unlink(*arguments, **options)

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(os, "unlink", watched_unlink)
    server.body = body
    with contextlib.nullcontext() if body == TABLE else pytest.raises(InputError):
        desk.read(source=f"{server.url}/t.csv")
    assert still_open == [[]] and not any(tmp_path.iterdir())


def test_a_download_that_swells_as_it_arrives_is_stopped(desk, server, monkeypatch):
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED_BYTES", 2**20)
    server.body = gzip.compress(TABLE + b"1,a\n" * 2**21)
    server.headers = {"Content-Encoding": "gzip", "Content-Length": str(len(server.body))}
    with pytest.raises(InputError, match="unpacks to more than"):
        desk.read(source=f"{server.url}/t.csv")

"""Sources that can fail and answer later, and that need a password."""

import sqlite3
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import sqlalchemy
from pipelines import loans, states, write_spec
from prefect_server import SCRATCH

import hedgerow
from hedgerow.tables.reading.sources import read_source

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("prefect_server")]


def everything_kept(folder):
    with closing(sqlite3.connect(SCRATCH / "hedgerow" / "prefect.db")) as database:
        dumped = "".join(database.iterdump()).encode()
    return dumped + b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def test_a_query_is_read_afresh_and_its_password_is_kept_nowhere(postgres_url, tmp_path, monkeypatch):
    engine = sqlalchemy.create_engine(postgres_url, poolclass=sqlalchemy.NullPool)
    loans(200).to_sql("pipeline_loans", engine, index=False)
    spec = write_spec(
        tmp_path, data={"source": {"url_env": "LOANS_URL", "query": "select * from pipeline_loans"}}
    )
    monkeypatch.setenv("LOANS_URL", postgres_url)
    assert hedgerow.run(spec).rows.read == 200
    again = states(hedgerow.run(spec))
    assert (again["ingest"], again["validate"]) == ("completed", "cached")
    assert engine.url.password.encode() not in everything_kept(tmp_path)


def test_a_flaky_source_is_tried_again_and_a_bad_file_is_not(tmp_path):
    answers = [(503, b""), (200, loans(200).to_csv(index=False).encode()), (200, b"id,id,outcome\n1,2,3\n")]

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(answers[0][0])
            self.send_header("Content-Length", str(len(answers[0][1])))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(answers[0][1])

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server, pytest.MonkeyPatch.context() as patch:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        reads = []

        def counted_read(*arguments):
            reads.append(answers[0][0])
            try:
                return read_source(*arguments)
            finally:
                answers.pop(0)

        patch.setattr("hedgerow.tables.reading.sources.read_source", counted_read)
        spec = write_spec(
            tmp_path, data={"source": f"http://127.0.0.1:{server.server_port}/a.csv?sig=opensesame"}
        )
        assert hedgerow.run(spec).status == "completed"
        with pytest.raises(hedgerow.InputError, match='"id"'):
            hedgerow.run(spec)
        server.shutdown()
    assert reads == [503, 200, 200]
    assert b"opensesame" not in everything_kept(tmp_path / "loans.hedgerow")

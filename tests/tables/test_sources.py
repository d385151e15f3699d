"""Globs, URLs, queries, limits and secrets."""

import gzip
import http.server
import sqlite3
import subprocess
import sys
import threading
import traceback
from contextlib import closing
from datetime import datetime

import fsspec
import pandas as pd
import pytest
import sqlalchemy

from hedgerow import limits
from hedgerow.errors import InputError, SourceUnavailableError
from hedgerow.schemas.data_spec import DataSpec
from hedgerow.tables.reading.fingerprint import is_remote, source_fingerprint
from hedgerow.text import redact

TABLE = "x,y\n1,a\n2,b\n"


def query(text):
    return {"url_env": "TABLES_TEST_URL", "query": text}


def refusal(desk, **data):
    """The error's type, and all that a traceback would show of it."""
    with pytest.raises(InputError) as caught:
        desk.read(**data)
    return caught.type, "".join(traceback.format_exception(caught.value, limit=0))


def test_weekly_files_are_matched_by_name_and_a_bad_row_names_its_file(desk):
    desk.save("x,y\n1.234,a\n2.5,b\n", "in [new]/week9.csv")
    desk.save("Y;X;z\na;1.234;1\nb;oops;2\na;3,5;3\n", "in [new]/week10.csv")
    desk.save(pd.DataFrame({"x": [9.876], "z": [4], "y": ["b"]}).to_parquet(), "in [new]/week11.parquet")
    desk.save("x,z,y\n", "in [new]/week12.csv")
    found = desk.read(source="in [new]/week*")
    assert found.rows["x"].tolist() == [1.234, 2.5, 1234, 3.5, 9.876]
    assert desk.values(found.rows["z"]) == [None, None, 1, 3, 4]
    assert found.quarantine[["_row", "source", "value"]].values.tolist() == [[4, "week10.csv", "oops"]]
    assert desk.kinds(found) == ["new_columns"]


def test_a_later_file_that_loses_a_column_or_turns_its_dates_round_is_named(desk):
    desk.save("d,y\n" + "25/03/2024,a\n26/03/2024,b\n27/03/2024,b\n", "1/t.csv")
    desk.save("y\na\n", "2/t.csv")
    with pytest.raises(InputError, match=r'2/t\.csv: lacks "d"'):
        desk.read(source="*/t.csv")
    assert len(desk.read(source="*/t.csv", ignore="d").rows) == 4
    desk.save("d,y\n04/05/2024,a\n04/13/2024,a\n04/14/2024,a\n", "2/t.csv")
    with pytest.raises(InputError, match=r'2/t\.csv: "d" has dates such as "04/13/2024"'):
        desk.read(source="*/t.csv")


def test_a_broken_json_line_is_quarantined(desk):
    found = desk.read('{"x": 1, "y": "a"}\n{"x": 2,\n\n{"y": "b"}\n', source="t.jsonl")
    assert desk.values(found.rows["x"]) == [1, None]
    assert desk.failures(found) == [(2, "", "fields")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.parquet", TABLE, "is damaged, or is not what its extension says"),
        ("t.csv.gz", gzip.compress(TABLE.encode())[:-9], "is damaged"),
        ("t.zip", TABLE, "is damaged"),
        ("t.xlsx", TABLE, "cannot be opened as a workbook"),
        ("t.json", '[{"y": 1}]', "is not JSON Lines"),
        ("t.csv", TABLE.encode("utf-16"), "data.read.encoding"),
        (
            "t.csv",
            lambda: ",".join(f"c{at}" for at in range(10_001)),
            "10,001 columns, and the limit is 10,000",
        ),
        ("t.csv", lambda: f"{TABLE}{'x' * (2**20 + 1)},a", 'column "x" has a cell of 1,048,577 bytes'),
        ("t.csv", lambda: "x" * 2**25, "has a line of over"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_refused_and_not_retried(desk, name, content, message):
    kind, said = refusal(desk, content=content() if callable(content) else content, source=name)
    assert kind is InputError and message in said


def test_a_file_that_swells_past_the_limit_is_refused(desk, monkeypatch):
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED_BYTES", 2**20)
    assert "unpacks to more than" in refusal(desk, content=gzip.compress(b"\n" * 2**22), source="t.csv.gz")[1]


def test_a_missing_file_gets_a_suggestion(desk):
    desk.save(TABLE, "in/loans.csv")
    assert 'Did you mean "loans.csv"' in refusal(desk, source="in/loan.csv")[1]
    assert "no file matches" in refusal(desk, source="in/*.tsv")[1]
    assert "is a folder" in refusal(desk, source="in")[1]


@pytest.mark.parametrize("spec", ["loans.yaml", "loans.yml"])
def test_the_spec_is_not_offered_for_a_missing_table(desk, spec):
    desk.save("data: {source: loans.csv}", spec)
    assert "there is no such file. Check the path." in refusal(desk, source="loans.csv")[1]


def test_the_fingerprint_follows_names_and_contents(desk):
    def fingerprint(source="*.csv"):
        return source_fingerprint(DataSpec(source=source, target="y"), desk.folder)

    assert fingerprint() is None
    desk.save(TABLE)
    first = fingerprint()
    desk.save(TABLE)
    assert fingerprint() == first
    desk.save(TABLE.replace("1", "3"))
    edited = fingerprint()
    (desk.folder / "t.csv").rename(desk.folder / "u.csv")
    assert len({first, edited, fingerprint()}) == 3
    for source in ("memory://t.csv", query("select 1")):
        assert fingerprint(source) is None and is_remote(DataSpec(source=source, target="y"))


def test_a_cached_run_imports_no_pandas():
    code = "import sys, hedgerow.tables.reading.fingerprint, hedgerow.text; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_glob_at_a_url(desk):
    fsspec.filesystem("memory").pipe({f"/weeks/{week}.csv": TABLE.encode() for week in (1, 2)})
    assert len(desk.read(source="memory://weeks/*.csv").rows) == 4
    assert desk.snapshot.frame["_source"].tolist() == ["1.csv", "1.csv", "2.csv", "2.csv"]
    assert refusal(desk, source="memory://weeks/3.csv")[0] is InputError


def test_http_is_retried_only_when_that_may_help_and_its_secrets_stay_hidden(desk, closed_port):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(int(self.path[1:4]))
            self.end_headers()
            self.wfile.write(TABLE.encode())

        def log_message(self, *arguments):
            pass

    def url(port, status):
        return f"http://ann:hunter2@127.0.0.1:{port}/{status}/t.csv?signature=hunter2"

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        port = server.server_port
        assert len(desk.read(source=url(port, 200)).rows) == 2
        assert set(desk.snapshot.frame["_source"]) == {"t.csv"}
        sources = [url(port, 404), url(port, 403), url(port, 503), url(closed_port, 200)]
        kinds, messages = zip(*(refusal(desk, source=source) for source in sources), strict=True)
        server.shutdown()
    assert kinds == (InputError, InputError, SourceUnavailableError, SourceUnavailableError)
    assert "hunter2" not in "".join(messages)


def test_sqlite(desk, monkeypatch):
    assert "TABLES_TEST_URL is not set" in refusal(desk, source=query("select 1"))[1]
    monkeypatch.setenv("TABLES_TEST_URL", "sqlite:///loans.db")
    assert "does not exist" in refusal(desk, source=query("select 1"))[1]
    with closing(sqlite3.connect(desk.folder / "loans.db")) as database:
        database.executescript(
            "create table t (x, y); insert into t values (1, 'a'), (1.234, 'b'), ('3', 'a')"
        )
    for text, message in [
        ("drop table t", "was not sent"),
        ("select * from u", "no such table"),
        ("select y, y from t", "both named"),
    ]:
        kind, said = refusal(desk, source=query(text))
        assert kind is InputError and message in said
    assert desk.read(source=query("select * from t where y not like '%:z'")).rows["x"].tolist() == [
        1,
        1.234,
        3,
    ]


def test_postgresql(desk, monkeypatch, postgres_url):
    monkeypatch.setenv("TABLES_TEST_URL", postgres_url.replace("postgresql+psycopg", "postgres"))
    text = """
        select 9007199254740992 + n as id, (n * 1.001)::numeric(8, 3) as amount,
            date '2024-03-24' + n as opened, timestamptz '2024-01-01 12:00+02' as seen,
            nullif(n % 2 = 0, false) as even, (n % 2)::text as y
        from generate_series(1, 3) as n;
    """
    row = desk.read(source=query(text), id="id").rows.iloc[0]
    assert desk.values(row) == [
        1,
        "9007199254740993",
        1.001,
        datetime(2024, 3, 25),
        datetime(2024, 1, 1, 10),
        None,
        "1",
    ]
    for text in ("select * from absent", "create table made (y int)"):
        assert refusal(desk, source=query(text))[0] is InputError


def test_postgresql_failures_hide_the_password(desk, monkeypatch, postgres_url, closed_port):
    wrong = sqlalchemy.make_url(postgres_url).set(password="hunter2")
    for url, expected in [(wrong, InputError), (wrong.set(port=closed_port), SourceUnavailableError)]:
        monkeypatch.setenv("TABLES_TEST_URL", url.render_as_string(hide_password=False))
        kind, said = refusal(desk, source=query("select 1"))
        assert kind is expected and "hunter2" not in said


@pytest.mark.parametrize("rights", ["login", "nologin"])
def test_postgresql_is_not_retried_when_it_denies_permission(desk, monkeypatch, postgres_url, rights):
    owner = sqlalchemy.create_engine(
        postgres_url, isolation_level="AUTOCOMMIT", poolclass=sqlalchemy.NullPool
    )
    name = f"visitor_{rights}"
    with owner.connect() as connection:
        connection.exec_driver_sql(f"create role {name} {rights} password 'hunter2'")
        connection.exec_driver_sql(f"create database {name}")
        connection.exec_driver_sql(f"revoke connect on database {name} from public")
    url = owner.url.set(username=name, password="hunter2", database=name)
    monkeypatch.setenv("TABLES_TEST_URL", url.render_as_string(hide_password=False))
    kind, said = refusal(desk, source=query("select 1"))
    assert kind is InputError and ("permission denied" in said or "not permitted" in said)


@pytest.mark.parametrize(
    ("text", "redacted"),
    [
        ("mysql://ann:p@ss/w@db/x failed", "mysql://ann:***@db/x failed"),
        ("https://token@host/t.csv", "https://***@host/t.csv"),
        ("url='https://host/t.csv?a=1&sig=x%3D'", "url='https://host/t.csv?***'"),
        ("see https://host/t.csv?TOKEN, then", "see https://host/t.csv?***, then"),
        ("(https://host/t.csv?to'ken.csv)", "(https://host/t.csv?***)"),
        ("s3://bucket/t.csv?TOKEN", "s3://bucket/t.csv?***"),
        ("https://host:8443/t.csv?user=a@b.org&sig=x", "https://host:***"),
        ("https://ann:pa?ss@host/t.csv", "https://ann:***"),
        ("host=db password=abc;PWD={a;b}", "host=db password=***;PWD=***"),
        ("s3://bucket/week?.csv and C:/a@b.csv", "s3://bucket/week?.csv and C:/a@b.csv"),
    ],
)
def test_redact(text, redacted):
    assert redact(text) == redacted


def test_a_repetitive_column_is_joined_across_files_of_any_format(desk):
    desk.save("x,y\n" + "1,a\n1,b\n" * 9, "w1.csv")
    desk.save("x,y\n,a\n", "w2.csv")
    desk.save("x,y\n3,c\n", "w3.csv")
    desk.save('{"x": 4, "y": "a"}', "w4.jsonl")
    rows = desk.read(source="w*").rows[-4:]
    assert desk.values(rows["x"]) == [1, None, 3, 4]
    assert rows["y"].tolist() == list("baca")

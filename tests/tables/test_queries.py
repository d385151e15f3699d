"""A source's query only reads, and a database's failures are told apart."""

import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy

from hedgerow.errors import InputError, SourceUnavailableError
from hedgerow.schemas.data_spec import Query
from hedgerow.sql.database import read_query
from hedgerow.sql.statements import refuse_unless_reading


@pytest.fixture
def read(monkeypatch):
    def rows(url, text):
        monkeypatch.setenv("QUERIES_URL", sqlalchemy.make_url(url).render_as_string(hide_password=False))
        batches = read_query(Query(url_env="QUERIES_URL", query=text), Path())
        return [tuple(row) for _, batch in batches for row in batch]

    return rows


def run(url, *statements):
    engine = sqlalchemy.create_engine(url, isolation_level="AUTOCOMMIT", poolclass=sqlalchemy.NullPool)
    with engine.connect() as connection:
        for statement in statements:
            connection.exec_driver_sql(statement)


@pytest.fixture(scope="module")
def maria(mariadb_url):
    """In a table that knows no transactions."""
    run(
        mariadb_url,
        "create table kept (x int) engine = MyISAM",
        "insert into kept values (1), (2)",
        "create function emptied() returns int begin delete from kept; return 1; end",
    )
    return mariadb_url


@pytest.mark.parametrize(
    "text",
    [
        "truncate table kept",
        "/* select */ DROP TABLE kept",
        "delete from kept returning x",
        "rename table kept to lost",
        "select 1; truncate table kept",
        "select x into @held from kept",
        "select x from kept /*! into @held */",
        "begin not atomic delete from kept; end",
        "-- nothing",
    ],
)
def test_what_does_not_only_read_is_never_sent(read, maria, text):
    with pytest.raises(InputError, match="was not sent"):
        read(maria, text)
    assert read(maria, "select * from kept") == [(1,), (2,)]


def test_a_function_cannot_write_either(read, maria):
    with pytest.raises(InputError, match="READ ONLY"):
        read(maria, "select emptied()")
    assert read(maria, "select * from kept") == [(1,), (2,)]


@pytest.mark.parametrize(
    ("backend", "text"),
    [
        ("postgresql", "with gone as (delete from t returning *) select * from gone"),
        ("postgresql", "select * into copied from t"),
        ("sqlite", "with one as (select 1) update t set x = 1"),
        ("mssql", "select 1 as x drop table t"),
        ("mssql", "select 1 truncate table t"),
        ("oracle", "select * from t for update"),
        ("unheard_of", "call refresh()"),
    ],
)
def test_writing_is_found_behind_an_innocent_opening(backend, text):
    with pytest.raises(InputError, match="was not sent"):
        refuse_unless_reading(text, backend)


@pytest.mark.parametrize(
    "text",
    [
        "-- drop table kept;\n(select x from kept where 'a; delete' <> 'it\\'s') union select 1 ; # done",
        "with `update` as (select x from kept) select x as `into` from `update`;;",
        "select truncate(x + 0.5, 0) from kept where insert('abc', 1, 1, 'x') = 'xbc'",
        "select x from kept limit 5 rows examined 100",
    ],
)
def test_a_query_that_reads_is_sent_whatever_words_it_holds(read, maria, text):
    assert read(maria, text) == [(1,), (2,)]


@pytest.mark.parametrize("scheme", ["mysql", "mariadb"])
def test_the_advised_driver_is_the_one_that_a_plain_url_then_uses(read, maria, monkeypatch, scheme):
    url = sqlalchemy.make_url(maria).set(drivername=scheme)
    with monkeypatch.context() as patch, pytest.raises(InputError, match="`pip install pymysql`"):
        patch.setitem(sys.modules, "pymysql", None)
        read(url, "select 1")
    assert read(url, "select 1") == [(1,)]


def test_a_name_in_a_refusal_does_not_make_it_an_outage(read, maria, postgres_url, tmp_path):
    (tmp_path / "empty.db").touch()
    for url in (f"sqlite:///{tmp_path}/empty.db", maria, postgres_url):
        for text in ("select * from locked_accounts", "select timeout, deadlock"):
            with pytest.raises(InputError, match=r"refused.*(locked_accounts|timeout)") as caught:
                read(url, text)
            assert caught.type is InputError


def test_a_lock_a_timeout_and_a_closed_port_are_outages(read, maria, postgres_url, tmp_path, closed_port):
    with closing(sqlite3.connect(tmp_path / "busy.db")) as holder:
        holder.executescript("create table t (x); begin exclusive")
        for url, text in [
            (f"sqlite:///{tmp_path}/busy.db?timeout=0", "select * from t"),
            (f"{postgres_url}?options=-cstatement_timeout=300", "select pg_sleep(60)"),
            (f"{maria}?init_command=set max_statement_time=0.3", "select sleep(60) from kept"),
            (sqlalchemy.make_url(maria).set(port=closed_port), "select 1"),
        ]:
            with pytest.raises(SourceUnavailableError):
                read(url, text)


@pytest.mark.parametrize("password", ["e", "1", "denied"])
def test_a_wrong_password_is_no_outage_and_spoils_no_other_word(read, maria, password):
    with pytest.raises(InputError, match=r"1045.*Access .* for user 'hedgerow'@'127.0.0.1'") as caught:
        read(sqlalchemy.make_url(maria).set(password=password), "select 1")
    assert caught.type is InputError


@pytest.mark.parametrize("kind", ["date", "timestamp", "timestamptz"])
def test_a_time_that_python_lacks_is_its_rows_problem(desk, monkeypatch, postgres_url, kind):
    monkeypatch.setenv("QUERIES_URL", f"{postgres_url}?options=-ctimezone=UTC")
    text = f"""select (case n when 1 then 'infinity' when 2 then '-infinity' when 3 then '12024-01-01'
        else date '2024-01-01' + n end)::{kind} as closed, n % 2 as y from generate_series(1, 80) as n"""
    found = desk.read(source={"url_env": "QUERIES_URL", "query": text})
    assert desk.failures(found) == [(row, "closed", "type") for row in (1, 2, 3)]
    assert str(found.rows["closed"].iloc[0]) == "2024-01-05 00:00:00"

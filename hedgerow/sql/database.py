"""Reaches a database through SQLAlchemy, and keeps its password out of every message."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from uuid import UUID

import sqlalchemy
from sqlalchemy.exc import DBAPIError, OperationalError, SQLAlchemyError

from hedgerow.errors import InputError, SourceUnavailableError
from hedgerow.schemas.data_spec import Among, Query
from hedgerow.sql.dialects import BACKENDS
from hedgerow.sql.statements import refuse_unless_reading
from hedgerow.text import redact

_BATCH_ROWS = 50_000
_READ_ONLY = {
    "sqlite": "pragma query_only = on",
    **dict.fromkeys(("mysql", "mariadb"), "set session transaction read only"),
}
"""Stops a function that writes, where SQLAlchemy has no option for that."""
_MIXING_TYPES = ("sqlite",)
"""Where a column of numbers may hold text too, which sorts after them."""
_BEGIN = {"sqlite": "begin immediate"}
"""Where the driver would leave the making of a table outside the transaction."""
_PACKAGES = {
    "MySQLdb": "mysqlclient", "mysql": "mysql-connector-python", "psycopg": '"psycopg[binary]"',
    "psycopg2": "psycopg2-binary",
}  # fmt: skip
"""The drivers that pip knows by another name than Python does."""
_LASTING = re.compile(
    r"(?i)authentication|password|access denied|login failed|does not exist|unknown database"
    r"|permission denied|not permitted to log in|pg_hba\.conf|not currently accepting connections"
    r"|not allowed to connect|unable to open database file"
)
"""Refusals to connect, which carry no code in every driver."""
_PASSING_CODE = re.compile(
    r"SQLITE_(BUSY|LOCKED)\w*"
    r"|(08|40|57)\w{3}|53300|55P03|HYT0[01]"  # SQLSTATE: a lost link, a deadlock, a timeout or a lock.
    r"|1040|1053|1205|1213|1969|2006|2013|3024"  # The same in MySQL and MariaDB.
)


def read_query(query: Query, folder: Path) -> Iterator[tuple[list[str], Sequence[Sequence[Any]]]]:
    """The header with each batch of rows, the first empty, from a transaction that is never committed."""
    url = _url(query.url_env, folder)
    refuse_unless_reading(query.query, url.get_backend_name())
    with _connected(url, query.url_env, "Check data.source.query.") as connection:
        if read_only := _READ_ONLY.get(url.get_backend_name()):
            connection.exec_driver_sql(read_only)
        if connection.dialect.driver == "psycopg":
            _keep_odd_times_as_text(connection.connection.driver_connection)
        # Without parameters, % and : in the query reach the database as written.
        connection.execution_options(no_parameters=True, postgresql_readonly=True, stream_results=True)
        result = connection.exec_driver_sql(query.query)
        header = list(result.keys())
        yield header, []
        for rows in result.partitions(_BATCH_ROWS):
            yield header, rows


def narrowed(query: Query, folder: Path, among: Among) -> Query:
    """One that leaves most unwanted rows in the database; or the same, where that cannot be asked safely."""
    url, everything = _url(query.url_env, folder), sqlalchemy.select(sqlalchemy.text("*"))

    def of_its_rows(select: sqlalchemy.Select[Any]) -> Query:
        statement = select.select_from(sqlalchemy.text("hedgerow_rows"))
        sql = str(statement.compile(dialect=url.get_dialect()(), compile_kwargs={"literal_binds": True}))
        within = f"(\n{query.query.strip().rstrip(';')}\n) hedgerow_rows"
        return Query(url_env=query.url_env, query=sql.replace("hedgerow_rows", within, 1))

    try:
        *_, (header, rows) = read_query(of_its_rows(everything.limit(1)), folder)
    except (InputError, SQLAlchemyError):  # Not every query can stand inside another.
        return query
    first = dict(zip(header, rows[0], strict=True)) if rows else {}
    names = [name for name in first if name.lower() == among.column.lower() and "%" not in name]
    if len(names) != 1:
        return query
    key: sqlalchemy.ColumnClause[Any] = sqlalchemy.column(sqlalchemy.quoted_name(names[0], True))
    kind = type(first[names[0]])
    if kind is int:
        tests = [key == number for number in among.numbers]
        tests += [key >= ""] if url.get_backend_name() in _MIXING_TYPES else []
    elif kind in (str, UUID, Decimal) and among.names is not None:
        # The letters that every database puts in lower case alike, with anything between them.
        patterns = {"%".join(["", *re.findall("[0-9a-hjl-z]", name), ""]) for name in among.names}
        tests = list(map(sqlalchemy.func.lower(key.cast(sqlalchemy.String(4_000))).like, sorted(patterns)))
    else:
        return query
    return of_its_rows(everything.where(sqlalchemy.or_(sqlalchemy.false(), *tests)))


@contextmanager
def writing(variable: str, folder: Path) -> Iterator[sqlalchemy.Connection]:
    """In a transaction, which the caller commits."""
    url = _url(variable, folder, may_be_new=True)
    with _connected(url, variable, "The table is as it was.") as connection:
        if begin := _BEGIN.get(url.get_backend_name()):
            connection.exec_driver_sql(begin)
        yield connection


@contextmanager
def _connected(url: sqlalchemy.URL, variable: str, advice: str) -> Iterator[sqlalchemy.Connection]:
    """Explains a failure. `advice` is for a statement that the database refuses."""
    where, connected = f"The database in {variable}", False
    try:
        with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).connect() as connection:
            connected = True
            yield connection
    except ImportError as error:
        module = (error.name or url.get_driver_name()).partition(".")[0]
        raise InputError(
            f"{where} needs a driver. Run `pip install {_PACKAGES.get(module, module)}`."
        ) from None
    except SQLAlchemyError as error:
        said = redact(" ".join(str(error.orig if isinstance(error, DBAPIError) else error).split()))
        # Only a failure to connect can quote the password. Stars in any other word would give it away.
        if url.password and not connected:
            said = re.sub(rf"(?<!\w)(?<!\w\.){re.escape(url.password)}(?!\.?\w)", "***", said)
        if _may_pass(error, connected):
            raise SourceUnavailableError(
                f"{where} did not answer: {said}. Check that it is running."
            ) from None
        raise InputError(f"{where} refused: {said}. {advice if connected else 'Check the URL.'}") from None


def _may_pass(error: SQLAlchemyError, connected: bool) -> bool:
    """A statement's failure is told by its code, since its words hold the user's own names."""
    if not isinstance(error, DBAPIError) or error.orig is None:
        return False
    if not connected:
        unnamed = re.sub(r"\"[^\"]*\"|(?<!\w)'[^']*'", "", " ".join(map(str, error.orig.args)))
        return isinstance(error, OperationalError) and not _LASTING.search(unnamed)
    codes = [getattr(error.orig, name, None) for name in ("sqlite_errorname", "sqlstate", "pgcode")]
    return error.connection_invalidated or any(
        _PASSING_CODE.fullmatch(str(code)) for code in (*codes, *error.orig.args[:1])
    )


def _keep_odd_times_as_text(connection: Any) -> None:
    """PostgreSQL has times that Python lacks, such as infinity. As text, each is its own row's problem."""
    from psycopg import DataError, adapt, adapters, pq

    class Lenient(adapt.Loader):
        def __init__(self, oid: int, context: Any = None) -> None:
            super().__init__(oid, context)
            strict = adapters.get_loader(oid, pq.Format.TEXT)
            assert strict is not None
            self._load = strict(oid, context).load

        def load(self, data: adapt.Buffer) -> Any:
            try:
                return self._load(data)
            except DataError:
                return bytes(data).decode()

    for name in ("date", "timestamp", "timestamptz", "time", "timetz", "interval"):
        connection.adapters.register_loader(name, Lenient)


def _url(variable: str, folder: Path, may_be_new: bool = False) -> sqlalchemy.URL:
    if not re.fullmatch(r"\w+", variable):
        raise InputError("url_env takes the name of an environment variable, not the URL itself.")
    example = "such as postgresql://user:password@host/database"
    if not os.environ.get(variable):
        raise InputError(f"The environment variable {variable} is not set. Set it to a URL {example}.")
    try:
        url = sqlalchemy.make_url(os.environ[variable])
    except (SQLAlchemyError, ValueError):
        raise InputError(f"The environment variable {variable} does not hold a URL {example}.") from None
    if "@" in (url.host or ""):  # The rest of the password would be shown as a host's name.
        raise InputError(f"The URL in {variable} has an @ in its password. Write it as %40.")
    if url.drivername == "postgres":
        return url.set(drivername="postgresql")
    if url.drivername in ("mysql", "mariadb") and not find_spec("MySQLdb"):
        return url.set(drivername=f"{url.drivername}+pymysql")  # SQLAlchemy's own choice needs a compiler.
    dialect = BACKENDS.get(url.get_backend_name())
    if dialect and dialect.is_a_file and url.database and "uri" not in url.query:
        path = folder / url.database
        if not (path.is_file() or (may_be_new and path.parent.is_dir())):
            raise InputError(f"{path}, the database in {variable}, does not exist. Check the path.")
        return url.set(database=str(path))
    return url

"""Reaches a database through SQLAlchemy, and keeps its password out of every message."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import sqlalchemy
from sqlalchemy.exc import DBAPIError, OperationalError, SQLAlchemyError

from hedgerow.errors import InputError, SourceUnavailableError
from hedgerow.schemas.data_spec import Query
from hedgerow.sql.dialects import BACKENDS
from hedgerow.text import redact

_BATCH_ROWS = 50_000
_LASTING = re.compile(
    r"(?i)authentication|password|access denied|login failed|does not exist|unknown database"
    r"|permission denied|not permitted to log in|pg_hba\.conf|not currently accepting connections"
)
_PASSING = re.compile(r"(?i)locked|deadlock|timeout|timed out|shutting down|conflict with recovery")


def read_query(query: Query, folder: Path) -> Iterator[tuple[list[str], Sequence[Sequence[Any]]]]:
    """The header with each batch of rows, the first empty, from a transaction that is never committed."""
    url = _url(query.url_env, folder)
    where = f"The database in {query.url_env}"
    connected = False
    try:
        with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).connect() as connection:
            connected = True
            if (dialect := BACKENDS.get(url.get_backend_name())) and dialect.read_only:
                connection.exec_driver_sql(dialect.read_only)
            # Without parameters, % and : in the query reach the database as written.
            connection.execution_options(no_parameters=True, postgresql_readonly=True, stream_results=True)
            result = connection.exec_driver_sql(query.query)
            header = list(result.keys())
            yield header, []
            for rows in result.partitions(_BATCH_ROWS):
                yield header, rows
    except ImportError as error:
        raise InputError(f'{where} needs the driver "{error.name}". Install it with pip.') from None
    except SQLAlchemyError as error:
        said = redact(" ".join(str(error.orig if isinstance(error, DBAPIError) else error).split()))
        said = said.replace(url.password, "***") if url.password else said
        if _may_pass(error, said, connected):
            raise SourceUnavailableError(
                f"{where} did not answer: {said}. Check that it is running."
            ) from None
        advice = "Check data.source.query." if connected else "Check the URL."
        raise InputError(f"{where} refused: {said}. {advice}") from None


def _may_pass(error: SQLAlchemyError, said: str, connected: bool) -> bool:
    if not isinstance(error, OperationalError):
        return False
    return error.connection_invalidated or bool(
        _PASSING.search(said) if connected else not _LASTING.search(said)
    )


def _url(variable: str, folder: Path) -> sqlalchemy.URL:
    if not re.fullmatch(r"\w+", variable):
        raise InputError("data.source.url_env takes the name of an environment variable, not the URL itself.")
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
    dialect = BACKENDS.get(url.get_backend_name())
    if dialect and dialect.is_a_file and url.database and "uri" not in url.query:
        path = folder / url.database
        if not path.is_file():
            raise InputError(f"{path}, the database in {variable}, does not exist. Check the path.")
        return url.set(database=str(path))
    return url

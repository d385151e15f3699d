"""The databases that hedgerow writes SQL for."""

from hedgerow.errors import InputError
from hedgerow.sql.dialects.base import Dialect, first_filled, joined
from hedgerow.sql.dialects.duckdb import DuckDB
from hedgerow.sql.dialects.postgres import Postgres
from hedgerow.sql.dialects.sqlite import SQLite
from hedgerow.text import did_you_mean

__all__ = [
    "BACKENDS",
    "DIALECTS",
    "Dialect",
    "DuckDB",
    "Postgres",
    "SQLite",
    "dialect_named",
    "first_filled",
    "joined",
]

DIALECTS = {dialect.name: dialect for dialect in (Postgres(), DuckDB(), SQLite())}
BACKENDS = {dialect.title.lower(): dialect for dialect in DIALECTS.values()}


def dialect_named(name: str) -> Dialect:
    if dialect := (DIALECTS | BACKENDS).get(name.lower()):
        return dialect
    raise InputError(f'--dialect "{name}" is not one that hedgerow writes. {did_you_mean(name, DIALECTS)}')

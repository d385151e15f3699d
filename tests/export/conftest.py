import sqlite3
from contextlib import closing

import duckdb
import pandas as pd
import psycopg
import pytest

TYPES = {"f": "DOUBLE PRECISION", "i": "BIGINT", "b": "BOOLEAN", "M": "TIMESTAMP", "O": "TEXT"}


class Database:
    def __init__(self, dialect, connection):
        self.dialect, self.connection = dialect, connection

    def store(self, frame, table='"clients"', types=()):
        kinds = {name: TYPES[values.dtype.kind] for name, values in frame.items()} | dict(types)
        columns = ", ".join(f'"{name.replace(chr(34), 2 * chr(34))}" {kind}' for name, kind in kinds.items())
        self.connection.execute(f"DROP TABLE IF EXISTS {table}")
        self.connection.execute(f"CREATE TABLE {table} ({columns})")
        rows = [f"({', '.join(map(self._literal, row))})" for row in frame.astype(object).to_numpy()]
        self.connection.execute(f"INSERT INTO {table} VALUES {', '.join(rows)}")

    def query(self, sql):
        cursor = self.connection.execute(sql)
        return pd.DataFrame(cursor.fetchall(), columns=[column[0] for column in cursor.description])

    def _literal(self, value):
        if pd.isna(value) or isinstance(value, bool):
            return "NULL" if pd.isna(value) else str(value)
        text = f"{value:.17g}" if isinstance(value, float) and self.dialect == "sqlite" else str(value)
        return "'" + text.replace("'", "''") + "'"


@pytest.fixture(scope="session", params=["sqlite", "duckdb", "postgres"])
def database(request):
    if request.param == "postgres":
        url = request.getfixturevalue("postgres_url").replace("+psycopg", "")
        connection = psycopg.connect(url, autocommit=True)
        connection.execute("DROP SCHEMA IF EXISTS exports CASCADE; CREATE SCHEMA exports")
        connection.execute("SET search_path = exports; SET timezone = 'Asia/Tokyo'")
    elif request.param == "duckdb":
        connection = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
    else:
        connection = sqlite3.connect(":memory:")
    with closing(connection):
        yield Database(request.param, connection)

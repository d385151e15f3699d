"""Tells a query that only reads from any other statement, before a database sees it.

A transaction that is never committed is not enough: MySQL, MariaDB and Oracle commit TRUNCATE and DROP by
themselves. Nor is parsing, since a query may use syntax that only its own database knows.
"""

import re

import sqlglot
from sqlglot import exp
from sqlglot.dialects.mysql import MySQL
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from hedgerow.errors import InputError

_SQLGLOT_NAMES = {"postgresql": "postgres", "mariadb": "mysql", "mssql": "tsql", "awsathena": "athena"}
_OPENINGS = ("select", "with", "values", "table", "from")
_WRITING = (
    "insert", "update", "delete", "merge", "into", "truncate", "drop", "create", "alter", "grant", "revoke",
    "exec", "execute", "commit",
)  # fmt: skip
"""After WITH, and in SQL Server with no semicolon, these can follow an innocent opening."""
_RUN_COMMENT = re.compile(r"/\*M?!")
"""MySQL and MariaDB run what such a comment holds."""


def refuse_unless_reading(query: str, backend: str) -> None:
    """`backend` is SQLAlchemy's name for the database."""
    dialect = sqlglot.Dialect.get(_SQLGLOT_NAMES.get(backend, backend)) or sqlglot.Dialect
    if fault := _fault(query, dialect()):
        raise InputError(
            f"The query {fault}, so it was not sent. hedgerow only reads a source: give it one SELECT."
        )


def _fault(query: str, dialect: sqlglot.Dialect) -> str | None:
    try:
        tokens = dialect.tokenize(query)
    except SqlglotError:
        return "has a quote or a comment that is never closed"
    while tokens and tokens[-1].token_type == TokenType.SEMICOLON:
        tokens.pop()
    words = [_as_written(token, query) for token in tokens]
    if (first := next((word for word in words if word != "("), None)) not in _OPENINGS:
        return f"begins with {first[:20].upper()}" if first else "is empty"
    if ";" in words:
        return "holds several statements"
    if isinstance(dialect, MySQL) and _RUN_COMMENT.search(query):
        return "holds a comment that the database would run"
    writing = next((word for word in words if word in _WRITING), None)
    if writing and not _parses_as_reading(query, dialect):  # A column or a function may have such a name.
        return f"holds {writing.upper()}"
    return None


def _as_written(token: Token, query: str) -> str:
    """With its quotes, so that a text or a quoted name is never taken for a word of SQL."""
    return query[token.start : token.end + 1].lower()


def _parses_as_reading(query: str, dialect: sqlglot.Dialect) -> bool:
    try:
        tree = dialect.parse(query)[0]
    except (SqlglotError, RecursionError):
        return False
    writing = (exp.Insert, exp.Update, exp.Delete, exp.Merge, exp.Into, exp.Lock, exp.Command)
    return isinstance(tree, exp.Query) and tree.find(*writing) is None

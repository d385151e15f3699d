"""Reads an expression of the spec, and refuses whatever could see more than its own row."""

import logging
from collections.abc import Collection

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError

from hedgerow.errors import InputError
from hedgerow.schemas.contract import Expression
from hedgerow.tables.names import find
from hedgerow.text import did_you_mean

MOST_CHARACTERS = 20_000
_OTHER_ROWS = (exp.Window, exp.AggFunc, exp.Query, exp.Exists)
_ALL_COLUMNS = (exp.Star, exp.Columns, exp.PositionalColumn)
_CLOCK = (
    "now", "today", "age", "ago", "current_date", "current_time", "current_timestamp", "current_datetime",
    "localtime", "localtimestamp", "get_current_time", "get_current_timestamp", "transaction_timestamp",
    "current_localtime", "current_localtimestamp", "getdate", "sysdate",
)  # fmt: skip
_CHANCE = ("rand", "randn", "random", "setseed", "uuid", "uuidv4", "uuidv7", "gen_random_uuid", "nextval")
_OUTSIDE = ("read_", "parquet_", "sniff_", "glob", "getenv", "getvariable", "current_setting", "query")

logging.getLogger("sqlglot").setLevel(logging.ERROR)  # It warns of statements that are refused here anyway.


def parse(sql: str, key: str) -> exp.Expr:
    if len(sql) > MOST_CHARACTERS:
        raise InputError(f"{key} is over {MOST_CHARACTERS:,} characters long. Derive it in several steps.")
    try:
        statements = [one for one in sqlglot.parse(sql, dialect="duckdb") if one is not None]
    except RecursionError:
        raise InputError(f"{key} is nested too deeply. Derive it in several steps.") from None
    except SqlglotError as error:
        near = error.errors[0].get("highlight") if isinstance(error, ParseError) and error.errors else None
        raise InputError(
            f"{key} is not SQL that can be read{f', near {near}' if near else ''}. Put text in 'single' "
            'quotes, and "double" quotes round a name that has spaces or is a word of SQL.'
        ) from None
    if len(statements) != 1:
        raise InputError(f"{key} must be one SQL expression, as in amount / price.")
    return statements[0]


def checked(sql: str, key: str, columns: Collection[str], target: str, later: Collection[str]) -> Expression:
    """`columns` may be named, but for the `target`. Those that are derived `later` may not."""
    tree = parse(sql, key)
    # From the inside out, so that a file is blamed and not the SELECT round it.
    for node in reversed(list(tree.walk())):
        if (danger := _danger(node)) and not isinstance(node.parent, exp.Window | exp.Count):
            raise InputError(f"{key}: {shown(node)} {danger}")
    reads = []
    for name in map(column_name, tree.find_all(exp.Column, bfs=False)):
        found = find(name, columns)
        if found == target:
            raise InputError(
                f'{key} names the target, "{target}", which is not known when a prediction is made. '
                "Use other columns."
            )
        if found is None and find(name, later):
            raise InputError(
                f'{key} names "{name}" before it is derived. Derive it first, under its own name.'
            )
        if found is None:
            others = [column for column in columns if column != target]
            raise InputError(
                f'{key}: "{name}" is not a column. {did_you_mean(name, others)} '
                "Text goes in 'single' quotes."
            )
        reads.append(found)
    return Expression(sql=sql, reads=tuple(dict.fromkeys(reads)))


def column_name(column: exp.Column) -> str:
    """A name with dots, as R writes them, needs no quotes."""
    return ".".join(part.name for part in column.parts)


def function_name(node: exp.Expr) -> str:
    name = (
        node.name
        if isinstance(node, exp.Anonymous)
        else node.sql_name()
        if isinstance(node, exp.Func)
        else ""
    )
    return name.lower()


def shown(node: exp.Expr) -> str:
    text = node.sql("duckdb", normalize_functions="lower", comments=False)
    return text if len(text) <= 60 else f"{text[:60]}…"


def _danger(node: exp.Expr) -> str | None:
    name = function_name(node)
    if name in _CLOCK:
        return "reads the clock, so a row would change from day to day. Count from a date column instead."
    if name in _CHANCE:
        return "depends on chance, so a row would change each time it is scored. Remove it."
    if name.startswith(_OUTSIDE):
        return "reads a file or a setting. Bring another table in through data.related."
    if isinstance(node, _OTHER_ROWS):
        return "reads other rows, which may be test rows or lie in the future. For history, use data.related."
    if isinstance(node, _ALL_COLUMNS) and not isinstance(node.parent, exp.Select):
        return "could read any column, the target too. Name each column."
    return None

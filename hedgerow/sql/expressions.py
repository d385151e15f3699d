"""What an expression of the spec may hold: these operators and functions, and nothing beyond its own row.

Each template is written so that the databases agree, and so that what has no answer is NULL and no error.
Text is compared whatever its case, as categories are everywhere else.
"""

import logging
from typing import Literal, NamedTuple

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError

from hedgerow.errors import InputError

Kind = Literal["number", "text", "boolean", "date"]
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


class Function(NamedTuple):
    takes: dict[str, Kind | Literal["count", "lowered"]]
    """By sqlglot's name for the argument. A count is of characters, and `lowered` is text in lower case."""
    gives: Kind
    template: str
    defaults: tuple[tuple[str, float], ...] = ()
    """For the arguments that may be left out."""


def _of_number(template: str) -> Function:
    return Function({"this": "number"}, "number", template)


def _of_lowered(gives: Kind, template: str, other: str = "expression") -> Function:
    return Function({"this": "lowered", other: "lowered"}, gives, template)


_FINITE = "CASE WHEN ABS({0}) < 1e308 THEN {0} END"
_RIGHT = "SUBSTR({0}, CASE WHEN LENGTH({0}) <= {1} THEN 1 ELSE LENGTH({0}) - {1} + 1 END)"
_PLACE = "{sql.position}({0}, {1})"
_TRUTHS: dict[str, Kind | Literal["count", "lowered"]] = {"this": "boolean", "expression": "boolean"}

FUNCTIONS: dict[type[exp.Expr], Function] = {
    exp.Neg: _of_number("0 - {0}"),
    exp.Abs: _of_number("ABS({0})"),
    exp.Sign: _of_number("CAST(SIGN({0}) AS DOUBLE PRECISION)"),
    exp.Floor: _of_number("FLOOR({0})"),
    exp.Ceil: _of_number("CEIL({0})"),
    exp.Trunc: _of_number("SIGN({0}) * FLOOR(ABS({0}))"),
    exp.Sqrt: _of_number("SQRT(CASE WHEN {0} >= 0 THEN {0} END)"),
    exp.Ln: _of_number("LN(CASE WHEN {0} > 0 THEN {0} END)"),
    exp.Exp: _of_number("CASE WHEN {0} < -300 THEN 0 WHEN {0} <= 300 THEN EXP({0}) END"),
    exp.Sin: _of_number(f"SIN({_FINITE})"),
    exp.Cos: _of_number(f"COS({_FINITE})"),
    exp.Tan: _of_number(f"TAN({_FINITE})"),
    exp.Atan: _of_number("ATAN({0})"),
    exp.Asin: _of_number("ASIN(CASE WHEN ABS({0}) <= 1 THEN {0} END)"),
    exp.Acos: _of_number("ACOS(CASE WHEN ABS({0}) <= 1 THEN {0} END)"),
    exp.Pi: Function({}, "number", "PI()"),
    exp.Not: Function({"this": "boolean"}, "boolean", "NOT {0}"),
    exp.And: Function(_TRUTHS, "boolean", "{0} AND {1}"),
    exp.Or: Function(_TRUTHS, "boolean", "{0} OR {1}"),
    exp.Length: Function({"this": "text"}, "number", "CAST(LENGTH({0}) AS DOUBLE PRECISION)"),
    exp.Replace: Function(
        {"this": "lowered", "expression": "lowered", "replacement": "text"},
        "text",
        "CASE WHEN {2} IS NOT NULL THEN REPLACE({0}, {1}, {2}) END",
    ),
    exp.StrPosition: _of_lowered("number", f"CAST({_PLACE} AS DOUBLE PRECISION)", "substr"),
    exp.Contains: _of_lowered("boolean", f"{_PLACE} > 0"),
    exp.StartsWith: _of_lowered("boolean", f"{_PLACE} = 1"),
    exp.EndsWith: _of_lowered("boolean", _RIGHT.replace("{1}", "LENGTH({1})") + " = {1}"),
    exp.Like: _of_lowered("boolean", "{0} LIKE {1}{sql.unescaped}"),
    exp.ILike: _of_lowered("boolean", "{0} LIKE {1}{sql.unescaped}"),
    exp.Left: Function({"this": "text", "expression": "count"}, "text", "SUBSTR({0}, 1, {1})"),
    exp.Right: Function({"this": "text", "expression": "count"}, "text", _RIGHT),
    exp.Substring: Function(
        {"this": "text", "start": "count", "length": "count"},
        "text",
        "SUBSTR({0}, {1}, {2})",
        (("length", 2**20),),
    ),
    exp.SplitPart: Function(
        {"this": "lowered", "delimiter": "lowered", "part_index": "count"},
        "text",
        "SPLIT_PART({0}, {1}, NULLIF({2}, 0))",
    ),
}  # fmt: skip
COMPARISONS: dict[type[exp.Expr], str] = {
    exp.EQ: "{0} = {1}", exp.NEQ: "{0} <> {1}", exp.LT: "{0} < {1}", exp.LTE: "{0} <= {1}",
    exp.GT: "{0} > {1}", exp.GTE: "{0} >= {1}",
    exp.NullSafeEQ: "COALESCE({0} = {1}, ({0} IS NULL) AND ({1} IS NULL))",
    exp.NullSafeNEQ: "COALESCE({0} <> {1}, ({0} IS NULL) <> ({1} IS NULL))",
}  # fmt: skip
DATE_PARTS: dict[type[exp.Expr], str] = {
    exp.Year: "year", exp.Quarter: "quarter", exp.Month: "month", exp.Day: "day", exp.DayOfMonth: "day",
    exp.DayOfYear: "doy", exp.DayOfWeek: "dow", exp.DayOfWeekIso: "isodow", exp.Hour: "hour",
    exp.Minute: "minute", exp.Second: "second", exp.TimeToUnix: "epoch",
}  # fmt: skip
OFFERED = (
    "abs, sign, round, floor, ceil, sqrt, pow, ln, log, exp, sin, cos, least, greatest, coalesce, nullif, "
    "CASE, CAST, lower, upper, length, left, right, substr, split_part, replace, concat, contains, LIKE, "
    "year, month, day, dayofweek, hour, date_diff, date_trunc and INTERVAL"
)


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


def columns_read(sql: str, key: str) -> list[str]:
    """The names in it, as written. Refuses whatever could see more than its own row."""
    tree = parse(sql, key)
    # From the inside out, so that a file is blamed and not the SELECT round it.
    for node in reversed(list(tree.walk())):
        if (danger := _danger(node)) and not isinstance(node.parent, exp.Window | exp.Count):
            raise InputError(f"{key}: {shown(node)} {danger}")
    return list(map(column_name, tree.find_all(exp.Column, bfs=False)))


def parse_summary(sql: str, key: str) -> exp.Expr:
    """An expression that sums up some rows. Refuses whatever could see more than those."""
    tree = parse(sql, key)
    for node in reversed(list(tree.walk())):
        if isinstance(node, exp.Window | exp.Query | exp.Exists):
            raise InputError(f"{key}: {shown(node)} reads beyond one window. Use aggregates, as in count(*).")
        is_counted = isinstance(node, exp.Star) and isinstance(node.parent, exp.Count)
        if not (is_counted or isinstance(node, exp.AggFunc)) and (danger := _danger(node)):
            raise InputError(f"{key}: {shown(node)} {danger}")
    if isinstance(tree, exp.Column | exp.Command | exp.DDL | exp.DML):
        raise InputError(f"{key} must sum up the events, as in count(*) = 0 or coalesce(sum(amount), 0).")
    return tree


def column_name(column: exp.Column) -> str:
    """A name with dots, as R writes them, needs no quotes."""
    return ".".join(part.name for part in column.parts)


def function_name(node: exp.Expr) -> str:
    if isinstance(node, exp.Anonymous):
        return node.name.lower()
    return node.sql_name().lower() if isinstance(node, exp.Func) else ""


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

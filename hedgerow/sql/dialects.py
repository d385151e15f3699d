"""What differs between the databases, and how values are written for them.

Every name and every text goes through sqlglot, which quotes it. The arithmetic around them holds only numbers
and our own aliases, and is joined as text: a syntax tree of a million nodes would take a minute to print.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import lru_cache

from sqlglot import exp

from hedgerow.errors import InputError
from hedgerow.text import did_you_mean

_GROUP = 20
_NUMBER = "'^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-2]?[0-9]?[0-9])?$'"
_DAY = "[0-9]{{4}}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])"
_CLOCK = "[T ]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]+)?)?"
_PLAIN_TIME = f"'^{_DAY}({_CLOCK})?$'"
_ZONED_TIME = f"'^{_DAY}{_CLOCK} ?(Z|[+-][0-9][0-9](:?[0-9][0-9]){{{{0,2}}}})$'"
_SPAN = "'^(-?[0-9]+ days?)?,? ?([+-]?[0-9]+:[0-5][0-9](:[0-5][0-9]([.][0-9]+)?)?)?$'"
_INTERVAL = "REPLACE(REPLACE({0}, ',', ''), '+', '')"
_TAIL = "SUBSTR({0}, LENGTH(RTRIM({0}, '0123456789:.+-')) + 1)"
_PAST_HOURS = "SUBSTR({0}, INSTR({0} || ':', ':') + 1)"
_STRFTIME = {"year": "%Y", "month": "%m", "day": "%d", "doy": "%j", "dow": "%w"}


class Dialect(ABC):
    """SQL as most databases write it. In a template, {0} is the value, and unreadable text gives NULL."""

    name: str
    """As sqlglot and `--dialect` know it."""
    title: str
    """As its makers write it. In lower case, it is SQLAlchemy's name."""
    most_columns: int
    trimmed: str
    """Any column as text, without the characters {1} at its ends."""
    to_number: str
    to_microseconds: str
    """From an ISO date, since 1970 in UTC."""
    to_seconds: str
    """From a time or a duration, as in 02:30 or 1 day 02:30:00."""
    to_timestamp: str
    """From microseconds, in the form that a table's own date column could have."""
    in_iso = "{0}"
    """A date column as something whose text is ISO 8601, whatever the session's settings."""
    month = "EXTRACT(MONTH FROM DATE '1970-01-01' + CAST({0} AS INTEGER))"
    """Of a whole count of days since 1970."""
    greatest, least, character, position = "GREATEST", "LEAST", "CHR", "STRPOS"
    by_code_point = ""
    """Follows a text, so that it is ordered as Python orders it."""
    unescaped = ""
    """Follows LIKE, so that a backslash is a character like any other."""
    fence = ""
    """A limit that cuts nothing, but stops the planner from copying a step's expressions into each use."""
    exact_logs: tuple[str, ...] = ("10",)
    """The bases that have a function of their own."""
    lacks: tuple[type[exp.Expr], ...] = ()
    has_lambdas = False
    is_a_file = False
    """Its URL holds a path, and connecting would create what is not there."""

    def identifier(self, name: str) -> str:
        return exp.to_identifier(name, quoted=True).sql(self.name)

    def text(self, value: str) -> str:
        r"""With invisible characters by their codes, so that no editor or terminal changes them.

        >>> print(SQLite().text("it's\t"))
        ('it''s' || CHAR(9))
        """
        hidden = "".join(sorted({letter for letter in value if not letter.isprintable()}))
        pieces = re.split(f"([{hidden}])", value) if hidden else [value]
        written = [
            f"{self.character}({ord(piece)})" if at % 2 else _quoted(piece, self.name)
            for at, piece in enumerate(pieces)
            if piece or not hidden
        ]
        return written[0] if len(written) == 1 else f"({joined(written, '||')})"

    def number(self, value: float) -> str:
        """A 64-bit float, where a bare 0.1 could be a slow or a rounded decimal.

        >>> [dialect.number(-0.1) for dialect in DIALECTS.values()]
        ["'-0.1'::float8", '-0.1e0', '-0.10000000000000001']
        """
        return self._float(max(-1e300, min(float(value), 1e300)))

    def number_as_text(self, value: str) -> str:
        """With 7.0 as 7."""
        is_whole = f"{value} = FLOOR({value}) AND ABS({value}) < 1e15"
        digits = f"CAST(CAST({value} AS BIGINT) AS TEXT)"
        return f"CASE WHEN {is_whole} THEN {digits} ELSE CAST({value} AS TEXT) END"

    def largest(self, values: Sequence[str]) -> str:
        return _nested(values, lambda group: f"{self.greatest}({', '.join(group)})")

    def extreme(self, function: str, values: Sequence[str]) -> str:
        """The `least` or the `greatest` of those that are not NULL."""
        return f"{function}({', '.join(values)})"

    def date_part(self, name: str, days: str) -> str:
        """The year, month, day, doy or dow of a whole count of days since 1970."""
        return f"CAST(EXTRACT({name.upper()} FROM {self._date(days)}) AS DOUBLE PRECISION)"

    def days_in_months(self, count: int, days: str) -> str:
        """How many days pass in `count` months from that day."""
        return f"CAST({self._date(days)} + INTERVAL '{count} months' AS DATE) - {self._date(days)}"

    def _date(self, days: str) -> str:
        return f"(DATE '1970-01-01' + CAST({days} AS INTEGER))"

    @abstractmethod
    def _float(self, value: float) -> str: ...


class Postgres(Dialect):
    name, title = "postgres", "PostgreSQL"
    most_columns = 1_600
    trimmed = "BTRIM(CAST({0} AS TEXT), {1})"
    to_number = f"CASE WHEN {{0}} ~ {_NUMBER} THEN CAST({{0}} AS DOUBLE PRECISION) END"
    to_microseconds = (
        "CAST(ROUND(1000000 * CASE "
        f"WHEN {{0}} ~ {_PLAIN_TIME} THEN EXTRACT(EPOCH FROM CAST({{0}} AS TIMESTAMP)) "
        f"WHEN {{0}} ~ {_ZONED_TIME} THEN EXTRACT(EPOCH FROM CAST({{0}} AS TIMESTAMPTZ)) "
        "END) AS DOUBLE PRECISION)"
    )
    to_seconds = (
        f"CASE WHEN {{0}} ~ {_SPAN} AND {{0}} ~ '[0-9]' AND LENGTH({{0}}) < 32 "
        f"THEN CAST(EXTRACT(EPOCH FROM CAST({_INTERVAL} AS INTERVAL)) AS DOUBLE PRECISION) END"
    )
    to_timestamp = "(TIMESTAMP '1970-01-01' + {0} * INTERVAL '1 microsecond')"
    in_iso = "JSONB_BUILD_ARRAY({0}) ->> 0"
    by_code_point = ' COLLATE "C"'
    unescaped = " ESCAPE ''"
    # It takes a limit that it cannot see to keep a tenth. Its estimate of the cost then stays below the point
    # where it compiles the query, which for thousands of trees would take hours.
    fence = "LIMIT (SELECT CAST(NULL AS BIGINT))"

    def _float(self, value: float) -> str:
        return f"'{value!r}'::float8"


class DuckDB(Dialect):
    name, title = "duckdb", "DuckDB"
    most_columns = 100_000
    trimmed = "TRIM(CAST({0} AS TEXT), {1})"
    to_number = f"CASE WHEN REGEXP_MATCHES({{0}}, {_NUMBER}) THEN CAST({{0}} AS DOUBLE) END"
    to_microseconds = (
        "CAST(CASE "
        f"WHEN REGEXP_MATCHES({{0}}, {_PLAIN_TIME}) THEN EPOCH_US(TRY_CAST({{0}} AS TIMESTAMP)) "
        f"WHEN REGEXP_MATCHES({{0}}, {_ZONED_TIME}) THEN EPOCH_US(TRY_CAST({{0}} AS TIMESTAMPTZ)) "
        "END AS DOUBLE)"
    )
    to_seconds = f"CASE WHEN REGEXP_MATCHES({{0}}, {_SPAN}) THEN EPOCH(TRY_CAST({_INTERVAL} AS INTERVAL)) END"
    to_timestamp = "MAKE_TIMESTAMP(CAST({0} AS BIGINT))"
    exact_logs = ("2", "10")
    has_lambdas = True

    def _float(self, value: float) -> str:
        return repr(value) if "e" in repr(value) else f"{value!r}e0"


class SQLite(Dialect):
    name, title = "sqlite", "SQLite"
    most_columns = 2_000
    # As text, a float would keep 15 digits.
    trimmed = "CASE TYPEOF({0}) WHEN 'real' THEN {0} ELSE TRIM(CAST({0} AS TEXT), {1}) END"
    # A cast reads "about 40" as 0, but a comparison converts only what is wholly a number.
    to_number = "CASE WHEN CAST({0} AS REAL) = {0} THEN CAST({0} AS REAL) END"
    to_microseconds = (
        "CASE WHEN DATE(SUBSTR({0}, 1, 10), '+0 days') = SUBSTR({0}, 1, 10) "
        "THEN ROUND((JULIANDAY({0}) - 2440587.5) * 86400000) * 1000 END"
    )
    to_seconds = (
        "CASE WHEN ({0} GLOB '*[0-9]:[0-5][0-9]*' OR {0} GLOB '*[0-9] day*') "
        "AND NOT {0} GLOB '*[^0-9days,:.+ -]*' AND NOT {0} GLOB '*[0-9]-*' "
        "THEN ({0} LIKE '%day%') * CAST({0} AS INTEGER) * 86400.0 "
        f"+ (1 - 2 * ({_TAIL} LIKE '-%')) * (ABS(CAST({_TAIL} AS INTEGER)) * 3600 "
        f"+ CAST({_PAST_HOURS} AS INTEGER) * 60 + CAST(SUBSTR({_PAST_HOURS}, 4) AS REAL)) END"
    )
    to_timestamp = "STRFTIME('%Y-%m-%d %H:%M:%f', {0} / 1e6, 'unixepoch')"
    month = "CAST(STRFTIME('%m', {0} * 86400, 'unixepoch') AS INTEGER)"
    greatest, least, character, position = "MAX", "MIN", "CHAR", "INSTR"
    fence = "LIMIT -1 OFFSET 0"
    lacks = (exp.SplitPart,)
    is_a_file = True

    def extreme(self, function: str, values: Sequence[str]) -> str:
        """Its own give NULL if any value is."""
        any_value = f"COALESCE({', '.join(values)}, NULL)"
        return super().extreme(function, [f"COALESCE({value}, {any_value})" for value in values])

    def date_part(self, name: str, days: str) -> str:
        return f"CAST(STRFTIME('{_STRFTIME[name]}', {self._date(days)}) AS REAL)"

    def days_in_months(self, count: int, days: str) -> str:
        day = self._date(days)
        last = f"JULIANDAY({day}, 'start of month', '{count + 1} months', '-1 day')"
        return f"MIN(JULIANDAY({day}, '{count} months'), {last}) - JULIANDAY({day})"

    def _date(self, days: str) -> str:
        return f"{days} * 86400, 'unixepoch'"

    def _float(self, value: float) -> str:
        """Its parser can miss the nearest float unless it is given all 17 digits."""
        return repr(value) if value.is_integer() else f"{value:.17g}"


DIALECTS = {dialect.name: dialect for dialect in (Postgres(), DuckDB(), SQLite())}
BACKENDS = {dialect.title.lower(): dialect for dialect in DIALECTS.values()}


def dialect_named(name: str) -> Dialect:
    if dialect := (DIALECTS | BACKENDS).get(name.lower()):
        return dialect
    raise InputError(f'--dialect "{name}" is not one that hedgerow writes. {did_you_mean(name, DIALECTS)}')


def joined(terms: Sequence[str], operator: str, gap: str = " ") -> str:
    """In nested groups, since the databases refuse an expression that is a thousand levels deep."""
    between = f"{gap}{operator} "
    return between.join(terms) if len(terms) <= _GROUP else _nested(terms, lambda g: f"({between.join(g)})")


@lru_cache(maxsize=1_024)
def _quoted(text: str, dialect: str) -> str:
    """sqlglot starts afresh for each, and the same few words recur for every column."""
    return exp.Literal.string(text).sql(dialect)


def _nested(terms: Sequence[str], combine: Callable[[Sequence[str]], str]) -> str:
    while len(terms) > 1:
        groups = (terms[start : start + _GROUP] for start in range(0, len(terms), _GROUP))
        terms = [combine(group) if len(group) > 1 else group[0] for group in groups]
    return terms[0]

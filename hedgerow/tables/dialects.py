"""What differs between the databases, and how values are written for them.

Every name and every text goes through sqlglot, which quotes it. The arithmetic around them holds only numbers
and our own aliases, and is joined as text: a syntax tree of a million nodes would take a minute to print.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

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
_LAST_WORD = "SUBSTR({0}, LENGTH(RTRIM({0}, '0123456789:.+-')) + 1)"
_PAST_HOURS = "SUBSTR({0}, INSTR({0} || ':', ':') + 1)"
_MONTH = "EXTRACT(MONTH FROM DATE '1970-01-01' + CAST({0} AS INTEGER))"


@dataclass(frozen=True)
class Dialect:
    """In each template, {0} is the value. Text that cannot be read gives NULL."""

    name: str
    """As sqlglot knows it."""
    most_columns: int
    literal: str
    """Writes a 64-bit float, where a bare 0.1 could be a slow or a rounded decimal."""
    trimmed: str
    """Any column as text, without the characters {1} at its ends."""
    to_number: str
    to_microseconds: str
    """From an ISO date, since 1970 in UTC."""
    to_seconds: str
    """From a time or a duration, as in 02:30 or 1 day 02:30:00."""
    month: str
    """Of a whole count of days since 1970."""
    greatest: str = "GREATEST"
    least: str = "LEAST"
    character: str = "CHR"
    in_iso: str = "{0}"
    """A date column as something whose text is ISO 8601, whatever the session's settings."""

    def identifier(self, name: str) -> str:
        return exp.to_identifier(name, quoted=True).sql(self.name)

    def text(self, value: str) -> str:
        r"""With invisible characters by their codes, so that no editor or terminal changes them.

        >>> print(DIALECTS["sqlite"].text("it's\t"))
        ('it''s' || CHAR(9))
        """
        hidden = "".join(sorted({letter for letter in value if not letter.isprintable()}))
        pieces = re.split(f"([{hidden}])", value) if hidden else [value]
        written = [
            f"{self.character}({ord(piece)})" if at % 2 else exp.Literal.string(piece).sql(self.name)
            for at, piece in enumerate(pieces)
            if piece or not hidden
        ]
        return written[0] if len(written) == 1 else f"({joined(written, '||')})"

    def number(self, value: float) -> str:
        """
        >>> [dialect.number(-0.1) for dialect in DIALECTS.values()]
        ["'-0.1'::float8", '-0.1e0', '-0.10000000000000001']
        """
        value = max(-1e300, min(float(value), 1e300))
        # SQLite's parser can miss the nearest float unless it is given all 17 digits.
        digits = f"{value:.17g}" if self.name == "sqlite" and not value.is_integer() else repr(value)
        return digits if "e" in digits and self.name == "duckdb" else self.literal.format(digits)

    def largest(self, values: Sequence[str]) -> str:
        return _nested(values, lambda group: f"{self.greatest}({', '.join(group)})")


DIALECTS = {
    "postgres": Dialect(
        "postgres",
        most_columns=1_600,
        literal="'{0}'::float8",
        trimmed="BTRIM(CAST({0} AS TEXT), {1})",
        to_number=f"CASE WHEN {{0}} ~ {_NUMBER} THEN CAST({{0}} AS DOUBLE PRECISION) END",
        to_microseconds=(
            "CAST(ROUND(1000000 * CASE "
            f"WHEN {{0}} ~ {_PLAIN_TIME} THEN EXTRACT(EPOCH FROM CAST({{0}} AS TIMESTAMP)) "
            f"WHEN {{0}} ~ {_ZONED_TIME} THEN EXTRACT(EPOCH FROM CAST({{0}} AS TIMESTAMPTZ)) "
            "END) AS DOUBLE PRECISION)"
        ),
        to_seconds=(
            f"CASE WHEN {{0}} ~ {_SPAN} AND {{0}} ~ '[0-9]' AND LENGTH({{0}}) < 32 "
            f"THEN CAST(EXTRACT(EPOCH FROM CAST({_INTERVAL} AS INTERVAL)) AS DOUBLE PRECISION) END"
        ),
        in_iso="JSONB_BUILD_ARRAY({0}) ->> 0",
        month=_MONTH,
    ),
    "duckdb": Dialect(
        "duckdb",
        most_columns=100_000,
        literal="{0}e0",
        trimmed="TRIM(CAST({0} AS TEXT), {1})",
        to_number=f"CASE WHEN REGEXP_MATCHES({{0}}, {_NUMBER}) THEN CAST({{0}} AS DOUBLE) END",
        to_microseconds=(
            "CAST(CASE "
            f"WHEN REGEXP_MATCHES({{0}}, {_PLAIN_TIME}) THEN EPOCH_US(TRY_CAST({{0}} AS TIMESTAMP)) "
            f"WHEN REGEXP_MATCHES({{0}}, {_ZONED_TIME}) THEN EPOCH_US(TRY_CAST({{0}} AS TIMESTAMPTZ)) "
            "END AS DOUBLE)"
        ),
        to_seconds=(
            f"CASE WHEN REGEXP_MATCHES({{0}}, {_SPAN}) THEN EPOCH(TRY_CAST({_INTERVAL} AS INTERVAL)) END"
        ),
        month=_MONTH,
    ),
    "sqlite": Dialect(
        "sqlite",
        most_columns=2_000,
        literal="{0}",
        # As text, a float would keep 15 digits.
        trimmed="CASE TYPEOF({0}) WHEN 'real' THEN {0} ELSE TRIM(CAST({0} AS TEXT), {1}) END",
        # A cast reads "about 40" as 0, but a comparison converts only what is wholly a number.
        to_number="CASE WHEN CAST({0} AS REAL) = {0} THEN CAST({0} AS REAL) END",
        to_microseconds=(
            "CASE WHEN DATE(SUBSTR({0}, 1, 10), '+0 days') = SUBSTR({0}, 1, 10) "
            "THEN ROUND((JULIANDAY({0}) - 2440587.5) * 86400000) * 1000 END"
        ),
        to_seconds=(
            "CASE WHEN ({0} GLOB '*[0-9]:[0-5][0-9]*' OR {0} GLOB '*[0-9] day*') "
            "AND NOT {0} GLOB '*[^0-9days,:.+ -]*' AND NOT {0} GLOB '*[0-9]-*' "
            "THEN ({0} LIKE '%day%') * CAST({0} AS INTEGER) * 86400.0 "
            f"+ (1 - 2 * ({_LAST_WORD} LIKE '-%')) * (ABS(CAST({_LAST_WORD} AS INTEGER)) * 3600 "
            f"+ CAST({_PAST_HOURS} AS INTEGER) * 60 + CAST(SUBSTR({_PAST_HOURS}, 4) AS REAL)) END"
        ),
        month="CAST(STRFTIME('%m', {0} * 86400, 'unixepoch') AS INTEGER)",
        greatest="MAX",
        least="MIN",
        character="CHAR",
    ),
}


def dialect_named(name: str) -> Dialect:
    known = "postgres" if name.lower() == "postgresql" else name.lower()
    if known not in DIALECTS:
        raise InputError(
            f'--dialect "{name}" is not one that hedgerow writes. {did_you_mean(name, DIALECTS)}'
        )
    return DIALECTS[known]


def joined(terms: Sequence[str], operator: str, gap: str = " ") -> str:
    """In nested groups, since the databases refuse an expression that is a thousand levels deep."""
    between = f"{gap}{operator} "
    return between.join(terms) if len(terms) <= _GROUP else _nested(terms, lambda g: f"({between.join(g)})")


def _nested(terms: Sequence[str], combine: Callable[[Sequence[str]], str]) -> str:
    while len(terms) > 1:
        groups = (terms[start : start + _GROUP] for start in range(0, len(terms), _GROUP))
        terms = [combine(group) if len(group) > 1 else group[0] for group in groups]
    return terms[0]

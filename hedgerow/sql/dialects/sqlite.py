"""SQLite, which has no regular expressions, no Unicode and a shallow parser."""

import re
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing

from sqlglot import exp

from hedgerow.sql import letters
from hedgerow.sql.dialects.base import (
    Dialect,
    first_filled,
    nested,
)

_ZONE = "LTRIM(LTRIM(SUBSTR({0}, 17), ':.0123456789'))"
_FRACTION = "SUBSTR(CAST(CAST('1' || SUBSTR({0}, 21, 6) AS INTEGER) AS TEXT) || '000000', 2, 6)"
_TAIL = "SUBSTR({0}, LENGTH(RTRIM({0}, '0123456789:.+-')) + 1)"
_PAST_HOURS = "SUBSTR({0}, INSTR({0} || ':', ':') + 1)"
_NAME = '"(?:[^"\\n]|"")*"'
_STRFTIME = {"year": "%Y", "month": "%m", "day": "%d", "doy": "%j", "dow": "%w"}


class SQLite(Dialect):
    name, title = "sqlite", "SQLite"
    most_columns = 2_000
    # As text, a float would keep 15 digits.
    trimmed = "CASE TYPEOF({0}) WHEN 'real' THEN {0} ELSE TRIM(CAST({0} AS TEXT), {1}) END"
    # A cast reads "about 40" as 0, but a comparison converts only what is wholly a number.
    to_number = "CASE WHEN CAST({0} AS REAL) = {0} AND TRIM({0}) = {0} || '' THEN CAST({0} AS REAL) END"
    # Its own functions stop at milliseconds, and know one way to write a zone.
    to_microseconds = (
        "CASE WHEN DATE(SUBSTR({0}, 1, 10), '+0 days') = SUBSTR({0}, 1, 10) AND (LENGTH({0}) = 10 "
        "OR SUBSTR({0}, 11) GLOB '[T ][0-2][0-9]:[0-5][0-9]*' AND SUBSTR({0}, 12, 2) < '24' "
        f"AND ({_ZONE} IN ('', 'Z') OR REPLACE({_ZONE}, ':', '') || '00' GLOB '[+-][01][0-9][0-5][0-9]*' "
        f"AND NOT {_ZONE} GLOB '?*[^0-9:]*')) "
        "THEN CAST(1000000 * (STRFTIME('%s', "
        "SUBSTR({0}, 1, CASE SUBSTR({0}, 17, 1) WHEN ':' THEN 19 ELSE 16 END)) "
        f"- (1 - 2 * ({_ZONE} LIKE '-%')) * (SUBSTR({_ZONE}, 2, 2) * 3600 "
        f"+ SUBSTR(REPLACE({_ZONE}, ':', ''), 4, 2) * 60)) "
        f"+ CASE WHEN SUBSTR({{0}}, 20, 1) = '.' THEN {_FRACTION} ELSE 0 END AS REAL) END"
    )
    to_seconds = (
        "CASE WHEN ({0} GLOB '*[0-9]:[0-5][0-9]*' OR {0} GLOB '*[0-9] day*') "
        "AND NOT {0} GLOB '*[^0-9days,:.+ -]*' AND NOT {0} GLOB '*[0-9]-*' "
        "THEN ({0} LIKE '%day%') * CAST({0} AS INTEGER) * 86400.0 "
        f"+ (1 - 2 * ({_TAIL} LIKE '-%')) * (ABS(CAST({_TAIL} AS INTEGER)) * 3600 "
        f"+ CAST({_PAST_HOURS} AS INTEGER) * 60 + CAST(SUBSTR({_PAST_HOURS}, 4) AS REAL)) END"
    )
    to_timestamp = (
        "DATETIME(FLOOR({0} / 1e6), 'unixepoch') "
        "|| PRINTF('.%06d', (CAST({0} AS INTEGER) % 1000000 + 1000000) % 1000000)"
    )
    month = "CAST(STRFTIME('%m', {0} * 86400, 'unixepoch') AS INTEGER)"
    greatest, least, character, position = "MAX", "MIN", "CHAR", "INSTR"
    fence = "LIMIT -1 OFFSET 0"
    lacks = (exp.SplitPart,)
    is_a_file = True
    composed = (
        f"CASE WHEN {{0}} GLOB '*[' || CHAR({', '.join(str(ord(one)) for one in letters.ACCENTS)}) || ']*' "
        "THEN (WITH RECURSIVE walk(done, rest) AS (SELECT SUBSTR({0}, 1, 1), SUBSTR({0}, 2) UNION ALL "
        "SELECT COALESCE(SUBSTR(done, 1, LENGTH(done) - 1) || SUBSTR(pairs, "
        "NULLIF(INSTR(pairs, '|' || SUBSTR(rest, 1, 1) || SUBSTR(done, -1)), 0) + 3, 1), "
        "done || SUBSTR(rest, 1, 1)), SUBSTR(rest, 2) FROM walk, hedgerow_accents WHERE rest <> '') "
        "SELECT done FROM walk WHERE rest = '') ELSE {0} END"
    )

    def extreme(self, function: str, values: Sequence[str]) -> str:
        """Its own give NULL if any value is."""
        any_value = first_filled(values)
        filled = [f"COALESCE({value}, {any_value})" for value in values]
        return nested(filled, lambda group: f"{function}({', '.join(group)})")

    def recased(self, value: str, case: str) -> str:
        return self._letter_by_letter(value, case, f"hedgerow_{case.lower()}_case")

    def folded(self, value: str) -> str:
        return self._letter_by_letter(value, "LOWER", "hedgerow_folds")

    def lookups(self, sql: str) -> dict[str, str]:
        tables: dict[str, Callable[[], dict[str, str]]] = {
            "hedgerow_lower_case": lambda: letters.COMMONEST | letters.lower_case(),
            "hedgerow_upper_case": letters.upper_case,
            "hedgerow_folds": lambda: letters.COMMONEST | letters.lower_case() | letters.FOLDS,
            "hedgerow_accents": letters.compositions,
        }
        return {
            name: "SELECT '{}' AS pairs".format("".join(f"|{key}{value:2}" for key, value in table().items()))
            for name, table in tables.items()
            if name in sql
        }

    def objection(self, select: str, steps: int) -> str | None:
        """Its limits are many and low, so it is asked, with a row of NULLs in place of each table."""
        if objection := super().objection(select, steps):
            return objection
        columns = {name.lower(): f"NULL AS {name}" for name in re.findall(rf"\bsource\.({_NAME})", select)}
        stand_in = f"(SELECT {', '.join(columns.values()) or 'NULL'}) AS source"
        with closing(sqlite3.connect(":memory:")) as database:
            try:
                database.execute(
                    "EXPLAIN " + re.sub(rf"{_NAME}(\.{_NAME})* AS source\b", lambda _: stand_in, select)
                )
            except sqlite3.OperationalError as error:  # Python's own SQLite may lack the math functions.
                return None if str(error).startswith("no such") else str(error)
        return None

    def _letter_by_letter(self, value: str, case: str, table: str) -> str:
        """Its own functions know only ASCII."""
        return (
            f"CASE WHEN {value} NOT GLOB '*[^ -~]*' THEN {case}({value}) "
            f"ELSE (WITH RECURSIVE walk(done, rest) AS (SELECT '', {case}({value}) UNION ALL "
            "SELECT done || COALESCE(RTRIM(SUBSTR(pairs, "
            "NULLIF(INSTR(pairs, '|' || SUBSTR(rest, 1, 1)), 0) + 2, 2)), "
            f"SUBSTR(rest, 1, 1)), SUBSTR(rest, 2) FROM walk, {table} WHERE rest <> '') "
            "SELECT done FROM walk WHERE rest = '') END"
        )

    def _float_as_text(self, value: str) -> str:
        """The fewest digits that read back as the same float. A cast would stop at 15."""
        form = f"CASE WHEN ABS({value}) < 1e16 THEN '%!.{{}}g' ELSE '%!.{{}}e' END"
        *fewer, most = (f"PRINTF({form.format(digits, digits - 1)}, {value})" for digits in (15, 16, 17))
        whens = " ".join(f"WHEN CAST({text} AS REAL) THEN {text}" for text in fewer)
        return (
            f"WHEN ABS({value}) BETWEEN 1e15 AND 9999999999999998 THEN {most} "
            f"WHEN {value} IS NOT NULL THEN LOWER(REPLACE(CASE {value} {whens} ELSE {most} END, '.0e', 'e'))"
        )

    def _date_part(self, name: str, days: str) -> str:
        return f"CAST(STRFTIME('{_STRFTIME[name]}', {self._date(days)}) AS REAL)"

    def _days_in_months(self, count: int, days: str) -> str:
        day = self._date(days)
        last = f"JULIANDAY({day}, 'start of month', '{count + 1} months', '-1 day')"
        return f"MIN(JULIANDAY({day}, '{count} months'), {last}) - JULIANDAY({day})"

    def _date(self, days: str) -> str:
        return f"{days} * 86400, 'unixepoch'"

    def _float(self, value: float) -> str:
        """Its parser can miss the nearest float unless it is given all 17 digits."""
        return repr(value) if value.is_integer() else f"{value:.17g}"

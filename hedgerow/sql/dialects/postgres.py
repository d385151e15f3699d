"""PostgreSQL, which raises an error where the others give infinity or NULL."""

from collections.abc import Callable

from hedgerow.sql import letters
from hedgerow.sql.dialects.base import DIGITS, INTERVAL, PLAIN_TIME, SPAN, ZONED_TIME, Dialect

_LEAP_YEAR = "(..(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)"
_NO_SUCH_DAY = f"'^(0000|....-(02-3|(0[469]|11)-31)|(?!{_LEAP_YEAR})....-02-29)'"
_IN_MICROSECONDS = "REGEXP_REPLACE({0}, '(?<=[.][0-9]{{6}})[0-9]+', '')"
_LOG_SIZES = "LN(NULLIF(ABS({0}), 0)) + LN(NULLIF(ABS({1}), 0))"
_WITHIN_FLOATS = (
    "CASE WHEN SIZE < -745.13 THEN 0 WHEN SIZE BETWEEN 709.7827 AND 2000 "
    "THEN SIGN({0}) * SIGN({1}) * 'inf'::float8 ELSE RESULT END"
)


class Postgres(Dialect):
    name, title = "postgres", "PostgreSQL"
    most_columns = 1_600
    trimmed = "BTRIM(CAST({0} AS TEXT), {1})"
    # A cast to a float raises an error for what is too large or too small.
    to_number = (
        f"CASE WHEN {{0}} ~ '{DIGITS}([eE][+-]?[0-9][0-9]?)?$' AND LENGTH({{0}}) < 200 "
        f"THEN CAST({{0}} AS DOUBLE PRECISION) WHEN {{0}} ~ '{DIGITS}([eE][+-]?0*[0-9]{{{{1,3}}}})?$' THEN "
        "CASE WHEN ABS(CAST({0} AS NUMERIC)) < 2.5e-324 THEN 0 "
        "WHEN ABS(CAST({0} AS NUMERIC)) > 1.7976931348623157e308 "
        "THEN SIGN(CAST({0} AS NUMERIC)) * 'inf'::float8 "
        "ELSE CAST({0} AS DOUBLE PRECISION) END END"
    )
    to_microseconds = (
        f"CAST(ROUND(1000000 * CASE WHEN {{0}} ~ {_NO_SUCH_DAY} THEN NULL "
        f"WHEN {{0}} ~ {PLAIN_TIME} THEN EXTRACT(EPOCH FROM CAST({_IN_MICROSECONDS} AS TIMESTAMP)) "
        f"WHEN {{0}} ~ {ZONED_TIME} THEN EXTRACT(EPOCH FROM CAST({_IN_MICROSECONDS} AS TIMESTAMPTZ)) "
        "END) AS DOUBLE PRECISION)"
    )
    to_seconds = (
        f"CASE WHEN {{0}} ~ {SPAN} AND {{0}} ~ '[0-9]' AND LENGTH({{0}}) < 32 "
        f"THEN CAST(EXTRACT(EPOCH FROM CAST({INTERVAL} AS INTERVAL)) AS DOUBLE PRECISION) END"
    )
    to_timestamp = "(TIMESTAMP '1970-01-01' + {0} * INTERVAL '1 microsecond')"
    in_iso = "JSONB_BUILD_ARRAY({0}) ->> 0"
    by_code_point = ' COLLATE "C"'
    unescaped = " ESCAPE ''"
    # It takes a limit that it cannot see to keep a tenth. Its estimate of the cost then stays below the point
    # where it compiles the query, which for thousands of trees would take hours.
    fence = "LIMIT (SELECT CAST(NULL AS BIGINT))"
    exact_logs = (10,)
    any_sum = (
        "CASE WHEN LEAST(ABS({0}), ABS({1})) < 1 THEN {0} + {1} "
        "WHEN ABS({0} / 2 + {1} / 2) > 8.988465674311579e307 "
        "THEN NULLIF(({0} / 2 + {1} / 2) * 'inf'::float8, 'nan') ELSE {0} + {1} END"
    )
    any_product = _WITHIN_FLOATS.replace("SIZE", _LOG_SIZES).replace("RESULT", "NULLIF({0} * {1}, 'nan')")
    any_quotient = _WITHIN_FLOATS.replace("SIZE", _LOG_SIZES.replace("+", "-")).replace(
        "RESULT", "NULLIF({0} / NULLIF({1}, 0), 'nan')"
    )
    smallest_factor = 1e-280
    composed = "NORMALIZE({0}, NFC)"
    trim = "BTRIM"

    def recased(self, value: str, case: str) -> str:
        """Its own functions follow the database's locale, which may know only ASCII."""
        plain, table = f'{case}({value} COLLATE "C")', f"hedgerow_{case.lower()}_case"
        return (
            f"CASE WHEN OCTET_LENGTH({value}) = LENGTH({value}) THEN {plain} "
            f"ELSE TRANSLATE({plain}, (SELECT given FROM {table}), (SELECT wanted FROM {table})) END"
        )

    def lookups(self, sql: str) -> dict[str, str]:
        tables: dict[str, Callable[[], dict[str, str]]] = {
            "hedgerow_lower_case": lambda: letters.COMMONEST | letters.lower_case(),
            "hedgerow_upper_case": letters.upper_case,
        }
        return {
            name: f"SELECT '{''.join(table())}' AS given, '{''.join(table().values())}' AS wanted"
            for name, table in tables.items()
            if name in sql
        }

    def _float_as_text(self, value: str) -> str:
        """Its own digits are not always the fewest past 1e16, and its exponents begin one power earlier."""
        tries = (f"LTRIM(TO_CHAR({value}, '9.{'9' * decimals}EEEE'))" for decimals in (14, 15))
        fewest = "".join(
            f"WHEN CAST({text} AS DOUBLE PRECISION) = {value} THEN REGEXP_REPLACE({text}, '[.]?0*e', 'e') "
            for text in tries
        )
        return (
            f"WHEN ABS({value}) NOT BETWEEN 1e15 AND 1e300 "
            f"THEN REPLACE(CAST({value} AS TEXT), 'Infinity', 'inf') "
            f"WHEN {value} <> FLOOR({value}) THEN CAST(CAST(CAST({value} AS TEXT) AS NUMERIC) AS TEXT) "
            f"WHEN ABS({value}) < 1e16 THEN CAST({value} AS BIGINT) || '.0' "
            f"{fewest}ELSE CAST({value} AS TEXT)"
        )

    def _float(self, value: float) -> str:
        return f"'{value!r}'::float8"

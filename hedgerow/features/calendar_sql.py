"""Calendar arithmetic in SQL, on moments that are held as microseconds since 1970."""

from datetime import timedelta

from hedgerow.schemas.fields import Months, Span
from hedgerow.tables.dialects import Dialect

MICROSECONDS = {"second": 1e6, "minute": 60e6, "hour": 3_600e6, "day": 86_400e6, "week": 604_800e6}
MONTHS = {"month": 1, "quarter": 3, "year": 12}
_STRFTIME = {"year": "%Y", "month": "%m", "day": "%d", "doy": "%j", "dow": "%w"}
_ON_THE_CLOCK = {"hour": 24, "minute": 60, "second": 60}
_OTHER_NAMES = {"dayofweek": "dow", "weekday": "dow", "dayofyear": "doy", "dayofmonth": "day"}
PARTS = (*_STRFTIME, *_ON_THE_CLOCK, *_OTHER_NAMES, "quarter", "isodow", "epoch")


def whole(moment: str, unit: str, sql: Dialect) -> str:
    """How many times a unit has begun since the calendar did."""
    if unit in MONTHS:
        months = f"{part(moment, 'year', sql)} * 12 + {part(moment, 'month', sql)} - 1"
        return f"FLOOR(({months}) / {sql.number(MONTHS[unit])})"
    return f"FLOOR({moment} / {sql.number(MICROSECONDS[unit])})"


def part(moment: str, name: str, sql: Dialect) -> str:
    name = _OTHER_NAMES.get(name, name)
    if name in _ON_THE_CLOCK:
        count, cycle = whole(moment, name, sql), _ON_THE_CLOCK[name]
        return f"({count} - {cycle} * FLOOR({count} / {cycle}))"
    if name == "quarter":
        return f"FLOOR(({part(moment, 'month', sql)} + 2) / 3)"
    if name == "isodow":
        return f"(CASE {part(moment, 'dow', sql)} WHEN 0 THEN 7 ELSE {part(moment, 'dow', sql)} END)"
    if name == "epoch":
        return f"({moment} / {sql.number(1e6)})"
    if sql.name == "sqlite":
        return f"CAST(STRFTIME('{_STRFTIME[name]}', {_day(moment, sql)}) AS REAL)"
    return f"CAST(EXTRACT({name.upper()} FROM {_day(moment, sql)}) AS DOUBLE PRECISION)"


def truncated(moment: str, unit: str, sql: Dialect) -> str:
    if unit in MICROSECONDS and unit != "week":
        return f"({whole(moment, unit, sql)} * {sql.number(MICROSECONDS[unit])})"
    if unit == "quarter":
        starts = (
            f"WHEN {quarter} THEN {shifted(truncated(moment, 'year', sql), Months(3 * quarter - 3), sql)}"
            for quarter in range(1, 5)
        )
        return f"(CASE {part(moment, 'quarter', sql)} {' '.join(starts)} END)"
    nth = part(moment, {"week": "isodow", "month": "day", "year": "doy"}[unit], sql)
    return f"(({whole(moment, 'day', sql)} - {nth} + 1) * {sql.number(MICROSECONDS['day'])})"


def shifted(moment: str, span: Span, sql: Dialect, sign: int = 1) -> str:
    """A month from the 31st ends on the last day of a shorter one."""
    if not isinstance(span, Months):
        return f"({moment} + {sql.number(sign * (span / timedelta(microseconds=1)))})"
    day, count = _day(moment, sql), sign * span.count
    if sql.name == "sqlite":
        last = f"JULIANDAY({day}, 'start of month', '{count + 1} months', '-1 day')"
        days = f"MIN(JULIANDAY({day}, '{count} months'), {last}) - JULIANDAY({day})"
    else:
        days = f"CAST({day} + INTERVAL '{count} months' AS DATE) - {day}"
    return f"({moment} + ({days}) * {sql.number(MICROSECONDS['day'])})"


def as_timestamp(moment: str, sql: Dialect) -> str:
    """In the form that a table's own date column could have."""
    return {
        "duckdb": f"MAKE_TIMESTAMP(CAST({moment} AS BIGINT))",
        "postgres": f"(TIMESTAMP '1970-01-01' + {moment} * INTERVAL '1 microsecond')",
        "sqlite": f"STRFTIME('%Y-%m-%d %H:%M:%f', {moment} / 1e6, 'unixepoch')",
    }[sql.name]


def _day(moment: str, sql: Dialect) -> str:
    days = whole(moment, "day", sql)
    if sql.name == "sqlite":
        return f"{days} * 86400, 'unixepoch'"
    return f"(DATE '1970-01-01' + CAST({days} AS INTEGER))"

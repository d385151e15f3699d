"""Calendar arithmetic in SQL, on moments that are held as microseconds since 1970."""

from datetime import timedelta

from hedgerow.schemas.fields import Months, Span
from hedgerow.sql.dialects import Dialect

MICROSECONDS = {"second": 1e6, "minute": 60e6, "hour": 3_600e6, "day": 86_400e6, "week": 604_800e6}
MONTHS = {"month": 1, "quarter": 3, "year": 12}
_ON_THE_CLOCK = {"hour": 24, "minute": 60, "second": 60}
_DAYS_INTO_QUARTER = {5: 30, 6: 61, 8: 31, 9: 62, 11: 31, 12: 61}
"""Before each month, past the quarter that leap days change."""
_OTHER_NAMES = {"dayofweek": "dow", "weekday": "dow", "dayofyear": "doy", "dayofmonth": "day"}
PARTS = ("year", "month", "day", "doy", "dow", *_ON_THE_CLOCK, *_OTHER_NAMES, "quarter", "isodow", "epoch")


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
    return sql.date_part(name, whole(moment, "day", sql))


def truncated(moment: str, unit: str, sql: Dialect) -> str:
    if unit in MICROSECONDS and unit != "week":
        return f"({whole(moment, unit, sql)} * {sql.number(MICROSECONDS[unit])})"
    if unit == "quarter":
        month = part(moment, "month", sql)
        before = " ".join(f"WHEN {number} THEN {days}" for number, days in _DAYS_INTO_QUARTER.items())
        later = f"{part(moment, 'day', sql)} + CASE {month} {before} ELSE 0 END"
        nth = f"CASE WHEN {month} <= 3 THEN {part(moment, 'doy', sql)} ELSE {later} END"
    else:
        nth = part(moment, {"week": "isodow", "month": "day", "year": "doy"}[unit], sql)
    return f"(({whole(moment, 'day', sql)} - {nth} + 1) * {sql.number(MICROSECONDS['day'])})"


def shifted(moment: str, span: Span, sql: Dialect, sign: int = 1) -> str:
    """A month from the 31st ends on the last day of a shorter one."""
    if not isinstance(span, Months):
        return f"({moment} + {sql.number(sign * (span / timedelta(microseconds=1)))})"
    days = sql.days_in_months(sign * span.count, whole(moment, "day", sql))
    return f"({moment} + ({days}) * {sql.number(MICROSECONDS['day'])})"

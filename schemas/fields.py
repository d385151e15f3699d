"""Kinds of value that several parts of the spec share."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    GetPydanticSchema,
    PlainSerializer,
    PlainValidator,
    WithJsonSchema,
)

from hedgerow.text import did_you_mean

_SECONDS = {"w": 604_800, "d": 86_400, "h": 3_600, "m": 60, "s": 1}
_MONTHS = {"y": 12, "mo": 1}
_DURATION = r"^(\d{1,9}) ?(mo|[ywdhms])$"
_MOST_YEARS = 100
_Dates = TypeVar("_Dates")


@dataclass(frozen=True)
class Months:
    """Calendar months. Like a timedelta, they can be added to or taken from a date or a column of dates.

    >>> str(datetime(2024, 3, 31) - Months(1))
    '2024-02-29 00:00:00'
    """

    count: int
    __pandas_priority__ = 5000  # Makes a Series leave the arithmetic to this class.

    def __radd__(self, dates: _Dates) -> _Dates:
        import pandas as pd

        moved: _Dates = dates + pd.DateOffset(months=self.count)  # type: ignore[operator]
        return moved

    def __rsub__(self, dates: _Dates) -> _Dates:
        return dates + Months(-self.count)


Span = timedelta | Months
Time = datetime | int
"""A value of `split.time`: a date, a whole period or a row's number."""


def usual_length(duration: Span) -> timedelta:
    """For comparing durations: a month counts as a twelfth of a year."""
    return timedelta(days=duration.count * 365.25 / 12) if isinstance(duration, Months) else duration


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _as_text(value: Any) -> Any:
    """A spec given as a dict may hold the label 1 or True where YAML would give its text."""
    return str(value) if isinstance(value, int | float) else value


def _parse_duration(value: Any) -> Span:
    if isinstance(value, Span):
        return value
    if match := re.match(_DURATION, str(value).strip()):
        count, unit = int(match[1]), match[2]
        if unit in _MONTHS and count * _MONTHS[unit] <= _MOST_YEARS * 12:
            return Months(count * _MONTHS[unit]) if count else timedelta(0)
        if unit in _SECONDS and count * _SECONDS[unit] <= _MOST_YEARS * 366 * _SECONDS["d"]:
            return timedelta(seconds=count * _SECONDS[unit])
    raise ValueError(
        f'"{value}" is not a duration. Write a whole number and s, m (minutes), h, d, w, mo or y, as in 30d.'
    )


def window_length(window: str) -> Span | None:
    """None for all time."""
    return None if window == "all" else _parse_duration(window)


def _parse_window(value: Any) -> str:
    """It stays as it is written, since it names features."""
    window = str(value).replace(" ", "")
    if window_length(window) == timedelta(0):
        raise ValueError(f'"{value}" holds no time. Write a window as in 30d, or all.')
    return window


def parse_moment(value: Any) -> datetime:
    try:
        moment = datetime.fromisoformat(str(value))
    except ValueError:
        raise ValueError(f'"{value}" is not a date. Write it as in 2024-06-01.') from None
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


def _parse_time(value: Any) -> Time:
    try:
        return parse_moment(value)
    except ValueError:
        if re.fullmatch(r"-?\d{1,18}", str(value)):
            return int(value)
        raise


def spell_time(time: Time | float) -> str:
    """
    >>> spell_time(datetime(2024, 6, 1)), spell_time(2024.0)
    ('2024-06-01', '2024')
    """
    return time.isoformat(" ").removesuffix(" 00:00:00") if isinstance(time, datetime) else f"{time:.0f}"


def spell_duration(duration: Span) -> str:
    """A duration as the spec writes it.

    >>> spell_duration(timedelta(days=30))
    '30d'
    >>> spell_duration(Months(12))
    '12mo'
    """
    if isinstance(duration, Months):
        return f"{duration.count}mo"
    seconds = int(duration.total_seconds())
    unit = next(unit for unit in "dhms" if seconds % _SECONDS[unit] == 0)
    return f"{seconds // _SECONDS[unit]}{unit}"


def named_in(names: Callable[[], Collection[str]]) -> AfterValidator:
    """Checks a name against a registry, which is imported only when a spec uses one of its names."""

    def check(name: str) -> str:
        if name not in names():
            raise ValueError(f'"{name}" is not known. {did_you_mean(name, names())}')
        return name

    return AfterValidator(check)


def listed_from(names: Callable[[], Collection[str]]) -> Any:
    """Shows a registry's names in the JSON Schema."""
    return Field(json_schema_extra=lambda schema: schema.update(enum=list(names())))


def _one_or_many(schema: Any, handler: Any) -> dict[str, Any]:
    listed = handler(schema)
    return {"anyOf": [listed, listed["items"]]}


_Item = TypeVar("_Item")
_ONE_OR_MANY = GetPydanticSchema(get_pydantic_json_schema=_one_or_many)
Several = Annotated[tuple[_Item, ...], BeforeValidator(_as_list), _ONE_OR_MANY]
Choices = Annotated[tuple[_Item, ...], Field(min_length=1), BeforeValidator(_as_list), _ONE_OR_MANY]
Text = Annotated[str, BeforeValidator(_as_text), WithJsonSchema({"type": ["string", "number", "boolean"]})]
Seed = Annotated[int, Field(ge=0, lt=2**31 - 1)]
Duration = Annotated[
    Span,
    PlainValidator(_parse_duration),
    PlainSerializer(spell_duration),
    WithJsonSchema({"type": "string", "pattern": _DURATION}),
]
Moment = Annotated[datetime, BeforeValidator(parse_moment), WithJsonSchema({"type": "string"})]
Boundary = Annotated[Time, BeforeValidator(_parse_time), WithJsonSchema({"type": ["string", "integer"]})]
Window = Annotated[str, BeforeValidator(_parse_window)]

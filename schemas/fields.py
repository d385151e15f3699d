"""Kinds of value that several parts of the spec share."""

import re
from collections.abc import Callable, Collection
from datetime import timedelta
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    GetPydanticSchema,
    PlainSerializer,
    WithJsonSchema,
)

from hedgerow.text import did_you_mean

_SECONDS = {"w": 604_800, "d": 86_400, "h": 3_600, "m": 60, "s": 1}
_DURATION = r"^(\d{1,9}) ?([wdhms])$"


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _as_text(value: Any) -> Any:
    """A spec given as a dict may hold the label 1 or True where YAML would give its text."""
    return str(value) if isinstance(value, int | float) else value


def _parse_duration(value: Any) -> timedelta:
    if isinstance(value, timedelta):
        return value
    match = re.match(_DURATION, str(value).strip())
    if match is None or int(match[1]) * _SECONDS[match[2]] > 100 * 366 * _SECONDS["d"]:
        raise ValueError(f'"{value}" is not a duration. Write a whole number and s, m, h, d or w, as in 30d.')
    return timedelta(seconds=int(match[1]) * _SECONDS[match[2]])


def spell_duration(duration: timedelta) -> str:
    """A duration as the spec writes it.

    >>> spell_duration(timedelta(days=30))
    '30d'
    """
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
    timedelta,
    BeforeValidator(_parse_duration),
    PlainSerializer(spell_duration, when_used="json"),
    WithJsonSchema({"type": "string", "pattern": _DURATION}),
]

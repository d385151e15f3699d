"""From a table's columns to the learners' features, and the rules that each row must keep."""

import contextlib
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Self

import numpy as np

from hedgerow.export.inputs import BLANKS, BOOLEANS, declared_numbers
from hedgerow.export.onnx_graph.dates import DAY, calendar_day, read_dates
from hedgerow.export.onnx_graph.graph import NUMBER, TEXT, Graph, Value
from hedgerow.export.onnx_graph.text import among, position_among
from hedgerow.limits import LARGEST_NUMBER
from hedgerow.model.features import Feature
from hedgerow.schemas.contract import ColumnContract
from hedgerow.tables.rules import in_words
from hedgerow.tables.typing.cells import NOT_A_VALUE
from hedgerow.tables.typing.columns import cleaned

_MEANINGS = {
    "number": "A number; NaN if missing.",
    "time": "A time of day, as seconds since midnight; NaN if missing.",
    "category": 'A category; "" if missing.',
    "text": 'Text; "" if missing.',
    "boolean": 'yes or no, true or false, 1 or 0; "" if missing.',
    "date": 'A date in UTC, as 2024-03-25 or 2024-03-25T09:30:00; "" if missing.',
}


@dataclass(frozen=True)
class TableColumn:
    name: str
    contract: ColumnContract
    cells: Value
    """Doubles for a number, and otherwise text."""
    markers: Sequence[str]
    """The spec's own spellings of a missing value."""
    is_typed: bool = False
    """Whether even a date or a boolean is held as doubles, as when the graph has computed it."""

    @classmethod
    def of_input(
        cls, graph: Graph, called: str, name: str, column: ColumnContract, markers: Sequence[str]
    ) -> Self:
        meaning = "A duration in seconds; NaN if missing." if column.duration else _MEANINGS[column.type]
        is_typed = column.type in ("number", "time")
        return cls(
            name, column, graph.input(called, NUMBER if is_typed else TEXT, meaning), markers, is_typed
        )

    @cached_property
    def is_missing(self) -> Value:
        markers = cleaned([*self.markers, *self.contract.missing])
        if self.is_typed:
            return reduce(operator.or_, self._equals(self.cells, _numbers(markers)), self.cells.op("IsNaN"))
        if self.contract.type not in ("category", "text"):
            return among(self.cells, [*sorted(NOT_A_VALUE), *markers])
        blank = among(self.cells, BLANKS, any_case=False)
        return blank | among(self.cells, markers) if markers else blank

    @cached_property
    def typed(self) -> Value:
        """A number, a date's microseconds, or a boolean as 0 or 1. NaN where it is missing or unreadable."""
        value = read_dates(self.cells) if self.contract.type == "date" and not self.is_typed else self.cells
        if self.contract.type == "boolean":
            spelled = (among(self.cells, words) for words in BOOLEANS)
            false, true = self._equals(self.cells, [0, 1]) if self.is_typed else spelled
            value = true.choose(1, false.choose(0, np.nan))
        return self.is_missing.choose(np.nan, value)

    def feature(self, feature: Feature) -> Value:
        """As the feature's own `encode` gives it."""
        match feature.kind:
            case "category":
                return self.is_missing.choose(np.nan, position_among(self.cells, feature.categories or ()))
            case "number" | "boolean":
                return self.typed
            case "clock":
                return self.typed.op("Div", 3_600.0)
            case "days":
                return self.typed.op("Div", DAY)
            case "month":
                return calendar_day(self.typed // DAY)[1]
            case "weekday":
                return (self.typed // DAY + 3) % 7  # 1970 began on a Thursday.
            case "hour":
                return self.typed // (DAY / 24) % 24
        raise TypeError(f"A {feature.kind} feature has no form in ONNX.")

    def problems(self) -> Iterator[tuple[str, Value]]:
        """What can be wrong with a cell, in words, and whether each is."""
        column = self.contract.model_copy(update={"format": None})
        for rule, is_broken in self._rules():
            yield f"{self.name} {in_words(rule, column)}", is_broken

    def _rules(self) -> Iterator[tuple[str, Value]]:
        column = self.contract
        if not column.nullable:
            yield "nullable", self.is_missing
        if column.type in ("category", "text"):
            if column.values is not None:
                yield "values", ~(self.is_missing | among(self.cells, cleaned(column.values)))
            return
        if column.type == "number":
            yield "finite", self.typed.op("Abs") > LARGEST_NUMBER
        elif column.type == "time":
            yield "type", (self.typed < 0) | (self.typed > DAY / 1e6)
        else:
            yield "type", self.typed.op("IsNaN") & ~self.is_missing
        if column.percent:
            yield "percent", self.typed.op("Abs") > 1
        if column.min is not None:
            yield "min", self.typed < declared_numbers([column.min], column)[0]
        if column.max is not None:
            yield "max", self.typed > declared_numbers([column.max], column)[0]
        if column.values is not None:
            allowed = self._equals(self.typed, declared_numbers(column.values, column))
            yield "values", ~reduce(operator.or_, allowed, self.is_missing)

    @staticmethod
    def _equals(value: Value, numbers: Sequence[float]) -> Iterator[Value]:
        return (value.op("Equal", number) for number in numbers)


def _numbers(markers: Sequence[str]) -> list[float]:
    """
    >>> _numbers(["?", "-999"])
    [-999.0]
    """
    numbers = []
    for marker in markers:
        with contextlib.suppress(ValueError):
            numbers.append(float(marker))
    return numbers

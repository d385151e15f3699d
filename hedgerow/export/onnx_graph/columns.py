"""From a table's columns, given or derived, to the learners' features and each row's broken rules."""

import contextlib
import operator
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Self

import numpy as np

from hedgerow.export.onnx_graph.cells import DAY, among, calendar_day, position_among, read_dates
from hedgerow.export.onnx_graph.expressions import NotInGraphError, computed
from hedgerow.export.onnx_graph.graph import NUMBER, TEXT, Graph, Value
from hedgerow.features.derived import OUTSIDE, translated
from hedgerow.limits import LARGEST_NUMBER
from hedgerow.model.features import Drifting, Elapsed, Feature
from hedgerow.schemas.contract import ColumnContract, Contract, Expression
from hedgerow.sql.dialects import DuckDB
from hedgerow.sql.expressions import Kind
from hedgerow.sql.parts import Parts
from hedgerow.tables.rules import declared_numbers, describe_rule
from hedgerow.tables.typing.categories import BOOLEANS
from hedgerow.tables.typing.cells import BLANKS, NOT_A_VALUE
from hedgerow.tables.typing.columns import cleaned
from hedgerow.text import quoted_list

_MEANINGS = {
    "number": "A number; NaN if missing.",
    "time": "A time of day, as seconds since midnight; NaN if missing.",
    "category": 'A category; "" if missing.',
    "text": 'Text; "" if missing.',
    "boolean": 'yes or no, true or false, 1 or 0; "" if missing.',
    "date": 'A date, as 2024-03-25 or 2024-03-25T09:30:00, with or without a zone; "" if missing.',
}
_TEXTS = ("category", "text")
_FITTING = {
    "number": ("number", "boolean"),
    "boolean": ("number", "boolean"),
    "date": ("date",),
    "text": _TEXTS,
}
"""The types of column that each kind of expression can fill without being spelled out and read again."""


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
            spelled = (among(self.cells, spellings) for spellings in BOOLEANS)
            false, true = self._equals(self.cells, [0, 1]) if self.is_typed else spelled
            value = true.choose(1, false.choose(0, np.nan))
        return self.is_missing.choose(np.nan, value)

    def feature(self, feature: Feature) -> Value:
        """As the feature's own `encode` gives it."""
        if isinstance(feature, Elapsed):
            time = self.typed.op("Div", DAY) if feature.is_date else self.typed
            time = time.op("IsNaN").choose(feature.last, time).op("Max", feature.first)
            ahead = (time - feature.last).op("Max", 0)
            return time.op("Min", feature.last) + ahead.op(
                "Div", ahead.op("Div", feature.last - feature.first) + 1
            )
        match feature.kind:
            case "date":
                _, month, day = calendar_day(self.typed // DAY)
                return month * 100 + day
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
            yield f"{self.name} {describe_rule(rule, column)}", is_broken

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


class Table:
    def __init__(self, contract: Contract, names: Collection[str], outputs: Collection[str]) -> None:
        self.graph, self._contract = Graph([*contract.columns, *outputs]), contract
        self.columns: dict[str, TableColumn] = {}
        self._outputs, self._renamed = outputs, dict[str, str]()
        self._given: list[str] = []
        """The derived and related columns that are inputs."""
        for name in names:
            self._column(name)
        self._is_within = contract.where and self._derived(contract.where, "data.where", "boolean", "boolean")

    def problems(self) -> Iterator[tuple[str, Value]]:
        for column in self.columns.values():
            yield from column.problems()
        if self._is_within:
            yield OUTSIDE, ~(self._is_within > 0)

    def feature(self, feature: Feature) -> Value:
        own = self.columns[feature.source]
        if not isinstance(feature, Drifting):
            return own.feature(feature)
        return (own.typed - feature.centre) * (
            (self.feature(feature.clock) - feature.middle) * feature.per_unit
        )

    def notes(self) -> Iterator[str]:
        for name, called in self._renamed.items():
            yield f'The column "{name}" is the input "{called}", since an output has its name.'
        if derived := [name for name in self._given if name in self._contract.derived]:
            yield (
                f"Outside the graph: data.derive for {quoted_list(derived, most=50)}, for which ONNX lacks "
                "an operator. Compute each, and give it as an input."
            )
        if related := [name for name in self._given if name not in derived]:
            yield (
                f"Outside the graph: the related tables. Their features are inputs ({quoted_list(related)}), "
                "which you must compute. The sql and mlflow exports compute them for you."
            )
        if self._contract.where and not self._is_within:
            yield "Outside the graph: data.where. Leave out the rows that it excludes."

    def _column(self, name: str) -> TableColumn:
        if name in self.columns:
            return self.columns[name]
        contract, column = self._contract, self._contract.columns[name]
        expression = contract.derived.get(name)
        if cells := expression and self._derived(expression, f"data.derive.{name}", column.type):
            self.columns[name] = TableColumn(name, column, cells, (), is_typed=column.type not in _TEXTS)
            return self.columns[name]
        called = name
        while called in self._outputs or (called != name and called in contract.columns):
            called = self._renamed[name] = f"input_{called}"
        self._given += [name] if name in contract.made else []
        self.columns[name] = TableColumn.of_input(self.graph, called, name, column, contract.missing_in(name))
        return self.columns[name]

    def _derived(
        self, expression: Expression, key: str, fills: str, wanted: Kind | None = None
    ) -> Value | None:
        """None, and no change to the graph, if ONNX cannot compute it."""
        types = {name: self._contract.columns[name].type for name in expression.reads}
        named = {name: (f"c{at}", kind) for at, (name, kind) in enumerate(types.items())}
        parts = Parts()
        sql, gives = translated(expression, key, named, DuckDB(), parts, wanted)

        def built(values: list[Value], zeros: Value) -> Value:
            pairs = list(zip(named.values(), values, strict=True))
            texts = {alias: value for (alias, kind), value in pairs if kind in _TEXTS}
            numbers = {alias: value for (alias, kind), value in pairs if kind not in _TEXTS}
            return computed(sql, parts, gives == "text", numbers, texts, zeros)

        if fills not in _FITTING[gives] or not named:
            return None
        try:
            trial = Graph(()).input("any", NUMBER, "")
            built([trial] * len(named), trial)
        except (NotInGraphError, RecursionError):
            return None
        read = [self._column(name) for name in named]
        values = [
            one.is_missing.choose("", one.cells) if one.contract.type in _TEXTS else one.typed for one in read
        ]
        return built(values, read[0].is_missing.as_number() * 0)

"""A graph under construction, whose values take Python's arithmetic."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

NUMBER, TEXT, FLAG = onnx.TensorProto.DOUBLE, onnx.TensorProto.STRING, onnx.TensorProto.BOOL
ML = "ai.onnx.ml"
_OPSETS = {"": 20, ML: 5}
"""The first with regular expressions, and with trees that add their leaves as doubles."""


@dataclass(frozen=True)
class Value:
    graph: "Graph"
    name: str

    def op(self, kind: str, /, *others: object, **attributes: Any) -> "Value":
        return self.graph.op(kind, self, *others, **attributes)

    def __add__(self, other: object) -> "Value":
        return self.op("Add", other)

    def __sub__(self, other: object) -> "Value":
        return self.op("Sub", other)

    def __mul__(self, other: object) -> "Value":
        return self.op("Mul", other)

    def __floordiv__(self, other: object) -> "Value":
        return self.op("Div", other).op("Floor")

    def __mod__(self, other: object) -> "Value":
        return self - self // other * other

    def __gt__(self, other: object) -> "Value":
        return self.op("Greater", other)

    def __ge__(self, other: object) -> "Value":
        return self.op("GreaterOrEqual", other)

    def __lt__(self, other: object) -> "Value":
        return self.op("Less", other)

    def __or__(self, other: "Value") -> "Value":
        return self.op("Or", other)

    def __and__(self, other: "Value") -> "Value":
        return self.op("And", other)

    def __invert__(self) -> "Value":
        return self.op("Not")

    def choose(self, where_true: object, otherwise: object) -> "Value":
        return self.op("Where", where_true, otherwise)

    def as_number(self) -> "Value":
        return self.op("Cast", to=NUMBER)

    def as_column(self) -> "Value":
        return self.op("Unsqueeze", np.array([1]))

    def column(self, position: int) -> "Value":
        return self.op("Gather", np.array(position), axis=1)

    def look_up(self, table: object) -> "Value":
        """The table's entries, or rows, at these positions."""
        return self.graph.op("Gather", table, self.op("Cast", to=onnx.TensorProto.INT64))


class Graph:
    def __init__(self, taken: Collection[str]) -> None:
        """`taken` are the inputs' and outputs' names, which no inner value may have."""
        self._prefix = "_"
        while any(name.startswith(self._prefix) for name in taken):
            self._prefix += "_"
        self._inputs: list[onnx.ValueInfoProto] = []
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._scalars: dict[str, str] = {}

    def input(self, name: str, kind: int, meaning: str) -> Value:
        self._inputs.append(helper.make_tensor_value_info(name, kind, ["rows"], meaning))
        return Value(self, name)

    def op(self, kind: str, /, *inputs: object, **attributes: Any) -> Value:
        """An input that is no Value is a constant. Python's numbers become doubles."""
        name = f"{self._prefix}{len(self._nodes)}"
        outputs = [name, f"{name}_counts"] if kind == "StringSplit" else [name]
        self._nodes.append(helper.make_node(kind, list(map(self._name, inputs)), outputs, **attributes))
        return Value(self, name)

    def side_by_side(self, columns: Collection[Value]) -> Value:
        return self.op("Concat", *(one.as_column() for one in columns), axis=1)

    def finish(self, outputs: Mapping[str, tuple[Value, int]], description: str) -> onnx.ModelProto:
        named = [helper.make_node("Identity", [value.name], [name]) for name, (value, _) in outputs.items()]
        typed = [helper.make_tensor_value_info(name, kind, ["rows"]) for name, (_, kind) in outputs.items()]
        graph = helper.make_graph([*self._nodes, *named], "hedgerow", self._inputs, typed, self._constants)
        opsets = [helper.make_opsetid(*one) for one in _OPSETS.items()]
        return helper.make_model_gen_version(
            graph, opset_imports=opsets, producer_name="hedgerow", doc_string=description
        )

    def _name(self, given: object) -> str:
        if isinstance(given, Value):
            return given.name
        name = f"{self._prefix}c{len(self._constants)}"
        array = np.array(float(given) if type(given) is int else given)
        if array.ndim == 0 and (known := self._scalars.setdefault(repr(array.item()), name)) != name:
            return known
        self._constants.append(numpy_helper.from_array(array, name))
        return name

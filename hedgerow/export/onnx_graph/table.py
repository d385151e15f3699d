"""The columns that a model reads: each is an input of the graph, or is derived in it."""

from collections.abc import Collection, Iterator

from hedgerow.export.onnx_graph.columns import TableColumn
from hedgerow.export.onnx_graph.expressions import NotInGraphError, computed
from hedgerow.export.onnx_graph.graph import NUMBER, Graph, Value
from hedgerow.features.derived import OUTSIDE, translated
from hedgerow.schemas.contract import Contract, Expression
from hedgerow.sql.dialects import DuckDB
from hedgerow.sql.expressions import Kind
from hedgerow.text import quoted_list

_TEXTS = ("category", "text")
_FITTING = {
    "number": ("number", "boolean"),
    "boolean": ("number", "boolean"),
    "date": ("date",),
    "text": _TEXTS,
}
"""The types of column that each kind of expression can fill without being spelled out and read again."""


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
        self.columns[name] = TableColumn.of_input(self.graph, called, name, column, contract.missing)
        return self.columns[name]

    def _derived(
        self, expression: Expression, key: str, fills: str, wanted: Kind | None = None
    ) -> Value | None:
        """None, and no change to the graph, if ONNX cannot compute it."""
        types = {name: self._contract.columns[name].type for name in expression.reads}
        named = {name: (f"c{at}", kind) for at, (name, kind) in enumerate(types.items())}
        sql, gives = translated(expression, key, named, DuckDB(), wanted)

        def built(values: list[Value], zeros: Value) -> Value:
            pairs = list(zip(named.values(), values, strict=True))
            texts = {alias: value for (alias, kind), value in pairs if kind in _TEXTS}
            numbers = {alias: value for (alias, kind), value in pairs if kind not in _TEXTS}
            return computed(sql, gives == "text", numbers, texts, zeros)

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

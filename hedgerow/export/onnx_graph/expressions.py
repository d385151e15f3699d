"""`data.derive` and `data.where` in ONNX.

It follows the SQL that DuckDB is given, so an expression has its meaning in one place. NULL is NaN among
numbers and "" among text, true and false are 1 and 0, and a day is its number since 1970.
"""

import math
from collections.abc import Mapping
from functools import cache, reduce

import numpy as np
import sqlglot
from sqlglot import exp

from hedgerow.export.onnx_graph.cells import calendar_day, in_any_case, matches, month_start
from hedgerow.export.onnx_graph.graph import Value
from hedgerow.sql.parts import Parts
from hedgerow.tables.typing.columns import cleaned

_OF_ONE: dict[type[exp.Expr], str] = {
    exp.Abs: "Abs",
    exp.Floor: "Floor",
    exp.Sqrt: "Sqrt",
    exp.Ln: "Log",
    exp.Exp: "Exp",
    exp.Sin: "Sin",
}
_OF_TWO: dict[type[exp.Expr], str] = {
    exp.Add: "Add",
    exp.Sub: "Sub",
    exp.Mul: "Mul",
    exp.Div: "Div",
    exp.Pow: "Pow",
}
_COMPARISONS: dict[type[exp.Expr], str] = {
    exp.EQ: "Equal", exp.LT: "Less", exp.LTE: "LessOrEqual", exp.GT: "Greater", exp.GTE: "GreaterOrEqual",
}  # fmt: skip


class NotInGraphError(Exception):
    """ONNX has no operator for it, in double precision."""


def computed(
    sql: str,
    parts: Parts,
    is_text: bool,
    numbers: Mapping[str, Value],
    texts: Mapping[str, Value],
    zeros: Value,
) -> Value:
    """`numbers` and `texts` are the columns by alias, and `zeros` has one for each row."""
    expression, node = _Expression(numbers, texts, zeros), sqlglot.parse_one(sql, read="duckdb")
    for step in parts.steps:
        for alias, part in step.items():
            expression.define(alias, sqlglot.parse_one(part, read="duckdb"))
    return expression.text(node) if is_text else expression.number(node)


class _Expression:
    def __init__(self, numbers: Mapping[str, Value], texts: Mapping[str, Value], zeros: Value) -> None:
        self._numbers, self._texts, self._zeros = dict(numbers), dict(texts), zeros
        self.number = cache(self._number)  # The SQL repeats much of itself.

    def define(self, alias: str, node: exp.Expr) -> None:
        try:
            self._numbers[alias] = self.number(node)
        except NotInGraphError:
            self._texts[alias] = self.text(node)

    def text(self, node: exp.Expr) -> Value:
        match node := node.unnest():
            case exp.Column() if node.name in self._texts:
                return self._texts[node.name]
            case exp.Null() | exp.Cast(this=exp.Null()):
                return self._zeros.look_up([""])
            case exp.Literal():
                return self._zeros.look_up([_word(node)])
            case exp.Lower() | exp.Upper():  # Whatever reads the result ignores its case.
                return self.text(node.this)
            case exp.Case():
                return self._case(node, is_text=True)
            case exp.Coalesce():
                values = map(self.text, [node.this, *node.expressions])
                return reduce(lambda first, then: first.op("Equal", "").choose(then, first), values)
        raise NotInGraphError

    def _number(self, node: exp.Expr) -> Value:
        node = node.unnest()
        if type(node) in _OF_ONE:
            return self.number(node.this).op(_OF_ONE[type(node)])
        if isinstance(node, exp.Add) and isinstance(node.expression, exp.Interval):
            return _months_later(self.number(node.this), int(node.expression.this.name))
        if type(node) in _OF_TWO:
            first, second = self.number(node.this), self.number(node.expression)
            return _unless_null(first.op(_OF_TWO[type(node)], second), first, second)
        match node:
            case exp.Column() if node.name in self._numbers:
                return self._numbers[node.name]
            case exp.Null():
                return self._zeros + np.nan
            case exp.Boolean():
                return self._zeros + float(node.this)
            case exp.Literal(is_string=False):
                return self._zeros.look_up([float(node.name)])  # The runtime would skip adding 1e-300.
            case exp.Pi():
                return self._zeros + math.pi
            case exp.Cast() if node.this.is_string and node.this.name == "nan":
                return self._zeros + np.nan
            case exp.Cast() if node.this.is_string and node.this.name == "1970-01-01":
                return self._zeros
            case exp.Cast() if node.to.is_type("double", "int", "boolean", "date"):
                return self.number(node.this)  # Only what is already whole is cast to an integer.
            case exp.Neg():
                return self.number(node.this) * -1
            case exp.Ceil():
                return (self.number(node.this) * -1).op("Floor") * -1
            case exp.Sign():
                value = self.number(node.this)
                return (value > 0).choose(1, (value < 0).choose(-1, value))
            case exp.Cos():
                half = (self.number(node.this) * 0.5).op(
                    "Sin"
                )  # Adding a right angle would round a large one.
                return half * half * -2 + 1
            case exp.Log():
                value, base = self.number(node.expression), self.number(node.this)
                power = value.op("Log").op("Div", base.op("Log"))
                return base.op("Pow", power.op("Round")).op("Equal", value).choose(power.op("Round"), power)
            case exp.Nullif():
                value = self.number(node.this)
                return value.op("Equal", self.number(node.expression)).choose(np.nan, value)
            case exp.Coalesce() | exp.Least() | exp.Greatest():
                value, *others = map(self.number, [node.this, *node.expressions])
                for other in others:
                    replaced = value.op("IsNaN")
                    if not isinstance(node, exp.Coalesce):
                        replaced |= other < value if isinstance(node, exp.Least) else other > value
                    value = replaced.choose(other, value)
                return value
            case exp.Case():
                return self._case(node, is_text=False)
            case exp.DayOfWeek():
                return (self.number(node.this) + 4) % 7  # 1970 began on a Thursday, and Sunday is 0.
            case exp.Extract():
                return _date_part(self.number(node.expression), node.name.lower())
        return self._truth(node)

    def _truth(self, node: exp.Expr) -> Value:
        if type(node) in _COMPARISONS:
            return self._compared(_COMPARISONS[type(node)], node.this, node.expression)
        match node:
            case exp.NEQ():
                return self._compared("Equal", node.this, node.expression) * -1 + 1
            case exp.Not():
                return self.number(node.this) * -1 + 1
            case exp.And():
                return _both(self.number(node.this), self.number(node.expression))
            case exp.Or():
                return _either(self.number(node.this), self.number(node.expression))
            case exp.Between():
                least = self._compared("GreaterOrEqual", node.this, node.args["low"])
                return _both(least, self._compared("LessOrEqual", node.this, node.args["high"]))
            case exp.In():
                return reduce(_either, (self._compared("Equal", node.this, one) for one in node.expressions))
            case exp.Is(expression=exp.Boolean()):
                return self.number(node.this).op("Equal", self.number(node.expression)).as_number()
            case exp.Is():
                try:
                    return self.number(node.this).op("IsNaN").as_number()
                except NotInGraphError:
                    return self.text(node.this).op("Equal", "").as_number()
        raise NotInGraphError

    def _compared(self, how: str, first: exp.Expr, second: exp.Expr) -> Value:
        if not isinstance(first, exp.Lower):
            values = self.number(first), self.number(second)
            return _unless_null(values[0].op(how, values[1]).as_number(), *values)
        other, literal = sorted((first.this.unnest(), second.this.unnest()), key=lambda one: one.is_string)
        if how != "Equal":
            raise NotInGraphError
        text = self.text(other)
        return text.op("Equal", "").choose(np.nan, matches(text, in_any_case(_word(literal))).as_number())

    def _case(self, node: exp.Case, is_text: bool) -> Value:
        of = self.text if is_text else self.number
        value = of(node.args.get("default") or exp.null())
        for branch in reversed(node.args["ifs"]):
            test = self._compared("Equal", node.this, branch.this) if node.this else self.number(branch.this)
            value = (test > 0).choose(of(branch.args["true"]), value)
        return value


def _word(node: exp.Expr) -> str:
    """A literal that is as a cleaned cell would be, since the graph matches text as the reader cleans it."""
    if not node.is_string or cleaned([node.name]) != [node.name]:
        raise NotInGraphError
    return node.name


def _unless_null(value: Value, first: Value, second: Value) -> Value:
    return (first.op("IsNaN") | second.op("IsNaN")).choose(np.nan, value)


def _both(first: Value, second: Value) -> Value:
    return ((first < 1) | (second < 1)).choose(0, first * second)


def _either(first: Value, second: Value) -> Value:
    return ((first > 0) | (second > 0)).choose(1, first + second)


def _date_part(days: Value, name: str) -> Value:
    year, month, day = calendar_day(days)
    if name == "doy":
        return days - month_start(year, month * 0 + 1) + 1
    return {"year": year, "month": month, "day": day}[name]


def _months_later(days: Value, count: int) -> Value:
    year, month, day = calendar_day(days)
    later, last = month_start(year, month + count) + day - 1, month_start(year, month + (count + 1)) - 1
    return (later > last).choose(last, later)

"""Writes an expression as SQL that gives the same in DuckDB, which runs it here, and in an export's database.

Only what is translated here can run, so a function that is unknown is refused whatever it would do.
"""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from typing import NamedTuple, NoReturn

from sqlglot import exp

from hedgerow.errors import InputError
from hedgerow.limits import LARGEST_NUMBER
from hedgerow.schemas.data_spec import ColumnType
from hedgerow.schemas.fields import Months, Span
from hedgerow.sql import calendar, letters
from hedgerow.sql.arithmetic import Arithmetic, Number, bounded
from hedgerow.sql.calendar import MICROSECONDS, MONTHS
from hedgerow.sql.dialects import Dialect, first_filled, joined
from hedgerow.sql.expressions import (
    COMPARISONS,
    DATE_PARTS,
    FUNCTIONS,
    OFFERED,
    Kind,
    column_name,
    function_name,
    parse,
    shown,
)
from hedgerow.sql.parts import Parts
from hedgerow.text import FALSE_SPELLINGS, TRUE_SPELLINGS, did_you_mean

_NOUNS = {"number": "a number", "text": "text", "boolean": "true or false", "date": "a date"}
_NULLS = {"number": "DOUBLE PRECISION", "date": "DOUBLE PRECISION", "text": "TEXT", "boolean": "BOOLEAN"}
_KINDS: dict[ColumnType, Kind] = {
    "number": "number", "time": "number", "category": "text", "text": "text", "boolean": "boolean",
    "date": "date",
}  # fmt: skip
"""A time of day is its seconds since midnight."""
_YEARS_1_TO_9999 = (-62_135_596_800e6, 253_402_300_799e6)


class Term(NamedTuple):
    sql: str
    """A number is a float, and a date is its microseconds since 1970."""
    kind: Kind | None
    """None for a bare NULL."""
    node: exp.Expr


def translate(
    text: str,
    key: str,
    column: Callable[[str], tuple[str, ColumnType]],
    sql: Dialect,
    parts: Parts,
    wanted: Kind | None = None,
) -> tuple[str, Kind]:
    """`column` gives a name's SQL and type. A boolean is 0 or 1, there and in the result.

    The SQL reads the columns that it adds to `parts`, which must be computed first.
    """
    translator = _Translator(key, column, sql, parts)
    try:
        term = translator.term(parse(text, key))
    except RecursionError:
        raise InputError(f"{key} is nested too deeply. Derive it in several steps.") from None
    kind = wanted or term.kind or "number"
    value = translator.coerced(term, kind)
    if kind == "boolean":
        value = f"CAST({value} AS INTEGER)"
    elif kind != "text":
        least, most = map(
            sql.number, _YEARS_1_TO_9999 if kind == "date" else (-LARGEST_NUMBER, LARGEST_NUMBER)
        )
        value = f"CASE WHEN {value} BETWEEN {least} AND {most} THEN CAST({value} AS DOUBLE PRECISION) END"
    return value, kind


@dataclass(frozen=True)
class _Translator:
    key: str
    column: Callable[[str], tuple[str, ColumnType]]
    sql: Dialect
    parts: Parts

    def term(self, node: exp.Expr) -> Term:
        while isinstance(node, exp.Paren):
            node = node.this
        value, kind = self._translated(node)
        value = f"(NOT ({value}))" if node.args.get("negate") else f"({value})"
        # Templates for dates are deep, and repeat their argument many times.
        return Term(self.parts.named(value) if kind == "date" else self.parts.kept_small(value), kind, node)

    def coerced(self, term: Term, kind: Kind) -> str:
        """Where that has one meaning: a literal as its column's values are read, and yes as 1."""
        value, node = term.sql, term.node
        if term.kind in (kind, None):
            return value if term.kind else f"CAST(NULL AS {_NULLS[kind]})"
        if (term.kind, kind) == ("boolean", "number"):
            return f"CAST(CAST({value} AS INTEGER) AS DOUBLE PRECISION)"
        if (term.kind, kind) == ("number", "boolean"):
            return f"({value} <> 0)"
        if (term.kind, kind) == ("number", "text"):
            return self.parts.named(f"({self.sql.number_as_text(self.parts.named(value))})")
        if kind == "date" and isinstance(node, exp.Column) and self._column(node)[1] == "time":
            return f"({value} * {self.sql.number(MICROSECONDS['second'])})"
        if node.is_string and kind == "boolean" and node.name.lower() in (*TRUE_SPELLINGS, *FALSE_SPELLINGS):
            return "TRUE" if node.name.lower() in TRUE_SPELLINGS else "FALSE"
        if node.is_string and kind != "boolean":
            return self._literal(node, kind)
        advice = (
            "Use CAST, or set its type in data.columns." if isinstance(node, exp.Column) else "Correct it."
        )
        self._refuse(node, f"is {_NOUNS[term.kind or kind]}, where {_NOUNS[kind]} is needed. {advice}")

    def _translated(self, node: exp.Expr) -> tuple[str, Kind | None]:
        match node:
            case exp.Null():
                return "NULL", None
            case exp.Boolean():
                return str(node.this).upper(), "boolean"
            case exp.Literal():
                return (
                    (self.sql.text(node.name), "text")
                    if node.is_string
                    else (self._literal(node, "number"), "number")
                )
            case exp.Column():
                value, kind = self._column(node)
                return f"{value} = 1" if kind == "boolean" else value, _KINDS[kind]
            case exp.Add() | exp.Sub():
                return self._sum(node)
            case exp.Lower() | exp.Upper():
                return self._recased(self._of(node.this, "text"), node.sql_name()), "text"
            case exp.Trim() if not node.expression and not node.args.get("position"):
                return self.sql.stripped(self._of(node.this, "text")), "text"
            case exp.Case() | exp.If():
                return self._case(node)
            case exp.Coalesce() | exp.Least() | exp.Greatest() | exp.Nullif():
                return self._choice(node)
            case exp.Concat():
                return joined(
                    [f"COALESCE({self._of(one, 'text')}, '')" for one in node.expressions], "||"
                ), "text"
            case exp.DPipe():
                return f"{self._of(node.this, 'text')} || {self._of(node.expression, 'text')}", "text"
            case exp.Cast():
                return self._cast(node)
        if number := self._calculated(node):
            return number.sql, "number"
        if test := self._test(node):
            return test, "boolean"
        return self._of_dates(node) or self._call(node)

    def _column(self, node: exp.Column) -> tuple[str, ColumnType]:
        return self.column(column_name(node))

    @property
    def _math(self) -> Arithmetic:
        return Arithmetic(self.sql, self.parts)

    def _number(self, node: exp.Expr) -> Number:
        return bounded(self._of(node, "number"), node)

    def _calculated(self, node: exp.Expr) -> Number | None:
        maths = self._math
        of_two: dict[type[exp.Expr], Callable[[Number, Number], Number]] = {
            exp.Mul: maths.times, exp.Div: maths.over, exp.IntDiv: maths.quotient, exp.Mod: maths.remainder,
            exp.Pow: maths.power,
        }  # fmt: skip
        match node:
            case _ if type(node) in of_two:
                return of_two[type(node)](self._number(node.this), self._number(node.expression))
            case exp.Round() if not node.args.get("truncate"):
                return self._rounded(self._number(node.this), node.args.get("decimals"))
            case exp.Radians():
                return maths.over(
                    maths.times(self._number(node.this), maths.constant(math.pi)), maths.constant(180)
                )
            case exp.Log() if not node.expression:
                return maths.logarithm(self._number(node.this), 10)
            case exp.Log() if (
                node.this.is_number and node.this.name in ("2", "10") and not node.this.find(exp.Neg)
            ):
                return maths.logarithm(self._number(node.expression), int(node.this.name))
            case exp.Log():
                return maths.over(
                    *(self._number(exp.Ln(this=one.copy())) for one in (node.expression, node.this))
                )
        return None

    def _rounded(self, value: Number, decimals: exp.Expr | None) -> Number:
        if decimals is None or (isinstance(decimals, exp.Literal) and decimals.name in map(str, range(16))):
            return self._math.rounded(value, int(decimals.name) if decimals else 0)
        return self._math.rounded(value, self._number(decimals))

    def _recased(self, text: str, case: str) -> str:
        if self.sql.knows_unicode:
            return self.sql.recased(text, case)
        return self.parts.named(f"({self.sql.recased(self.parts.named(text), case)})")

    def _lowered(self, text: str, node: exp.Expr) -> str:
        if node.is_string and not self.sql.knows_unicode:
            return self.sql.text(letters.lowered(node.name))
        return self._recased(text, "LOWER")

    def _test(self, node: exp.Expr) -> str | None:
        if type(node) in COMPARISONS:
            return COMPARISONS[type(node)].format(*self._comparable([node.this, node.expression]))
        if isinstance(node, exp.Between) and not node.args.get("symmetric"):
            return "{} BETWEEN {} AND {}".format(
                *self._comparable([node.this, node.args["low"], node.args["high"]])
            )
        if isinstance(node, exp.In) and node.expressions:
            value, *options = self._comparable([node.this, *node.expressions])
            return f"{value} IN ({', '.join(options)})"
        if isinstance(node, exp.Is) and isinstance(node.expression, exp.Null):
            return f"{self.term(node.this).sql} IS NULL"
        if isinstance(node, exp.Is) and isinstance(node.expression, exp.Boolean):
            return f"{self._of(node.this, 'boolean')} IS {str(node.expression.this).upper()}"
        return None

    def _call(self, node: exp.Expr) -> tuple[str, Kind]:
        function = FUNCTIONS.get(type(node))
        given = {name: value for name, value in node.args.items() if value and not isinstance(value, bool)}
        arguments = {
            name: exp.Literal.number(value) for name, value in (function.defaults if function else ())
        } | given
        if function is None or arguments.keys() != function.takes.keys():
            self._refuse(
                node,
                f"is not something that an expression can use. It has arithmetic, comparisons, {OFFERED}.",
            )
        if isinstance(node, self.sql.lacks):
            self._refuse(
                node, f"has no form in {self.sql.title}. Use another --dialect, or `hedgerow predict`."
            )
        values = []
        for name, kind in function.takes.items():
            argument = arguments[name]
            if kind == "lowered":
                values.append(self._lowered(self._of(argument, "text"), argument))
            else:
                values.append(self._count(argument) if kind == "count" else self._of(argument, kind))
        return function.template.format(*values, sql=self.sql), function.gives

    def _sum(self, node: exp.Add | exp.Sub) -> tuple[str, Kind]:
        """Dates differ by days, and days can be added to a date."""
        sign, operator = (1, "+") if isinstance(node, exp.Add) else (-1, "-")
        if isinstance(node.expression, exp.Interval):
            return calendar.shifted(
                self._of(node.this, "date"), self._span(node.expression), self.sql, sign
            ), "date"
        left, right = self.term(node.this), self.term(node.expression)
        day = self.sql.number(MICROSECONDS["day"])
        if "date" not in (left.kind, right.kind):
            first, second = (bounded(self.coerced(one, "number"), one.node) for one in (left, right))
            return self._math.plus(first, second, operator).sql.removeprefix("(").removesuffix(")"), "number"
        if sign < 0 and right.kind != "number":
            return f"({self.coerced(left, 'date')} - {self.coerced(right, 'date')}) / {day}", "number"
        date, days = (right, left) if sign > 0 and left.kind != "date" else (left, right)
        count = self.coerced(days, "number")
        return (
            f"{date.sql} {operator} FLOOR(CASE WHEN ABS({count}) < 1e280 THEN {count} END * {day} + 0.5)",
            "date",
        )

    def _of_dates(self, node: exp.Expr) -> tuple[str, Kind] | None:
        if type(node) in DATE_PARTS:
            return calendar.part(self._of(node.this, "date"), DATE_PARTS[type(node)], self.sql), "number"
        named = [node.this, node.expression] if isinstance(node, exp.Extract) else node.expressions
        if function_name(node) in ("extract", "date_part", "datepart") and len(named) == 2:
            name = self._unit(named[0], calendar.PARTS)
            return calendar.part(self._of(named[1], "date"), name, self.sql), "number"
        if (
            not isinstance(node, exp.DateDiff | exp.TimestampTrunc | exp.DateTrunc | exp.Date)
            or not node.this
        ):
            return None
        unit = self._unit(node.args.get("unit") or exp.var("day"), [*MICROSECONDS, *MONTHS])
        moment = self._of(node.this, "date")
        if not isinstance(node, exp.DateDiff):
            return calendar.truncated(moment, unit, self.sql), "date"
        counted = "day" if unit == "week" else unit
        end, start = (
            calendar.whole(one, counted, self.sql) for one in (moment, self._of(node.expression, "date"))
        )
        count = Number(f"({self.parts.kept_small(end)} - {self.parts.kept_small(start)})", LARGEST_NUMBER, 1)
        return (self._math.quotient(count, self._math.constant(7)) if unit == "week" else count).sql, "number"

    def _case(self, node: exp.Case | exp.If) -> tuple[str, Kind | None]:
        is_case = isinstance(node, exp.Case)
        branches = node.args["ifs"] if is_case else [node]
        tests = [
            " = ".join(self._comparable([node.this, branch.this]))
            if is_case and node.this
            else self._of(branch.this, "boolean")
            for branch in branches
        ]
        otherwise = node.args.get("default" if is_case else "false") or exp.null()
        (*values, last), kind = self._alike([*(branch.args["true"] for branch in branches), otherwise])
        whens = (f"WHEN {test} THEN {value}" for test, value in zip(tests, values, strict=True))
        return f"CASE {' '.join(whens)} ELSE {last} END", kind

    def _choice(self, node: exp.Expr) -> tuple[str, Kind | None]:
        if isinstance(node, exp.Nullif):
            first, is_equal = self.term(node.this), " = ".join(self._comparable([node.this, node.expression]))
            return f"CASE WHEN {is_equal} THEN NULL ELSE {first.sql} END", first.kind
        values, kind = self._alike([node.this, *node.expressions])
        if isinstance(node, exp.Coalesce) or len(values) == 1:
            return first_filled(values), kind
        values = [
            value + self.sql.by_code_point * (kind == "text") for value in map(self.parts.named, values)
        ]
        function = self.sql.least if isinstance(node, exp.Least) else self.sql.greatest
        return self.sql.extreme(function, values), kind

    def _cast(self, node: exp.Cast) -> tuple[str, Kind]:
        """Text that cannot be read is missing."""
        term, types = self.term(node.this), exp.DataType
        is_text = term.kind == "text" and not term.node.is_string
        if node.to.is_type(*types.NUMERIC_TYPES):
            value = self._read(self.sql.to_number, term) if is_text else self.coerced(term, "number")
            if node.to.is_type(*types.INTEGER_TYPES) or len(node.to.expressions) == 2:
                decimals = node.to.expressions[1].this if len(node.to.expressions) == 2 else None
                value = self._rounded(Number(value), decimals).sql
            return value, "number"
        if node.to.is_type("date", "datetime", "timestamp", "timestampntz", "timestamptz"):
            value = self._read(self.sql.to_microseconds, term) if is_text else self.coerced(term, "date")
            return calendar.truncated(value, "day", self.sql) if node.to.is_type("date") else value, "date"
        if node.to.is_type("boolean", *types.TEXT_TYPES):
            kind: Kind = "boolean" if node.to.is_type("boolean") else "text"
            return self.coerced(term, kind), kind
        self._refuse(node, "asks for a type that no column has. Use DOUBLE, INTEGER, TEXT, BOOLEAN or DATE.")

    def _read(self, template: str, text: Term) -> str:
        return self.parts.named(f"({template.format(self.parts.named(text.sql))})")

    def _of(self, node: exp.Expr, kind: Kind) -> str:
        return self.coerced(self.term(node), kind)

    def _alike(self, nodes: Sequence[exp.Expr]) -> tuple[list[str], Kind | None]:
        """In one type. A literal takes that of the columns beside it."""
        terms = [self.term(node) for node in nodes]
        kinds = {term.kind for term in terms if not isinstance(term.node, exp.Literal)} - {None}
        kinds = kinds or {term.kind for term in terms}
        if kinds == {"boolean"} and any(term.node.is_number for term in terms):
            kinds = {"number"}
        order: tuple[Kind, ...] = ("date", "number", "text", "boolean")
        kind = next((kind for kind in order if kind in kinds), None)
        return [self.coerced(term, kind) if kind else term.sql for term in terms], kind

    def _comparable(self, nodes: Sequence[exp.Expr]) -> list[str]:
        values, kind = self._alike(nodes)
        is_ordered = isinstance(nodes[0].parent, exp.LT | exp.LTE | exp.GT | exp.GTE | exp.Between)
        if kind == "text" and is_ordered and any(node.is_number for node in nodes):
            self._of(next(node for node in nodes if not node.is_number), "number")  # As text, 10 is below 9.
        order = self.sql.by_code_point if is_ordered else ""
        if kind != "text":
            return values
        return [self._lowered(value, node) + order for value, node in zip(values, nodes, strict=True)]

    def _count(self, node: exp.Expr) -> str:
        if isinstance(node, exp.Neg):
            self._refuse(node, "is no place or length in a text. To count from its end, use right.")
        value = self._of(node, "number")
        return f"CAST(CASE WHEN {value} BETWEEN 0 AND 1e9 THEN FLOOR({value}) END AS INTEGER)"

    def _literal(self, node: exp.Expr, kind: Kind) -> str:
        try:
            if kind == "number" and ":" in node.name:
                clock = time.fromisoformat(node.name)
                return self.sql.number(clock.hour * 3_600 + clock.minute * 60 + clock.second)
            if kind == "number":
                return self.sql.number(float(node.name))
            moment = datetime.fromisoformat(node.name)
        except ValueError:
            self._refuse(
                node,
                f"is not {_NOUNS[kind]}. Write it as in {12.5 if kind == 'number' else repr('2024-06-01')}.",
            )
        since = moment.replace(tzinfo=moment.tzinfo or UTC) - datetime(1970, 1, 1, tzinfo=UTC)
        return self.sql.number(since / timedelta(microseconds=1))

    def _span(self, node: exp.Interval) -> Span:
        count = node.this.name if isinstance(node.this, exp.Literal) else ""
        if not (count.removeprefix("-").isdecimal() and len(count) <= 6 and node.args.get("unit")):
            self._refuse(node, "needs a whole number and a unit, as in INTERVAL 3 MONTH.")
        unit = self._unit(node.args["unit"], [*MICROSECONDS, *MONTHS])
        if unit in MONTHS:
            return Months(int(count) * MONTHS[unit])
        return timedelta(microseconds=int(count) * MICROSECONDS[unit])

    def _unit(self, node: exp.Expr, units: Collection[str]) -> str:
        unit = node.name.lower().removesuffix("s")
        if unit not in units:
            self._refuse(node, f"is no part of a date. {did_you_mean(unit, units)}")
        return unit

    def _refuse(self, node: exp.Expr, why: str) -> NoReturn:
        raise InputError(f"{self.key}: {shown(node)} {why}")

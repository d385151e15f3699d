"""The operators and functions of expressions that a template covers.

Each is written so that the three databases agree, and so that what has no answer is NULL and no error.
Text is compared whatever its case, as categories are everywhere else.
"""

from typing import Literal, NamedTuple

from sqlglot import exp

Kind = Literal["number", "text", "boolean", "date"]


class Function(NamedTuple):
    takes: dict[str, Kind | Literal["count"]]
    """By sqlglot's name for the argument. A count is a whole number of characters."""
    gives: Kind
    template: str
    defaults: tuple[tuple[str, float], ...] = ()
    """For the arguments that may be left out."""


def _of_numbers(template: str, *more: str, **defaults: float) -> Function:
    names = ("this", *more, *defaults)
    return Function(dict.fromkeys(names, "number"), "number", template, tuple(defaults.items()))


def _of_texts(gives: Kind, template: str, *more: str) -> Function:
    return Function(dict.fromkeys(("this", *more), "text"), gives, template)


_LN = "LN(CASE WHEN {0} > 0 THEN {0} END)"
_QUOTIENT = "SIGN({0} / NULLIF({1}, 0)) * FLOOR(ABS({0} / NULLIF({1}, 0)))"
_POWER = (
    "CASE WHEN {0} = 0 THEN CASE WHEN {1} >= 0 THEN POWER({0}, {1}) END "
    "WHEN {0} < 0 AND {1} <> FLOOR({1}) THEN NULL WHEN {1} * LN(NULLIF(ABS({0}), 0)) < -300 THEN 0 "
    "WHEN {1} * LN(NULLIF(ABS({0}), 0)) <= 300 THEN POWER({0}, {1}) END"
)
_RIGHT = "SUBSTR({0}, CASE WHEN LENGTH({0}) <= {1} THEN 1 ELSE LENGTH({0}) - {1} + 1 END)"
_ENDING = _RIGHT.replace("{1}", "LENGTH({1})")
_PLACE = "{find}(LOWER({0}), LOWER({1}))"
_TRUTHS: dict[str, Kind | Literal["count"]] = {"this": "boolean", "expression": "boolean"}

FUNCTIONS: dict[type[exp.Expr], Function] = {
    exp.Neg: _of_numbers("0 - {0}"),
    exp.Mul: _of_numbers("{0} * {1}", "expression"),
    exp.Div: _of_numbers("{0} / NULLIF({1}, 0)", "expression"),
    exp.IntDiv: _of_numbers(_QUOTIENT, "expression"),
    exp.Mod: _of_numbers("{0} - {1} * " + _QUOTIENT, "expression"),
    exp.Pow: _of_numbers(_POWER, "expression"),
    exp.Abs: _of_numbers("ABS({0})"),
    exp.Sign: _of_numbers("CAST(SIGN({0}) AS DOUBLE PRECISION)"),
    exp.Floor: _of_numbers("FLOOR({0})"),
    exp.Ceil: _of_numbers("CEIL({0})"),
    exp.Trunc: _of_numbers("SIGN({0}) * FLOOR(ABS({0}))"),
    exp.Round: _of_numbers("SIGN({0}) * FLOOR(ABS({0}) * POWER(10, {1}) + 0.5) / POWER(10, {1})", decimals=0),
    exp.Sqrt: _of_numbers("SQRT(CASE WHEN {0} >= 0 THEN {0} END)"),
    exp.Ln: _of_numbers(_LN),
    exp.Exp: _of_numbers("CASE WHEN {0} < -300 THEN 0 WHEN {0} <= 300 THEN EXP({0}) END"),
    exp.Sin: _of_numbers("SIN({0})"),
    exp.Cos: _of_numbers("COS({0})"),
    exp.Tan: _of_numbers("TAN({0})"),
    exp.Atan: _of_numbers("ATAN({0})"),
    exp.Asin: _of_numbers("ASIN(CASE WHEN ABS({0}) <= 1 THEN {0} END)"),
    exp.Acos: _of_numbers("ACOS(CASE WHEN ABS({0}) <= 1 THEN {0} END)"),
    exp.Radians: _of_numbers("{0} * PI() / 180"),
    exp.Pi: Function({}, "number", "PI()"),
    exp.Not: Function({"this": "boolean"}, "boolean", "NOT {0}"),
    exp.And: Function(_TRUTHS, "boolean", "{0} AND {1}"),
    exp.Or: Function(_TRUTHS, "boolean", "{0} OR {1}"),
    exp.Lower: _of_texts("text", "LOWER({0})"),
    exp.Upper: _of_texts("text", "UPPER({0})"),
    exp.Trim: _of_texts("text", "TRIM({0})"),
    exp.Length: _of_texts("number", "CAST(LENGTH({0}) AS DOUBLE PRECISION)"),
    exp.Replace: _of_texts("text", "REPLACE(LOWER({0}), LOWER({1}), {2})", "expression", "replacement"),
    exp.StrPosition: _of_texts("number", f"CAST({_PLACE} AS DOUBLE PRECISION)", "substr"),
    exp.Contains: _of_texts("boolean", f"{_PLACE} > 0", "expression"),
    exp.StartsWith: _of_texts("boolean", f"{_PLACE} = 1", "expression"),
    exp.EndsWith: _of_texts("boolean", f"LOWER({_ENDING}) = LOWER({{1}})", "expression"),
    exp.Like: _of_texts("boolean", "LOWER({0}) LIKE LOWER({1}){unescaped}", "expression"),
    exp.ILike: _of_texts("boolean", "LOWER({0}) LIKE LOWER({1}){unescaped}", "expression"),
    exp.Left: Function({"this": "text", "expression": "count"}, "text", "SUBSTR({0}, 1, {1})"),
    exp.Right: Function({"this": "text", "expression": "count"}, "text", _RIGHT),
    exp.Substring: Function(
        {"this": "text", "start": "count", "length": "count"},
        "text",
        "SUBSTR({0}, {1}, {2})",
        (("length", 2**20),),
    ),
    exp.SplitPart: Function(
        {"this": "text", "delimiter": "text", "part_index": "count"},
        "text",
        "SPLIT_PART(LOWER({0}), LOWER({1}), NULLIF({2}, 0))",
    ),
}  # fmt: skip
NOT_IN_SQLITE = (exp.SplitPart,)
COMPARISONS: dict[type[exp.Expr], str] = {
    exp.EQ: "{0} = {1}", exp.NEQ: "{0} <> {1}", exp.LT: "{0} < {1}", exp.LTE: "{0} <= {1}",
    exp.GT: "{0} > {1}", exp.GTE: "{0} >= {1}",
    exp.NullSafeEQ: "COALESCE({0} = {1}, ({0} IS NULL) AND ({1} IS NULL))",
    exp.NullSafeNEQ: "COALESCE({0} <> {1}, ({0} IS NULL) <> ({1} IS NULL))",
}  # fmt: skip
DATE_PARTS: dict[type[exp.Expr], str] = {
    exp.Year: "year", exp.Quarter: "quarter", exp.Month: "month", exp.Day: "day", exp.DayOfMonth: "day",
    exp.DayOfYear: "doy", exp.DayOfWeek: "dow", exp.DayOfWeekIso: "isodow", exp.Hour: "hour",
    exp.Minute: "minute", exp.Second: "second", exp.TimeToUnix: "epoch",
}  # fmt: skip
OFFERED = (
    "abs, sign, round, floor, ceil, sqrt, pow, ln, log, exp, sin, cos, least, greatest, coalesce, nullif, "
    "CASE, CAST, lower, upper, length, left, right, substr, split_part, replace, concat, contains, LIKE, "
    "year, month, day, dayofweek, hour, date_diff, date_trunc and INTERVAL"
)

"""Arithmetic that every database ends alike: too large is infinite, too small is 0, and no number is NULL.

PostgreSQL raises an error for the first two, and only SQLite makes NULL of the third. The guards are long, so
they are left out wherever the operands' sizes show that they cannot be needed.
"""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from sqlglot import exp

from hedgerow.limits import LARGEST_NUMBER
from hedgerow.sql.dialects import Dialect
from hedgerow.sql.parts import Parts

_SAFE = 1e290
"""Adding a number of this size to any other cannot overflow."""
_UNBOUNDED = (exp.Div, exp.IntDiv, exp.Mod, exp.Cast, exp.Log, exp.Pow, exp.Exp, exp.Round)


class Number(NamedTuple):
    sql: str
    most: float = math.inf
    least: float = math.ulp(0)
    """Bounds on its size, unless it is 0."""


def bounded(sql: str, node: exp.Expr) -> Number:
    """With what its expression shows of its size."""
    most = _largest(node)
    return Number(sql, most, most or 1) if node.is_number else Number(sql, most)


def _largest(node: exp.Expr) -> float:
    if isinstance(node, exp.Literal):
        with suppress(ValueError):
            return abs(float(node.name))
    if isinstance(node, _UNBOUNDED):
        return math.inf
    sizes = list(map(_largest, node.iter_expressions()))
    if isinstance(node, exp.Add | exp.Sub):
        return sum(sizes)
    if isinstance(node, exp.Mul):
        return math.prod(sizes) if all(sizes) else 0
    return sizes[0] if isinstance(node, exp.Neg | exp.Paren) else max([LARGEST_NUMBER, *sizes])


@dataclass(frozen=True)
class Arithmetic:
    sql: Dialect
    parts: Parts

    def constant(self, value: float) -> Number:
        return Number(self.sql.number(value), abs(value), abs(value))

    def plus(self, first: Number, second: Number, operator: str = "+") -> Number:
        if min(first.most, second.most) < _SAFE:
            return Number(f"({first.sql} {operator} {second.sql})", first.most + second.most)
        return self._guarded(self.sql.any_sum.replace("+", operator), first, second)

    def times(self, first: Number, second: Number) -> Number:
        most, least = first.most * second.most, first.least * second.least
        if most < _SAFE and least:
            return Number(f"({first.sql} * {second.sql})", most, least)
        return self._guarded(self.sql.any_product, first, second)._replace(most=most or math.inf)

    def over(self, first: Number, second: Number) -> Number:
        most, least = first.most / second.least, first.least / (second.most or 1)
        if most < _SAFE and least:
            return Number(f"({first.sql} / NULLIF({second.sql}, 0))", most, least)
        return self._guarded(self.sql.any_quotient, first, second)

    def quotient(self, first: Number, second: Number) -> Number:
        """Rounded towards 0."""
        exact = self.over(first, second)
        value = self.parts.kept_small(exact.sql)
        return Number(f"(SIGN({value}) * FLOOR(ABS({value})))", exact.most, 1)

    def remainder(self, first: Number, second: Number) -> Number:
        return self.plus(first, self.times(second, self.quotient(first, second)), "-")

    def rounded(self, value: Number, decimals: Number | int) -> Number:
        """A half goes away from 0."""
        if decimals == 0:
            return Number(f"(SIGN({value.sql}) * FLOOR(ABS({value.sql}) + 0.5))", value.most + 1, 1)
        if isinstance(decimals, int):
            scale = self.constant(10.0**decimals)
        else:
            scale = Number(f"POWER(10, CASE WHEN ABS({decimals.sql}) <= 300 THEN {decimals.sql} END)")
        return self.over(self.rounded(self._small(self.times(value, scale)), 0), scale)

    def power(self, base: Number, exponent: Number) -> Number:
        size = self.parts.kept_small(self.times(exponent, Number(f"LN(NULLIF(ABS({base.sql}), 0))")).sql)
        power = f"POWER({base.sql}, {exponent.sql})"
        return Number(
            f"(CASE WHEN {base.sql} = 0 THEN CASE WHEN {exponent.sql} >= 0 THEN {power} END "
            f"WHEN {base.sql} < 0 AND {exponent.sql} <> FLOOR({exponent.sql}) THEN NULL "
            f"WHEN {size} < -300 THEN 0 WHEN {size} <= 300 THEN {power} END)"
        )

    def logarithm(self, value: Number, base: int) -> Number:
        """Whole for a whole power of the base, which a quotient of logarithms can miss."""
        positive = f"CASE WHEN {value.sql} > 0 THEN {value.sql} END"
        if base in self.sql.exact_logs:
            return Number(f"LOG{base}({positive})")
        near = self.parts.named(f"(LN({positive}) / LN({self.sql.number(base)}))")
        whole = f"CASE WHEN ABS({near}) < 300 THEN FLOOR({near} + 0.5) END"
        is_whole = f"ABS(POWER({self.sql.number(base)}, {whole}) / {value.sql} - 1) < 3e-16"
        return Number(f"(CASE WHEN {is_whole} THEN {whole} ELSE {near} END)")

    def _small(self, number: Number) -> Number:
        return number._replace(sql=self.parts.kept_small(number.sql))

    def _guarded(self, template: str, first: Number, second: Number) -> Number:
        short = self.parts.named if template.count("{0}") > 1 else self.parts.kept_small
        return Number(f"({template.format(short(first.sql), short(second.sql))})")

"""The preprocessing in SQL: a table's columns and the derived ones as features, and each row's problem."""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from hedgerow.errors import InputError
from hedgerow.export.splits import FIRST_CODE, MISSING, UNKNOWN
from hedgerow.features.derived import OUTSIDE, translated
from hedgerow.limits import LARGEST_NUMBER
from hedgerow.model.features import Drifting, Elapsed, Feature, Number
from hedgerow.schemas.contract import ColumnContract, Contract, Expression
from hedgerow.schemas.data_spec import ColumnType
from hedgerow.sql import letters
from hedgerow.sql.dialects import Dialect, first_filled, joined
from hedgerow.sql.expressions import Kind
from hedgerow.sql.parts import Parts
from hedgerow.sql.query import Columns, Query
from hedgerow.tables.rules import declared_numbers, describe_rule
from hedgerow.tables.typing.categories import BOOLEANS
from hedgerow.tables.typing.cells import BLANKS, NOT_A_VALUE, SPACES
from hedgerow.tables.typing.clocks import DAY_SECONDS
from hedgerow.tables.typing.columns import cleaned
from hedgerow.tables.typing.dates import DAY_NUMBER_OF_1970, DAY_NUMBERS

_SPACES = SPACES.replace("\0", "")  # No SQL text may hold it.
_INFINITIES = [sign + word for sign in ("", "+", "-") for word in ("inf", "infinity")]


@dataclass(frozen=True)
class InputColumn:
    """One table column, which keeps its `alias` as it is trimmed, then `filled`, then `typed`."""

    name: str
    contract: ColumnContract
    alias: str
    missing: Sequence[str]
    sql: Dialect
    header: str | None = None
    """Its name in the table, if that is spelled otherwise."""
    case: Literal["lowered", "folded", "ascii"] = "lowered"
    """How a category is typed. Keys and history are lowered, as `predict` has them, and a model's categories
    are folded. One that is only ever compared with ASCII spares the query Unicode's tables."""

    def trimmed(self, table: str) -> str:
        # Without its table, SQLite would read the name of an absent column as text.
        column = f"{table}.{self.sql.identifier(self.header or self.name)}"
        column = self.sql.in_iso.format(column) if self.contract.type == "date" else column
        return self.sql.trimmed.format(column, self.sql.text(_SPACES))

    @property
    def filled(self) -> str:
        """NULL for every spelling of a missing value."""
        cell, kind = self.alias, self.contract.type
        if kind in ("category", "text"):
            gaps = [f"{cell} IN ({', '.join(map(self.sql.text, BLANKS))})"]
        else:
            gaps = [self.among(cell, sorted(NOT_A_VALUE))]
        if markers := cleaned([*self.missing, *self.contract.missing]):
            gaps.append(self.among(_whole(cell), markers))
        value = _whole(cell) if kind == "boolean" else cell
        if kind in ("category", "text"):
            value = _whole(cell, cell if self.case == "ascii" else self.sql.composed.format(cell))
        return f"CASE WHEN {' OR '.join(gaps)} THEN NULL ELSE {value} END"

    @property
    def typed(self) -> str:
        """A number, a date's microseconds, a time's seconds, a boolean's 0 or 1, or a recased category."""
        cell, kind = self.alias, self.contract.type
        if kind == "boolean":
            readings = (
                f"WHEN {self.among(cell, spellings)} THEN {bit}" for bit, spellings in enumerate(BOOLEANS)
            )
            return f"CASE {' '.join(readings)} END"
        if kind == "time":
            return self._time_of_day
        plain = self.sql.to_number.format(cell)
        if kind == "number":
            return (
                f"COALESCE({plain}, {self.sql.to_seconds.format(cell)})" if self.contract.duration else plain
            )
        if kind == "category" and self.case == "lowered":
            return self.sql.recased(cell, "LOWER")
        if kind != "date":
            return cell if kind == "text" else self._folded(cell)
        moment = self.sql.to_microseconds.format(cell)
        if not self.contract.day_numbers:
            return moment
        counted = f"FLOOR(({plain} - {DAY_NUMBER_OF_1970}) * {DAY_SECONDS} + 0.5) * 1000000"
        return (
            f"CASE WHEN {plain} BETWEEN {DAY_NUMBERS[0]} AND {DAY_NUMBERS[1]} THEN {counted} ELSE {moment} "
            f"END"
        )

    @property
    def is_folded(self) -> bool:
        return self.contract.type == "category" and self.case == "folded"

    @property
    def in_expressions(self) -> tuple[str, ColumnType]:
        """Its alias and type. An expression sees a category unfolded, as `for_expressions` keeps it."""
        return self.alias + "_written" * (self.contract.type == "category"), self.contract.type

    @property
    def _time_of_day(self) -> str:
        cell, noon = f"LOWER({self.alias})", DAY_SECONDS // 2
        seconds = self.sql.to_seconds.format(f"RTRIM({cell}, ' apm')")
        since = f"CASE WHEN {cell} LIKE '%pm' THEN {noon} ELSE 0 END"
        since += f" - CASE WHEN {cell} LIKE '%m' AND {seconds} >= {noon} THEN {noon} ELSE 0 END"
        return f"CASE WHEN {seconds} BETWEEN 0 AND {DAY_SECONDS} THEN {seconds} + {since} END"

    def feature(self, feature: Feature) -> str:
        """From the typed column."""
        value, number = self.alias, self.sql.number
        if feature.kind == "number":
            least = self.sql.smallest_factor
            tiny = (
                f"WHEN ABS({value}) < {number(least)} THEN SIGN({value}) * {number(least)} " if least else ""
            )
            return f"CASE {tiny}WHEN ABS({value}) <= {number(LARGEST_NUMBER)} THEN {value} END"
        if feature.kind == "boolean":
            return f"COALESCE({value} + {FIRST_CODE}, {MISSING})"
        if feature.kind == "category":
            slots = [
                f"WHEN {spelling} THEN {slot}"
                for slot, name in enumerate(feature.categories or (), FIRST_CODE)
                for spelling in self._spellings(letters.lowered(name) if self.case == "lowered" else name)
            ]
            folded = self._folded(value) if self.case == "lowered" else value
            known = f"CASE {folded} {' '.join(slots)} ELSE {UNKNOWN} END" if slots else UNKNOWN
            return f"CASE WHEN {value} IS NULL THEN {MISSING} ELSE {known} END"
        days, hours = f"{value} / {number(86_400e6)}", f"{value} / {number(3_600e6)}"
        if isinstance(feature, Elapsed):
            last, greatest = number(feature.last), self.sql.greatest
            time = f"COALESCE({days if feature.is_date else value}, {last})"
            ahead = f"{greatest}({time} - {last}, 0)"
            within = f"{self.sql.least}({greatest}({time}, {number(feature.first)}), {last})"
            return f"{within} + {ahead} / (1 + {ahead} / {number(feature.last - feature.first)})"
        month, day = (self.sql.date_part(part, f"FLOOR({days})") for part in ("month", "day"))
        return {
            "date": f"100 * {month} + {day}",
            "clock": f"{value} / {number(3_600)}",
            "days": days,
            "month": self.sql.month.format(f"FLOOR({days})"),
            "weekday": f"FLOOR({days}) + 3 - 7 * FLOOR((FLOOR({days}) + 3) / 7)",  # 1970 began on a Thursday.
            "hour": f"FLOOR({hours}) - 24 * FLOOR({days})",
        }[feature.kind]

    def problem(self) -> str | None:
        """From the filled column: "; " and the first rule that it breaks, or else no text."""
        cell, text = self.alias, self.sql.text
        broken = [
            f"WHEN {test} THEN {text(f'; {self.name}: ' + chr(34))} || SUBSTR({cell}, 1, 80) || "
            + text(f'" {describe_rule(rule, self.contract)}')
            for rule, test in self._tests()
        ]
        if not broken and self.contract.nullable:
            return None
        gap = "" if self.contract.nullable else f"; {self.name} {describe_rule('nullable')}"
        return " ".join([f"CASE WHEN {cell} IS NULL THEN {text(gap)}", *broken, "ELSE '' END"])

    def _tests(self) -> Iterator[tuple[str, str]]:
        column, value = self.contract, self.typed
        if column.type == "number":
            large = f"ABS({value}) > {self.sql.number(LARGEST_NUMBER)}"
            yield "finite", f"{large} OR {self.among(self.alias, _INFINITIES)}"
        if column.type not in ("category", "text"):
            yield "type", f"{value} IS NULL"
        if column.percent:
            yield "percent", f"ABS({value}) > 1"
        for rule, operator, bound in (("min", "<", column.min), ("max", ">", column.max)):
            if bound is not None:
                yield rule, f"{value} {operator} {self._declared([bound])}"
        if column.values is not None and column.type == "category":
            yield "values", f"NOT {self.among(self.alias, cleaned(column.values))}"
        elif column.values is not None:
            yield "values", f"{value} NOT IN ({self._declared(column.values)})"

    def _declared(self, texts: Sequence[str]) -> str:
        return ", ".join(map(self.sql.number, declared_numbers(texts, self.contract)))

    def among(self, cell: str, names: Iterable[str]) -> str:
        listed = list(names)
        is_plain = self.contract.type not in ("category", "text") and all(map(str.isascii, listed))
        spellings = ", ".join(one for name in listed for one in self._spellings(name))
        return f"{f'LOWER({cell})' if is_plain else self._folded(cell)} IN ({spellings})"

    def _folded(self, cell: str) -> str:
        return f"LOWER({cell})" if self.case == "ascii" else self.sql.folded(cell)

    def _spellings(self, name: str) -> list[str]:
        """Folded, with accents composed or apart."""
        forms = (
            unicodedata.normalize(form, case) for case in (name, name.casefold()) for form in ("NFC", "NFD")
        )
        return list(map(self.sql.text, dict.fromkeys(map(letters.folded, forms))))


def only_ascii_matches(names: Iterable[str]) -> bool:
    """
    >>> [only_ascii_matches([name]) for name in ("north", "Île", "Strasse")]
    [True, False, False]
    """
    folds = letters.FOLDS.values()
    return all(name.isascii() and not any(fold in name.lower() for fold in folds) for name in names)


def for_expressions(columns: Iterable[InputColumn]) -> Columns:
    """From the filled columns: those that an expression reads under another alias than the typed one."""
    return {one.in_expressions[0]: one.alias for one in columns if one.in_expressions[0] != one.alias}


def feature_in_sql(feature: Feature, inputs: Mapping[str, InputColumn]) -> str:
    own = inputs[feature.source]
    if not isinstance(feature, Drifting):
        return own.feature(feature)
    value, time = (
        own.feature(Number(source=feature.source)),
        inputs[feature.clock.source].feature(feature.clock),
    )
    centre, middle, per_unit = map(own.sql.number, (feature.centre, feature.middle, feature.per_unit))
    return f"({value} - {centre}) * (({time} - {middle}) * {per_unit})"


def problem_of(columns: Sequence[InputColumn]) -> str:
    problems = [problem for column in columns if (problem := column.problem())]
    return f"NULLIF(SUBSTR({joined(problems, '||', chr(10))}, 3), '')" if problems else "CAST(NULL AS TEXT)"


def _whole(cell: str, otherwise: str | None = None) -> str:
    """With 1.0 as 1, since programs write one for the other. SQLite has no regular expressions."""
    short = f"RTRIM({cell}, '0')"
    is_whole = f"LTRIM(LTRIM({short}, '+-'), '0123456789') = '.' AND {cell} LIKE '_%.0%'"
    is_whole += f" AND {cell} NOT LIKE '%.000'"
    return f"CASE WHEN {is_whole} THEN RTRIM({short}, '.') ELSE {otherwise or cell} END"


def in_sql(
    expression: Expression,
    key: str,
    inputs: Mapping[str, InputColumn],
    sql: Dialect,
    parts: Parts,
    wanted: Kind | None = None,
) -> tuple[str, Kind]:
    columns = {name: inputs[name].in_expressions for name in expression.reads}
    return translated(expression, key, columns, sql, parts, wanted)


def add_derived(query: Query, inputs: Mapping[str, InputColumn], contract: Contract) -> None:
    """The query carries `problem` and the typed raw columns, and then the derived ones too."""
    waiting, level = {name: one for name, one in contract.derived.items() if name in inputs}, 0
    while waiting:
        level, parts = level + 1, Parts()
        ready = [name for name, one in waiting.items() if waiting.keys().isdisjoint(one.reads)]
        values, made = {}, []
        for column in map(inputs.__getitem__, ready):
            value, kind = in_sql(
                waiting.pop(column.name), f"data.derive.{column.name}", inputs, query.sql, parts
            )
            is_typed = kind != "text" and _is_unruled(column.contract, kind)
            values[column.alias] = value if is_typed else _as_cell(column, value, kind, parts)
            made += [] if is_typed else [replace(column, header=column.alias, missing=())]
        query.add_with_parts(f"derived_{level}", values, parts)
        query.carried += values
        if made:
            _add_typing(query, f"derived_{level}", made)
    if contract.where:
        parts = Parts()
        is_within, _ = in_sql(contract.where, "data.where", inputs, query.sql, parts, "boolean")
        outside = f"CASE WHEN {is_within} = 1 THEN NULL ELSE {query.sql.text(OUTSIDE)} END"
        query.add_with_parts("where", {"problem": f"COALESCE(problem, {outside})"}, parts)


def _is_unruled(column: ColumnContract, kind: Kind) -> bool:
    """Whether the column takes an expression's value as it is."""
    limits = (column.min, column.max, column.values)
    is_reread = column.missing or column.percent or column.type != kind
    return column.nullable and not is_reread and all(limit is None for limit in limits)


def _add_typing(query: Query, name: str, made: Sequence[InputColumn]) -> None:
    query.add(f"{name}_trimmed", {one.alias: one.trimmed(query.source) for one in made})
    query.add(f"{name}_filled", {one.alias: one.filled for one in made})
    problem = first_filled(["problem", *(problem_of([one]) for one in made)])
    query.add(
        f"{name}_typed", {one.alias: one.typed for one in made} | for_expressions(made) | {"problem": problem}
    )
    query.carried += for_expressions(made)


def _as_cell(column: InputColumn, value: str, kind: Kind, parts: Parts) -> str:
    """An expression's value as a table could hold it, for the column's type to read."""
    key, sql = f"data.derive.{column.name}", column.sql
    is_spelled = column.contract.type in ("category", "text")
    if kind == "date" and is_spelled:
        raise InputError(
            f"{key} is a date that is read as {column.contract.type}, which each database spells its own "
            "way. Derive a number such as year(d) * 100 + month(d), or use `hedgerow predict`."
        )
    if kind == "date":
        return sql.to_timestamp.format(parts.named(f"({value})"))
    if kind == "boolean" and is_spelled:
        return f"CASE {value} WHEN 1 THEN 'True' WHEN 0 THEN 'False' END"
    return sql.number_as_text(parts.named(f"({value})")) if kind == "number" and is_spelled else value

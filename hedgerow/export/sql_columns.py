"""The preprocessing in SQL: a table's columns and the derived ones as features, and each row's problem."""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from hedgerow.export.splits import FIRST_CODE, MISSING, UNKNOWN
from hedgerow.features.derived import OUTSIDE, translated
from hedgerow.limits import LARGEST_NUMBER
from hedgerow.model.features import Feature
from hedgerow.schemas.contract import ColumnContract, Contract, Expression
from hedgerow.sql.dialects import Dialect, joined
from hedgerow.sql.expressions import Kind
from hedgerow.sql.query import Query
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
        value = _whole(cell) if kind in ("category", "text", "boolean") else cell
        return f"CASE WHEN {' OR '.join(gaps)} THEN NULL ELSE {value} END"

    @property
    def typed(self) -> str:
        """A number, a date's microseconds, a time's seconds, a boolean's 0 or 1, or a lowered category."""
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
        if kind != "date":
            return cell if kind == "text" else f"LOWER({cell})"
        moment = self.sql.to_microseconds.format(cell)
        if not self.contract.day_numbers:
            return moment
        counted = f"FLOOR(({plain} - {DAY_NUMBER_OF_1970}) * {DAY_SECONDS} + 0.5) * 1000000"
        return (
            f"CASE WHEN {plain} BETWEEN {DAY_NUMBERS[0]} AND {DAY_NUMBERS[1]} THEN {counted} ELSE {moment} "
            f"END"
        )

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
            return f"CASE WHEN ABS({value}) <= {number(LARGEST_NUMBER)} THEN {value} END"
        if feature.kind == "boolean":
            return f"COALESCE({value} + {FIRST_CODE}, {MISSING})"
        if feature.kind == "category":
            slots = [
                f"WHEN {spelling} THEN {slot}"
                for slot, name in enumerate(feature.categories or (), FIRST_CODE)
                for spelling in self._spellings(name)
            ]
            known = f"CASE {value} {' '.join(slots)} ELSE {UNKNOWN} END" if slots else UNKNOWN
            return f"CASE WHEN {value} IS NULL THEN {MISSING} ELSE {known} END"
        days, hours = f"{value} / {number(86_400e6)}", f"{value} / {number(3_600e6)}"
        return {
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
        return f"LOWER({cell}) IN ({', '.join(one for name in names for one in self._spellings(name))})"

    def _spellings(self, name: str) -> list[str]:
        """In lower case. A database may lower ASCII alone, so other letters are listed in each usual case."""
        if name.isascii():
            return [self.sql.text(name.lower())]
        cases = (name, name.casefold(), name.lower(), name.upper(), name.title(), name.capitalize())
        same = [case for case in cases if case.casefold() == name.casefold()]
        forms = dict.fromkeys(unicodedata.normalize(form, case) for case in same for form in ("NFC", "NFD"))
        return (
            [f"LOWER({self.sql.text(form)})" for form in forms] if len(forms) > 1 else [self.sql.text(name)]
        )


def problem_of(columns: Sequence[InputColumn]) -> str:
    problems = [problem for column in columns if (problem := column.problem())]
    return f"NULLIF(SUBSTR({joined(problems, '||', chr(10))}, 3), '')" if problems else "CAST(NULL AS TEXT)"


def _whole(cell: str) -> str:
    """With 1.0 as 1, since programs write one for the other. SQLite has no regular expressions."""
    short = f"RTRIM({cell}, '0')"
    is_whole = f"LTRIM(LTRIM({short}, '+-'), '0123456789') = '.' AND {cell} LIKE '_%.0%'"
    return f"CASE WHEN {is_whole} AND {cell} NOT LIKE '%.000' THEN RTRIM({short}, '.') ELSE {cell} END"


def add_derived(query: Query, inputs: Mapping[str, InputColumn], contract: Contract) -> None:
    """The query carries `problem` and the typed raw columns, and then the derived ones too."""

    def in_sql(expression: Expression, key: str, wanted: Kind | None = None) -> str:
        columns = {name: (inputs[name].alias, contract.columns[name].type) for name in expression.reads}
        value, kind = translated(expression, key, columns, query.sql, wanted)
        return query.sql.to_timestamp.format(f"({value})") if kind == "date" else value

    waiting, level = {name: one for name, one in contract.derived.items() if name in inputs}, 0
    while waiting:
        level += 1
        ready = [name for name, one in waiting.items() if waiting.keys().isdisjoint(one.reads)]
        values = {inputs[name].alias: in_sql(waiting.pop(name), f"data.derive.{name}") for name in ready}
        made = [replace(inputs[name], header=inputs[name].alias, missing=()) for name in ready]
        step = query.add(f"derived_{level}", values)
        query.add(f"derived_{level}_trimmed", {one.alias: one.trimmed(step) for one in made})
        query.add(f"derived_{level}_filled", {one.alias: one.filled for one in made})
        problem = f"COALESCE(problem, {', '.join(problem_of([one]) for one in made)})"
        query.add(f"derived_{level}_typed", {one.alias: one.typed for one in made} | {"problem": problem})
        query.carried += values
    if contract.where:
        is_within = in_sql(contract.where, "data.where", "boolean")
        outside = f"CASE WHEN {is_within} = 1 THEN NULL ELSE {query.sql.text(OUTSIDE)} END"
        query.add("where", {"problem": f"COALESCE(problem, {outside})"})

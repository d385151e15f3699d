"""The preprocessing in SQL: from a table's columns to the learners' features, and each row's problem."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from hedgerow.learners.trees.tree import Branch, Node
from hedgerow.limits import LARGEST_NUMBER
from hedgerow.model.features import Feature
from hedgerow.schemas.contract import ColumnContract
from hedgerow.sql.dialects import Dialect, joined
from hedgerow.tables.rules import in_words
from hedgerow.tables.typing.cells import NOT_A_VALUE, SPACES
from hedgerow.tables.typing.clocks import DAY_SECONDS
from hedgerow.tables.typing.columns import cells_of, cleaned, convert
from hedgerow.tables.typing.dates import DAY_NUMBER_OF_1970, DAY_NUMBERS
from hedgerow.text import FALSE_WORDS, TRUE_WORDS

MISSING, UNKNOWN, FIRST_CODE = 1, 2, 3
"""A category's slot, which is never NULL and counts from 1 as SQL's strings do."""

_SPACES = SPACES.replace("\0", "")  # No SQL text may hold it.
BLANKS = ("", *sorted(value.upper() for value in NOT_A_VALUE if value.startswith("#")))
BOOLEANS = ((*FALSE_WORDS, "0"), (*TRUE_WORDS, "1"))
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
            readings = (f"WHEN {self.among(cell, words)} THEN {bit}" for bit, words in enumerate(BOOLEANS))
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
            + text(f'" {in_words(rule, self.contract)}')
            for rule, test in self._tests()
        ]
        if not broken and self.contract.nullable:
            return None
        gap = "" if self.contract.nullable else f"; {self.name} {in_words('nullable')}"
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


def declared_numbers(texts: Sequence[str], column: ColumnContract) -> list[float]:
    """A rule's values from the spec, as the typed column holds them."""
    column = column.model_copy(update={"percent": any("%" in text for text in texts)})
    values = pd.Series(convert(cells_of(texts), column).values).dropna()
    return list(map(float, values.astype("int64") if column.type == "date" else values))


def slots_taken(node: Node, branch: Branch, n_categories: int) -> set[int]:
    """Those that go down one branch of a split on a category."""
    codes = set(branch.categories)
    if branch.other:
        codes |= set(range(n_categories)) - {code for one in node.branches for code in one.categories}
    slots = {code + FIRST_CODE for code in codes}
    return slots | {slot for slot, taken in ((MISSING, branch.missing), (UNKNOWN, branch.other)) if taken}


def problem_of(columns: Sequence[InputColumn]) -> str:
    problems = [problem for column in columns if (problem := column.problem())]
    return f"NULLIF(SUBSTR({joined(problems, '||', chr(10))}, 3), '')" if problems else "CAST(NULL AS TEXT)"


def _whole(cell: str) -> str:
    """With 1.0 as 1, since programs write one for the other. SQLite has no regular expressions."""
    short = f"RTRIM({cell}, '0')"
    is_whole = f"LTRIM(LTRIM({short}, '+-'), '0123456789') = '.' AND {cell} LIKE '_%.0%'"
    return f"CASE WHEN {is_whole} AND {cell} NOT LIKE '%.000' THEN RTRIM({short}, '.') ELSE {cell} END"

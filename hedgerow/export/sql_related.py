"""A related table's features in SQL, with the arithmetic of `features/aggregates.py`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import assert_never

from hedgerow.export.sql_columns import InputColumn, problem_of
from hedgerow.features.aggregates import BILLION
from hedgerow.features.timeline import DAY
from hedgerow.schemas.contract import Aggregate, Contract, RelatedContract
from hedgerow.schemas.fields import window_length
from hedgerow.sql.calendar import shifted, truncated
from hedgerow.sql.dialects import Dialect
from hedgerow.sql.query import Query
from hedgerow.tables.rules import describe_rule


def add_related(
    query: Query, inputs: Mapping[str, InputColumn], contract: Contract, name: str, source: str
) -> None:
    """The query carries `problem`, the keys and `as_of`, and then this table's features too."""
    table, sql = contract.related[name], query.sql
    prefix = f"related_{list(contract.related).index(name) + 1}"
    wanted = {inputs[feature].alias: one for feature, one in table.features.items() if feature in inputs}
    theirs = _their_columns(table, contract, sql)
    events = _events(query.branch(source), prefix, theirs, table)
    pairs = {inputs[ours].alias: theirs[their].alias for ours, their in table.key.items()}
    if not table.time:
        values = {alias: theirs[one.column or ""].alias for alias, one in wanted.items()}
        query.add(prefix, values, f"LEFT JOIN {events} ON {_equal(pairs)}")
        query.carried += values
        return

    as_of = inputs[contract.moment or ""].alias
    asked = {f"k_{alias}": alias for alias in (*pairs, as_of)}
    windows = list(dict.fromkeys(one.window for one in wanted.values() if one.window != "all"))
    history = _History(sql, theirs, theirs[table.time].alias, f"k_{as_of}", windows)
    side, grouped = query.branch(query.source), f"GROUP BY {', '.join(asked)}"
    cutoff = shifted(as_of, table.known_after, sql, -1) if table.known_after else as_of
    side.add(f"{prefix}_moments", asked | {"cutoff": cutoff}, f"GROUP BY {', '.join(asked.values())}")
    side.carried += [*asked, "cutoff"]
    side.add(f"{prefix}_windows", history.openings, is_joined=True)
    side.carried += [*history.openings, "known", *(one.alias for one in theirs.values())]
    needs_latest = any(one.statistic == "latest" for one in wanted.values())
    same_key = _equal({f"k_{ours}": their for ours, their in pairs.items()})
    side.add(
        f"{prefix}_known",
        {"latest": f"MAX(known) OVER (PARTITION BY {', '.join(asked)})"} if needs_latest else {},
        f"JOIN {events} ON {same_key} AND known < cutoff",
    )
    side.carried = list(asked)
    aggregates = {f"a_{alias}": history.aggregate(one) for alias, one in wanted.items()}
    summary = side.add(f"{prefix}_summary", aggregates, grouped, is_joined=True)
    values = {
        alias: f"COALESCE(a_{alias}, 0)" if one.statistic in ("count", "sum") else f"a_{alias}"
        for alias, one in wanted.items()
    }
    undated = (
        f"CASE WHEN {as_of} IS NULL THEN {sql.text(f'{contract.moment} ' + describe_rule('nullable'))} END"
    )
    query.add(
        prefix,
        values | {"problem": f"COALESCE(problem, {undated})"},
        f"LEFT JOIN {summary} ON {_equal(asked)}",
    )
    query.carried += values


def _their_columns(table: RelatedContract, main: Contract, sql: Dialect) -> dict[str, InputColumn]:
    """A key keeps its case if ours does."""
    types = {theirs: {"type": main.columns[ours].type} for ours, theirs in table.key.items()}
    return {
        name: InputColumn(name, column.model_copy(update=types.get(name)), f"e{number}", main.missing, sql)
        for number, (name, column) in enumerate(table.columns.items(), start=1)
        if name not in table.ignored
    }


def _events(side: Query, prefix: str, theirs: Mapping[str, InputColumn], table: RelatedContract) -> str:
    """The valid rows, typed, each with the last moment at which it may have become `known`."""
    side.add(f"{prefix}_trimmed", {one.alias: one.trimmed("source") for one in theirs.values()})
    side.add(f"{prefix}_filled", {one.alias: one.filled for one in theirs.values()})
    typed = {one.alias: one.typed for one in theirs.values()}
    time = theirs[table.time].alias if table.time else None
    written = {"written": time} if time else {}
    side.add(f"{prefix}_typed", typed | written | {"fault": problem_of(list(theirs.values()))})
    side.carried += typed
    known = {}
    if time:
        is_day = f"{time} = {truncated(time, 'day', side.sql)}" + (
            "" if table.daily else " AND written NOT LIKE '%:%'"
        )
        known["known"] = f"{time} + CASE WHEN {is_day} THEN {side.sql.number(DAY - 1)} ELSE 0 END"
    return side.add(f"{prefix}_rows", known, "WHERE fault IS NULL", is_joined=True)


def _equal(pairs: Mapping[str, str]) -> str:
    return " AND ".join(f"{left} = {right}" for left, right in pairs.items())


@dataclass(frozen=True)
class _History:
    """Aggregates over the related rows that one key knew at one moment."""

    sql: Dialect
    columns: Mapping[str, InputColumn]
    time: str
    as_of: str
    windows: list[str]

    @property
    def openings(self) -> dict[str, str]:
        lengths = ((window, window_length(window)) for window in self.windows)
        return {
            self._opening(window): shifted("cutoff", span, self.sql, -1) for window, span in lengths if span
        }

    def aggregate(self, one: Aggregate) -> str:
        value = self.columns[one.column].alias if one.column else "1"
        match one.statistic:
            case "count":
                return self._count("1", one.window)
            case "sum":
                return self._sum(value, one.window)
            case "mean":
                return self._mean(value, one.window)
            case "mean_vs_usual":
                return f"{self._mean(value, one.window)} - {self._mean(value, 'all')}"
            case "min" | "max":
                return f"{one.statistic.upper()}({self._within(value, one.window)})"
            case "latest" | "value":
                is_text = self.columns[one.column or ""].contract.type == "category"
                order = self.sql.by_code_point if is_text else ""
                return f"MAX(CASE WHEN known = latest THEN {value}{order} END)"
            case "share":
                test = self.columns[one.column or ""].among(value, [one.category or ""])
                is_it = f"CASE WHEN {test} THEN 1 END"
                return f"{self._count(is_it, one.window)} / NULLIF({self._count('1', one.window)}, 0)"
            case "count_vs_usual":
                length = f"MAX(cutoff - {self._opening(one.window)})"
                known_for = f"{self.sql.greatest}({self.as_of} - MIN({self.time}), {length})"
                return f"{self._count('1', one.window)} * {known_for} / (COUNT(*) * {length})"
            case "days_since_first" | "days_since_latest":
                pick = "MIN" if one.statistic == "days_since_first" else "MAX"
                return f"({self.as_of} - {pick}({self.time})) / {self.sql.number(DAY)}"
        assert_never(one.statistic)

    def _count(self, value: str, window: str) -> str:
        return f"CAST(COUNT({self._within(value, window)}) AS DOUBLE PRECISION)"

    def _sum(self, value: str, window: str) -> str:
        number, billion = f"CAST({value} AS DOUBLE PRECISION)", self.sql.number(BILLION)
        whole = f"FLOOR({number} + 0.5)"
        wholes, parts = (
            self._within(one, window) for one in (whole, f"FLOOR(({number} - {whole}) * {billion} + 0.5)")
        )
        return f"((SUM({wholes}) * {billion} + SUM({parts})) / {billion})"

    def _mean(self, value: str, window: str) -> str:
        return f"{self._sum(value, window)} / NULLIF({self._count(value, window)}, 0)"

    def _within(self, value: str, window: str) -> str:
        return value if window == "all" else f"CASE WHEN known >= {self._opening(window)} THEN {value} END"

    def _opening(self, window: str) -> str:
        return f"opens_{self.windows.index(window) + 1}"

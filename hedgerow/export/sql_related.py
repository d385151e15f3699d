"""A related table's features in SQL, with the arithmetic of `features/aggregates.py`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import assert_never

from hedgerow.export.sql_columns import InputColumn, problem_of
from hedgerow.features.keys import MOST_GROUPS, THOUSANDS
from hedgerow.features.known import DAY, HOUR, INTO_THE_DAY, MONTHS_IN, ZONE_STEP, clock_changes
from hedgerow.features.totals import BILLION
from hedgerow.schemas.contract import Aggregate, ColumnContract, Contract, Period, RelatedContract
from hedgerow.schemas.fields import Months, window_length
from hedgerow.sql.calendar import shifted, truncated
from hedgerow.sql.dialects import Dialect
from hedgerow.sql.parts import Parts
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
    keys = {f"{prefix}_{inputs[ours].alias}": _key(inputs[ours]) for ours in table.key}
    query.add(f"{prefix}_keys", keys)
    query.carried += keys
    pairs = {ours: theirs[their].alias for ours, their in zip(keys, table.key.values(), strict=True)}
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
    """The valid rows, typed, each once, with the last moment at which it may have become `known`."""
    sql, columns = side.sql, list(theirs.values())
    if table.id:
        columns.append(InputColumn(table.id, ColumnContract(type="text"), "event", (), sql))
    side.add(f"{prefix}_trimmed", {one.alias: one.trimmed("source") for one in columns})
    side.add(f"{prefix}_filled", {one.alias: one.filled for one in columns})
    typed = {one.alias: one.typed for one in columns}
    time = theirs[table.time].alias if table.time else None
    written = {"written": time} if time else {}
    side.add(f"{prefix}_typed", typed | written | {"fault": problem_of(list(theirs.values()))})
    side.carried += [*typed, *written, "fault"]
    keys = {theirs[name].alias: _key(theirs[name]) for name in table.key.values()}
    parts = Parts()
    known = {"known": _known(time, table, sql, parts)} if time else {}
    side.add_with_parts(f"{prefix}_timed", keys | known, parts)
    side.carried = [*typed, *known]
    events = side.add(f"{prefix}_rows", {}, "WHERE fault IS NULL", is_joined=not table.id)
    if not (table.id and time):
        return events
    # As `features/event_ids.py` has it.
    values = sorted(
        (one for one in theirs.values() if one.alias not in keys), key=lambda one: one.alias != time
    )
    same = ["event", *keys, *(one.alias for one in values if table.id_is_found)]
    order = (
        f"{one.alias}{sql.by_code_point * (one.contract.type in ('category', 'text'))} NULLS LAST"
        for one in values
    )
    version = f"ROW_NUMBER() OVER (PARTITION BY {', '.join(same)} ORDER BY {', '.join(order)})"
    side.add(f"{prefix}_versions", {"nth": version})
    return side.add(f"{prefix}_events", {}, "WHERE nth = 1 OR event IS NULL", is_joined=True)


def _key(column: InputColumn) -> str:
    """The typed key, without marks between its thousands. SQLite has no regular expressions."""
    cell, sql = column.alias, column.sql
    if column.contract.type not in ("category", "text"):
        return cell
    cases = []
    for mark in THOUSANDS:
        digits, shape = f"REPLACE({cell}, {sql.text(mark)}, '')", mark.join(["___"] * (MOST_GROUPS + 1))
        cases.append(
            f"WHEN 4 * LENGTH({digits}) - 3 * LENGTH({cell}) BETWEEN 1 AND 3 "
            f"AND LTRIM({digits}, '0123456789') = '' "
            f"AND {cell} LIKE SUBSTR({sql.text(shape)}, {len(shape) + 1} - LENGTH({cell})) THEN {digits}"
        )
    is_plain = f"{cell} LIKE '0%' OR LENGTH({cell}) NOT BETWEEN 5 AND {len(shape)}"
    return f"CASE WHEN {is_plain} THEN {cell} {' '.join(cases)} ELSE {cell} END"


def _known(time: str, table: RelatedContract, sql: Dialect, parts: Parts) -> str:
    """As `known_at` has it."""
    number, midnight = sql.number, truncated(time, "day", sql)

    def summer_time(period: Period | None) -> str:
        if not table.zones:
            return "0"
        odd, usual = clock_changes(table.zones, period)
        cases = [
            f"WHEN {time} - {midnight} NOT IN ({', '.join(map(number, [-1, *usual]))}) THEN {number(HOUR)}"
        ]
        for change in sorted(set(odd.values())):
            starts = ", ".join(str(start) for start in odd if odd[start] == change)
            cases.append(f"WHEN {time} IN ({starts}) THEN {number(change)}")
        return f"CASE {' '.join(cases)} ELSE 0 END"

    if table.zones:
        is_day = f"{time} = FLOOR({time} / {number(ZONE_STEP)}) * {number(ZONE_STEP)}"
    else:
        is_day = f"{time} = {midnight}" + ("" if table.daily else " AND written NOT LIKE '%:%'")
    known = f"{time} + CASE WHEN {is_day} THEN {number(DAY - 1)} + {summer_time(None)} ELSE 0 END"
    if table.period:
        day = truncated(f"({time} + {number(INTO_THE_DAY)})", "day", sql) if table.zones else midnight
        first, after = day, f"{day} + {number(DAY * (7 if table.period == 'week' else 1))}"
        if table.period in MONTHS_IN:
            first = parts.named(truncated(day, table.period, sql))
            after = shifted(first, Months(MONTHS_IN[table.period]), sql)
        ends = f"{after} - 1"
        if table.zones:
            ends += f" + CASE WHEN {is_day} THEN {time} - {day} + {summer_time(table.period)} ELSE 0 END"
        known = (
            f"CASE WHEN {is_day} AND {day} = {first} THEN {ends} ELSE {known} END"
            if table.also_days
            else ends
        )
    return f"{known} + {number(table.zone_doubt * HOUR)}" if table.zone_doubt else known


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
                is_it = f"CASE WHEN {value} = {self.sql.text(one.category or '')} THEN 1 END"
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

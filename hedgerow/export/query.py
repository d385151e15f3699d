"""One SELECT, built as named steps that each read the one before."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from sqlglot import exp

from hedgerow.errors import InputError
from hedgerow.tables.dialects import Dialect

Columns = dict[str, str]
"""Expressions by alias."""


@dataclass
class Query:
    sql: Dialect
    source: str
    """What the next step reads, as SQL."""
    carried: list[str]
    """The aliases that every further step passes on."""
    steps: dict[str, exp.Select] = field(default_factory=dict)
    order: str | None = None
    """The alias that restores the table's order after a join."""
    _joined: set[str] = field(default_factory=set)

    def branch(self, source: str) -> Self:
        """Further steps of the same SELECT, which start elsewhere."""
        return replace(self, source=source, carried=[])

    def add(self, name: str, columns: Mapping[str, str], clauses: str = "", is_joined: bool = False) -> str:
        """`clauses` follow FROM. A step that `is_joined` is computed once, however often it is looked up."""
        kept = [exp.column(alias) for alias in self.carried if alias not in columns]
        made = (exp.alias_(_written(sql), alias) for alias, sql in columns.items())
        step = self._select([*kept, *made], clauses)
        # A limit that cuts nothing stops the planner from copying a step's expressions into each use.
        if self.sql.name == "sqlite":
            step = step.limit(-1, copy=False).offset(0, copy=False)
        elif self.sql.name == "postgres":
            # PostgreSQL takes a limit that it cannot see to keep a tenth. Its estimate of the cost then stays
            # below the point where it compiles the query, which for thousands of trees would take hours.
            step = step.limit(_written("(SELECT CAST(NULL AS BIGINT))"), copy=False)
        self.source = f"hedgerow_{name}"  # The prefix keeps a step from hiding the user's table.
        self.steps[self.source] = step
        self._joined |= {self.source} if is_joined else set()
        return self.source

    def extend(self, name: str, columns: Mapping[str, str]) -> None:
        """A step that passes on every column, without naming them."""
        carried, self.carried = self.carried, []
        self.add(name, columns)
        self.steps[self.source].expressions.insert(0, exp.Star())
        self.carried = carried

    def finish(self, columns: Mapping[str, str]) -> str:
        named = [exp.alias_(_written(sql), name, quoted=True) for name, sql in columns.items()]
        select = self._select(named, f"ORDER BY {self.source}.{self.order}" if self.order else "")
        for name, step in self.steps.items():
            select = select.with_(name, step, materialized=name in self._joined or None, copy=False)
        return select.sql(self.sql.name, copy=False, pretty=True)

    def _select(self, columns: list[exp.Expr], clauses: str) -> exp.Select:
        if len(columns) > self.sql.most_columns:
            raise InputError(
                f"This model's SQL needs {len(columns):,} columns at once, and {self.sql.name} allows "
                f"{self.sql.most_columns:,}. Use --dialect duckdb, or `hedgerow predict`."
            )
        source = exp.From(this=_written(f"{self.source} {clauses}".rstrip()))
        return exp.select(*columns, copy=False).from_(source, copy=False)


def source_table(name: str, sql: Dialect, beside: str | None = None) -> str:
    """The table that `--table` names, or the one `beside` it in its schema, under the alias `source`."""
    parts = name.split(".")
    if len(parts) > 3 or not all(parts):
        raise InputError(f'--table "{name}" is not a table\'s name. Write it as in loans or risk.loans.')
    return ".".join(map(sql.identifier, [*parts[:-1], beside or parts[-1]])) + " AS source"


def _written(sql: str) -> exp.Var:
    """A node that prints as it is."""
    return exp.Var(this=sql)

"""One SELECT, built as named steps that each read the one before."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from hedgerow.errors import InputError
from hedgerow.sql.dialects import Dialect
from hedgerow.sql.parts import Parts, mentioned

Columns = dict[str, str]
"""Expressions by alias."""
_PLANNED_TOGETHER = 40
"""PostgreSQL takes minutes to plan a chain of some hundred steps, unless it is cut."""


@dataclass
class Query:
    sql: Dialect
    source: str
    """What the next step reads, as SQL."""
    carried: list[str]
    """The aliases that every further step passes on."""
    steps: dict[str, str] = field(default_factory=dict)
    order: str | None = None
    """The alias that restores the table's order after a join."""
    _joined: set[str] = field(default_factory=set)

    def branch(self, source: str) -> Self:
        """Further steps of the same SELECT, which start elsewhere."""
        return replace(self, source=source, carried=[])

    def add(self, name: str, columns: Mapping[str, str], clauses: str = "", is_joined: bool = False) -> str:
        """`clauses` follow FROM. A step that `is_joined` is computed once, however often it is looked up."""
        kept = [alias for alias in self.carried if alias not in columns]
        made = [f"{sql} AS {alias}" for alias, sql in columns.items()]
        self.steps[f"hedgerow_{name}"] = self._select(kept, made, f"{clauses} {self.sql.fence}")
        self.source = f"hedgerow_{name}"  # The prefix keeps a step from hiding the user's table.
        self._joined |= {self.source} if is_joined or len(self.steps) % _PLANNED_TOGETHER == 0 else set()
        return self.source

    def add_with_parts(self, name: str, columns: Mapping[str, str], parts: Parts) -> str:
        """After the steps that compute the parts, each of which is carried only as far as it is read."""
        carried, held = self.carried, list[str]()
        for at, step in enumerate(parts.steps, start=1):
            read = mentioned(sql for later in (*parts.steps[at:], columns) for sql in later.values())
            held = [alias for alias in held if alias in read]
            self.carried = [*carried, *held]
            self.add(f"{name}_part_{at}", step)
            held += step
        self.carried = carried
        return self.add(name, columns)

    def extend(self, name: str, columns: Mapping[str, str]) -> None:
        """A step that passes on every column, without naming them."""
        carried, self.carried = self.carried, ["*"]
        self.add(name, columns)
        self.carried = carried

    def finish(self, columns: Mapping[str, str]) -> str:
        named = [f"{sql} AS {self.sql.identifier(name)}" for name, sql in columns.items()]
        select = self._select([], named, f"ORDER BY {self.source}.{self.order}" if self.order else "")
        lookups = self.sql.lookups("".join([*self.steps.values(), select]))
        steps = (
            f"{name} AS {'MATERIALIZED ' * (name in self._joined)}({step})"
            for name, step in (lookups | self.steps).items()
        )
        whole = "WITH " + ",\n".join(steps) + f"\n{select}"
        if objection := self.sql.objection(whole, len(self.steps)):
            raise InputError(
                f"{self.sql.title} could not run this model's SQL: {objection}. Simplify its expressions, "
                "use another --dialect, or use `hedgerow predict`."
            )
        return whole

    def _select(self, kept: list[str], made: list[str], clauses: str) -> str:
        """A line for each column that is made. Expressions are not indented, since they hold users' text."""
        if (count := len(kept) + len(made)) > self.sql.most_columns:
            raise InputError(
                f"This model's SQL needs {count:,} columns at once, and {self.sql.name} allows "
                f"{self.sql.most_columns:,}. Use --dialect duckdb, or `hedgerow predict`."
            )
        columns = ",".join([*(f" {alias}" for alias in kept), *(f"\n  {sql}" for sql in made)])
        return f"SELECT{columns}\n  FROM {self.source} {clauses.strip()}".rstrip()


def source_table(name: str, sql: Dialect, related: str | None = None) -> str:
    """The table that `--table` names, or a `related` one in its schema, under the alias `source`."""
    parts = name.split(".")
    if len(parts) > 3 or not all(parts):
        raise InputError(f'--table "{name}" is not a table\'s name. Write it as in loans or risk.loans.')
    return ".".join(map(sql.identifier, [*parts[:-1], related or parts[-1]])) + " AS source"

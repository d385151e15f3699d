"""`data.derive` and `data.where` in SQL. A derived value is typed and ruled as a table's own column is."""

from collections.abc import Mapping
from dataclasses import replace

from hedgerow.export.inputs import InputColumn, problem_of
from hedgerow.features.derived import OUTSIDE, translated
from hedgerow.schemas.contract import Contract, Expression
from hedgerow.sql.expressions import Kind
from hedgerow.sql.query import Query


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

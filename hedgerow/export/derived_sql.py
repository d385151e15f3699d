"""`data.derive` and `data.where` in SQL. A derived value is typed and ruled as a table's own column is."""

from collections.abc import Mapping
from dataclasses import replace

from hedgerow.export.inputs import InputColumn, problem_of
from hedgerow.export.query import Query
from hedgerow.features.calendar_sql import as_timestamp
from hedgerow.features.derived import OUTSIDE
from hedgerow.features.functions import Kind
from hedgerow.features.translation import translate
from hedgerow.schemas.contract import Contract, Expression


def add_derived(query: Query, inputs: Mapping[str, InputColumn], contract: Contract) -> None:
    """The query carries `problem` and the typed raw columns, and then the derived ones too."""

    def translated(expression: Expression, key: str, wanted: Kind | None = None) -> str:
        columns = {name: (inputs[name].alias, contract.columns[name].type) for name in expression.reads}
        value, kind = translate(expression.sql, key, columns, query.sql, wanted)
        return as_timestamp(f"({value})", query.sql) if kind == "date" else value

    waiting, level = {name: one for name, one in contract.derived.items() if name in inputs}, 0
    while waiting:
        level += 1
        ready = [name for name, one in waiting.items() if waiting.keys().isdisjoint(one.reads)]
        values = {inputs[name].alias: translated(waiting.pop(name), f"data.derive.{name}") for name in ready}
        made = [replace(inputs[name], header=inputs[name].alias, missing=()) for name in ready]
        step = query.add(f"derived_{level}", values)
        query.add(f"derived_{level}_trimmed", {one.alias: one.trimmed(step) for one in made})
        query.add(f"derived_{level}_filled", {one.alias: one.filled for one in made})
        problem = f"COALESCE(problem, {', '.join(problem_of([one]) for one in made)})"
        query.add(f"derived_{level}_typed", {one.alias: one.typed for one in made} | {"problem": problem})
        query.carried += values
    if contract.where:
        is_within = translated(contract.where, "data.where", "boolean")
        outside = f"CASE WHEN {is_within} = 1 THEN NULL ELSE {query.sql.text(OUTSIDE)} END"
        query.add("where", {"problem": f"COALESCE(problem, {outside})"})

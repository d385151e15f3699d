"""The policy rules and the `caution` column in SQL."""

from collections.abc import Mapping, Sequence

from hedgerow.export.sql_columns import InputColumn, in_sql
from hedgerow.features.policy import rule_key
from hedgerow.model.caution import MOST_LETTERS, Watched
from hedgerow.model.fitted import FittedModel
from hedgerow.schemas.contract import Rule
from hedgerow.sql.dialects import Dialect, joined
from hedgerow.sql.parts import Parts
from hedgerow.sql.query import Query


def add_first_rule(query: Query, rules: Sequence[Rule], inputs: Mapping[str, InputColumn]) -> None:
    """From the typed columns, `ruled`: the number of the first rule that fits, from 1, or 0."""
    whens, parts = [], Parts()
    for at, rule in enumerate(rules):
        fits, _ = in_sql(rule.when, rule_key(at), inputs, query.sql, parts, "boolean")
        whens.append(f"WHEN {fits} = 1 THEN {at + 1}")
    ruled = f"CASE WHEN problem IS NOT NULL THEN 0 {' '.join(whens)} ELSE 0 END"
    query.add_with_parts("rules", {"ruled": ruled}, parts)


def reason_of(rules: Sequence[Rule], sql: Dialect) -> str:
    whens = (f"WHEN {number} THEN {sql.text(rule.reason)}" for number, rule in enumerate(rules, start=1))
    return f"CASE ruled {' '.join(whens)} END"


def caution_of(
    watched: Sequence[Watched], model: FittedModel, inputs: Mapping[str, InputColumn], sql: Dialect
) -> str:
    """Each remark after "; ", from the source's filled columns or from typed ones that were computed."""
    remarks = []
    for one in watched:
        column, otherwise = inputs[one.name], "''"
        if one.feature is not None:
            before, *after = one.unknown
            otherwise = sql.text(f"; {before}")
            if after:
                otherwise += f" || SUBSTR({column.alias}, 1, {MOST_LETTERS}) || {sql.text(after[0])}"
            if known := model.features[one.feature].categories:
                otherwise = f"CASE WHEN {column.among(column.alias, known)} THEN '' ELSE {otherwise} END"
        blank = sql.text(f"; {one.blank}" if one.was_never_blank else "")
        remarks.append(f"CASE WHEN {column.alias} IS NULL THEN {blank} ELSE {otherwise} END")
    return joined(remarks, "||", "\n") if remarks else "CAST('' AS TEXT)"

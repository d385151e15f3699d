"""The model as one SELECT with the same output columns as `predict`."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import assert_never

from hedgerow.export.sql_columns import (
    InputColumn,
    add_derived,
    feature_in_sql,
    for_expressions,
    only_ascii_matches,
    problem_of,
)
from hedgerow.export.sql_decisions import add_first_rule, caution_of, reason_of
from hedgerow.export.sql_reasons import Reasons, as_written, has_reasons
from hedgerow.export.sql_related import add_related
from hedgerow.export.sql_scores import Scores
from hedgerow.learners.interface import LinkName
from hedgerow.learners.trees.tree import Tree
from hedgerow.model.caution import watched_columns
from hedgerow.model.features import Number
from hedgerow.model.fitted import FittedModel
from hedgerow.model.output_stage import LEAST_CHANCE, SMALLEST_CHANCE, Calibration, PointScale
from hedgerow.model.outputs import columns_read, id_name
from hedgerow.schemas.contract import Contract
from hedgerow.sql.dialects import Dialect, dialect_named, joined
from hedgerow.sql.query import Columns, Query, source_table


def to_sql(model: FittedModel, contract: Contract, table: str, dialect: str, adverse: bool = False) -> str:
    """`table` may start with its schema, as in risk.loans."""
    sql = dialect_named(dialect)
    scores = Scores(model.features, sql)
    scoring, outputs = _scoring(model, scores)
    reasons = Reasons(model, contract, scores) if has_reasons(model, contract, adverse) else None
    inputs = _inputs(model, contract, sql)
    features = {scores.alias(column): model.features[column] for column in sorted(scores.used)}
    if model.problem.exposure:
        features["exposure"] = Number(source=model.problem.exposure)
    used = {name for one in features.values() for name in one.sources}
    written = as_written(inputs[name] for name in contract.raw_columns(inputs) if reasons and name in used)
    rules, watched = model.output.rules, watched_columns(model, contract)
    used |= {name for rule in rules for name in rule.when.reads}
    caution = {"caution": caution_of([one for one in watched if not one.is_made], model, inputs, sql)}
    read = _read_by_expressions(model, contract)
    kept = written | for_expressions(inputs[name] for name in contract.raw_columns(inputs) if name in read)
    query = _typed_rows(inputs, used, kept | caution, contract, table, sql)
    values = reasons.values(inputs, written) if reasons else {}
    values["caution"] = "caution || " + caution_of(
        [one for one in watched if one.is_made], model, inputs, sql
    )
    if rules:
        add_first_rule(query, rules, inputs)
        values["ruled"] = "ruled"
    query.carried = [alias for alias in query.carried if alias in ("id", "place", "problem")]
    query.add("features", {alias: feature_in_sql(one, inputs) for alias, one in features.items()} | values)
    query.carried += values
    scoring["scores"] |= reasons.pushes if reasons else {}
    query.carried += ["exposure"] if model.problem.exposure else []
    if scores.lists:
        query.add("lists", {alias: alias for alias in features} | scores.lists)
    for name, columns in scoring.items():
        if columns:
            query.carried += columns
            query.add(name, columns)
    named = {id_name(model, contract): "id"} if contract.id else {}
    ranked = reasons.rank(query, outputs[f"probability_{model.problem.positive}"]) if reasons else {}
    told = {
        "problem": "problem",
        "caution": "CASE WHEN problem IS NULL THEN NULLIF(SUBSTR(caution, 3), '') END",
    }
    return query.finish(named | outputs | told | ranked)


def _inputs(model: FittedModel, contract: Contract, sql: Dialect) -> dict[str, InputColumn]:
    categories = {one.source: one.categories or () for one in model.features}
    read = _read_by_expressions(model, contract)
    joined_by = {name for table in contract.related.values() for name in (*table.key, *table.features)}
    inputs = {}
    for number, name in enumerate(contract.needs(columns_read(model)), start=1):
        column, missing = contract.columns[name], contract.missing_in(name)
        one = InputColumn(name, column, f"c{number}", missing, sql, contract.header(name))
        words = [*categories.get(name, ()), *missing, *(column.values or ())]
        is_ascii = name not in read and only_ascii_matches(words)
        inputs[name] = one if name in joined_by else replace(one, case="ascii" if is_ascii else "folded")
    return inputs


def _read_by_expressions(model: FittedModel, contract: Contract) -> set[str]:
    expressions = [*contract.derived.values(), contract.where, *(rule.when for rule in model.output.rules)]
    return {name for one in expressions if one for name in one.reads}


def _typed_rows(
    inputs: Mapping[str, InputColumn],
    used: Collection[str],
    written: Columns,
    contract: Contract,
    table: str,
    sql: Dialect,
) -> Query:
    """The steps that give the `used` columns, typed. The query carries them, the id and `problem`."""
    raw = [inputs[name] for name in contract.raw_columns(inputs)]
    related = [name for name, theirs in contract.related.items() if theirs.features.keys() & inputs.keys()]
    ids = {"id": f"source.{sql.identifier(contract.header(contract.id))}"} if contract.id else {}
    ids |= {"place": "ROW_NUMBER() OVER ()"} if related else {}
    query = Query(sql, source_table(table, sql), list(ids), order="place" if related else None)
    query.add("trimmed", ids | {one.alias: one.trimmed("source") for one in raw})
    query.add("filled", {one.alias: one.filled for one in raw})
    makes_columns = contract.where is not None or len(raw) < len(inputs)
    # Folding is slow, and an expression has no use for it.
    needed = [one for one in raw if one.name in used or (makes_columns and not one.is_folded)]
    typed = {one.alias: one.typed for one in needed} | written
    query.add("typed", typed | {"problem": problem_of(raw)})
    query.carried += ["problem", *typed]
    add_derived(query, inputs, contract)
    for name in related:
        add_related(query, inputs, contract, name, source_table(table, sql, name))
    return query


def _scoring(model: FittedModel, scores: Scores) -> tuple[dict[str, Columns], Columns]:
    """The steps from the features to the blend's outputs, and the columns that users get from those."""
    sql = scores.sql
    steps: dict[str, Columns] = {"scores": {}, "highest": {}, "totals": {}}
    terms = []
    for number, member in enumerate(model.members, start=1):
        own = scores.of(member.predictor, f"m{number}")
        aliases = [f"m{number}_{output}" for output in range(1, len(own) + 1)]
        steps["scores"] |= dict(zip(aliases, own, strict=True))
        linked = _linked(member.predictor.link, aliases, number, steps, sql)
        terms.append(
            [f"{sql.number(member.weight)} * ({one})" if member.weight != 1 else one for one in linked]
        )
    total = "exposure * ({})" if model.problem.exposure else "{}"
    if trend := model.trend:
        steps["scores"]["trend"] = scores.trend(trend)
        total = total.format(f"{_exp('trend', sql)} * ({{}})" if trend.scale == "log" else "trend + {}")
    steps["outputs"] = {
        f"p{output}": f"CASE WHEN problem IS NULL THEN {total.format(joined(parts, '+'))} END"
        for output, parts in enumerate(zip(*terms, strict=True), start=1)
    }
    chances = list(steps["outputs"])
    if calibration := model.output.calibration:
        chances = _calibrated(calibration, chances, steps, sql)
    if model.output.never_negative:
        chances = [f"CASE WHEN {one} < 0 THEN 0 ELSE {one} END" for one in chances]
    lone = model.lone and model.lone.predictor
    tied = scores.tree(lone, lambda leaf: str(leaf.undecided).upper()) if isinstance(lone, Tree) else "FALSE"
    steps["scores"]["tied"] = tied
    classes = model.problem.classes
    outputs = {"prediction": _prediction(model, chances, sql)}
    outputs |= {f"probability_{label}": chance for label, chance in zip(classes, chances, strict=False)}
    if scale := model.output.points:
        outputs["points"] = _points(scale, chances, sql)
    if rules := model.output.rules:
        outputs["rule"] = reason_of(rules, sql)
    return steps, outputs | {"undecided": "CASE WHEN problem IS NULL THEN tied END"}


def _points(scale: PointScale, chances: list[str], sql: Dialect) -> str:
    other, positive = (f"LN({sql.greatest}({one}, {sql.number(SMALLEST_CHANCE)}))" for one in chances)
    exact = f"{sql.number(scale.offset)} + {sql.number(scale.factor)} * ({other} - {positive})"
    return f"CASE WHEN problem IS NULL THEN CAST(FLOOR({exact} + 0.5) AS BIGINT) END"


def _calibrated(
    calibration: Calibration, blended: list[str], steps: dict[str, Columns], sql: Dialect
) -> list[str]:
    is_number = len(blended) == 1
    inputs = (
        blended if is_number else [f"LN({sql.greatest}({p}, {sql.number(LEAST_CHANCE)}))" for p in blended]
    )
    lines = zip(calibration.slopes, inputs, calibration.shifts, strict=True)
    steps["lines"] = {
        f"line{output}": f"{sql.number(slope)} * {one} + {sql.number(shift)}"
        for output, (slope, one, shift) in enumerate(lines, start=1)
    }
    own: dict[str, Columns] = {"highest": {}, "totals": {}}
    linked = _linked("identity" if is_number else "softmax", list(steps["lines"]), 0, own, sql)
    steps |= {f"{name}_of_lines": columns for name, columns in own.items()}
    steps["calibrated"] = {
        f"q{output}": f"CASE WHEN problem IS NULL THEN {one} END"
        for output, one in enumerate(linked, start=1)
    }
    return list(steps["calibrated"])


def _linked(
    link: LinkName, scores: list[str], member: int, steps: dict[str, Columns], sql: Dialect
) -> list[str]:
    match link:
        case "identity":
            return scores
        case "log":
            return [_exp(scores[0], sql)]
        case "logit":
            return [f"1 / (1 + {_exp(sign + scores[0], sql)})" for sign in ("", "-")]
        case "softmax":
            steps["highest"][f"highest{member}"] = sql.largest(scores)
            powers = [_exp(f"{score} - highest{member}", sql) for score in scores]
            steps["totals"][f"total{member}"] = joined(powers, "+")
            return [f"{power} / total{member}" for power in powers]
    assert_never(link)


def _prediction(model: FittedModel, chances: list[str], sql: Dialect) -> str:
    labels = [sql.text(label) for label in model.problem.classes]
    if not labels:
        return chances[0]
    if len(labels) == 2:
        above = f"{chances[1]} > {sql.number(model.cutoff)}"
        rules = enumerate(model.output.rules, start=1)
        ruled = "".join(f"WHEN ruled = {number} THEN {labels[rule.then]} " for number, rule in rules)
        return f"CASE {ruled}WHEN {above} THEN {labels[1]} WHEN problem IS NULL THEN {labels[0]} END"
    whens = (f"WHEN {chance} THEN {label}" for chance, label in zip(chances, labels, strict=True))
    return f"CASE {sql.largest(chances)} {' '.join(whens)} END"


def _exp(power: str, sql: Dialect) -> str:
    """Within bounds, since PostgreSQL raises an error where a float overflows or underflows."""
    return f"EXP({sql.least}({sql.greatest}({power}, -300), 300))"

"""The model as one SELECT with the same output columns as `predict`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import assert_never

from sqlglot import exp

from hedgerow.errors import InputError
from hedgerow.tables.dialects import Dialect, dialect_named, joined
from hedgerow.export.exporter import Exporter
from hedgerow.export.inputs import InputColumn, problem_of
from hedgerow.export.scores import Scores, scores_of
from hedgerow.learners.interface import LinkName
from hedgerow.learners.trees.tree import Tree
from hedgerow.model.features import Number
from hedgerow.model.fitted import FittedModel
from hedgerow.model.output_stage import LEAST_CHANCE, Calibration
from hedgerow.model.outputs import id_name
from hedgerow.model.points import SMALLEST_CHANCE, PointScale
from hedgerow.schemas.contract import Contract

Columns = dict[str, str]
"""Expressions by alias."""


@dataclass
class _Query:
    """Steps that each read the one before."""

    sql: Dialect
    source: exp.Expression
    carried: list[str]
    """The aliases that every further step passes on."""
    steps: dict[str, exp.Select] = field(default_factory=dict)

    def add(self, name: str, columns: Mapping[str, str]) -> None:
        kept = [exp.column(alias) for alias in self.carried if alias not in columns]
        step = self._select([*kept, *(exp.alias_(_written(sql), alias) for alias, sql in columns.items())])
        # A limit that cuts nothing stops the planner from copying a step's expressions into each use.
        if self.sql.name == "sqlite":
            step = step.limit(-1, copy=False).offset(0, copy=False)
        elif self.sql.name == "postgres":
            # PostgreSQL takes a limit that it cannot see to keep a tenth. Its estimate of the cost then stays
            # below the point where it compiles the query, which for thousands of trees would take hours.
            step = step.limit(_written("(SELECT CAST(NULL AS BIGINT))"), copy=False)
        # The prefix keeps a step from hiding the user's table.
        self.steps[f"hedgerow_{name}"], self.source = step, exp.table_(f"hedgerow_{name}")

    def finish(self, columns: Mapping[str, str]) -> str:
        select = self._select([exp.alias_(_written(sql), name, quoted=True) for name, sql in columns.items()])
        for name, step in self.steps.items():
            select = select.with_(name, step, copy=False)
        return select.sql(self.sql.name, copy=False, pretty=True)

    def _select(self, columns: list[exp.Expr]) -> exp.Select:
        if len(columns) > self.sql.most_columns:
            raise InputError(
                f"This model's SQL needs {len(columns):,} columns at once, and {self.sql.name} allows "
                f"{self.sql.most_columns:,}. Use --dialect duckdb, or `hedgerow predict`."
            )
        return exp.select(*columns, copy=False).from_(self.source, copy=False)


def to_sql(model: FittedModel, contract: Contract, table: str, dialect: str) -> str:
    """`table` may start with its schema, as in risk.loans."""
    sql = dialect_named(dialect)
    scores = Scores(model.features, sql)
    scoring, outputs = _scoring(model, scores)
    inputs = {
        name: InputColumn(name, contract.columns[name], f"c{number}", contract.missing, sql)
        for number, name in enumerate(model.sources, start=1)
    }
    features = {scores.alias(column): model.features[column] for column in sorted(scores.used)}
    if model.problem.exposure:
        features["exposure"] = Number(source=model.problem.exposure)
    ids = {"id": f"source.{sql.identifier(contract.id)}"} if contract.id else {}

    query = _Query(sql, _table(table), list(ids))
    query.add("trimmed", ids | {one.alias: one.trimmed("source") for one in inputs.values()})
    query.add("filled", {one.alias: one.filled for one in inputs.values()})
    typed = {inputs[feature.source].alias: inputs[feature.source].typed for feature in features.values()}
    query.add("typed", typed | {"problem": problem_of(list(inputs.values()))})
    query.carried.append("problem")
    query.add("features", {alias: inputs[one.source].feature(one) for alias, one in features.items()})
    query.carried += ["exposure"] if model.problem.exposure else []
    if scores.lists:
        query.add("lists", {alias: alias for alias in features} | scores.lists)
    for name, columns in scoring.items():
        if columns:
            query.carried += columns
            query.add(name, columns)
    named = {id_name(model, contract): "id"} if contract.id else {}
    return query.finish(named | outputs | {"problem": "problem"})


SQL = Exporter(
    lambda asked: (
        f"-- From {asked.origin}.\n{to_sql(asked.model, asked.contract, asked.table, asked.dialect)}"
    ),
    is_code=True,
)


def _scoring(model: FittedModel, scores: Scores) -> tuple[dict[str, Columns], Columns]:
    """The steps from the features to the blend's outputs, and the columns that users get from those."""
    sql = scores.sql
    steps: dict[str, Columns] = {"scores": {}, "highest": {}, "totals": {}}
    terms = []
    for number, member in enumerate(model.members, start=1):
        own = scores_of(member.predictor, scores, f"m{number}")
        aliases = [f"m{number}_{output}" for output in range(1, len(own) + 1)]
        steps["scores"] |= dict(zip(aliases, own, strict=True))
        linked = _linked(member.predictor.link, aliases, number, steps, sql)
        terms.append(
            [f"{sql.number(member.weight)} * ({one})" if member.weight != 1 else one for one in linked]
        )
    total = "exposure * ({})" if model.problem.exposure else "{}"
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
        return f"CASE WHEN {above} THEN {labels[1]} WHEN problem IS NULL THEN {labels[0]} END"
    whens = (f"WHEN {chance} THEN {label}" for chance, label in zip(chances, labels, strict=True))
    return f"CASE {sql.largest(chances)} {' '.join(whens)} END"


def _exp(power: str, sql: Dialect) -> str:
    """Within bounds, since PostgreSQL raises an error where a float overflows or underflows."""
    return f"EXP({sql.least}({sql.greatest}({power}, -300), 300))"


def _table(name: str) -> exp.Expression:
    parts = name.split(".")
    if len(parts) > 3 or not all(parts):
        raise InputError(f'--table "{name}" is not a table\'s name. Write it as in loans or risk.loans.')
    catalog, schema, table = ["", "", *parts][-3:]
    alias = exp.to_identifier("source")
    return exp.table_(table, schema or None, catalog or None, quoted=True, alias=alias)


def _written(sql: str) -> exp.Var:
    """A node that prints as it is."""
    return exp.Var(this=sql)

"""The steps that score: the one winner on the test rows, and those scores by segment."""

from typing import Literal

from hedgerow.learners.metrics import METRICS
from hedgerow.schemas.base import Record
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.evaluation import Breakdowns, Figure
from hedgerow.schemas.handles import AllRows, Artifact, Handle
from hedgerow.schemas.spec import Costs, EvaluateSpec
from hedgerow.summaries import spell_figure
from hedgerow.tasks.split import Parts
from hedgerow.tasks.step import Result, step
from hedgerow.workspace.store import Out, load


class Evaluated(Result):
    assessment: Artifact
    predictions: AllRows
    metric: str
    figure: Figure

    def told(self) -> str:
        return f"Test {METRICS[self.metric].label}: {spell_figure(self.figure)}."


class Predicted(Record):
    """Rows that the model did not learn from, and what it predicted for them."""

    part: Literal["test", "validation"]
    tables: tuple[Handle, ...]
    """They hold those rows, and may hold others."""
    predictions: Handle


class Segmented(Result):
    summary: Artifact | None = None
    table: Artifact | None = None


@step(sees_test_rows=True)
def evaluate(
    out: Out, model: Artifact, test: AllRows, parts: Parts, metric: str, costs: Costs | None, seed: int
) -> Evaluated:
    """Scores the one winner, for a look that the ledger already holds."""
    import pandas as pd

    from hedgerow.evaluation.assess import assess, coverage
    from hedgerow.evaluation.cutoffs import average_cost
    from hedgerow.evaluation.scored import constant_prediction, scored_rows
    from hedgerow.evaluation.trend import missed_trend
    from hedgerow.model.file import read_model
    from hedgerow.model.output_stage import USUAL_LEVEL
    from hedgerow.model.outputs import output_columns, range_columns
    from hedgerow.workspace.parquet import read_frame

    fitted, _ = read_model(model.path)
    problem, rows = fitted.problem, read_frame(test)
    values, predicted, _ = fitted.predict(rows)
    outcomes = list(filter(None, [problem.target, problem.weight, problem.exposure, problem.time]))
    known = pd.concat([read_frame(part, outcomes) for part in (parts.train, parts.validation)])
    scored = scored_rows(rows, predicted, problem, fitted.cutoff)
    assessment = assess(scored, constant_prediction(known, problem), problem.classes, seed)
    if assessment.miscalibration:
        assessment = assessment.model_copy(update={"trend": missed_trend(known, scored, problem)})
    columns, ranges = output_columns(fitted, predicted), fitted.output.ranges
    if assessment.confusion and problem.positive is not None:
        assessment = assessment.model_copy(update={"cost": average_cost(scored, costs or Costs())})
    if assessment.residuals and ranges and ranges.levels[-1] >= USUAL_LEVEL:
        columns |= range_columns(fitted, values, predicted, USUAL_LEVEL)
        covered = coverage(scored, columns["low"], columns["high"])
        assessment = assessment.model_copy(update={"coverage": covered})
    actual = rows[problem.target].astype("str") if problem.classes else rows[problem.target]
    predictions = pd.DataFrame({**rows[["_key", "_row"]], "actual": actual, **columns})
    return Evaluated(
        assessment=out.record("assessment", assessment),
        predictions=out.all_rows("predictions", predictions.sort_values("_row")),
        metric=metric,
        figure=assessment.metrics[metric],
    )


@step(is_shown=False)
def check_segments(_: Out, spec: EvaluateSpec, contract: Artifact) -> Result:
    """Refuses segments that cannot be made, before anything is fitted."""
    from hedgerow.evaluation.grouping import groupings

    groupings(spec, load(contract, Contract))
    return Result()


@step(sees_test_rows=True)
def segments(
    out: Out,
    model: Artifact,
    predicted: Predicted,
    table: AllRows,
    parts: Parts,
    spec: EvaluateSpec,
    metric: str,
    seed: int,
) -> Segmented:
    """Breaks the figures down by segment and by period. It scores nothing again, and decides nothing."""
    import pandas as pd

    from hedgerow.evaluation.grouping import groupings
    from hedgerow.evaluation.segments import break_down, segment_table
    from hedgerow.model.file import read_model
    from hedgerow.workspace.parquet import columns_of, read_frame

    fitted, contract = read_model(model.path)
    problem, asked = fitted.problem, groupings(spec, contract)
    roles = filter(None, [problem.target, problem.weight, problem.exposure, problem.time])
    names = list(dict.fromkeys(["_row", "_group", *roles, *(one.column for one in asked)]))
    # An ignored column is in none of the parts.
    modelled = set(columns_of(parts.train))
    ignored = read_frame(table, ["_row", *(name for name in names if name not in modelled)])

    def read(*files: Handle) -> pd.DataFrame:
        own = pd.concat([read_frame(file, [name for name in names if name in modelled]) for file in files])
        return own.merge(ignored, on="_row")

    scores, rows = read_frame(predicted.predictions).set_index("_row"), read(*predicted.tables)
    rows = rows[rows["_row"].isin(scores.index)]
    if rows.empty:
        return Segmented()
    on_test = r"^probability_" if problem.classes else r"^prediction$"
    outputs = scores.filter(regex=on_test if predicted.part == "test" else r"^output_").loc[rows["_row"]]
    known = read(parts.train, parts.validation)
    found = break_down(rows, outputs.to_numpy(), fitted, asked, known, metric, seed)
    breakdowns = Breakdowns(part=predicted.part, metric=metric, columns=tuple(found))
    return Segmented(
        summary=out.record("segment_summary", breakdowns),
        table=out.table("segments", segment_table(breakdowns)),
    )

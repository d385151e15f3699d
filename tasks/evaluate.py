"""The step that scores the one winner on the test rows."""

from typing import Literal

from hedgerow.learners.metrics import METRICS
from hedgerow.schemas.base import Record
from hedgerow.schemas.evaluation import Figure
from hedgerow.schemas.handles import AllRows, Artifact, Handle
from hedgerow.schemas.spec import Costs
from hedgerow.summaries import spell_figure
from hedgerow.tasks.policy import fitting_rules
from hedgerow.tasks.split import Parts
from hedgerow.tasks.step import Result, step
from hedgerow.workspace.store import Out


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


@step(sees_test_rows=True)
def evaluate(
    out: Out,
    model: Artifact,
    held_out: Artifact,
    test: AllRows,
    parts: Parts,
    metric: str,
    costs: Costs | None,
    seed: int,
    table: AllRows | None = None,
) -> Evaluated:
    """Scores the one winner, for a look that the ledger already holds. Rules may read the whole `table`."""
    import pandas as pd

    from hedgerow.evaluation.assess import assess, coverage
    from hedgerow.evaluation.cutoffs import average_cost
    from hedgerow.evaluation.periods import across_periods, has_few_periods
    from hedgerow.evaluation.scored import constant_prediction, scored_rows
    from hedgerow.evaluation.trend import missed_trend
    from hedgerow.fit.held_out import HeldOut
    from hedgerow.model.file import read_model
    from hedgerow.model.output_stage import USUAL_LEVEL
    from hedgerow.model.outputs import output_columns, range_columns, ruled_classes
    from hedgerow.search.study import joined
    from hedgerow.workspace.parquet import read_frame

    fitted, contract = read_model(model.path)
    problem, rows = fitted.problem, read_frame(test)
    values, predicted, _ = fitted.predict(rows)
    outcomes = list(filter(None, [problem.target, problem.weight, problem.exposure, problem.time]))
    fitted_parts = parts.train, parts.validation
    known = pd.concat([read_frame(part, outcomes) for part in fitted_parts])
    fitting = fitting_rules(fitted.output.rules, contract, (test,), table) if table else None
    scored = scored_rows(rows, predicted, problem, fitted.cutoff, ruled_classes(fitted, fitting))
    assessment = assess(scored, constant_prediction(known, problem), problem.classes, seed)
    if assessment.miscalibration:
        assessment = assessment.model_copy(update={"trend": missed_trend(known, scored, problem)})
    if problem.time:
        later = HeldOut(rows, scored)
        if has_few_periods(rows[problem.time]):  # The search's forward folds then show how periods differ.
            earlier = joined(*(read_frame(part, [*outcomes, "_row", "_group"]) for part in fitted_parts))
            later = HeldOut.of(earlier, read_frame(held_out), problem, fitted.cutoff).then(later, problem)
        figures = across_periods(assessment.metrics, later.scored, later.rows, problem.time, seed)
        assessment = assessment.model_copy(update={"metrics": figures})
    columns, ranges = output_columns(fitted, predicted, fitting), fitted.output.ranges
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

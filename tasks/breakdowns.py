"""The steps that look into scores already made: by segment, against a benchmark, by rule and over time.

They decide nothing, and spend no look.
"""

from typing import TYPE_CHECKING, NamedTuple

from hedgerow.learners.interface import Floats, Ints
from hedgerow.learners.metrics import METRICS
from hedgerow.schemas.base import Record
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.decisions import Decisions
from hedgerow.schemas.evaluation import Benchmark, Breakdowns
from hedgerow.schemas.handles import AllRows, Artifact
from hedgerow.schemas.spec import EvaluateSpec
from hedgerow.tasks.evaluate import Predicted
from hedgerow.tasks.split import Parts
from hedgerow.tasks.step import Result, step
from hedgerow.workspace.store import Out, load

if TYPE_CHECKING:
    import pandas as pd

    from hedgerow.evaluation.benchmark import Rival
    from hedgerow.model.fitted import FittedModel


class Subject(Record):
    model: Artifact
    predicted: Predicted
    table: AllRows
    """For the columns that are in none of the parts."""
    parts: Parts


class Segmented(Result):
    summary: Artifact | None = None
    table: Artifact | None = None


class Summarised(Result):
    summary: Artifact | None = None


class Decided(Summarised):
    benchmark: Benchmark | None = None


class _Opened(NamedTuple):
    model: "FittedModel"
    contract: Contract
    rows: "pd.DataFrame"
    outputs: Floats
    fitted: "pd.DataFrame"
    fitting: Ints | None
    """The position of the first rule that fits each of the rows, or -1."""
    rival: "Rival | None"


@step(is_shown=False)
def check_breakdowns(_: Out, spec: EvaluateSpec, contract: Artifact) -> Result:
    """Refuses segments that cannot be made, or a benchmark that is none, before anything is fitted."""
    from hedgerow.evaluation.benchmark import benchmark_column
    from hedgerow.evaluation.grouping import groupings

    groupings(spec, typed := load(contract, Contract))
    if spec.benchmark is not None:
        benchmark_column(spec.benchmark, typed)
    return Result()


@step(sees_test_rows=True)
def segments(out: Out, subject: Subject, spec: EvaluateSpec, metric: str, seed: int) -> Segmented:
    """Breaks the figures down by segment and by period."""
    from hedgerow.evaluation.grouping import groupings
    from hedgerow.evaluation.segments import break_down, segment_table
    from hedgerow.model.outputs import ruled_classes

    if (opened := _open(subject, spec)) is None:
        return Segmented()
    model, contract, rows, outputs, fitted, fitting, rival = opened
    ruled, theirs = ruled_classes(model, fitting), rival.predicted if rival else None
    found = break_down(rows, outputs, model, groupings(spec, contract), fitted, metric, seed, ruled, theirs)
    breakdowns = Breakdowns(part=subject.predicted.part, metric=metric, columns=tuple(found))
    return Segmented(
        summary=out.record("segment_summary", breakdowns),
        table=out.table("segments", segment_table(breakdowns)),
    )


@step(sees_test_rows=True)
def decisions(out: Out, subject: Subject, benchmark: str | None, metric: str, seed: int) -> Decided:
    """Sets the model against the score in use today, and shows what each policy rule catches."""
    from hedgerow.evaluation.benchmark import compare
    from hedgerow.evaluation.policy import policy_effect
    from hedgerow.evaluation.scored import scored_rows
    from hedgerow.model.outputs import ruled_classes

    if (opened := _open(subject, EvaluateSpec(benchmark=benchmark))) is None:
        return Decided()
    model, _, rows, outputs, _, fitting, rival = opened
    scored = scored_rows(rows, outputs, model.problem, model.cutoff, ruled_classes(model, fitting))
    comparison = compare(scored, rival, model.problem, METRICS[metric], seed) if rival else None
    found = Decisions(
        part=subject.predicted.part,
        rows=len(rows),
        metric=metric,
        comparison=comparison,
        policy=None if fitting is None or not scored.weight.any() else policy_effect(scored, fitting, model),
    )
    return Decided(
        summary=out.record("decisions", found), benchmark=comparison.benchmark if comparison else None
    )


@step(sees_test_rows=True)
def stability(out: Out, subject: Subject, seed: int) -> Summarised:
    """Measures how far the score and each column have moved. Test rows count only once they were scored."""
    from hedgerow.model.file import read_model
    from hedgerow.review.stability import stability_of
    from hedgerow.workspace.parquet import columns_of, read_frame, read_widened

    (model, contract), table, parts = read_model(subject.model.path), subject.table, subject.parts
    names = list(dict.fromkeys(["_row", *model.sources, *filter(None, [contract.moment])]))
    fitted = read_widened((parts.train, parts.validation), table, names)
    tested = waiting = fitted[:0]
    if subject.predicted.part == "test":
        tested = read_widened(subject.predicted.tables, table, names)
    if set(names) <= set(columns_of(table)):  # Related features are computed for the parts alone.
        placed, rows = read_frame(parts.assignments, ["_row", "part"]), read_frame(table, names)
        waiting = rows[rows["_row"].isin(placed["_row"][placed["part"].isin(["unlabelled", "immature"])])]
    found = stability_of(model, fitted, tested, waiting, contract.moment, seed)
    return Summarised(summary=out.record("stability", found) if found else None)


def _open(subject: Subject, spec: EvaluateSpec) -> _Opened | None:
    """None if no row was scored."""
    from hedgerow.evaluation.benchmark import benchmark_column, read_rival
    from hedgerow.evaluation.grouping import groupings
    from hedgerow.model.file import read_model
    from hedgerow.tasks.policy import fitting_rules
    from hedgerow.workspace.parquet import read_frame, read_widened

    (model, contract), predicted = read_model(subject.model.path), subject.predicted
    problem, rules = model.problem, model.output.rules
    benchmark = None if spec.benchmark is None else benchmark_column(spec.benchmark, contract)
    roles = filter(None, [problem.target, problem.weight, problem.exposure, problem.time, benchmark])
    names = ["_group", *roles, *(one.column for one in groupings(spec, contract))]
    scores = read_frame(predicted.predictions).set_index("_row")
    rows = read_widened(predicted.tables, subject.table, names)
    is_scored = rows["_row"].isin(scores.index).to_numpy()
    if not is_scored.any():
        return None
    rows, on_test = rows[is_scored], r"^probability_" if problem.classes else r"^prediction$"
    outputs = scores.filter(regex=on_test if predicted.part == "test" else r"^output_").loc[rows["_row"]]
    fitted = read_widened((subject.parts.train, subject.parts.validation), subject.table, names)
    fitting = fitting_rules(rules, contract, predicted.tables, subject.table)[is_scored] if rules else None
    rival = read_rival(benchmark, rows, fitted, problem) if benchmark else None
    return _Opened(model, contract, rows, outputs.to_numpy(), fitted, fitting, rival)

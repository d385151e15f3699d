from pathlib import Path
from typing import Literal, NamedTuple

from hedgerow.schemas.contract import Contract
from hedgerow.schemas.evaluation import Breakdowns
from hedgerow.schemas.handles import AllRows, Artifact
from hedgerow.schemas.spec import Spec
from hedgerow.tasks.split import Parts
from hedgerow.tasks.step import step
from hedgerow.workspace.run import load, save
from hedgerow.workspace.step_scope import StepScope


class Predicted(NamedTuple):
    """Rows that the model did not learn from, and what it predicted for them."""

    part: Literal["test", "validation"]
    tables: tuple[Artifact | AllRows, ...]
    """They hold those rows, and may hold others."""
    predictions: Artifact


def check_segments(spec: Spec, contract: Artifact) -> None:
    from hedgerow.evaluation.grouping import groupings

    groupings(spec.evaluate, load(contract, Contract))


@step(sees="test rows")
def segments(
    scope: StepScope, model: Artifact, predicted: Predicted, table: AllRows, parts: Parts, spec: Spec
) -> None:
    """Breaks the figures down by segment and by period. It scores nothing again, and decides nothing."""
    assert scope.facts.resolved
    metric = scope.facts.resolved.metric
    files = (model, *predicted.tables, predicted.predictions, table, *parts)
    scope.produce(
        [[file.digest for file in files], metric],
        lambda folder: _write(folder, model, predicted, table, parts, spec, metric),
    )


def _write(
    folder: Path, model: Artifact, predicted: Predicted, table: AllRows, parts: Parts, spec: Spec, metric: str
) -> None:
    import pandas as pd
    import pyarrow.parquet as pq

    from hedgerow.evaluation.grouping import groupings
    from hedgerow.evaluation.segments import break_down, segment_table
    from hedgerow.model.file import read_model
    from hedgerow.workspace.parquet import read_frame, write_frames

    fitted, contract = read_model(model.path)
    problem, asked = fitted.problem, groupings(spec.evaluate, contract)
    roles = filter(None, [problem.target, problem.weight, problem.exposure, problem.time])
    names = list(dict.fromkeys(["_row", "_group", *roles, *(one.column for one in asked)]))
    # An ignored column is in none of the parts.
    modelled = set(pq.read_schema(parts.train.path).names)
    ignored = read_frame(table, ["_row", *(name for name in names if name not in modelled)])

    def read(*files: Artifact | AllRows) -> pd.DataFrame:
        own = pd.concat([read_frame(file, [name for name in names if name in modelled]) for file in files])
        return own.merge(ignored, on="_row")

    scores, rows = read_frame(predicted.predictions).set_index("_row"), read(*predicted.tables)
    rows = rows[rows["_row"].isin(scores.index)]
    if rows.empty:
        return
    pattern = (
        r"^output_"
        if predicted.part == "validation"
        else r"^probability_"
        if problem.classes
        else r"^prediction$"
    )
    outputs = scores.filter(regex=pattern).loc[rows["_row"]].to_numpy()
    found = break_down(rows, outputs, fitted, asked, read(parts.train, parts.validation), metric, spec.seed)
    breakdowns = Breakdowns(part=predicted.part, metric=metric, columns=tuple(found))
    save(folder, segment_summary=breakdowns)
    write_frames(folder, segments=segment_table(breakdowns))

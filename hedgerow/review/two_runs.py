"""Two runs, paired on the rows that both searches held out. No test row is read."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from hedgerow.errors import InputError
from hedgerow.evaluation.intervals import paired_difference
from hedgerow.evaluation.scored import Scored, held_out_outputs, scored_rows
from hedgerow.holdout.memory import positions
from hedgerow.learners.interface import Floats
from hedgerow.learners.metrics import METRICS, Metric
from hedgerow.model.file import read_model
from hedgerow.model.fitted import FittedModel
from hedgerow.review.champion import MIN_ROWS, verdict_on
from hedgerow.review.changes import in_order_of, same_classes
from hedgerow.schemas.evaluation import Figure
from hedgerow.schemas.review import PairedFigure, RunComparison
from hedgerow.schemas.run import RunRecord
from hedgerow.schemas.spec import Spec
from hedgerow.text import counted
from hedgerow.workspace.parquet import read_frame
from hedgerow.workspace.store import load
from hedgerow.workspace.workspace import Workspace

_STANDINGS = {
    "better": "is better than",
    "worse": "is worse than",
    "no_different": "is within noise of",
    "not_compared": "cannot be told from",
}


@dataclass(frozen=True)
class _Side:
    record: RunRecord
    model: FittedModel
    held_out: pd.DataFrame
    spec: Spec

    @classmethod
    def of(cls, workspace: Workspace, run: str) -> Self:
        record = workspace.finished_run(run)
        model, _ = read_model(workspace.artifact(record, record.scored_model).path)
        spec = load(workspace.artifact(record, "spec").path, Spec)
        return cls(record, model, read_frame(workspace.artifact(record, "held_out")), spec)

    def holds(self, rows: pd.DataFrame) -> np.ndarray:
        return positions(rows["_key"], self.held_out["_key"]) >= 0

    def outputs(self, rows: pd.DataFrame) -> Floats:
        return held_out_outputs(self.held_out)[positions(rows["_key"], self.held_out["_key"])]


def compare_runs(workspace: Workspace, a: str, b: str) -> RunComparison:
    """The later run gives the labels and the main metric, so exchanging the two changes only signs."""
    first, second = sides = _Side.of(workspace, a), _Side.of(workspace, b)
    later = max(sides, key=lambda side: int(side.record.run))
    problem, names = later.model.problem, f"Runs {first.record.run} and {second.record.run}"
    ours, theirs = (side.model.problem for side in sides)
    if ours.target != theirs.target or not same_classes(ours, theirs):
        raise InputError(f"{names} predict different targets or classes, so their scores do not compare.")
    parts = [read_frame(workspace.artifact(later.record, part)) for part in ("train", "validation")]
    rows = pd.concat(parts, ignore_index=True)
    rows = rows[first.holds(rows) & second.holds(rows)]
    if rows.empty:
        raise InputError(
            f"{names} held out no row in common. Run both specs again on today's table, with --no-test."
        )
    predicted = [in_order_of(problem, side.outputs(rows), side.model.problem) for side in sides]
    # A cut-off belongs to its own positive class.
    cutoffs = [
        side.model.cutoff if side.model.problem.classes[1:] == problem.classes[1:] else 1 - side.model.cutoff
        for side in sides
    ]
    before = scored_rows(rows, predicted[0], problem, cutoffs[0])
    after = replace(before, predicted=predicted[1], cutoff=cutoffs[1])

    assert later.record.resolved and later.record.validation
    main = later.record.resolved.metric
    figures = {
        name: _paired(METRICS[name], before, after, later.spec.seed)
        for name in dict.fromkeys([main, *later.record.validation.metrics])
    }
    figure = figures[main]
    return RunComparison(
        a=first.record.run,
        b=second.record.run,
        rows=len(rows),
        metric=main,
        **figure.model_dump(exclude={"a", "b"}),
        message=f"Run {second.record.run} {_STANDINGS[figure.verdict]} run {first.record.run} in "
        f"{METRICS[main].label}, on the {counted(len(rows), 'row')} that both held out for validation. "
        "Such rows chose each winner, which flatters the wider search.",
        metrics=figures,
        changed=dict(_changed(first.spec.model_dump(mode="json"), second.spec.model_dump(mode="json"))),
    )


def _paired(metric: Metric, a: Scored, b: Scored, seed: int) -> PairedFigure:
    difference = paired_difference(metric, b, a.predicted, seed, a.cutoff)
    if len(a) < MIN_ROWS:
        difference = Figure(value=difference.value, reason="Too few rows.")
    scores = [None if math.isnan(score) else score for score in (a.score(metric), b.score(metric))]
    return PairedFigure(
        a=scores[0],
        b=scores[1],
        difference=difference.value,
        low=difference.low,
        high=difference.high,
        verdict=verdict_on(metric, difference),
    )


def _changed(a: Any, b: Any, *keys: str) -> Iterator[tuple[str, tuple[Any, Any]]]:
    """
    >>> dict(_changed({"seed": 0, "search": {"folds": 3}}, {"seed": 0, "search": {"folds": 5}}))
    {'search.folds': (3, 5)}
    """
    if isinstance(a or b, Mapping) and isinstance(b or a, Mapping):
        a, b = a or {}, b or {}
        for key in a | b:
            yield from _changed(a.get(key), b.get(key), *keys, key)
    elif a != b and (a or b) and keys != ("workspace",):
        yield ".".join(keys), (a, b)

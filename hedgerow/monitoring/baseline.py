"""What a run's live scores are held against. A copy is kept beside the log, so the run can be pruned."""

from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from hedgerow.evaluation.intervals import Jackknife, with_interval
from hedgerow.evaluation.scored import Scored, held_out_outputs, point_figures, scored_rows
from hedgerow.holdout.memory import positions
from hedgerow.learners.metrics import METRICS
from hedgerow.model.features import encode
from hedgerow.model.file import read_model
from hedgerow.model.fitted import FittedModel
from hedgerow.model.output_stage import Calibration
from hedgerow.monitoring.estimate import ErrorSizes
from hedgerow.review.feed import MOST_ROWS, spread_over
from hedgerow.schemas.base import Record
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.evaluation import Figure
from hedgerow.schemas.following import Backtest
from hedgerow.schemas.problem import Problem
from hedgerow.schemas.run import RunRecord
from hedgerow.workspace.parquet import read_frame
from hedgerow.workspace.storage import lost
from hedgerow.workspace.store import load
from hedgerow.workspace.workspace import Workspace

_FITTED = ("train", "validation")


class Promise(Record):
    run: str
    problem: Problem
    contract: Contract
    cutoff: float
    has_rules: bool = False
    metric: str
    test: dict[str, Figure]
    """Empty if the run did not score its test rows."""
    held_out: dict[str, Figure]
    fitted_rows: int
    backtest: Backtest | None = None
    fitted_through: datetime | None = None
    calibration: Calibration | None = None
    """What makes its probabilities true of the held-out rows."""
    errors: ErrorSizes | None = None

    def at(self, moment: pd.Timestamp) -> Self:
        """With the test figure moved to what the backtest gives a model as old as this one then is."""
        if self.backtest is None or self.fitted_through is None or pd.isna(moment):
            return self
        expected = self.backtest.at_age((moment - self.fitted_through) / pd.Timedelta(days=1))
        figure = self.test[self.metric]
        if expected is None or figure.value is None:
            return self
        least, most = sorted((METRICS[self.metric].worst, METRICS[self.metric].best))
        ends = {name: end for name in ("value", "low", "high") if (end := getattr(figure, name)) is not None}
        moved = {name: min(max(end + expected - figure.value, least), most) for name, end in ends.items()}
        return self.model_copy(update={"test": self.test | {self.metric: figure.model_copy(update=moved)}})


@dataclass(frozen=True)
class Baseline:
    workspace: Workspace
    run: str

    def promise(self) -> Promise:
        return load(self._path("promise.json"), Promise)

    def table(self, name: str) -> pd.DataFrame:
        """`usual` rows, the model's `own` and `held_out` scores, or the `fitted` and tested keys."""
        path = self._path(f"{name}.parquet")
        try:
            return pd.read_parquet(path)
        except (OSError, ValueError):
            raise lost(path) from None

    def _name(self, file: str) -> str:
        return f"monitoring/runs/{self.run}/{file}"

    def _path(self, file: str) -> Path:
        if path := self.workspace.files.get(self._name(file)):
            return path
        raise lost(self.workspace.root / self._name(file))

    def keep(self, record: RunRecord) -> None:
        """Two processes may do so at once, since they write the same."""
        if (workspace := self.workspace).files.get(self._name("promise.json")):
            return
        assert record.resolved and record.model
        # Scoring alone does not need it, and it loads slowly.
        from hedgerow.fit.output import fit_calibration

        backtest = record.test.backtest if record.test else None
        through = record.model.fitted_through if backtest and backtest.unit == "day" else None
        model, contract = read_model(workspace.artifact(record, "model").path)
        problem, usual = model.problem, usual_rows(workspace, record, model.problem)
        roles = [name for name in usual.columns if name not in {column.name for column in problem.inputs}]
        roles += [problem.time] if problem.time and problem.time not in roles else []
        fitted = pd.concat([read_frame(workspace.artifact(record, part), roles) for part in _FITTED])
        held_out = read_frame(workspace.artifact(record, "held_out"))
        rows = fitted.iloc[positions(held_out["_key"], fitted["_key"])]
        scored = scored_rows(rows, held_out_outputs(held_out), problem, model.cutoff)
        promise = Promise(
            run=record.run,
            problem=problem,
            contract=contract,
            cutoff=model.cutoff,
            has_rules=bool(model.output.rules),
            metric=record.resolved.metric,
            test=record.test.metrics if record.test else {},
            held_out=figures_of(scored),
            calibration=fit_calibration(scored) if problem.classes and len(scored) else None,
            errors=_error_sizes(model, scored, held_out["_key"], usual),
            fitted_rows=len(fitted),
            backtest=backtest,
            fitted_through=datetime.fromisoformat(through) if through else None,
        )
        parts = [name for name in (*_FITTED, "test", "unused") if name in record.digests]
        seen = pd.concat(read_frame(workspace.artifact(record, name), ["_key"]) for name in parts)
        if contract.moment:
            dates = read_frame(workspace.artifact(record, "rows"), ["_key", contract.moment])
            seen["as_of"] = dates[contract.moment].array.take(positions(seen["_key"], dates["_key"]))
        tables = {
            "usual": usual,
            "own": pd.DataFrame(model.score(usual)).add_prefix("output_"),
            "held_out": held_out.iloc[spread_over(len(held_out))],
            "fitted": seen,
        }
        for name, table in tables.items():
            workspace.store.put(self._name(f"{name}.parquet"), partial(table.to_parquet, index=False))
        # Last, since it says that the rest is there.
        workspace.store.put_record(self._name("promise.json"), promise)


def _error_sizes(
    model: FittedModel, held_out: Scored, keys: pd.Series, usual: pd.DataFrame
) -> ErrorSizes | None:
    at = positions(usual["_key"], keys)
    if model.output.ranges is None or not (at >= 0).any():
        return None
    scored = held_out.take(at[at >= 0])
    sizes = model.output.ranges.sizes(encode(usual[at >= 0], model.features), scored.predicted)
    return ErrorSizes.of(scored, sizes)


def usual_rows(workspace: Workspace, record: RunRecord, problem: Problem) -> pd.DataFrame:
    """A sample of the fitted rows, oldest first. The parts are stored in a random order."""
    files = [pq.ParquetFile(workspace.artifact(record, part).path) for part in _FITTED]
    share = min(1, MOST_ROWS / sum(file.metadata.num_rows for file in files))
    heads = [
        next(file.iter_batches(size)).to_pandas()
        for file in files
        if (size := int(np.ceil(share * file.metadata.num_rows)))
    ]
    rows: pd.DataFrame = pd.concat(heads)
    return rows.sort_values([*filter(None, [problem.time]), "_row"], ignore_index=True)


def figures_of(scored: Scored) -> dict[str, Figure]:
    """Every metric that applies, with its interval."""
    jackknife = Jackknife(scored, seed=0)
    return {
        name: figure if figure.value is None else with_interval(METRICS[name], figure.value, jackknife)
        for name, figure in point_figures(scored).items()
    }

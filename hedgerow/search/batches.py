"""A batch of candidates that share their work, and what came of trying it."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from hedgerow.learners.boosted.model import BoostedModel
from hedgerow.learners.boosted.settings import BoostedSettings
from hedgerow.learners.examples import Attempt, Floats
from hedgerow.learners.linear.search import try_linear
from hedgerow.learners.linear.settings import LinearSettings
from hedgerow.learners.schedules import schedule_name
from hedgerow.learners.trees.search import try_trees
from hedgerow.learners.trees.settings import TreeSettings
from hedgerow.schemas.base import Record
from hedgerow.schemas.search_result import Trial
from hedgerow.search.grids import Candidate
from hedgerow.search.selection import loss_metric, rank
from hedgerow.search.study import EncodedFold, Study

_CURVE_POINTS = 100
CURVE_TYPES = {"trial": "int64", "step": "int64", "rate": "float64", "loss": "float64"}


class Batch(Record):
    name: str
    candidates: tuple[Candidate, ...]
    """Of one family; boosted ones come singly."""
    sample: int | None = None
    """Fits on only this many rows."""


@dataclass(frozen=True)
class Outcome:
    """Every candidate's scores, and what a blend or the winner would need of the best one alone."""

    trials: tuple[Trial, ...]
    curves: pd.DataFrame
    held_out: Floats
    """In the order of `Study.held_out`. Empty if every candidate failed, or on a sample."""
    rates: tuple[float, ...] = ()
    models: tuple[BoostedModel, ...] = ()
    """One for each fold, where fitting them again would be slow."""

    @property
    def best(self) -> Trial:
        return min(self.trials, key=rank)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        stored = {
            "trials": [trial.model_dump(mode="json") for trial in self.trials],
            "rates": self.rates,
            "models": [model.to_json() for model in self.models],
        }
        (folder / "outcome.json").write_text(json.dumps(stored), encoding="utf-8")
        self.curves.to_parquet(folder / "curves.parquet")
        pd.DataFrame(self.held_out).rename(columns=str).to_parquet(folder / "held_out.parquet")

    @classmethod
    def load(cls, folder: Path) -> Self:
        stored = json.loads((folder / "outcome.json").read_text(encoding="utf-8"))
        return cls(
            trials=tuple(Trial.model_validate(trial) for trial in stored["trials"]),
            curves=pd.read_parquet(folder / "curves.parquet"),
            held_out=np.array(pd.read_parquet(folder / "held_out.parquet"), dtype=np.float64, order="C"),
            rates=tuple(stored["rates"]),
            models=tuple(BoostedModel.from_json(model) for model in stored["models"]),
        )


def try_batch(study: Study, batch: Batch, threads: int) -> Outcome:
    folds = study.encoded(batch.sample)
    trials: list[Trial] = []
    curves: list[tuple[int, int, float, float]] = []
    best = Outcome((), pd.DataFrame(), np.empty((0, 0)))
    tried = _attempts(batch.candidates, folds, study.seed, threads)
    for candidate, (attempts, models) in zip(batch.candidates, tried, strict=True):
        first = attempts[0]
        trial, held_out = _measure(study, batch, candidate, attempts)
        trials.append(trial)
        curves += _curve(trial.trial, first)
        if (
            held_out is not None
            and batch.sample is None
            and (not best.trials or rank(trial) < rank(best.best))
        ):
            rates = tuple(first.rates[: first.rounds or 0])
            best = replace(best, trials=(trial,), held_out=held_out, rates=rates, models=tuple(models))
    return replace(best, trials=tuple(trials), curves=curve_table(curves))


def curve_table(points: Sequence[tuple[int, int, float, float]] = ()) -> pd.DataFrame:
    return pd.DataFrame(points, columns=list(CURVE_TYPES)).astype(CURVE_TYPES)


def untried(study: Study, candidate: Candidate, rows: int) -> Trial:
    schedule = candidate.settings.get("schedule") if candidate.settings.get("solver") != "normal" else None
    return Trial(
        **dict(candidate),
        status="ok",
        metric=study.metric.name,
        schedule=schedule_name(schedule) if schedule else None,
        rows=rows,
    )


def _attempts(
    candidates: Sequence[Candidate], folds: Sequence[EncodedFold], seed: int, threads: int
) -> Iterator[tuple[Sequence[Attempt], Sequence[BoostedModel]]]:
    """Each candidate's attempts, one for each fold."""
    parts = [(fold.fitted, fold.held_out, fold.sample.values) for fold in folds]
    if candidates[0].family == "boosted":
        from hedgerow.learners.boosted.search import try_boosted

        return (
            try_boosted(BoostedSettings(**c.settings), parts, seed + c.trial, threads) for c in candidates
        )
    if candidates[0].family == "tree":
        by_fold = [try_trees([TreeSettings(**c.settings) for c in candidates], *part, seed) for part in parts]
    else:
        by_fold = [
            try_linear([LinearSettings(**c.settings) for c in candidates], *part, seed) for part in parts
        ]
    return ((attempts, ()) for attempts in zip(*by_fold, strict=True))


def _measure(
    study: Study, batch: Batch, candidate: Candidate, attempts: Sequence[Attempt]
) -> tuple[Trial, Floats | None]:
    folds = study.encoded(batch.sample)
    trial = untried(study, candidate, rows=round(np.mean([len(fold.fitted) for fold in folds])))
    if failed := [attempt.status for attempt in attempts if attempt.status != "ok"]:
        return trial.model_copy(update={"status": min(failed)}), None
    held_out = np.concatenate([a.held_out for a in attempts if a.held_out is not None])
    if not np.isfinite(held_out).all():
        return trial.model_copy(update={"status": "diverged"}), None
    scored = replace(study.unscored(batch.sample), predicted=held_out)
    on_sample = study.metric(
        np.concatenate([fold.sample.target for fold in folds]),
        np.concatenate([a.sample for a in attempts if a.sample is not None]),
        np.concatenate([fold.sample.weight for fold in folds]),
        study.cutoff,
    )
    scores = {
        "train_score": on_sample,
        "validation_score": scored.score(study.metric),
        "validation_loss": scored.score(loss_metric(scored.n_classes)),
    }
    measured = {name: score for name, score in scores.items() if math.isfinite(score)}
    size = round(np.mean([attempt.size for attempt in attempts]))
    return trial.model_copy(update={**measured, "size": size, "rounds": attempts[0].rounds}), held_out


def _curve(trial: int, attempt: Attempt) -> list[tuple[int, int, float, float]]:
    count = min(len(attempt.rates), len(attempt.losses))
    steps = np.linspace(0, count - 1, min(count, _CURVE_POINTS)).round().astype(int).tolist()
    points = [(trial, step, attempt.rates[step], attempt.losses[step]) for step in steps]
    return [point for point in points if math.isfinite(point[-1])]

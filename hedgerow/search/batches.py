"""Batches of candidates that share their work: how they are planned and tried, and what came of it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from pydantic import Field
from pydantic_core import from_json, to_json

from hedgerow.families import FAMILIES
from hedgerow.families.budget import BUDGETS
from hedgerow.families.family import Folds, Screened
from hedgerow.learners.descent import steps_to_settle
from hedgerow.learners.interface import Attempt, Floats, Predictor
from hedgerow.learners.schedules import schedule_name
from hedgerow.model.fitted import load_predictor
from hedgerow.schemas.base import Record
from hedgerow.schemas.search_result import Trial
from hedgerow.search.candidates import Candidate
from hedgerow.search.importance import probed_folds
from hedgerow.search.selection import error_of, is_tied, loss_metric, rank, ranking
from hedgerow.search.study import Study
from hedgerow.text import counted

_CURVE_POINTS = 100
_SETTLED = 1e-4
CURVE_TYPES = {"trial": "int64", "step": "int64", "rate": "float64", "loss": "float64"}


_NO_CURVES = pd.DataFrame()

_WIDE, _FEWEST_ROWS = 50, 5_000
"""Past this many columns a sample shrinks in proportion, but not below this many rows."""
_LEAST_SAVING = 4
"""A sample is at most one in so many of the rows."""
_HOPELESS = 1.05
"""More rows seldom close a gap of this ratio to the error of the family's best."""
_HOPELESS_IF_DEEP = 1.2
"""The same for trees twice as deep as the best, which a short run on a sample underrates."""


class Batch(Record):
    name: str
    candidates: tuple[Candidate, ...]
    """Of one family; slow ones come singly."""
    sample: int | None = None
    """Fits on only this many rows."""
    on_sample: dict[int, Screened] = Field(default_factory=dict)
    """By trial, for finalists."""
    is_alone: bool = False
    """Whether no batch runs beside it, so that it may use every core."""


@dataclass(frozen=True)
class Outcome:
    """Every candidate's scores, and what a blend or the winner would need of the best one alone."""

    trials: tuple[Trial, ...]
    curves: pd.DataFrame
    held_out: Floats
    """In the order of `Study.held_out`. Empty if every candidate failed, or on a sample."""
    rates: tuple[float, ...] = ()
    models: tuple[Predictor, ...] = ()
    """Of the folds that importance is measured on, since fitting them again would be slow."""

    @property
    def best(self) -> Trial:
        return ranking(self.trials)[0]

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        stored = {
            "trials": [trial.model_dump(mode="json") for trial in self.trials],
            "rates": self.rates,
            "models": [model.to_json() for model in self.models],
        }
        (folder / "outcome.json").write_bytes(to_json(stored))
        self.curves.to_parquet(folder / "curves.parquet")
        pd.DataFrame(self.held_out).rename(columns=str).to_parquet(folder / "held_out.parquet")

    @classmethod
    def load(cls, folder: Path) -> Self:
        stored = from_json((folder / "outcome.json").read_bytes())
        trials = tuple(Trial.model_validate(trial) for trial in stored["trials"])
        return cls(
            trials=trials,
            curves=pd.read_parquet(folder / "curves.parquet"),
            held_out=np.array(pd.read_parquet(folder / "held_out.parquet"), dtype=np.float64, order="C"),
            rates=tuple(stored["rates"]),
            models=tuple(load_predictor(trials[0].family, model) for model in stored["models"]),
        )


def try_batch(study: Study, batch: Batch, threads: int) -> Outcome:
    folds, threads = study.encoded(batch.sample), study.cores if batch.is_alone else threads
    trials: list[Trial] = []
    curves: list[tuple[int, int, float, float]] = []
    leaders: list[tuple[Trial, Outcome]] = []
    family, parts = FAMILIES[batch.candidates[0].family], [(fold.fitted, fold.held_out) for fold in folds]
    tried = family.attempts(
        {candidate.trial: family.settings_type(**candidate.settings) for candidate in batch.candidates},
        Folds(parts, folds[0].sample.values, study.seed, threads, batch.on_sample, batch.sample is not None),
    )
    for candidate, (attempt, models) in zip(batch.candidates, tried, strict=True):
        trial = _measure(study, batch, candidate, attempt)
        trials.append(trial)
        curves += _curve(trial.trial, attempt)
        if trial.status == "ok" and batch.sample is None and attempt.held_out is not None:
            rates, kept = attempt.rates[: attempt.rounds or 0], islice(models, probed_folds(study))
            held_out = study.totals(attempt.held_out)
            leaders.append((trial, Outcome((), _NO_CURVES, held_out, tuple(rates), tuple(kept))))
            # One that ties with the best may yet lead, by being faster.
            top = min((one for one, _ in leaders), key=rank)
            leaders = [(t, found) for t, found in leaders if t is top or (t.steps and is_tied(t, top))]
    first = ranking(trials)[0]
    best = next((found for t, found in leaders if t is first), Outcome((), _NO_CURVES, np.empty((0, 0))))
    return replace(best, trials=tuple(trials), curves=curve_table(curves))


def curve_table(points: Sequence[tuple[int, int, float, float]] = ()) -> pd.DataFrame:
    return pd.DataFrame(points, columns=list(CURVE_TYPES)).astype(CURVE_TYPES)


def untried(study: Study, candidate: Candidate, rows: int) -> Trial:
    return Trial(
        **dict(candidate),
        status="ok",
        metric=study.metric.name,
        schedule=_schedule_of(candidate),
        rows=rows,
    )


def _measure(study: Study, batch: Batch, candidate: Candidate, attempt: Attempt) -> Trial:
    folds, family = study.encoded(batch.sample), FAMILIES[candidate.family]
    if attempt.tuned:
        settings = family.write(family.settings_type(**candidate.settings | dict(attempt.tuned)), study.shape)
        candidate = candidate.model_copy(update={"settings": settings})
    trial = untried(study, candidate, rows=round(sum(len(fold.fitted) for fold in folds) / len(folds)))
    if attempt.held_out is None or attempt.sample is None or not np.isfinite(attempt.held_out).all():
        return trial.model_copy(update={"status": "diverged" if attempt.status == "ok" else attempt.status})
    predicted = study.floored(study.totals(attempt.held_out, batch.sample))
    scored, sample = replace(study.unscored(batch.sample), predicted=predicted), folds[0].sample
    scores = {
        "train_score": study.score([sample], [attempt.sample]),
        "validation_score": scored.score(study.metric),
        "validation_loss": scored.score(loss_metric(scored.n_classes)),
    }
    measured = {name: score for name, score in scores.items() if math.isfinite(score)}
    steps = attempt.rounds or (steps_to_settle(attempt.losses, _SETTLED) if attempt.losses else None)
    return trial.model_copy(
        update={**measured, "size": attempt.size, "rounds": attempt.rounds, "steps": steps}
    )


def _curve(trial: int, attempt: Attempt) -> list[tuple[int, int, float, float]]:
    count = min(len(attempt.rates), len(attempt.losses))
    steps = np.linspace(0, count - 1, min(count, _CURVE_POINTS)).round().astype(int).tolist()
    points = [(trial, step, attempt.rates[step], attempt.losses[step]) for step in steps]
    return [point for point in points if math.isfinite(point[-1])]


def sample_size(study: Study, family: str, candidates: int) -> int | None:
    """How many rows the family is first tried on, or None where a sample would save little."""
    budget, abilities = BUDGETS[study.spec.effort], FAMILIES[family].abilities
    width = study.shape.columns * (study.shape.outputs if abilities.fits_each_class else 1)
    rows = max(_FEWEST_ROWS, (abilities.screening_rows or budget.sample) * _WIDE // max(width, _WIDE))
    fitted = len(study.folds()[0].fitted)
    is_worthwhile = candidates > budget.finalists and fitted > 2 * rows
    return min(rows, fitted // _LEAST_SAVING) if is_worthwhile else None


def finalists(study: Study, screened: Sequence[Trial]) -> list[Trial]:
    """Each family's best, then in turn the best of the deeper ones, which gain most from more rows."""
    chosen: list[Trial] = []
    for family in FAMILIES:
        left = ranking(t for t in screened if t.family == family and t.status == "ok")
        left = [trial for trial in left if not _is_hopeless(trial, left[0])]
        depth = 0
        for _ in range(min(len(left), BUDGETS[study.spec.effort].finalists)):
            pick = next((trial for trial in left if trial.depth > depth), left[0])
            depth = pick.depth
            left.remove(pick)
            chosen.append(pick)
    return chosen


def _is_hopeless(trial: Trial, best: Trial) -> bool:
    ratio = _HOPELESS_IF_DEEP if trial.depth >= 2 * best.depth > 0 else _HOPELESS
    return error_of(trial) > ratio * error_of(best)


def plan(
    study: Study, candidates: Sequence[Candidate], sample: int | None = None, screened: Iterable[Trial] = ()
) -> list[Batch]:
    """The longest first. A family that is not slow shares its work, and so makes one batch."""
    suffix = f", on {sample:,} rows" if sample else ""
    slow = sorted((c for c in candidates if FAMILIES[c.family].abilities.slow), key=_cost, reverse=True)
    lengths = {trial.trial: Screened(trial.steps, trial.rows) for trial in screened if trial.steps}
    singly = [Batch(name=_name(c) + suffix, candidates=(c,), sample=sample, on_sample=lengths) for c in slow]
    shared = []
    for name, family in FAMILIES.items():
        if not family.abilities.slow and (own := tuple(c for c in candidates if c.family == name)):
            shared.append(Batch(name=counted(len(own), family.noun) + suffix, candidates=own, sample=sample))
    longer = len(singly) // 2 + 1  # A shared batch takes about as long as a middling slow candidate.
    return [*singly[:longer], *shared, *singly[longer:]]


def _cost(candidate: Candidate) -> int:
    family = FAMILIES[candidate.family]
    assert family.abilities.slow
    return family.abilities.slow.fitting_cost(family.settings_type(**candidate.settings))


def _schedule_of(candidate: Candidate) -> str | None:
    return schedule_name(candidate.settings["schedule"]) if "schedule" in candidate.settings else None


def _name(candidate: Candidate) -> str:
    depth = candidate.settings.get("max_depth")
    parts = [candidate.family, depth and f"depth {depth}", _schedule_of(candidate)]
    return f"trial {candidate.trial}: {', '.join(filter(None, parts))}"

"""The rows of a search, with their folds."""

import os
import threading
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from hedgerow.audit.drop import rows_to_drop
from hedgerow.errors import InputError
from hedgerow.evaluation.scored import Scored, scored_rows
from hedgerow.families.budget import Shape
from hedgerow.holdout.folds import Fold, make_folds
from hedgerow.learners.interface import Examples, Floats, Ints
from hedgerow.learners.metrics import METRICS, default_metric
from hedgerow.model.examples import to_examples
from hedgerow.model.features import Feature
from hedgerow.model.trend import Trend
from hedgerow.schemas.following import Following
from hedgerow.schemas.problem import Problem
from hedgerow.schemas.search_result import ComparedOn
from hedgerow.schemas.search_spec import SearchSpec
from hedgerow.search.candidates import Candidate, candidates
from hedgerow.search.following import Taught, levelled, teach

SMALL_TABLE = 6_000
AUTO_FOLDS = 5
_TRAIN_SAMPLE = 5_000
_CELLS_AT_ONCE = 100_000_000
_ROWS_A_THREAD = 10_000
_Value = TypeVar("_Value")


@dataclass(frozen=True)
class EncodedFold:
    features: tuple[Feature, ...]
    trend: Trend | None
    fitted: Examples
    held_out: Examples
    later: Examples
    """The held-out rows with their trend still in."""
    sample: Examples
    """Some of the fitted rows, for the training score."""


class Study:
    """Everything is worked out on first use, once, and is the same in any process.

    Where a method takes `most`, it works on the first fold alone, cut to that many fitted rows.
    """

    def __init__(
        self,
        train: pd.DataFrame,
        validation: pd.DataFrame,
        problem: Problem,
        spec: SearchSpec,
        drop: tuple[str, ...],
        cutoff: float,
        seed: int,
        following: Following | None = None,
    ) -> None:
        self.rows = joined(train, validation)
        self.problem, self.spec, self.drop, self.cutoff, self.seed = problem, spec, drop, cutoff, seed
        self.metric = METRICS[
            spec.metric or default_metric(len(problem.classes), problem.exposure is not None)
        ]
        self.shape = Shape.of(self.rows, problem, self.metric.name)
        self.is_never_negative, self.following = self.shape.allows_log, following or Following()
        if self.following.scale == "plain":  # What it leaves to the members can be below 0.
            self.shape = replace(self.shape, allows_log=False)
        self._n_train = len(train)
        self._known: dict[Hashable, Any] = {}
        self._lock = threading.RLock()

        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        cells = max(1, self.shape.rows * (self.shape.columns + self.shape.classes))
        self.concurrency = max(1, min(cores, _CELLS_AT_ONCE // cells))
        """How many batches to run at a time."""
        self.cores = max(1, min(cores, self.shape.rows // _ROWS_A_THREAD))
        """How many threads a fit can use when it runs alone."""
        self.threads = max(1, self.cores // self.concurrency)
        """How many threads each batch may use."""

    @property
    def train(self) -> pd.DataFrame:
        return self.rows.iloc[: self._n_train]

    @property
    def candidates(self) -> list[Candidate]:
        return self._once("candidates", lambda: candidates(self.spec, self.problem, self.shape))

    @property
    def comparison(self) -> ComparedOn:
        return self._once("folds", self._divide)[0]

    def folds(self, most: int | None = None) -> list[Fold]:
        folds = self._once("folds", self._divide)[1]
        if most is None:
            return folds
        return [Fold(self.some_of(folds[0].fitted, most), self.some_of(folds[0].held_out, most // 2))]

    def encoded(self, most: int | None = None) -> list[EncodedFold]:
        return self._once(("encoded", most), lambda: [self._encode(fold) for fold in self.folds(most)])

    def held_out(self, most: int | None = None) -> Ints:
        """The positions of the held-out rows, fold after fold: the order of held-out predictions."""
        return np.concatenate([fold.held_out for fold in self.folds(most)])

    def unscored(self, most: int | None = None) -> Scored:
        """The held-out rows, awaiting predictions."""
        problem = self.problem
        needed = [
            name
            for name in ("_group", problem.target, problem.weight, problem.exposure, problem.time)
            if name
        ]
        nothing: Floats = np.empty((0, 0))
        return self._once(
            ("unscored", most),
            lambda: scored_rows(
                self.rows[needed].iloc[self.held_out(most)],
                nothing,
                problem,
                self.cutoff,
            ),
        )

    def for_blending(self) -> Scored:
        """The same, with the targets by which candidates stop early."""
        if not self.following.scale:
            return self.unscored()
        return replace(
            self.unscored(),
            target=np.concatenate([fold.held_out.in_totals().target for fold in self.encoded()]),
        )

    def totals(self, held_out: Floats, most: int | None = None) -> Floats:
        """From a learner's held-out predictions, to those with the trend and each row's whole exposure."""
        parts = [fold.held_out for fold in self.encoded(most)]
        by_fold = np.split(held_out, np.cumsum([len(part) for part in parts])[:-1])
        return np.concatenate([part.totals(own) for part, own in zip(parts, by_fold, strict=True)])

    def floored(self, predicted: Floats) -> Floats:
        """As the output stage will leave them."""
        return np.maximum(predicted, 0.0) if self.is_never_negative else predicted

    def score(self, parts: Sequence[Examples], predicted: Sequence[Floats]) -> float:
        """The metric of a learner's predictions for each of these parts, taken together."""
        totals = np.concatenate([part.totals(own) for part, own in zip(parts, predicted, strict=True)])
        whole = [part.in_totals() for part in parts]
        target, weight = np.concatenate([p.target for p in whole]), np.concatenate([p.weight for p in whole])
        return self.metric(target, self.floored(totals), weight, self.cutoff)

    def to_fit(self, rows: pd.DataFrame) -> Taught:
        """The features learned from these rows alone, and the rows that `drop` leaves."""
        if self.drop:
            rows = rows[~rows_to_drop(rows, self.problem, self.drop, self.seed)]
        taught = teach(rows, self.problem, self.following, self.seed)
        if not taught.examples.weight.any():
            raise InputError(
                "No row with a weight above 0 is left to fit on. "
                "Check data.weight and audit.drop, or hold out fewer rows."
            )
        return taught

    def some_of(self, positions: Ints, most: int) -> Ints:
        if len(positions) <= most:
            return positions
        return np.sort(np.random.default_rng(self.seed).choice(positions, most, replace=False, shuffle=False))

    def forget(self) -> None:
        """Frees the encoded folds."""
        with self._lock:
            self._known.clear()

    def _once(self, key: Hashable, make: Callable[[], _Value]) -> _Value:
        with self._lock:
            if key not in self._known:
                self._known[key] = make()
            value: _Value = self._known[key]
            return value

    def _divide(self) -> tuple[ComparedOn, list[Fold]]:
        asked, total = self.spec.folds, len(self.rows)
        has_validation = 0 < self._n_train < total
        count = asked if isinstance(asked, int) else 0
        if not count and has_validation:
            count = AUTO_FOLDS if asked == "auto" and total < SMALL_TABLE else 0
        elif not count and len(self.candidates) > 1:
            count = AUTO_FOLDS
        if count and (folds := make_folds(self.rows, self.problem, count, self.seed)):
            # The last comes first, since under a time split it is the most like the final fit.
            held_out = sum(len(fold.held_out) for fold in folds)
            return ComparedOn(method="folds", folds=len(folds), rows=held_out), folds[::-1]
        if has_validation:
            fold = Fold(np.arange(self._n_train), np.arange(self._n_train, total))
            return ComparedOn(method="holdout", folds=1, rows=len(fold.held_out)), [fold]
        if len(self.candidates) > 1:
            raise InputError(
                f"No row can be held out to compare the {len(self.candidates):,} candidates on: "
                "all training rows share one group or one date. "
                "Add rows, or give search one family with one value for each key."
            )
        return ComparedOn(method="none", folds=0, rows=0), []

    def _encode(self, fold: Fold) -> EncodedFold:
        features, fitted, trend = self.to_fit(self._rows_at(fold.fitted))
        rows = self._rows_at(fold.held_out)
        later = to_examples(rows, self.problem, features)
        held_out = levelled(later, trend, rows[self.problem.time]) if trend else later
        sample = self.some_of(np.arange(len(fitted)), _TRAIN_SAMPLE)
        return EncodedFold(features, trend, fitted, held_out, later, fitted.take(sample))

    def _rows_at(self, positions: Ints) -> pd.DataFrame:
        """For rising positions; a run of rows is not copied."""
        is_run = positions[-1] - positions[0] + 1 == len(positions)
        return self.rows.iloc[slice(positions[0], positions[-1] + 1) if is_run else positions]


def joined(*parts: pd.DataFrame) -> pd.DataFrame:
    first, *others = parts[:1] + tuple(part for part in parts[1:] if len(part))
    if not others:
        return first
    # Columns with different categories would join as plain text.
    shared = {
        name: pd.CategoricalDtype(
            reduce(pd.Index.union, (part[name].cat.categories for part in (first, *others)))
        )
        for name in first.select_dtypes("category")
    }
    return pd.concat([part.astype(shared) for part in (first, *others)], ignore_index=True)

"""Boosted trees. LightGBM is imported only to fit them, so that a stored model scores without it."""

import importlib
import itertools
import math
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, replace
from typing import Any

from hedgerow.errors import InputError
from hedgerow.families.boosted_grid import boosted_axes, boosted_settings
from hedgerow.families.budget import Budget, Shape
from hedgerow.families.family import (
    Abilities,
    Axes,
    Course,
    Family,
    Fitting,
    Folds,
    check_choices,
    combinations,
)
from hedgerow.learners.boosted.model import BoostedModel
from hedgerow.learners.boosted.settings import BoostedSettings
from hedgerow.learners.interface import Attempt, Examples
from hedgerow.learners.losses import DEVIANCES
from hedgerow.learners.schedules import schedule_name
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.problem import Problem
from hedgerow.schemas.search_result import WrittenSettings
from hedgerow.schemas.search_spec import SearchSpec
from hedgerow.text import counted, listed


class BoostedFamily(Family[BoostedSettings, BoostedModel]):
    noun = "boosted model"
    settings_type = BoostedSettings
    abilities = Abilities(
        monotone=True, slow=True, exports=frozenset({"sql"}), course=Course("Boosting", "round", "held-out")
    )

    def grid(self, asked: Axes, budget: Budget, shape: Shape) -> Iterable[BoostedSettings]:
        for block in boosted_axes(asked, budget, shape):
            for default, own in itertools.product(combinations(block), combinations(asked)):
                yield boosted_settings(default, own, budget, shape)

    def attempts(
        self, candidates: Mapping[int, BoostedSettings], folds: Folds
    ) -> Iterator[tuple[Attempt, Iterable[BoostedModel]]]:
        from hedgerow.learners.boosted.search import try_boosted

        for trial, settings in candidates.items():
            seed, screened = _seed(folds.seed, settings), folds.on_sample.get(trial)
            expected = screened and _grown(screened.steps, len(folds.parts[0][0]) / screened.rows)
            yield try_boosted(settings, folds.parts, folds.sample, seed, folds.threads, expected)

    def fit(self, examples: Examples, settings: BoostedSettings, fitting: Fitting) -> BoostedModel:
        from hedgerow.learners.boosted.search import fit_boosted

        rates = _stretched(fitting.rates, len(examples) / max(fitting.searched_rows, 1), settings.rounds)
        return fit_boosted(examples, settings, _seed(fitting.seed, settings), fitting.threads, rates)

    def load(self, stored: dict[str, Any]) -> BoostedModel:
        return BoostedModel.from_json(stored)

    def outline(self, predictor: BoostedModel) -> str:
        return f"A sum of {_trees(predictor)}, with {len(predictor.leaves):,} leaves"

    def describe(self, predictor: BoostedModel, settings: BoostedSettings, columns: str) -> str:
        return (
            f"A sum of {_trees(predictor)} of depth up to {settings.max_depth}, on {columns}, "
            f"learned with the {self.schedule(settings)} schedule."
        )

    def walks(self, predictor: BoostedModel) -> int:
        return len(predictor.roots)

    def check(self, spec: SearchSpec, problem: Problem) -> None:
        if problem.classes:
            check_choices("boosted.loss", spec.boosted.loss, [], problem)
            check_choices("boosted.link", spec.boosted.link, [], problem)
        for loss, link in itertools.product(spec.boosted.loss or (), spec.boosted.link or ()):
            if (loss in DEVIANCES) != (link == "log"):
                raise InputError(
                    f"search.boosted: the log link has its own losses, {listed(DEVIANCES)}, so "
                    f'"{loss}" cannot have the {link} link. Remove loss or link.'
                )

    def obstacle(self, problem: Problem) -> Finding | None:
        try:
            importlib.import_module("lightgbm")
        except (ImportError, OSError) as error:
            message = (
                f"LightGBM did not load ({str(error).partition(chr(10))[0]}), so no boosted model is tried. "
                "It needs OpenMP: run `apt-get install libgomp1` on Debian or Ubuntu, `dnf install libgomp` "
                "on Fedora, or `brew install libomp` on macOS."
            )
            return Finding(kind="family_left_out", severity="warning", message=message)
        return None

    def schedule(self, settings: BoostedSettings) -> str:
        return schedule_name(settings.schedule)

    def at_rate(self, settings: BoostedSettings, times: float, steps: int) -> BoostedSettings:
        return replace(settings, schedule="constant", learning_rate=0.2 * times, rounds=steps)

    def depth(self, settings: BoostedSettings) -> int:
        return settings.max_depth

    def work(self, settings: BoostedSettings) -> int:
        return int(settings.rounds * min(2**settings.max_depth, settings.max_leaves))

    def write(self, settings: BoostedSettings, shape: Shape) -> WrittenSettings:
        written = asdict(settings)
        if shape.classes or (settings.link == "log" and settings.loss not in DEVIANCES):
            del written["loss"]
        if shape.classes:
            del written["link"]
        return written


def _trees(model: BoostedModel) -> str:
    return counted(len(model.roots), "boosted tree")


def _seed(seed: int, settings: BoostedSettings) -> int:
    """Candidates that differ only in their rates draw the same columns and rows, and others draw apart."""
    rest = replace(settings, schedule="constant", learning_rate=1.0)
    return (seed + zlib.crc32(repr(rest).encode())) % (2**31 - 1)


def _grown(rounds: int, growth: float) -> int:
    """More rows bear more rounds before they overfit: about the square root of their growth."""
    return round(rounds * math.sqrt(max(growth, 1)))


def _stretched(rates: tuple[float, ...], growth: float, most: int) -> list[float]:
    """The same course of rates, over the rounds that more rows bear.

    >>> _stretched((0.3, 0.2), growth=4, most=10)
    [0.3, 0.3, 0.2, 0.2]
    """
    rounds = min(most, _grown(len(rates), growth))
    return [rates[step * len(rates) // rounds] for step in range(rounds)]


BOOSTED = BoostedFamily()

"""Boosted trees. LightGBM is imported only to fit them, so that a stored model scores without it."""

import importlib
import itertools
import math
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from statistics import fmean
from typing import Any

from hedgerow.errors import InputError
from hedgerow.families.budget import Budget, Shape
from hedgerow.families.family import (
    Abilities,
    Axes,
    Family,
    Fitting,
    Folds,
    Screened,
    Slow,
    Stepwise,
    check_choices,
    check_target,
    combinations,
)
from hedgerow.learners.boosted.model import BoostedModel
from hedgerow.learners.boosted.settings import BoostedSettings
from hedgerow.learners.interface import Attempt, Examples
from hedgerow.learners.losses import DEVIANCES
from hedgerow.learners.schedules import rates_of, schedule_name
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.problem import Problem
from hedgerow.schemas.search_result import WrittenSettings
from hedgerow.text import counted, listed

_USUAL = {"rounds": 400, "min_leaf": 5, "max_leaves": 96, "l2": 0.1, "smoothing": 10.0, "column_share": 0.5}
_NOISY = {"min_leaf": 15, "l2": 3.0, "row_share": 0.75}
_FINE = {"min_leaf": 2, "max_leaves": 160, "smoothing": 0.0, "rounds": 200}
# The most useful first.
_VARIANTS: tuple[dict[str, Any], ...] = (
    {"max_depth": 8, "link": "log"},
    {"max_depth": 4, "one_hot": True},
    {"max_depth": 4, "extra_trees": True, **_NOISY},
    {"max_depth": 12, "max_leaves": 48, **_NOISY},
    {"max_depth": 16, "extra_trees": True, "column_share": 0.8, **_FINE},
    {"max_depth": 4, "column_share": 0.8, "row_share": 0.7},
    {"max_depth": 4, "link": "log", "one_hot": True, "row_share": 0.7},
    {"max_depth": 8, "extra_trees": True, "one_hot": True, "column_share": 0.9},
    {"max_depth": 12, "link": "log", "row_share": 0.8},
)
_FEWEST_ROUNDS = 40
_SHALLOW = 5
_HIGHEST_MEAN, _HIGHEST_PEAK = 0.3, 0.6
_MOST_LEAVES = 150_000
"""In a whole model."""
_ROUGH_ROUNDS, _ROUGH_SHARE = 100, 1 / 3
"""On a sample, a candidate gets the more of these rounds and this share of its own."""
_MAKING_UP = 0.6
"""Where rounds are cut, the rate rises by this power of the cut."""


def _at_rate(settings: BoostedSettings, times: float, steps: int) -> BoostedSettings:
    return replace(settings, schedule="constant", learning_rate=0.2 * times, rounds=steps)


def _most_leaves(settings: BoostedSettings) -> int:
    return int(settings.rounds * min(2**settings.max_depth, settings.max_leaves))


class BoostedFamily(Family[BoostedSettings, BoostedModel]):
    noun = "boosted model"
    settings_type = BoostedSettings
    predictor_type = BoostedModel
    abilities = Abilities(
        monotone=True,
        slow=Slow(fitting_cost=_most_leaves, scoring_cost=lambda model: len(model.roots)),
        exports=frozenset({"sql"}),
        stepwise=Stepwise("Boosting", "round", "held-out", _at_rate),
    )

    def grid(self, asked: Axes, budget: Budget, shape: Shape) -> Iterable[BoostedSettings]:
        for block in _axes(asked, budget, shape):
            for default, own in itertools.product(combinations(block), combinations(asked)):
                yield _settings(default, own, budget, shape)

    def attempts(
        self, candidates: Mapping[int, BoostedSettings], folds: Folds
    ) -> Iterator[tuple[Attempt, Iterable[BoostedModel]]]:
        from hedgerow.learners.boosted.search import try_boosted

        for trial, settings in candidates.items():
            seed, screened = _seed(folds.seed, settings), folds.on_sample.get(trial)
            expected = screened and _expected_rounds(settings, screened, len(folds.parts[0][0]))
            tried = _hurried(settings) if folds.is_sample else settings
            yield try_boosted(
                tried, folds.parts, folds.sample, seed, folds.threads, expected, folds.is_sample
            )

    def fit(self, examples: Examples, settings: BoostedSettings, fitting: Fitting) -> BoostedModel:
        from hedgerow.learners.boosted.search import fit_boosted

        rates = _stretched(fitting.rates, len(examples) / max(fitting.searched_rows, 1), settings.rounds)
        return fit_boosted(examples, settings, _seed(fitting.seed, settings), fitting.threads, rates)

    def outline(self, predictor: BoostedModel) -> str:
        return f"A sum of {_trees(predictor)}, with {len(predictor.leaves):,} leaves"

    def describe(self, predictor: BoostedModel, settings: BoostedSettings, columns: str) -> str:
        return (
            f"A sum of {_trees(predictor)} of depth up to {settings.max_depth}, on {columns}, "
            f"learned with the {schedule_name(settings.schedule)} schedule."
        )

    def check(self, asked: Axes, problem: Problem) -> None:
        if problem.classes:
            check_choices("boosted.loss", asked.get("loss", ()), [], problem)
            check_choices("boosted.link", asked.get("link", ()), [], problem)
        for loss, link in itertools.product(asked.get("loss", ()), asked.get("link", ())):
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


def _hurried(settings: BoostedSettings) -> BoostedSettings:
    """Fewer and longer steps, which rank candidates in much the same order.

    >>> hurried = _hurried(BoostedSettings(rounds=300, learning_rate=0.1))
    >>> hurried.rounds, round(hurried.learning_rate, 2)
    (100, 0.19)
    """
    if not isinstance(settings.schedule, str):
        return settings  # Its own settings may count rounds.
    rounds = min(settings.rounds, max(_ROUGH_ROUNDS, round(_ROUGH_SHARE * settings.rounds)))
    rate = min(settings.learning_rate * (settings.rounds / rounds) ** _MAKING_UP, _HIGHEST_PEAK)
    return replace(settings, rounds=rounds, learning_rate=max(rate, settings.learning_rate))


def _expected_rounds(settings: BoostedSettings, screened: Screened, rows: int) -> int:
    """Those whose rates add up to the total at which it did best on the sample, and more for more rows.

    At least half of its rounds, since all rows may show what a short run on the sample missed.
    """
    from hedgerow.learners.boosted.search import MARGIN

    hurried, own = (
        rates_of(one.schedule, one.learning_rate, one.rounds) for one in (_hurried(settings), settings)
    )
    needed = MARGIN * sum(hurried[: screened.steps]) / fmean(own)
    return max(_grown(needed, rows / screened.rows), settings.rounds // 2)


def _grown(rounds: float, growth: float) -> int:
    """More rows bear more rounds before they overfit: about the square root of their growth."""
    return round(rounds * math.sqrt(max(growth, 1)))


def _stretched(rates: tuple[float, ...], growth: float, most: int) -> list[float]:
    """The same rates, over the rounds that more rows bear.

    >>> _stretched((0.3, 0.2), growth=4, most=10)
    [0.3, 0.3, 0.2, 0.2]
    """
    rounds = min(most, _grown(len(rates), growth))
    return [rates[step * len(rates) // rounds] for step in range(rounds)]


def _axes(
    asked: Mapping[str, Sequence[Any]], budget: Budget, shape: Shape
) -> Iterator[dict[str, Sequence[Any]]]:
    """Blocks of axes. The variants count as part of the depth axis, so `max_depth` replaces them too."""
    if "log" in asked.get("link", ()) and not shape.allows_log:
        raise InputError(
            "search.boosted.link: the log link needs a target that is never below 0, and not always 0. "
            'Use "identity".'
        )
    check_target("search.boosted.loss", asked.get("loss", ()), shape)
    for depth in budget.boosted_depths:
        schedules = budget.schedules if depth in budget.compared_depths else budget.schedules[:1]
        yield {"max_depth": (depth,), "schedule": schedules}
    for variant in () if "max_depth" in asked else _VARIANTS[: budget.variants]:
        if variant.get("link") != "log" or (shape.allows_log and "loss" not in asked):
            yield {"schedule": budget.schedules[:1]} | {key: (value,) for key, value in variant.items()}


def _settings(
    default: dict[str, Any], asked: dict[str, Any], budget: Budget, shape: Shape
) -> BoostedSettings:
    """Fits the defaults to the table and to the spec's values, which stay as they are."""
    usual = {**_USUAL, **default}
    if shape.loss and not {"loss", "link"} & set(asked):
        usual["loss"] = shape.loss
    chosen = {**usual, **asked}
    is_log = chosen.get("link") == "log" or chosen.get("loss") in DEVIANCES
    rounds = asked.get("rounds") or max(
        _FEWEST_ROUNDS, _two_digits(usual["rounds"] * budget.length / _haste(shape, chosen["max_depth"]))
    )
    # Short runs and shallow trees need longer steps, and so does whatever damps them.
    mean = 0.3 / math.sqrt(chosen["max_depth"]) * (_USUAL["rounds"] / rounds) ** _MAKING_UP
    mean *= 1.3 if chosen.get("extra_trees") else 1
    # LightGBM halves the steps of its Poisson loss.
    mean *= 1.6 if is_log and chosen.get("loss") not in ("gamma", "tweedie") else 1
    # Every schedule gets the same mean rate, so that they differ in nothing but their shape.
    peak = min(mean, _HIGHEST_MEAN) / fmean(rates_of(chosen["schedule"], 1.0, int(rounds)))
    # Each class's tree learns from that class's few rows.
    crowding = max(shape.outputs / 4, 1)
    fitted = {
        "rounds": int(rounds),
        "learning_rate": float(f"{min(peak, _HIGHEST_PEAK):.3g}"),
        "min_leaf": round(usual["min_leaf"] * max(math.sqrt(shape.rows / 50_000), crowding)),
        "l2": _two_digits(max(usual["l2"], crowding - 1)),
        "column_share": _two_digits(min(usual["column_share"], 5 / math.sqrt(shape.columns))),
        "max_leaves": max(8, min(usual["max_leaves"], _MOST_LEAVES // int(rounds * shape.outputs))),
    }
    # A monotone column rules smoothing out.
    forced = ({"smoothing": 0.0} if shape.monotone else {}) | ({"link": "log"} if is_log else {})
    return BoostedSettings(**{**usual, **fitted, **asked, **forced})


def _haste(shape: Shape, depth: int) -> float:
    """By how much rounds are cut where each costs more: for many cells, columns or classes."""
    cells, columns, classes = shape.rows * shape.columns, shape.columns / 100, shape.outputs / 4
    # A deep tree costs several shallow ones, and learns more in a round, so its rounds are cut sooner.
    size = max(1, math.sqrt(cells / 3e6), math.cbrt(cells / 8e5) if depth > _SHALLOW else 1)
    return min(size, 3) * math.cbrt(max(columns, 1)) * math.sqrt(max(classes, 1))


def _two_digits(number: float) -> float:
    return float(f"{number:.2g}")

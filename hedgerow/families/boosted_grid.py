"""The default boosted candidates: depth against schedule, and variants that err differently."""

import math
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

from hedgerow.errors import InputError
from hedgerow.families.budget import Budget, Shape
from hedgerow.families.losses import check_target
from hedgerow.learners.boosted.settings import BoostedSettings
from hedgerow.learners.losses import DEVIANCES
from hedgerow.learners.schedules import rates_of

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
_HIGHEST_MEAN, _HIGHEST_PEAK = 0.3, 0.6
_MOST_LEAVES = 150_000
"""In a whole model."""


def boosted_axes(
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


def boosted_settings(
    default: dict[str, Any], asked: dict[str, Any], budget: Budget, shape: Shape
) -> BoostedSettings:
    """Fits the defaults to the table and to the spec's values, which stay as they are."""
    usual = {**_USUAL, **default}
    if shape.loss and not {"loss", "link"} & set(asked):
        usual["loss"] = shape.loss
    chosen = {**usual, **asked}
    is_log = chosen.get("link") == "log" or chosen.get("loss") in DEVIANCES
    rounds = asked.get("rounds") or max(
        _FEWEST_ROUNDS, _two_digits(usual["rounds"] * budget.length / _haste(shape))
    )
    # Short runs and shallow trees need longer steps, and so does whatever damps them.
    mean = 0.3 / math.sqrt(chosen["max_depth"]) * (_USUAL["rounds"] / rounds) ** 0.6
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


def _haste(shape: Shape) -> float:
    """By how much rounds are cut where each costs more: for many cells, columns or classes."""
    cells, columns, classes = shape.rows * shape.columns / 3e6, shape.columns / 100, shape.outputs / 4
    return min(math.sqrt(max(cells, 1)), 3) * math.cbrt(max(columns, 1)) * math.sqrt(max(classes, 1))


def _two_digits(number: float) -> float:
    return float(f"{number:.2g}")

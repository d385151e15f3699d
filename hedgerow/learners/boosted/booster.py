"""LightGBM on one set of rows, one round at a time."""

import functools
import itertools
import math
import re
from dataclasses import replace
from typing import Any

import lightgbm
import numpy as np

from hedgerow.learners.boosted.model import BoostedModel
from hedgerow.learners.boosted.settings import BoostedSettings
from hedgerow.learners.interface import Examples, Floats, Ints, LinkName
from hedgerow.learners.losses import DEVIANCES, REGRESSION_LOSSES, Squared

_OBJECTIVES = {"identity": "regression", "logit": "binary", "softmax": "multiclass"}
_LEAST_CHANCE = 1e-15
_LEAST_RESIDUAL = 0.1
_FEWEST_DRAWN = 30
_FEWEST_COLUMNS = 10
_WIDE = 200
_LONG_LIST = 50
_ROUGH = {"max_bin": 63, "bin_construct_sample_cnt": 5_000}
"""On a sample, finding the bins and searching them would take most of the time."""

_DIGITS = 9
# The bits of LightGBM's decision_type.
_CATEGORICAL, _DEFAULT_LEFT, _SAW_MISSING = 1, 2, 8


class Booster:
    """A regression target is centred and scaled, so that losses and penalties do not depend on its unit."""

    def __init__(
        self,
        fitted: Examples,
        held_out: Examples | None,
        settings: BoostedSettings,
        seed: int,
        threads: int,
        is_rough: bool = False,
    ) -> None:
        self._link = _link(fitted, settings)
        self._loss = REGRESSION_LOSSES.get(settings.loss, Squared())
        self._robust = self._link == "identity" and self._loss != Squared()
        self._deviance = DEVIANCES[settings.deviance or "poisson"]
        if self._link == "log":
            fitted, held_out = self._with_offset(fitted), held_out and self._with_offset(held_out)
        self._centre, self._unit = self._scale(fitted)
        self._fitted, self._held_out = fitted, held_out
        parameters = _parameters(fitted, settings, seed, threads) | (_ROUGH if is_rough else {})
        parameters["objective"] = "none" if self._robust else _OBJECTIVES.get(self._link, settings.deviance)
        if parameters["objective"] == "tweedie":
            parameters["tweedie_variance_power"] = self._deviance.power
        self._parameters, self._rows = parameters, self._dataset(fitted, parameters, None)
        if held_out is not None:
            self._held_rows = self._dataset(held_out, parameters, self._rows)
            self._held_target = self._scaled(held_out)
        self.restart(settings.learning_rate)

    def restart(self, peak_rate: float) -> None:
        """With no trees, on the same bins."""
        parameters = self._parameters | {"learning_rate": peak_rate}
        if self._link != "identity":
            # For a rare class or a large count, Newton's step overshoots: no round moves a score by over 1.
            parameters["max_delta_step"] = 1 / peak_rate
        self._rate, self._seeds = peak_rate, np.random.default_rng(int(parameters["seed"]))
        self._inner = lightgbm.Booster(parameters, self._rows)
        if self._held_out is not None:
            self._inner.add_valid(self._held_rows, "held out")

    @property
    def iterations(self) -> int:
        """The rounds that found a split, or the first."""
        return self._inner.current_iteration()

    def advance(self, rate: float) -> None:
        # LightGBM refuses a rate of 0, at which a round would change nothing.
        if rate <= 0:
            return
        if rate != self._rate:
            # Any change starts the random thresholds afresh, and one seed would draw the same each round.
            self._inner.reset_parameter({"learning_rate": rate, "extra_seed": self._seeds.integers(2**30)})
            self._rate = rate
        self._inner.update(fobj=self._slopes if self._robust else None)

    def held_out_loss(self) -> float:
        """The weighted sum of the loss over the held-out rows."""
        assert self._held_out is not None
        target, outputs = self._held_target, self._outputs()
        with np.errstate(all="ignore"):
            if self._link == "identity":
                losses = self._loss.value(outputs - target)
            elif self._link == "log":
                losses = self._deviance.value(target, outputs) / 2
            else:
                is_binary = self._link == "logit"
                chance = abs(1 - target - outputs) if is_binary else outputs[self._own_class()]
                losses = -np.log(np.maximum(chance, _LEAST_CHANCE))
            return float((losses * self._held_out.weight).sum())

    def held_out_predictions(self) -> Floats:
        outputs = self._outputs()
        if self._link == "softmax":
            return outputs.copy()
        if self._link == "logit":
            return np.column_stack([1 - outputs, outputs])
        return (outputs * self._unit + self._centre)[:, None]

    def model(self, iterations: int) -> BoostedModel:
        dump = self._inner.model_to_string(iterations) if iterations else "\nend of trees"
        centre, unit = (math.log(self._unit), 1.0) if self._link == "log" else (self._centre, self._unit)
        return from_dump(dump, self._link, len(self._fitted.columns), _n_outputs(self._fitted), centre, unit)

    def _with_offset(self, rows: Examples) -> Examples:
        return replace(rows, weight=rows.offset_weight(self._deviance.power), exposure=None)

    def _own_class(self) -> tuple[Any, Any]:
        return np.arange(len(self._held_target)), self._held_target.astype(np.int64)

    def _outputs(self) -> Floats:
        """LightGBM's running predictions for the held-out rows, which only an evaluation hook can see."""
        seen: list[Floats] = []

        def look(outputs: Any, _: lightgbm.Dataset) -> list[Any]:
            seen.append(outputs)
            return []

        self._inner.eval_valid(look)
        return seen[0]

    def _slopes(self, scores: Any, rows: lightgbm.Dataset) -> tuple[Floats, Floats]:
        """Reweighted least squares: the curvature is that of a parabola touching the loss from above."""
        residual = scores - rows.get_label()
        distance = np.maximum(np.abs(residual), _LEAST_RESIDUAL)
        weight = self._fitted.weight
        return weight * self._loss.gradient(residual), weight * self._loss.gradient(distance) / distance

    def _scale(self, fitted: Examples) -> tuple[float, float]:
        target = fitted.target[fitted.weight > 0]
        if fitted.n_classes:
            return 0.0, 1.0
        if self._link == "log":
            return 0.0, float(target.mean())
        centre = float(np.median(target))
        distance = np.abs(target - centre)
        # The median distance is 0 where most targets are equal.
        return centre, 1.4826 * float(np.median(distance) or distance.mean()) or 1.0

    def _scaled(self, rows: Examples) -> Floats:
        return (rows.target - self._centre) / self._unit

    def _dataset(
        self, rows: Examples, parameters: dict[str, Any], reference: lightgbm.Dataset | None
    ) -> lightgbm.Dataset:
        return lightgbm.Dataset(
            rows.values,
            self._scaled(rows),
            reference=reference,
            # Equal weights let LightGBM take a faster path.
            weight=None if (rows.weight == 1).all() else rows.weight,
            categorical_feature=[
                at for at, column in enumerate(rows.columns) if column.categories is not None
            ],
            params=parameters,
        )


def _link(fitted: Examples, settings: BoostedSettings) -> LinkName:
    if fitted.n_classes:
        return "logit" if fitted.n_classes == 2 else "softmax"
    # A fold whose targets are all 0 has no logarithm.
    return "log" if settings.deviance and (fitted.target * fitted.weight).any() else "identity"


def _n_outputs(rows: Examples) -> int:
    return rows.n_classes if rows.n_classes > 2 else 1


def _parameters(fitted: Examples, settings: BoostedSettings, seed: int, threads: int) -> dict[str, Any]:
    # Drawing columns once for a tree is faster, but where they are few, each tree needs them all.
    tree_share = min(1.0, max(settings.column_share, _FEWEST_COLUMNS / len(fitted.columns)))
    parameters = {
        "num_class": _n_outputs(fitted),
        "learning_rate": settings.learning_rate,
        "max_depth": settings.max_depth,
        "num_leaves": max(2, min(2**settings.max_depth, settings.max_leaves, len(fitted))),
        "min_data_in_leaf": settings.min_leaf,
        "lambda_l2": settings.l2,
        "path_smooth": settings.smoothing,
        "feature_fraction": tree_share,
        "feature_fraction_bynode": settings.column_share / tree_share,
        # LightGBM fails on a round that draws no row.
        "bagging_fraction": min(1.0, max(settings.row_share, _FEWEST_DRAWN / len(fitted))),
        "bagging_freq": 1,
        "extra_trees": settings.extra_trees,
        # LightGBM's own limits on categories suit only large tables.
        "min_data_per_group": settings.min_leaf,
        "cat_l2": 1,
        "max_cat_to_onehot": 2**30 if settings.one_hot else 5,
        "min_data_in_bin": 1,
        # A leaf's histogram takes 4 kB a column, in each fold.
        "max_bin": 255 if len(fitted.columns) <= _WIDE else 63,
        "bin_construct_sample_cnt": 80_000,
        "histogram_pool_size": 64,
        "feature_pre_filter": False,
        "metric": "none",
        "seed": seed,
        "verbosity": -1,
        # Each column's histogram is summed by one thread, so their number changes nothing.
        "force_col_wise": True,
        "deterministic": True,
        "num_threads": threads,
    }
    if any(len(column.categories or ()) > _LONG_LIST for column in fitted.columns):
        # Among so many subsets one always fits the noise, unless rare categories are held back.
        rare = 5 * settings.min_leaf
        parameters |= {"min_data_per_group": max(100, rare), "cat_l2": 10, "cat_smooth": max(10, rare)}
    if any(column.monotone for column in fitted.columns):
        parameters["monotone_constraints"] = [column.monotone for column in fitted.columns]
        # LightGBM smooths a leaf towards its parent in a way that can undo the constraint.
        parameters["path_smooth"] = 0
    return parameters


def from_dump(
    dump: str, link: LinkName, n_columns: int, n_outputs: int, centre: float, unit: float
) -> BoostedModel:
    """From LightGBM's text dump, the model whose scores are `centre` plus `unit` times the booster's."""
    lines: dict[str, list[str]] = {}
    for name, text in re.findall(r"\n(\w+)=(.*)", dump[: dump.index("\nend of trees")]):
        lines.setdefault(name, []).append(text)

    def floats(name: str) -> Floats:
        return np.fromstring(" ".join(filter(None, lines.get(name, ()))), sep=" ")

    def ints(name: str) -> Ints:
        return np.fromstring(" ".join(filter(None, lines.get(name, ()))), dtype=np.int64, sep=" ")

    def rounded(name: str) -> Floats:
        return np.round(floats(name) * unit, _DIGITS - math.ceil(math.log10(unit)))

    n_leaves = ints("num_leaves")
    first_leaf = np.cumsum(n_leaves) - n_leaves
    first_split = first_leaf - np.arange(len(n_leaves))
    tree = np.repeat(np.arange(len(n_leaves)), n_leaves - 1)

    def nodes(name: str) -> Ints:
        local = ints(name)
        return np.where(local >= 0, local + first_split[tree], local - first_leaf[tree])

    kind = ints("decision_type")
    threshold = np.nan_to_num(floats("threshold"))
    is_category = kind & _CATEGORICAL > 0
    test: list[float | list[int]] = threshold.tolist()
    sets = _category_sets(lines.get("cat_boundaries", []), lines.get("cat_threshold", []))
    # Each tree numbers its sets in the order of its splits.
    for split, codes in zip(np.flatnonzero(is_category), sets, strict=True):
        test[split] = codes
    return BoostedModel(
        link=link,
        n_columns=n_columns,
        start=np.full(n_outputs, centre),
        roots=np.where(n_leaves > 1, first_split, ~first_leaf),
        column=ints("split_feature"),
        test=test,
        # Where no fitted value was missing, LightGBM reads a missing one as 0.
        missing_left=~is_category & np.where(kind & _SAW_MISSING, kind & _DEFAULT_LEFT > 0, threshold >= 0),
        left=nodes("left_child"),
        right=nodes("right_child"),
        expected=rounded("internal_value"),
        leaves=rounded("leaf_value"),
    )


def _category_sets(boundaries: list[str], bitsets: list[str]) -> list[list[int]]:
    @functools.cache
    def codes(*chunks: str) -> list[int]:
        return np.flatnonzero(np.unpackbits(np.array(chunks, "<u4").view("u1"), bitorder="little")).tolist()

    sets: list[list[int]] = []
    for bounds, bits in zip(boundaries, bitsets, strict=True):
        chunks, ends = bits.split(), [int(end) for end in bounds.split()]
        sets += (codes(*chunks[begin:end]) for begin, end in itertools.pairwise(ends))
    return sets

"""The candidates: each family's default grid, with the spec's keys in place of its axes."""

import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from hedgerow.learners.linear.settings import LinearSettings, default_linear_grid
from hedgerow.learners.trees.criteria import criteria_for
from hedgerow.learners.trees.settings import TreeSettings
from hedgerow.schemas.base import Record
from hedgerow.schemas.problem import Problem
from hedgerow.schemas.search_spec import Effort, Family, SearchSpec
from hedgerow.search.boosted_grid import boosted_axes, boosted_settings
from hedgerow.search.budget import BUDGETS, Shape
from hedgerow.search.checks import check_size, usable_families

Axes = Mapping[str, Sequence[Any]]
Settings = dict[str, Any]


class Candidate(Record):
    trial: int
    family: Family
    settings: Settings


def candidates(spec: SearchSpec, problem: Problem, shape: Shape) -> list[Candidate]:
    grids = {"tree": _trees, "linear": _linear, "boosted": _boosted}
    listed: list[tuple[Family, Settings]] = []
    for family in usable_families(spec, problem)[0]:
        asked = {key: values for key, values in getattr(spec, family) if values}
        distinct = {json.dumps(one, sort_keys=True): one for one in grids[family](asked, spec.effort, shape)}
        check_size(family, len(distinct))
        listed += [(family, settings) for settings in distinct.values()]
    return [
        Candidate(trial=n, family=family, settings=one) for n, (family, one) in enumerate(listed, start=1)
    ]


def combinations(axes: Axes) -> Iterator[Settings]:
    """Every choice of one value for each key.

    >>> list(combinations({"a": (1, 2), "b": (3,)}))
    [{'a': 1, 'b': 3}, {'a': 2, 'b': 3}]
    """
    return (dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values()))


def _trees(asked: Axes, effort: Effort, shape: Shape) -> Iterator[Settings]:
    budget = BUDGETS[effort]
    usual = {
        "max_depth": budget.tree_depths,
        "min_leaf": [
            size for size in budget.tree_leaves if size == budget.tree_leaves[0] or 4 * size <= shape.rows
        ],
        "criterion": criteria_for(shape.classes)[:1],
    }
    return (asdict(TreeSettings(**one)) for one in combinations({**usual, **asked}))


def _linear(asked: Axes, effort: Effort, shape: Shape) -> Iterator[Settings]:
    usual = default_linear_grid(shape.rows, shape.columns, shape.classes, effort)
    if set(asked) - {"solver", "l2"}:
        # Only descent has any use for the other keys.
        usual["solver"] = ("descent",)
    for one in combinations({**usual, **asked}):
        settings = asdict(LinearSettings(**one).effective(shape.classes))
        if settings["solver"] == "normal":
            settings = {key: settings[key] for key in ("solver", "loss", "l2")}
        elif shape.classes:
            del settings["loss"]
        yield settings


def _boosted(asked: Axes, effort: Effort, shape: Shape) -> Iterator[Settings]:
    for block in boosted_axes(asked, BUDGETS[effort], shape):
        for default, own in itertools.product(combinations(block), combinations(asked)):
            yield boosted_settings(default, own, BUDGETS[effort], shape)

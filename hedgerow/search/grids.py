"""The candidates: each family's default grid, with the spec's keys in place of its axes."""

import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import pandas as pd

from hedgerow.learners.boosted.settings import BoostedSettings
from hedgerow.learners.linear.settings import LinearSettings, default_linear_grid
from hedgerow.learners.trees.criteria import criteria_for
from hedgerow.learners.trees.settings import TreeSettings
from hedgerow.schemas.base import Record
from hedgerow.schemas.problem import Problem
from hedgerow.schemas.search_spec import Effort, Family, SearchSpec
from hedgerow.search.checks import check_size, usable_families

Axes = Mapping[str, Sequence[Any]]
Settings = dict[str, Any]


class Candidate(Record):
    trial: int
    family: Family
    settings: Settings


@dataclass(frozen=True)
class Shape:
    """All that the default grids know about the training and validation rows."""

    rows: int
    columns: int
    classes: int
    allows_log: bool
    """Whether the target is a number that is never below 0, and not always 0."""

    @classmethod
    def of(cls, rows: pd.DataFrame, problem: Problem) -> Self:
        target = rows[problem.target]
        allows_log = not problem.classes and bool(target.min() >= 0 and target.max() > 0)
        columns = sum(column.type != "text" for column in problem.inputs)
        return cls(len(rows), max(columns, 1), len(problem.classes), allows_log)

    @property
    def outputs(self) -> int:
        """Trees in each round of boosting."""
        return self.classes if self.classes > 2 else 1


@dataclass(frozen=True)
class Budget:
    tree_depths: tuple[int, ...]
    tree_leaves: tuple[int, ...]
    sample: int
    """Rows that boosted candidates are first tried on, in a large table of usual width."""
    finalists: int
    """How many of each family go on from a sample."""
    members: int
    """The most in a blend."""


EFFORTS: dict[Effort, Budget] = {
    "quick": Budget((1, 2, 3, 4, 6, 8, 12), (5, 20), sample=20_000, finalists=1, members=2),
    "standard": Budget(tuple(range(1, 13)), (1, 5, 20, 50), sample=30_000, finalists=2, members=4),
    "thorough": Budget((*range(1, 13), 14, 16), (1, 2, 5, 10, 20, 50, 200), 60_000, finalists=4, members=8),
}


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
    budget = EFFORTS[effort]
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
    usual = {
        "max_depth": (2, 4, 6, 9),
        "schedule": ("constant", "cosine"),
        "column_share": (0.7,),
        "min_leaf": (5,),
    }
    for one in combinations({**usual, **asked}):
        yield asdict(BoostedSettings(**one))

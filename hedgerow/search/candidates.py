"""The candidates of every family that can run, and whether the spec and the problem allow them."""

import json
import math

from hedgerow.errors import InputError
from hedgerow.families import FAMILIES
from hedgerow.families.budget import BUDGETS, Shape
from hedgerow.families.family import check_choices, check_target
from hedgerow.learners.metrics import METRICS
from hedgerow.schemas.base import Record
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.problem import Problem
from hedgerow.schemas.search_result import WrittenSettings
from hedgerow.schemas.search_spec import SearchSpec

MAX_CANDIDATES = 2_000
"""In each family."""


class Candidate(Record):
    trial: int
    family: str
    settings: WrittenSettings


def candidates(spec: SearchSpec, problem: Problem, shape: Shape) -> list[Candidate]:
    check_target("search.metric" if spec.metric else "data.exposure", [shape.loss], shape)
    listed: list[tuple[str, WrittenSettings]] = []
    for name in usable_families(spec, problem)[0]:
        family = FAMILIES[name]
        grid = (
            family.write(one, shape) for one in family.grid(spec.asked_of(name), BUDGETS[spec.effort], shape)
        )
        distinct = {json.dumps(one, sort_keys=True): one for one in grid}
        _check_size(name, len(distinct))
        listed += [(name, settings) for settings in distinct.values()]
    return [Candidate(trial=n, family=name, settings=one) for n, (name, one) in enumerate(listed, start=1)]


def check_search(spec: SearchSpec, problem: Problem, reads_time: bool = False) -> None:
    """Raises InputError where the spec asks for something that the problem rules out."""
    _check_inputs(problem, reads_time)
    n_classes = len(problem.classes)
    metrics = [name for name, metric in METRICS.items() if metric.applies(n_classes)]
    if n_classes and spec.metric and METRICS[spec.metric].loss:
        raise InputError(
            f'search.metric: "{spec.metric}" does not apply to {n_classes} classes. If "{problem.target}" '
            f"holds "
            "counts or amounts, set data.task: regression."
        )
    check_choices("metric", [spec.metric] if spec.metric else None, metrics, problem)
    for name, family in FAMILIES.items():
        family.check(spec.asked_of(name), problem)
        if name in (spec.families or ()) and (obstacle := family.obstacle(problem)):
            raise InputError(f'search.families names "{name}", which cannot run. {obstacle.message}')
        _check_size(name, math.prod(map(len, spec.asked_of(name).values())))


def _check_size(family: str, candidates: int) -> None:
    if candidates > MAX_CANDIDATES:
        raise InputError(
            f"search.{family} makes {candidates:,} candidates, and the most is {MAX_CANDIDATES:,}. "
            "List fewer values: every combination is tried, and a key left out may have several of its own."
        )


def usable_families(spec: SearchSpec, problem: Problem) -> tuple[list[str], list[Finding]]:
    """The families to search, and why the others were left out."""
    suited = [
        name
        for name, one in FAMILIES.items()
        if problem.positive is not None or not one.abilities.needs_two_classes
    ]
    wanted = spec.families or suited
    obstacles = {name: FAMILIES[name].obstacle(problem) for name in FAMILIES if name in wanted}
    usable = [family for family, obstacle in obstacles.items() if obstacle is None]
    return usable, [obstacle for obstacle in obstacles.values() if obstacle]


def _check_inputs(problem: Problem, reads_time: bool) -> None:
    if not (reads_time or problem.has_usable_inputs):
        raise InputError(
            f'No column is left to predict "{problem.target}" from: text, identifiers and ignored columns '
            "are left out. Take a column out of data.ignore or, in data.columns, give it a type or "
            "`use: words`."
        )
    for column in problem.inputs:
        place = f"data.columns.{column.name}.monotone"
        if column.monotone and column.type not in ("number", "date", "time"):
            raise InputError(
                f"{place}: a {column.type} column has no order. Give it type number, or remove monotone."
            )
        if column.monotone and len(problem.classes) > 2:
            raise InputError(
                f"{place}: with {len(problem.classes)} classes there is no one prediction to rise or fall. "
                "Remove monotone, or set data.task to regression if the classes are ordered numbers."
            )

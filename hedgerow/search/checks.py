"""Whether a search can run on a problem, known before any row is fitted."""

import importlib
import math
from collections.abc import Collection, Iterable

from hedgerow.errors import InputError
from hedgerow.learners.metrics import METRICS
from hedgerow.schemas.base import Record
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.problem import Problem
from hedgerow.schemas.search_spec import Family, SearchSpec
from hedgerow.text import quoted_list

FAMILIES: tuple[Family, ...] = ("tree", "linear", "boosted")
MAX_CANDIDATES = 2_000
"""In each family."""


def check_search(spec: SearchSpec, problem: Problem) -> None:
    """Raises InputError where the spec asks for something that the problem rules out."""
    _check_inputs(problem)
    n_classes = len(problem.classes)
    metrics = [name for name, metric in METRICS.items() if metric.applies(n_classes)]
    _check_choices("metric", [spec.metric] if spec.metric else None, metrics, problem)
    if spec.tree.criterion:
        from hedgerow.learners.trees.criteria import criteria_for

        _check_choices("tree.criterion", spec.tree.criterion, criteria_for(n_classes), problem)
    if n_classes:
        _check_choices("linear.solver", spec.linear.solver, ["descent"], problem)
        _check_choices("linear.loss", spec.linear.loss, [], problem)
        _check_choices("boosted.loss", spec.boosted.loss, [], problem)
        _check_choices("boosted.link", spec.boosted.link, [], problem)
    if spec.boosted.loss and "log" in (spec.boosted.link or ()):
        raise InputError(
            "search.boosted: the log link has its own loss, Poisson deviance. Remove loss or link."
        )
    if spec.linear.solver == ("normal",) and set(spec.linear.loss or ()) - {"squared"}:
        raise InputError(
            'search.linear: the solver "normal" fits only the squared loss. Add "descent" to solver.'
        )
    for family in spec.families or ():
        if obstacle := _obstacle(family, problem):
            raise InputError(f'search.families names "{family}", which cannot run. {obstacle.message}')
    for family in FAMILIES:
        check_size(family, _combinations(getattr(spec, family)))


def check_size(family: Family, candidates: int) -> None:
    if candidates > MAX_CANDIDATES:
        raise InputError(
            f"search.{family} makes {candidates:,} candidates, and the most is {MAX_CANDIDATES:,}. "
            "List fewer values: every combination is tried, and a key left out may have several of its own."
        )


def usable_families(spec: SearchSpec, problem: Problem) -> tuple[list[Family], list[Finding]]:
    """The families to search, and why the others were left out."""
    obstacles = {
        family: _obstacle(family, problem) for family in FAMILIES if family in (spec.families or FAMILIES)
    }
    usable = [family for family, obstacle in obstacles.items() if obstacle is None]
    return usable, [obstacle for obstacle in obstacles.values() if obstacle]


def _obstacle(family: Family, problem: Problem) -> Finding | None:
    constrained = tuple(column.name for column in problem.inputs if column.monotone)
    if family == "tree" and constrained:
        message = (
            f"A single tree cannot be held to the monotone rule on {quoted_list(constrained)}, so none is "
            f"tried. Linear and boosted models obey it."
        )
        return Finding(kind="family_left_out", severity="info", columns=constrained, message=message)
    if family == "boosted":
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


def _check_inputs(problem: Problem) -> None:
    if all(column.type == "text" for column in problem.inputs):
        raise InputError(
            f'No column is left to predict "{problem.target}" from: text, identifiers and ignored columns '
            "are never features. Take a column out of data.ignore, or give it a type in data.columns."
        )
    for column in problem.inputs:
        place = f"data.columns.{column.name}.monotone"
        if column.monotone and column.type not in ("number", "date"):
            raise InputError(
                f"{place}: a {column.type} column has no order. Give it type number, or remove monotone."
            )
        if column.monotone and len(problem.classes) > 2:
            raise InputError(
                f"{place}: with {len(problem.classes)} classes there is no one prediction to rise or fall. "
                "Remove monotone, or set data.task to regression if the classes are ordered numbers."
            )


def _check_choices(
    key: str, chosen: Iterable[str] | None, allowed: Collection[str], problem: Problem
) -> None:
    if wrong := [name for name in chosen or () if name not in allowed]:
        task = f"{len(problem.classes)} classes" if problem.classes else "regression"
        advice = (
            f"Choose from {quoted_list(allowed, most=15)}." if allowed else "Remove it: classes use log loss."
        )
        raise InputError(f'search.{key}: "{wrong[0]}" does not apply to {task}. {advice}')


def _combinations(grid: Record) -> int:
    return math.prod(len(values) for _, values in grid if values)

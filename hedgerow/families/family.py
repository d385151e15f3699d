"""What the search, the fit, the report and the exporters may ask of a family. None of them tests its name."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

import numpy as np

from hedgerow.errors import InputError
from hedgerow.families.budget import Budget, Shape
from hedgerow.learners.interface import Attempt, Examples, Floats, Predictor
from hedgerow.learners.losses import DEVIANCES
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.problem import Problem
from hedgerow.schemas.search_result import WrittenSettings
from hedgerow.schemas.search_spec import SearchSpec
from hedgerow.text import quoted_list

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

S = TypeVar("S", bound="DataclassInstance")
P = TypeVar("P", bound=Predictor)
Axes = Mapping[str, Sequence[Any]]
"""The values to try, by setting."""

_WIDE = 50
_FEWEST_ROWS = 5_000

TryFold = Callable[[Sequence[S], Examples, Examples, Floats, int], Iterable[Attempt]]


class Stepwise(NamedTuple):
    """What the report calls a fit that moves in steps under a learning-rate schedule, and its parts."""

    method: str
    step: str
    loss_rows: str


@dataclass(frozen=True)
class Abilities:
    monotone: bool = False
    """It can hold a prediction to one direction in a column."""
    readable: bool = False
    """`explain` and the report show it whole, and `select: simplest` prefers it."""
    blends: bool = True
    """It may be one of several members. Otherwise it wins alone or not at all."""
    slow: bool = False
    """Each candidate is a batch of its own, and its fitted models are kept, since a refit would be dear."""
    exports: frozenset[str] = frozenset()
    stepwise: Stepwise | None = None


class Screened(NamedTuple):
    """How long a candidate ran on a sample, and on how many rows."""

    steps: int
    rows: int


@dataclass(frozen=True)
class Folds:
    """The rows that a batch of candidates is tried on."""

    parts: Sequence[tuple[Examples, Examples]]
    """Each fold's fitted and held-out rows."""
    sample: Floats
    """Some of the first fold's fitted rows, for the training score."""
    seed: int
    threads: int
    on_sample: Mapping[int, Screened] = field(default_factory=dict)
    """By trial, for those that were first tried on a sample."""


@dataclass(frozen=True)
class Fitting:
    """How to fit one candidate, and what the search learned of it."""

    seed: int
    threads: int = 1
    trial: int = 0
    rates: tuple[float, ...] = ()
    """The learning rate in each round, up to the best one."""
    searched_rows: int = 0


class Family(ABC, Generic[S, P]):
    """S is a dataclass whose fields are the keys of the family's grid in the spec, and P its predictor."""

    noun: str
    settings_type: type[S]
    abilities = Abilities()

    @abstractmethod
    def grid(self, asked: Axes, budget: Budget, shape: Shape) -> Iterable[S]:
        """The default candidates, with the spec's values in place of their axes."""

    @abstractmethod
    def fit(self, examples: Examples, settings: S, fitting: Fitting) -> P: ...

    @abstractmethod
    def load(self, stored: dict[str, Any]) -> P:
        """From the predictor's `to_json`."""

    @abstractmethod
    def outline(self, predictor: P) -> str:
        """Its kind and size, with no full stop."""

    def describe(self, predictor: P, settings: S, columns: str) -> str:
        """A sentence on a winner. `columns` counts those that it reads."""
        return f"{self.outline(predictor)}, on {columns}."

    def attempts(self, candidates: Mapping[int, S], folds: Folds) -> Iterator[tuple[Attempt, Iterable[P]]]:
        """For each trial in turn, its attempt on all folds, and each fold's model if the family is slow."""
        for trial, settings in candidates.items():
            fitting = Fitting(folds.seed, folds.threads, trial)
            models = [self.fit(fitted, settings, fitting) for fitted, _ in folds.parts]
            held_out = [one.predict(rows.values) for one, (_, rows) in zip(models, folds.parts, strict=True)]
            sample, size = models[0].predict(folds.sample), self.size(models[0])
            yield Attempt("ok", np.concatenate(held_out), sample, size), models if self.abilities.slow else ()

    def size(self, predictor: P) -> int:
        """How many leaves or coefficients a reader would face."""
        return 0

    def walks(self, predictor: P) -> int:
        """What it costs to score a row, in trees walked."""
        return 1

    def check(self, spec: SearchSpec, problem: Problem) -> None:
        """Raises InputError where its grid in the spec asks for what the problem rules out."""

    def suits(self, problem: Problem) -> bool:
        """Whether a default search should consider it at all, and say so if it cannot run."""
        return True

    def obstacle(self, problem: Problem) -> Finding | None:
        """Why it cannot be tried here at all."""
        constrained = tuple(column.name for column in problem.inputs if column.monotone)
        if self.abilities.monotone or not constrained:
            return None
        message = (
            f"A single {self.noun} cannot be held to the monotone rule on {quoted_list(constrained)}, so "
            "none is tried. The other families obey it."
        )
        return Finding(kind="family_left_out", severity="info", columns=constrained, message=message)

    def findings(self, predictor: P) -> Iterable[Finding]:
        """What a fit shows about the table."""
        return ()

    def has_findings_if_it_loses(self, settings: S) -> bool:
        return False

    def screening_rows(self, budget: Budget, shape: Shape) -> int:
        """How many rows its candidates are first tried on, in a long table."""
        return rows_for_width(budget.sample, shape.columns * shape.outputs)

    def schedule(self, settings: S) -> str | None:
        """The short name of the schedule that these settings follow."""
        return None

    def at_rate(self, settings: S, times: float, steps: int) -> S:
        """Of a family with a course: a short run at a constant rate, so many times the usual one."""
        raise NotImplementedError

    def depth(self, settings: S) -> int:
        """0 for what has none."""
        return 0

    def work(self, settings: S) -> int:
        """Orders slow candidates, so that the longest start first."""
        return 0

    def write(self, settings: S, shape: Shape) -> WrittenSettings:
        """As trials and models store them: those that play a part."""
        return asdict(settings)

    def read(self, written: WrittenSettings) -> S:
        return self.settings_type(**written)


def rows_for_width(usual: int, width: int) -> int:
    return max(_FEWEST_ROWS, usual * _WIDE // max(width, _WIDE))


def combinations(axes: Axes) -> Iterator[dict[str, Any]]:
    """Every choice of one value for each key.

    >>> list(combinations({"a": (1, 2), "b": (3,)}))
    [{'a': 1, 'b': 3}, {'a': 2, 'b': 3}]
    """
    return (dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values()))


def check_choices(key: str, chosen: Iterable[str] | None, allowed: Collection[str], problem: Problem) -> None:
    if wrong := [name for name in chosen or () if name not in allowed]:
        task = f"{len(problem.classes)} classes" if problem.classes else "regression"
        advice = f"Choose from {quoted_list(allowed, 15)}." if allowed else "Remove it: classes use log loss."
        raise InputError(f'search.{key}: "{wrong[0]}" does not apply to {task}. {advice}')


def fold_by_fold(
    try_fold: TryFold[S], candidates: Mapping[int, S], folds: Folds
) -> Iterator[tuple[Attempt, tuple[()]]]:
    samples = [folds.sample] + [folds.sample[:0]] * (len(folds.parts) - 1)
    by_fold = [
        try_fold(list(candidates.values()), *part, rows, folds.seed)
        for part, rows in zip(folds.parts, samples, strict=True)
    ]
    return ((_pooled(attempts), ()) for attempts in zip(*by_fold, strict=True))


def _pooled(attempts: Sequence[Attempt]) -> Attempt:
    predicted = [attempt.held_out for attempt in attempts if attempt.held_out is not None]
    if len(predicted) < len(attempts):
        return next(attempt for attempt in attempts if attempt.status != "ok")
    size = round(sum(attempt.size for attempt in attempts) / len(attempts))
    return replace(attempts[0], held_out=np.concatenate(predicted), size=size)


def check_target(key: str, losses: Sequence[str | None], shape: Shape) -> None:
    """Refuses a loss with a log link where the training and validation targets rule it out."""
    for name in losses:
        if name in DEVIANCES and not DEVIANCES[name].allows(shape.least):
            advice = 'For amounts that are often 0, use "tweedie".' if shape.least == 0 else "Choose another."
            raise InputError(
                f"{key}: {name} needs {DEVIANCES[name].needs}, and the least is {shape.least:g}. {advice}"
            )

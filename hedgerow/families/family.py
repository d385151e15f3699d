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
from hedgerow.text import quoted_list

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

S = TypeVar("S", bound="DataclassInstance")
P = TypeVar("P", bound=Predictor)
Axes = Mapping[str, Sequence[Any]]
"""The values to try, by setting."""


TryFold = Callable[[Sequence[S], Examples, Examples, Floats, int], Iterable[Attempt]]


@dataclass(frozen=True)
class Stepwise(Generic[S]):
    """A fit that moves in steps, under the learning-rate schedule in its setting `schedule`."""

    method: str
    step: str
    loss_rows: str
    """What the report calls the method, one step of it, and the rows that its loss is watched on."""
    at_rate: Callable[[S, float, int], S]
    """A short run at a constant rate, from a candidate, a multiple of the usual rate and a length."""


@dataclass(frozen=True)
class Slow(Generic[S, P]):
    """Each candidate is a batch of its own, and its fitted models are kept, since a refit would be dear."""

    fitting_cost: Callable[[S], int]
    """Orders the candidates, so that the longest start first."""
    scoring_cost: Callable[[P], int]
    """In trees walked for each row."""


@dataclass(frozen=True)
class Abilities(Generic[S, P]):
    monotone: bool = False
    """It can hold a prediction to one direction in a column."""
    readable: bool = False
    """`explain` and the report show it whole, and `select: simplest` prefers it."""
    blends: bool = True
    """It may be one of several members. Otherwise it wins alone or not at all."""
    needs_two_classes: bool = False
    """For any other target, a default search passes over it in silence."""
    exports: frozenset[str] = frozenset()
    screening_rows: int | None = None
    """How many rows of a long table its candidates are first tried on. Default: the effort's."""
    fits_each_class: bool = True
    """Its work grows with the classes as it does with the columns."""
    findings_from: WrittenSettings | None = None
    """If the family loses, its best candidate with these settings is still asked for its findings."""
    slow: Slow[S, P] | None = None
    stepwise: Stepwise[S] | None = None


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
    is_sample: bool = False
    """Whether these rows are that sample, on which an attempt need only rank its candidate."""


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
    """S is a dataclass whose fields are the keys of the family's grid in the spec, and P its predictor.

    A family must give `grid`, `fit` and `outline`. The other methods have defaults.
    """

    noun: str
    settings_type: type[S]
    predictor_type: type[P]
    abilities: Abilities[S, P] = Abilities()

    @abstractmethod
    def grid(self, asked: Axes, budget: Budget, shape: Shape) -> Iterable[S]:
        """The default candidates, with the spec's values in place of their axes."""

    @abstractmethod
    def fit(self, examples: Examples, settings: S, fitting: Fitting) -> P: ...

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
            attempt = Attempt("ok", np.concatenate(held_out), models[0].predict(folds.sample), size=0)
            yield attempt, models if self.abilities.slow else ()

    def write(self, settings: S, shape: Shape) -> WrittenSettings:
        """As trials and models store them: those that play a part. The others return to their defaults."""
        return asdict(settings)

    def check(self, asked: Axes, problem: Problem) -> None:
        """Raises InputError where its grid in the spec asks for what the problem rules out."""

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
    """`attempts` for a family that fits all of a batch's candidates together, one fold at a time."""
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

"""Linear, logistic and softmax regression. SciPy is imported only to fit them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, replace
from typing import Any

from hedgerow.errors import InputError
from hedgerow.families.budget import Budget, Shape
from hedgerow.families.family import (
    Abilities,
    Axes,
    Family,
    Fitting,
    Folds,
    Stepwise,
    check_choices,
    check_target,
    combinations,
    fold_by_fold,
)
from hedgerow.learners.descent import steps_to_settle
from hedgerow.learners.interface import Attempt, Examples
from hedgerow.learners.linear.model import LinearModel
from hedgerow.learners.linear.settings import LinearSettings, default_linear_grid
from hedgerow.learners.losses import DEVIANCES
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.problem import Problem
from hedgerow.schemas.search_result import WrittenSettings
from hedgerow.text import counted

_SETTLED = 1e-6
_ROOM = 3
"""A schedule is laid over this many times the epochs that a constant rate needs, since most are slower."""
_FEWEST_EPOCHS = 10


def _at_rate(settings: LinearSettings, times: float, steps: int) -> LinearSettings:
    return LinearSettings(learning_rate=times, l2=settings.l2, epochs=steps, schedule="constant")


class LinearFamily(Family[LinearSettings, LinearModel]):
    noun = "linear model"
    settings_type = LinearSettings
    predictor_type = LinearModel
    abilities = Abilities(
        monotone=True,
        readable=True,
        exports=frozenset({"sql", "rules"}),
        screening_rows=150_000,
        findings_from={"solver": "normal"},
        stepwise=Stepwise("Gradient descent", "epoch", "training", _at_rate),
    )

    def grid(self, asked: Axes, budget: Budget, shape: Shape) -> Iterable[LinearSettings]:
        usual = default_linear_grid(shape.rows, shape.columns, shape.classes, budget.effort)
        check_target("search.linear.loss", asked.get("loss", ()), shape)
        for_descent = set(asked) - {"solver", "l2"}
        if shape.loss and not for_descent - {"loss"}:
            usual["loss"] = (shape.loss,)
        if for_descent:
            # Only descent has any use for the other keys.
            usual["solver"] = ("descent",)
        is_plain = all(isinstance(schedule, str) for schedule in asked.get("schedule", ()))
        if is_plain and for_descent <= {"loss", "schedule"} and usual["batch_size"] == ("full",):
            usual["shorten"] = (True,)
        axes = {**usual, **asked}
        blocks = [axes]
        if not for_descent:
            # Schedules meet at one penalty. Full batches need no decay, and small ones do.
            first = "constant" if usual["batch_size"] == ("full",) else "cosine"
            middle = axes["l2"][len(axes["l2"]) // 2]
            others = [l2 for l2 in axes["l2"] if l2 != middle]
            blocks = [
                axes | {"l2": others, "schedule": (first,), "shorten": (False,)},
                axes | {"l2": (middle,)},
            ]
        return (
            LinearSettings(**one).effective(shape.classes) for block in blocks for one in combinations(block)
        )

    def attempts(
        self, candidates: Mapping[int, LinearSettings], folds: Folds
    ) -> Iterator[tuple[Attempt, Iterable[LinearModel]]]:
        from hedgerow.learners.linear.search import try_linear

        tuned = _real_lengths(candidates, folds)
        laid = {trial: replace(settings, **tuned[trial]) for trial, settings in candidates.items()}
        for trial, (attempt, models) in zip(laid, fold_by_fold(try_linear, laid, folds), strict=True):
            yield replace(attempt, tuned=tuned[trial]), models

    def fit(self, examples: Examples, settings: LinearSettings, fitting: Fitting) -> LinearModel:
        from hedgerow.learners.linear.search import fit_linear

        return fit_linear(examples, settings, fitting.seed)

    def outline(self, predictor: LinearModel) -> str:
        return f"A linear model of {counted(len(predictor.terms), 'term')}"

    def describe(self, predictor: LinearModel, settings: LinearSettings, columns: str) -> str:
        if predictor.log:
            return f"A {settings.loss.capitalize()} regression with a log link, on {columns}."
        kind = {0: "linear", 2: "logistic"}.get(predictor.n_classes, "softmax")
        method = "least squares" if predictor.solver == "normal" else "gradient descent"
        return f"A {kind} regression on {columns}, fitted by {method}."

    def check(self, asked: Axes, problem: Problem) -> None:
        if problem.classes:
            check_choices("linear.solver", asked.get("solver", ()), ["descent"], problem)
            check_choices("linear.loss", asked.get("loss", ()), [], problem)
        if asked.get("solver", ()) == ("normal",) and set(asked.get("loss", ())) - {"squared", *DEVIANCES}:
            raise InputError(
                'search.linear: the solver "normal" fits only the squared loss and deviances. Add "descent" '
                "to solver."
            )

    def findings(self, predictor: LinearModel) -> Iterable[Finding]:
        if found := predictor.collinear:
            yield Finding(kind="collinear", severity="info", columns=found.columns, message=found.message)

    def write(self, settings: LinearSettings, shape: Shape) -> WrittenSettings:
        written = asdict(settings)
        if settings.solver == "normal":
            return {key: written[key] for key in ("solver", "loss", "l2")}
        if shape.classes:
            del written["loss"]
        if not settings.shorten:
            del written["shorten"]
        return written


def _real_lengths(candidates: Mapping[int, LinearSettings], folds: Folds) -> dict[int, dict[str, Any]]:
    """By trial, the epochs to lay its schedule over, from a run at a constant rate on the first fold."""
    from hedgerow.learners.linear.search import try_linear

    pilots = {n: replace(one, schedule="constant") for n, one in candidates.items() if one.shorten}
    distinct, needed = list(dict.fromkeys(pilots.values())), {}
    tried = try_linear(distinct, *folds.parts[0], folds.sample[:0], folds.seed) if distinct else ()
    for pilot, attempt in zip(distinct, tried, strict=True):
        steps = steps_to_settle(attempt.losses, _SETTLED) if attempt.status == "ok" else pilot.epochs
        needed[pilot] = {"epochs": min(pilot.epochs, max(_FEWEST_EPOCHS, _ROOM * steps)), "shorten": False}
    return {trial: needed[pilots[trial]] if trial in pilots else {} for trial in candidates}

"""Additive models: one learned curve a column."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict

from hedgerow.families.budget import Budget, Shape
from hedgerow.families.family import (
    Abilities,
    Axes,
    Family,
    Fitting,
    Folds,
    check_choices,
    check_target,
    combinations,
    fold_by_fold,
)
from hedgerow.learners.additive.fit import AdditiveSettings, fit_additive
from hedgerow.learners.additive.model import AdditiveModel
from hedgerow.learners.interface import Attempt, Examples, Floats
from hedgerow.schemas.problem import Problem
from hedgerow.schemas.search_result import WrittenSettings
from hedgerow.text import counted


class AdditiveFamily(Family[AdditiveSettings, AdditiveModel]):
    noun = "additive model"
    settings_type = AdditiveSettings
    predictor_type = AdditiveModel
    abilities = Abilities(
        monotone=True, readable=True, exports=frozenset({"sql", "rules"}), screening_rows=100_000
    )

    def grid(self, asked: Axes, budget: Budget, shape: Shape) -> Iterable[AdditiveSettings]:
        check_target("search.additive.loss", asked.get("loss", ()), shape)
        losses = [shape.loss] if shape.loss else ["squared", "poisson"] if shape.allows_log else ["squared"]
        usual = {"loss": losses, "smoothing": budget.additive_smoothing}
        return (AdditiveSettings(**one) for one in combinations({**usual, **asked}))

    def attempts(
        self, candidates: Mapping[int, AdditiveSettings], folds: Folds
    ) -> Iterator[tuple[Attempt, Iterable[AdditiveModel]]]:
        return fold_by_fold(_try_fold, candidates, folds)

    def fit(self, examples: Examples, settings: AdditiveSettings, fitting: Fitting) -> AdditiveModel:
        return next(fit_additive(examples, [settings]))

    def outline(self, predictor: AdditiveModel) -> str:
        kind = "product" if predictor.link == "log" else "sum"
        return f"An additive model: a {kind} of {counted(len(predictor.curves), 'curve')}"

    def check(self, asked: Axes, problem: Problem) -> None:
        if problem.classes:
            check_choices("additive.loss", asked.get("loss", ()), [], problem)

    def write(self, settings: AdditiveSettings, shape: Shape) -> WrittenSettings:
        return {"smoothing": settings.smoothing} if shape.classes else asdict(settings)


def attempt_of(model: AdditiveModel, held_out: Examples, sample: Floats) -> Attempt:
    return Attempt("ok", model.predict(held_out.values), model.predict(sample), model.n_bins)


def _try_fold(
    candidates: Sequence[AdditiveSettings], fitted: Examples, held_out: Examples, sample: Floats, seed: int
) -> Iterator[Attempt]:
    return (attempt_of(model, held_out, sample) for model in fit_additive(fitted, candidates))

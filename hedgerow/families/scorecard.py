"""Scorecards, for two classes. SciPy is imported only to fit them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from hedgerow.families.additive import attempt_of
from hedgerow.families.budget import Budget, Shape
from hedgerow.families.family import (
    Abilities,
    Axes,
    Family,
    Fitting,
    Folds,
    combinations,
    fold_by_fold,
)
from hedgerow.learners.additive.scorecard import Scorecard, ScorecardSettings
from hedgerow.learners.interface import Attempt, Examples, Floats
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.problem import Problem
from hedgerow.text import counted

_LONG = 15_000
"""From this many rows, a hundredth of them is evidence enough for a bin."""


class ScorecardFamily(Family[ScorecardSettings, Scorecard]):
    noun = "scorecard"
    settings_type = ScorecardSettings
    predictor_type = Scorecard
    abilities = Abilities(
        monotone=True,
        readable=True,
        blends=False,
        needs_two_classes=True,
        exports=frozenset({"sql", "rules"}),
        screening_rows=100_000,
    )

    def grid(self, asked: Axes, budget: Budget, shape: Shape) -> Iterable[ScorecardSettings]:
        usual = {
            "max_bins": budget.scorecard_bins,
            "max_columns": sorted({min(most, shape.columns) for most in budget.scorecard_columns}),
            "min_share": (0.03 if shape.rows < _LONG else 0.01,),
        }
        return (ScorecardSettings(**one) for one in combinations({**usual, **asked}))

    def attempts(
        self, candidates: Mapping[int, ScorecardSettings], folds: Folds
    ) -> Iterator[tuple[Attempt, Iterable[Scorecard]]]:
        return fold_by_fold(_try_fold, candidates, folds)

    def fit(self, examples: Examples, settings: ScorecardSettings, fitting: Fitting) -> Scorecard:
        from hedgerow.learners.additive.scorecard_fit import fit_scorecards

        return next(fit_scorecards(examples, [settings], fitting.seed))

    def outline(self, predictor: Scorecard) -> str:
        return f"A scorecard of {counted(predictor.n_bins, 'bin')}"

    def obstacle(self, problem: Problem) -> Finding | None:
        if problem.positive is not None:
            return None
        message = (
            f'A scorecard needs two classes. For "{problem.target}", the "additive" family is as readable.'
        )
        return Finding(kind="family_left_out", severity="info", message=message)


def _try_fold(
    candidates: Sequence[ScorecardSettings], fitted: Examples, held_out: Examples, sample: Floats, seed: int
) -> Iterator[Attempt]:
    from hedgerow.learners.additive.scorecard_fit import fit_scorecards

    return (attempt_of(card, held_out, sample) for card in fit_scorecards(fitted, candidates, seed))

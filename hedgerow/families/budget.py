"""What sizes a search: the table's shape, and the effort asked for."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from hedgerow.learners.metrics import METRICS
from hedgerow.schemas.problem import Problem
from hedgerow.schemas.search_spec import Effort

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Shape:
    """All that the default grids know about the training and validation rows."""

    rows: int
    columns: int
    classes: int
    allows_log: bool
    """Whether the target is a number that is never below 0, and not always 0."""
    least: float = 0.0
    """The least target, of a regression."""
    loss: str | None = None
    """The loss with a log link that the metric or an exposure calls for."""
    monotone: bool = False
    """Whether any column is held to one direction."""

    @classmethod
    def of(cls, rows: "pd.DataFrame", problem: Problem, metric: str | None = None) -> Self:
        target = rows[problem.target]
        least = 0.0 if problem.classes else float(target.min())
        allows_log = not problem.classes and least >= 0 and bool(target.max() > 0)
        loss = (metric and METRICS[metric].loss) or ("poisson" if problem.exposure else None)
        monotone = any(column.monotone for column in problem.inputs)
        columns = sum(column.is_usable for column in problem.inputs)
        return cls(len(rows), max(columns, 1), len(problem.classes), allows_log, least, loss, monotone)

    @property
    def outputs(self) -> int:
        """Trees in each round of boosting."""
        return self.classes if self.classes > 2 else 1


@dataclass(frozen=True)
class Budget:
    effort: Effort
    tree_depths: tuple[int, ...]
    tree_leaves: tuple[int, ...]
    boosted_depths: tuple[int, ...]
    schedules: tuple[str, ...]
    """Of boosting. All are compared at `compared_depths`, and every other candidate follows the first."""
    compared_depths: tuple[int, ...]
    variants: int
    """How many of the boosted variants join the grid of depths and schedules."""
    length: float
    """Scales the rounds of boosting."""
    additive_smoothing: tuple[float, ...]
    scorecard_bins: tuple[int, ...]
    scorecard_columns: tuple[int, ...]
    sample: int
    """Rows that boosted candidates are first tried on, in a long table of usual width."""
    finalists: int
    """How many of each family go on from a sample."""
    members: int
    """The most in a blend."""


BUDGETS: dict[Effort, Budget] = {
    "quick": Budget(
        effort="quick",
        tree_depths=(1, 2, 3, 4, 6, 8, 12),
        tree_leaves=(5, 20),
        boosted_depths=(3, 7),
        schedules=("rising", "constant"),
        compared_depths=(3,),
        variants=2,
        length=0.45,
        additive_smoothing=(1.0,),
        scorecard_bins=(6,),
        scorecard_columns=(6, 12),
        sample=20_000,
        finalists=1,
        members=3,
    ),
    "standard": Budget(
        effort="standard",
        tree_depths=tuple(range(1, 13)),
        tree_leaves=(1, 5, 20, 50),
        boosted_depths=(2, 5, 9),
        schedules=("rising", "constant"),
        compared_depths=(5,),
        variants=4,
        length=1,
        additive_smoothing=(1.0,),
        scorecard_bins=(4, 8),
        scorecard_columns=(5, 10, 15),
        sample=25_000,
        finalists=2,
        members=4,
    ),
    "thorough": Budget(
        effort="thorough",
        tree_depths=(*range(1, 13), 14, 16),
        tree_leaves=(1, 2, 5, 10, 20, 50, 200),
        boosted_depths=(1, 2, 4, 6, 9, 14),
        schedules=("rising", "constant", "cosine", "one_cycle"),
        compared_depths=(2, 6),
        variants=12,
        length=2.5,
        additive_smoothing=(0.5, 1.0, 3.0),
        scorecard_bins=(3, 5, 8),
        scorecard_columns=(3, 5, 8, 11, 15),
        sample=60_000,
        finalists=4,
        members=6,
    ),
}

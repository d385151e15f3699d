"""What can be chosen about a linear model, and what a search tries when the spec does not say."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from hedgerow.learners.losses import DEVIANCES, LOSS_NAMES
from hedgerow.learners.schedules import checked_schedule
from hedgerow.text import did_you_mean


@dataclass(frozen=True)
class LinearSettings:
    solver: Literal["normal", "descent"] = "descent"
    loss: str = "squared"
    learning_rate: float = 1.0
    """Steps are scaled to the table, so that 1 is a full step and a steady rate above 2 is too much."""
    l2: float = 0.0
    epochs: int = 300
    batch_size: Literal["full"] | int = "full"
    schedule: str | dict[str, Any] = "cosine"
    shorten: bool = False
    """Whether the search may cut `epochs` to what these rows need."""

    def __post_init__(self) -> None:
        if self.loss not in LOSS_NAMES:
            raise ValueError(f'"{self.loss}" is not a loss. {did_you_mean(self.loss, LOSS_NAMES)}')
        checked_schedule(self.schedule)

    def effective(self, n_classes: int) -> Self:
        """These settings with the ones that play no part reset, so that the same fit compares equal."""
        if n_classes:
            return replace(self, solver="descent", loss="squared")
        if self.loss in DEVIANCES:
            return type(self)(solver="normal", loss=self.loss, l2=self.l2)
        return type(self)(solver="normal", l2=self.l2) if self.solver == "normal" else self


# Divided by the number of rows, so that the penalty fades as the table grows: scikit-learn's 1 / C and alpha.
_CLASS_PENALTIES = {
    "quick": (0.03, 0.3, 3, 30),
    "standard": (0.01, 0.1, 0.5, 2, 10, 50),
    "thorough": (0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100),
}
_REGRESSION_PENALTIES = {
    "quick": (0.1, 3, 30, 300),
    "standard": (0.1, 5, 100),
    "thorough": (0.01, 1, 10, 100, 1000),
}
_SCHEDULES = {
    "quick": ("cosine", "constant"),
    "standard": ("cosine", "constant"),
    "thorough": ("cosine", "constant", "step", "one_cycle"),
}


def default_linear_grid(
    n_rows: int, n_columns: int, n_classes: int, effort: str
) -> dict[str, tuple[Any, ...]]:
    """The values to try for each of `LinearSettings`' fields."""
    strengths = (_CLASS_PENALTIES if n_classes else _REGRESSION_PENALTIES)[effort]
    # Among very many columns each explains little, and needs a firmer hand.
    crowding = max(1.0, n_columns / 50)
    work = n_rows * max(n_columns, 10) * (n_classes if n_classes > 2 else 1)
    robust = not n_classes and effort != "quick"
    # Log loss takes hundreds of steps, and on a long table a batch gives nearly the whole gradient.
    batched = n_classes > 0 and n_rows >= 100_000
    return {
        "solver": ("descent",) if n_classes else ("normal", "descent") if robust else ("normal",),
        "loss": ("squared", "huber") if robust else ("squared",),
        "learning_rate": (1.0,),
        "l2": tuple(float(f"{strength * crowding / max(n_rows, 1):.1g}") for strength in strengths),
        "epochs": (20 if batched else 300 if work < 300_000 else 100 if work < 5_000_000 else 50,),
        "batch_size": (2048 if batched else "full",),
        "schedule": _SCHEDULES[effort],
    }

"""What the fitted and held-out rows say about the winner: aggregates for the report and for `explain`."""

from typing import Literal

from hedgerow.schemas.base import Record
from hedgerow.schemas.evaluation import Band
from hedgerow.schemas.spec import Costs


class AtCutoff(Record):
    """The four outcomes, as shares of the weight."""

    cutoff: float
    points: int | None = None
    """The fewest that pass at this cut-off, if the model has points."""
    cleared: float
    false_alarms: float
    missed: float
    found: float

    @property
    def flagged(self) -> float:
        return self.false_alarms + self.found

    def cost(self, costs: Costs) -> float:
        """Of the average row."""
        return self.false_alarms * costs.false_positive + self.missed * costs.false_negative


class Slice(Record):
    """Held-out rows on which the model does worse than it says, or than it does elsewhere."""

    conditions: tuple[str, ...]
    rows: int
    """Of the half of the rows that played no part in finding it, as are the figures."""
    loss: float
    loss_elsewhere: float
    """Log loss, or the mean absolute error."""
    actual: float | None
    expected: float | None
    """Means, for two classes or a number."""


class Slices(Record):
    searched: int
    """How many slices were looked at."""
    worst: tuple[Slice, ...]


class EffectPoint(Record):
    label: str
    position: float | None
    """On the column's own scale, with a date as its days since 1970; None for a category or a blank."""
    share: float
    """Of the fitted rows that lie at or near it."""
    held: float | None = None
    """The share that holds exactly this value."""
    outputs: tuple[float, ...]
    """The mean prediction if every row had this value: one number, or one for each of `Effect.classes`."""


class Effect(Record):
    column: str
    kind: Literal["number", "date", "category"]
    classes: tuple[str, ...]
    points: tuple[EffectPoint, ...]
    values: int = 0
    all_classes: int = 0
    """How many values the column has, and classes the target."""


class ColumnProfile(Record):
    """Of the training rows."""

    column: str
    missing: float
    heights: tuple[int, ...]
    """A histogram, or the commonest categories, as percentages of the tallest bar."""
    summary: str


class Diagnosis(Record):
    held_out: int = 0
    """How many rows have a held-out prediction."""
    cutoffs: tuple[AtCutoff, ...] = ()
    bands: tuple[Band, ...] = ()
    """Held-out predictions against outcomes, for two classes or a number."""
    slices: Slices | None = None
    effects: tuple[Effect, ...] = ()
    columns: tuple[ColumnProfile, ...] = ()

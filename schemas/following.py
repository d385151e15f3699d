"""How a model follows time, and how it fared as time went on."""

from typing import Literal

from hedgerow.schemas.base import Record


class PathSetting(Record):
    """One way to draw the target's level through time, and to carry it on."""

    stiffness: float
    """How hard the level is held to a straight line."""
    memory: float | None
    """The half-life, as a share of the fitted period, of the growth that is carried on. None forgets none."""
    carried: bool
    """Whether the level goes on growing past the last date."""


class Following(Record):
    """What the forward folds chose. The default takes no notice of time."""

    elapsed: bool = False
    """Whether the time itself is a feature."""
    seasons: bool = False
    """Whether its weekday, month, day of the year and hour are."""
    drifting: tuple[str, ...] = ()
    """Of two classes, the number columns whose product with the time is one too."""
    scale: Literal["plain", "log"] | None = None
    """Of the trend, if there is one: the members' predictions add to it, or multiply it."""
    paths: tuple[PathSetting, ...] = ()
    """The trend is the mean of these."""
    half_life: float | None = None
    """A row's weight halves with each such share of the fitted period that it lies back."""


class FollowingSummary(Record):
    following: Following = Following()
    folds: int = 0
    gain: float = 0.0
    """The share of a quick model's loss on the forward folds that it saves."""


class BacktestPeriod(Record):
    period: str
    fitted_through: str
    """The last time that the retrained model had learned from."""
    rows: int
    age: float
    """Of the frozen model, in the middle of the period: in days, or else in periods or rows."""
    retrained: float | None
    frozen: float | None


class Backtest(Record):
    """The test period in stretches: the winner's settings retrained before each, and the tested model."""

    metric: str
    periods: tuple[BacktestPeriod, ...]
    length: float
    """Of a period, on average, in the unit of `age`."""
    unit: Literal["day", "period", "row"]
    fresh: float | None
    """The retrained models' score on all those rows together."""
    ageing: float
    """How much the score moves with each unit of age. 0 where an older model did no worse."""

    def at_age(self, age: float) -> float | None:
        """The score to expect, for no greater age than was tried."""
        older = min(age, self.periods[-1].age) - self.periods[0].age
        return None if self.fresh is None else self.fresh + self.ageing * max(older, 0)

"""What the search found, and what the fit made of it."""

from typing import Any, Literal

from pydantic import Field

from hedgerow.schemas.base import Record
from hedgerow.schemas.evaluation import Figure
from hedgerow.schemas.findings import Finding

WrittenSettings = dict[str, Any]
"""A candidate's settings as they are stored and shown. Its family reads them into their type."""


class Trial(Record):
    """One candidate's result, and a row of the `trials` table, where `settings` is JSON text."""

    trial: int
    """From 1."""
    family: str
    settings: WrittenSettings
    """By the keys of the family's grid in the spec."""
    status: Literal["ok", "dropped", "diverged", "oscillating"]
    """A dropped trial lost on a sample of a large table, and its scores are from that sample."""
    metric: str
    train_score: float | None = None
    """On a sample of the rows that it was fitted on."""
    validation_score: float | None = None
    """None if it failed, or if the held-out rows cannot give the metric."""
    validation_loss: float | None = None
    """Log loss or RMSE, which breaks ties."""
    sample_score: float | None = None
    """Where its family was first tried on a sample: the held-out score there, dropped or not."""
    schedule: str | None = None
    """The short name of its schedule, if it follows one."""
    size: int = 0
    """Leaves or coefficients."""
    rounds: int | None = None
    """Where early stopping found the best round of boosting."""
    steps: int | None = None
    """How many rounds or epochs its schedule took to get there, which settles a tie between schedules."""
    sample_steps: int | None = None
    """The same, where it has a `sample_score`."""
    rows: int = 0
    """How many rows it was fitted on, in the mean fold."""
    weight: float = 0
    """Its share of the winner."""

    @property
    def depth(self) -> int:
        """The deepest that its trees may grow; 0 if it has none."""
        return int(self.settings.get("max_depth", 0))


class Member(Record):
    """A candidate that is part of the winner."""

    trial: int
    family: str
    settings: WrittenSettings
    weight: float
    """The members' weights sum to 1."""
    rounds: int | None = None
    """Where early stopping found the best round of boosting."""
    rows: int = 0
    """How many rows it was fitted on in the search."""
    rates: tuple[float, ...] = ()
    """The learning rate in each of those rounds, for the refit to follow."""


class Winner(Record):
    family: str
    """The only member's, or "blend"."""
    settings: WrittenSettings
    """The only member's settings; for a blend, `members`: each one's family, weight and settings."""
    members: tuple[Member, ...]
    """The heaviest first."""


class ComparedOn(Record):
    """On which rows the candidates were compared."""

    method: Literal["holdout", "folds", "none"]
    folds: int
    """1 for the validation rows, 0 where nothing was held out."""
    rows: int
    """How many rows were held out, over all folds."""


class Importance(Record):
    column: str
    value: float
    """How much worse the metric gets on held-out rows when the column is shuffled. Noise can be below 0."""


class RateProbe(Record):
    """A short run at a constant rate, on a sample."""

    family: str
    rate: float
    losses: tuple[float, ...]
    diverged: bool


class SearchSummary(Record):
    metric: str
    select: Literal["best", "simplest"]
    winner: Winner
    validation: dict[str, Figure] = Field(default_factory=dict)
    """Every metric on the winner's held-out predictions: optimistic, since they chose it."""
    comparison: ComparedOn
    trials: int
    """How many candidates were tried."""
    best_by_family: dict[str, Trial] = Field(default_factory=dict)
    standard_error: float | None = None
    """Of the best score, where `select: simplest` used it."""
    importance: tuple[Importance, ...] = ()
    """The most important first. Of a wide table, only the columns that the winner leans on most."""
    readable_cost: str = ""
    """What the best readable model costs against the best of all, as a sentence."""
    rate_probes: tuple[RateProbe, ...] = ()
    """A rate that is too low, a sound one, and one that diverges if any did."""
    findings: tuple[Finding, ...] = ()


class FitSummary(Record):
    digest: str
    description: str
    """One plain sentence on the model."""
    rows: int
    """How many rows the model was fitted on."""
    dropped: int
    """How many more `audit.drop` left out."""
    cutoff: float | None = None
    """For two classes."""
    validation: dict[str, Figure] | None = None
    """The search's figures again, after calibration and at that cut-off."""
    findings: tuple[Finding, ...] = ()

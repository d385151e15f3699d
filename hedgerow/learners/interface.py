"""What every learner takes and gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol, Self, runtime_checkable

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
Status = Literal["ok", "diverged", "oscillating"]
LinkName = Literal["identity", "log", "logit", "softmax"]
"""An output is the score, its exponential, its sigmoid (the second class's chance), or their softmax."""

UNSEEN = -1.0
"""The code of a category that the fitted rows did not hold. A missing value is NaN."""


@dataclass(frozen=True)
class Column:
    """A number, or with `categories` a column of positions in that tuple."""

    name: str
    categories: tuple[str, ...] | None = None
    monotone: int = 0
    """1 or -1 where the prediction (of two classes, the second's chance) may only rise or fall with it."""
    edges: tuple[float, ...] | None = None
    groups: tuple[tuple[int, ...], ...] | None = None
    """The bins that a scorecard must have: a number's upper ends, or groups of codes."""

    @property
    def has_bins(self) -> bool:
        return self.edges is not None or self.groups is not None


@dataclass(frozen=True)
class Examples:
    """Rows to learn from or to score on."""

    columns: tuple[Column, ...]
    values: Floats
    """Rows by columns."""
    target: Floats
    """A number, or a class's position."""
    weight: Floats
    n_classes: int
    """0 for regression. A class may have no row here."""
    exposure: Floats | None = None
    """Where given, `target` is a rate for each unit of it, and `weight` has been multiplied by it."""
    favours_positive: bool = False
    """Whether the second of two classes is the one that a person would want."""
    shift: Floats | None = None
    """Where given, it has been taken off `target`."""

    def __len__(self) -> int:
        return len(self.target)

    def take(self, rows: Ints | Flags) -> Self:
        return replace(
            self,
            values=self.values[rows],
            target=self.target[rows],
            weight=self.weight[rows],
            exposure=None if self.exposure is None else self.exposure[rows],
            shift=None if self.shift is None else self.shift[rows],
        )

    def offset_weight(self, power: float) -> Floats:
        """The weights under which a deviance of the rates is that of the totals, with a log offset."""
        if self.exposure is None:
            return self.weight
        weight: Floats = self.weight * self.exposure ** (1 - power)
        return weight / (float(weight.mean()) or 1.0)

    def totals(self, rates: Floats) -> Floats:
        """From a learner's predictions for these rows, to those for each row's whole exposure."""
        rates = rates if self.shift is None else rates + self.shift[:, None]
        return rates if self.exposure is None else rates * self.exposure[:, None]

    def in_totals(self) -> Self:
        """With the target and the weights that metrics take."""
        if self.shift is not None:
            return replace(self, target=self.target + self.shift, shift=None).in_totals()
        if self.exposure is None:
            return self
        weight = self.weight / self.exposure
        return replace(
            self,
            target=self.target * self.exposure,
            weight=weight / (float(weight.mean()) or 1.0),
            exposure=None,
        )


class Predictor(Protocol):
    """A fitted learner. Each row's result is the same, to the bit, in any batch."""

    @property
    def link(self) -> LinkName: ...

    @property
    def base_scores(self) -> Floats:
        """The usual scores, from which contributions are measured."""

    def predict(self, values: Floats) -> Floats:
        """Rows by classes of probabilities; for regression, one column."""

    def contributions(self, values: Floats, output: Ints) -> Floats:
        """Rows by columns: how far each column moves the score of the row's `output` (0 for regression)."""

    def to_json(self) -> dict[str, Any]:
        """Plain values with no NaN or infinity, from which `from_json` makes an equal."""

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self: ...


@runtime_checkable
class CanTie(Protocol):
    def undecided(self, values: Floats) -> Flags:
        """Whether each row is tied between its likeliest classes."""


@dataclass(frozen=True)
class Attempt:
    """One candidate fitted on one fold. Its predictions are None unless its status is ok."""

    status: Status
    held_out: Floats | None
    sample: Floats | None
    """Predictions for a sample of the fitted rows."""
    size: int
    """Leaves or coefficients."""
    rates: Sequence[float] = ()
    losses: Sequence[float] = ()
    """By epoch or round, as are `rates`."""
    rounds: int | None = None
    """Where early stopping found the best round."""
    tuned: Mapping[str, Any] = field(default_factory=dict)
    """The settings that it chose for itself, for the refit to keep."""

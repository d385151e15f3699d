"""A sum of step curves, one a column."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from hedgerow.learners.interface import Floats, Ints, LinkName
from hedgerow.learners.linear.model import Scores, nested
from hedgerow.learners.links import LINKS


@dataclass(frozen=True)
class Curve:
    """One column's bins, and what each adds to the scores. The last bin holds the missing values.

    >>> Curve(0, (10.0,), None, ((-1.0,), (2.0,), (0.0,))).bins(np.array([10, 11, np.nan])).tolist()
    [0, 1, 2]
    """

    column: int
    cuts: tuple[float, ...]
    """Of a number: bin i takes what is above cut i - 1, up to and including cut i."""
    groups: tuple[int, ...] | None
    """Of a category: each code's bin, and last the bin of an unseen one."""
    effects: tuple[Scores, ...]

    @cached_property
    def table(self) -> Floats:
        """Bins by scores."""
        return np.array(self.effects, dtype=np.float64)

    def bins(self, values: Floats) -> Ints:
        missing = np.isnan(values)
        if self.groups is None:
            found = np.searchsorted(self.cuts, values)
        else:
            found = np.take(self.groups, np.where(missing, -1, values).astype(np.int64))
        return np.where(missing, len(self.effects) - 1, found)


@dataclass(frozen=True)
class AdditiveModel:
    """A row's scores are `intercept` plus an effect from each curve. An effect of 0 is the usual one."""

    link: LinkName
    intercept: Scores
    curves: tuple[Curve, ...]
    """The strongest first. A column with no effect has none."""

    @property
    def base_scores(self) -> Floats:
        return np.array(self.intercept)

    @property
    def n_bins(self) -> int:
        return sum(len(curve.effects) for curve in self.curves)

    def scores(self, values: Floats) -> Floats:
        scores = np.tile(self.base_scores, (len(values), 1))
        for curve in self.curves:
            scores += curve.table[curve.bins(values[:, curve.column])]
        return scores

    def predict(self, values: Floats) -> Floats:
        return LINKS[self.link].outputs(self.scores(values))

    def contributions(self, values: Floats, output: Ints) -> Floats:
        """In units of the score of each row's `output`."""
        score, sign = (np.zeros_like(output), 2 * output - 1) if self.link == "logit" else (output, 1)
        moved = np.zeros(values.shape)
        for curve in self.curves:
            moved[:, curve.column] = sign * curve.table[curve.bins(values[:, curve.column]), score]
        return moved

    def narrowed(self) -> tuple[Self, list[int]]:
        """The same model on only the columns that it reads, and their positions."""
        used = sorted(curve.column for curve in self.curves)
        curves = tuple(replace(curve, column=used.index(curve.column)) for curve in self.curves)
        return replace(self, curves=curves), used

    def to_json(self) -> dict[str, Any]:
        return {name: nested(list, value) for name, value in asdict(self).items()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        stored = nested(tuple, stored)
        return cls(**stored | {"curves": tuple(Curve(**curve) for curve in stored["curves"])})

"""A fitted linear model, in its columns' own units.

A row's scores are `intercept` plus each column's effect. Regression has one score, the prediction; two
classes have one, the log-odds of the second; more classes have one each, which softmax turns into chances.
"""

from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from hedgerow.learners.interface import Floats, Ints, LinkName
from hedgerow.learners.links import LINKS, total, usual_link
from hedgerow.text import quoted_list

LARGEST = 1e100
"""A number further from 0 counts as this, so that no sum overflows."""

_LARGEST_POWER = 300

Scores = tuple[float, ...]


@dataclass(frozen=True)
class NumberTerm:
    """The effect ``slope * value``."""

    slope: Scores
    missing: Scores
    """The whole effect where the value is missing."""
    mean: float
    """The fitted rows' mean, from which contributions are measured."""

    @property
    def usual(self) -> Floats:
        return np.array([slope * self.mean for slope in self.slope])

    @property
    def unit(self) -> float:
        """A step in the number over which its slope is easy to read: 1, 1,000, a million and so on."""
        slope = max(map(abs, self.slope))
        return next((unit for unit in (1, 1e3, 1e6, 1e9, 1e12) if slope * unit >= 1e-3), 1)

    def effects(self, values: Floats) -> Floats:
        """Scores by rows."""
        slope: Floats = np.array(self.slope)[:, None]
        if values.min(initial=0) >= -LARGEST and values.max(initial=0) <= LARGEST:  # False for NaN
            return slope * values
        effects = slope * np.clip(values, -LARGEST, LARGEST)
        return np.where(np.isnan(values), np.array(self.missing)[:, None], effects)


@dataclass(frozen=True)
class CategoryTerm:
    """An effect for each category, in the column's order. Over the fitted rows they average 0."""

    categories: tuple[Scores, ...]
    missing: Scores
    unseen: Scores

    @property
    def usual(self) -> Floats:
        return np.zeros(len(self.missing))

    def effects(self, values: Floats) -> Floats:
        """Scores by rows."""
        table = np.array([self.unseen, *self.categories, self.missing]).T
        return table.take(category_slots(values, len(self.categories)), axis=1)


def category_slots(codes: Floats, n_categories: int) -> Ints:
    """0 for an unseen category, then one for each category, then one for a missing value."""
    return np.fmin(codes, n_categories).astype(np.int64) + 1


@dataclass(frozen=True)
class Collinear:
    """Columns that others determine, or very nearly."""

    columns: tuple[str, ...]
    """The redundant ones and those that determine them."""
    redundant: tuple[str, ...]
    action: Literal["dropped", "penalised"]

    @property
    def message(self) -> str:
        done = {
            "dropped": f"The linear model goes on without {quoted_list(self.redundant)}.",
            "penalised": "The linear model keeps them, and its L2 penalty shares the effect out; to read "
            f"their coefficients one by one, ignore {quoted_list(self.redundant)}.",
        }
        return (
            f"The columns {quoted_list(self.columns)} are linearly dependent, or very nearly. "
            f"{done[self.action]}"
        )


@dataclass(frozen=True)
class LinearModel:
    n_classes: int
    intercept: Scores
    terms: tuple[NumberTerm | CategoryTerm, ...]
    """One for each column."""
    solver: Literal["normal", "descent"]
    """The one that ran: a table too wide for the normal equation is fitted by descent."""
    collinear: Collinear | None = None
    log: bool = False
    """Whether a number's score is the logarithm of the prediction."""

    @property
    def link(self) -> LinkName:
        return "log" if self.log else usual_link(self.n_classes)

    @property
    def base_scores(self) -> Floats:
        return total([np.array(self.intercept), *(term.usual for term in self.terms)])

    def predict(self, values: Floats) -> Floats:
        scores = np.empty((len(values), len(self.intercept)))
        size = max(4096, 65_536 // len(self.intercept))
        for start in range(0, len(values), size):
            rows = values[start : start + size]
            # Column by column, since a matrix product would round a row differently in another batch.
            summed = np.repeat(np.array(self.intercept)[:, None], len(rows), axis=1)
            for term, column in zip(self.terms, rows.T, strict=True):
                summed += term.effects(column)
            scores[start : start + size] = summed.T
        return LINKS[self.link].outputs(np.minimum(scores, _LARGEST_POWER) if self.log else scores)

    def contributions(self, values: Floats, output: Ints) -> Floats:
        """In the target's units, or in the log-odds or score of each row's class `output`."""
        score, sign = (np.zeros_like(output), 2 * output - 1) if self.n_classes == 2 else (output, 1)
        rows, found = np.arange(len(values)), np.empty(values.shape)
        for place, term in enumerate(self.terms):
            found[:, place] = sign * (term.effects(values[:, place])[score, rows] - term.usual[score])
        return found

    def rounded(self, digits: int) -> Self:
        """With slopes of so many digits, and other effects to the decimals that the smallest column needs."""

        def short(scores: Floats | Scores) -> Scores:
            return tuple(round(float(score), decimals) + 0.0 for score in scores)

        spans = [np.abs(t.categories).max(initial=0) for t in self.terms if isinstance(t, CategoryTerm)]
        spans += [np.abs(t.usual).max() for t in self.terms if isinstance(t, NumberTerm)]
        decimals = digits - int(np.ceil(np.log10(min(filter(None, spans), default=1)).clip(-290, 290)))
        terms: list[NumberTerm | CategoryTerm] = []
        intercept = np.array(self.intercept)
        for term in self.terms:
            if isinstance(term, CategoryTerm):
                terms.append(
                    CategoryTerm(tuple(map(short, term.categories)), short(term.missing), short(term.unseen))
                )
                continue
            sloped = replace(term, slope=tuple(float(f"{slope:.{digits}g}") for slope in term.slope))
            # The intercept takes up what the rounding does to the mean row.
            lost = term.usual - sloped.usual
            terms.append(replace(sloped, missing=short(term.missing - lost)))
            intercept += lost
        return replace(self, intercept=short(intercept), terms=tuple(terms))

    def to_json(self) -> dict[str, Any]:
        stored = {name: nested(list, value) for name, value in asdict(self).items()}
        if not self.log:
            del stored["log"]  # The digests of earlier models stay.
        return stored

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        stored = nested(tuple, stored)
        terms = tuple(NumberTerm(**t) if "slope" in t else CategoryTerm(**t) for t in stored["terms"])
        collinear = stored["collinear"] and Collinear(**stored["collinear"])
        return cls(
            stored["n_classes"],
            stored["intercept"],
            terms,
            stored["solver"],
            collinear,
            bool(stored.get("log")),
        )


def nested(sequence: type[list[Any] | tuple[Any, ...]], value: Any) -> Any:
    """`value` with every sequence in it made a list, or a tuple."""
    if isinstance(value, dict):
        return {name: nested(sequence, item) for name, item in value.items()}
    return sequence(nested(sequence, item) for item in value) if isinstance(value, list | tuple) else value

"""From typed columns to the numbers and category codes that learners take."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd

from hedgerow.learners.interface import UNSEEN, Column, Examples, Floats
from hedgerow.schemas.base import Record
from hedgerow.schemas.problem import Input, Problem

DatePart = Literal["days", "month", "weekday", "hour"]
BOOLEAN_NAMES = ("no", "yes")
MAX_CATEGORIES = 1_000
_DIRECTIONS = {None: 0, "increasing": 1, "decreasing": -1}


class Feature(Record):
    """One learner column, and the table column that it comes from."""

    source: str
    kind: Literal["number", "category", "boolean"] | DatePart
    """Days count from 1970-01-01, with the time as a fraction; Monday is weekday 0."""
    categories: tuple[str, ...] | None = None
    monotone: int = 0

    @property
    def column(self) -> Column:
        is_part = self.kind in ("month", "weekday", "hour")
        name = f"{self.source} ({self.kind})" if is_part else self.source
        return Column(name, self.categories, self.monotone)

    def encode(self, values: pd.Series) -> Floats:
        if self.kind == "category":
            return category_codes(values, self.categories or ())
        if self.kind == "days":
            values = (values - pd.Timestamp(0).as_unit("us")) / pd.Timedelta(days=1)
        elif self.kind not in ("number", "boolean"):
            values = _date_part(values, self.kind)
        return np.asarray(values.to_numpy(dtype=np.float64, na_value=np.nan))


def learn_features(rows: pd.DataFrame, inputs: Sequence[Input]) -> tuple[Feature, ...]:
    """The features of `inputs`, with the categories that `rows` hold."""
    return tuple(feature for column in inputs for feature in _features_of(rows[column.name], column))


def encode(rows: pd.DataFrame, features: Sequence[Feature]) -> Floats:
    values = np.empty((len(rows), len(features)), order="F")
    for position, feature in enumerate(features):
        values[:, position] = feature.encode(rows[feature.source])
    return values


def to_examples(rows: pd.DataFrame, problem: Problem, features: Sequence[Feature]) -> Examples:
    return Examples(
        columns=tuple(feature.column for feature in features),
        values=encode(rows, features),
        target=targets(rows, problem),
        weight=weights(rows, problem),
        n_classes=len(problem.classes),
    )


def targets(rows: pd.DataFrame, problem: Problem) -> Floats:
    """Numbers, or positions in `problem.classes`; a label that only test rows hold is UNSEEN."""
    if problem.classes:
        return category_codes(rows[problem.target], problem.classes)
    return np.array(rows[problem.target], dtype=np.float64)


def weights(rows: pd.DataFrame, problem: Problem) -> Floats:
    """Scaled to a mean of 1, so that penalties and smoothing do not depend on the weights' unit."""
    if problem.weight is None or rows.empty:
        return np.ones(len(rows))
    weight = np.array(rows[problem.weight], dtype=np.float64)
    return weight / (float(weight.mean()) or 1.0)


def category_codes(values: pd.Series, categories: Sequence[str]) -> Floats:
    """Positions in `categories`, whatever the case.

    >>> category_codes(pd.Series(["b", "A", "z", None]), ["a", "b"]).tolist()
    [1.0, 0.0, -1.0, nan]
    """
    known = {name.casefold(): float(code) for code, name in enumerate(categories)}
    coded = values.astype("category").cat
    lookup = np.array([*(known.get(name.casefold(), UNSEEN) for name in coded.categories.tolist()), np.nan])
    return np.asarray(lookup[coded.codes.to_numpy()])


def _features_of(values: pd.Series, column: Input) -> list[Feature]:
    direction = _DIRECTIONS[column.monotone]
    if column.type == "number":
        return [Feature(source=column.name, kind="number", monotone=direction)]
    if column.type == "boolean":
        return [Feature(source=column.name, kind="boolean", categories=BOOLEAN_NAMES)]
    if column.type == "category":
        return [Feature(source=column.name, kind="category", categories=_commonest(values))]
    if column.type == "date":
        # A cycle would break a monotone constraint.
        parts: tuple[DatePart, ...] = () if direction else ("month", "weekday", "hour")
        cycles = [Feature(source=column.name, kind=p) for p in parts if _date_part(values, p).nunique() > 1]
        return [Feature(source=column.name, kind="days", monotone=direction), *cycles]
    return []


def _date_part(dates: pd.Series, part: str) -> pd.Series:
    return getattr(dates.dt, "day_of_week" if part == "weekday" else part)


def _commonest(values: pd.Series) -> tuple[str, ...]:
    """In an order that depends neither on the rows' order nor on case."""
    counts = values.value_counts()
    counts = counts[counts > 0]
    ranked = sorted(zip(-counts.to_numpy(), map(str.casefold, counts.index), counts.index, strict=True))
    return tuple(sorted((name for _, _, name in ranked[:MAX_CATEGORIES]), key=str.casefold))

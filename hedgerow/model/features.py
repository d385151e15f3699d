"""From typed columns to the numbers and category codes that learners take."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from functools import cached_property
from operator import not_
from typing import Annotated, Any, Literal, Self, get_args

import numpy as np
import pandas as pd
from pydantic import Field, TypeAdapter

from hedgerow.learners.interface import UNSEEN, Column, Floats
from hedgerow.schemas.base import Record
from hedgerow.schemas.problem import Input

CyclePart = Literal["month", "weekday", "hour", "date"]
BOOLEAN_NAMES = ("no", "yes")
MAX_CATEGORIES = 1_000
_DIRECTIONS = {None: 0, "increasing": 1, "decreasing": -1}


class _Feature(Record):
    """One learner column, and the table column that reasons and importance credit it to."""

    source: str
    kind: str
    categories: tuple[str, ...] | None = None
    monotone: int = 0

    @property
    def sources(self) -> tuple[str, ...]:
        """The table columns that `encode` reads."""
        return (self.source,)

    @property
    def column(self) -> Column:
        return Column(self.source, self.categories, self.monotone)

    @property
    def counts_days(self) -> bool:
        return self.kind == "days"

    @property
    def takes_bins(self) -> bool:
        """Whether it is the column itself, which declared bins apply to, and not something made from it."""
        return self.kind in ("number", "boolean", "category", "days", "clock")

    @classmethod
    @abstractmethod
    def learn(cls, rows: pd.DataFrame, column: Input) -> Iterable[Self]:
        """The features of this kind that the column gives, if any, from the rows that are fitted on."""

    def encode(self, rows: pd.DataFrame) -> Floats:
        return _floats(rows[self.source])

    def encode_row(self, row: Mapping[str, Any]) -> float:
        return np.nan if row[self.source] is None else self.encode_one(row[self.source])

    def encode_one(self, value: Any) -> float:
        """As `encode`, for one typed value that is not None."""
        return float(value)


class Number(_Feature):
    kind: Literal["number"] = "number"

    @classmethod
    def learn(cls, rows: pd.DataFrame, column: Input) -> Iterable[Self]:
        if column.type == "number":
            yield cls(source=column.name, monotone=_DIRECTIONS[column.monotone])


class Boolean(_Feature):
    kind: Literal["boolean"] = "boolean"

    @classmethod
    def learn(cls, rows: pd.DataFrame, column: Input) -> Iterable[Self]:
        if column.type == "boolean":
            yield cls(source=column.name, categories=BOOLEAN_NAMES)


class Category(_Feature):
    kind: Literal["category"] = "category"

    @classmethod
    def learn(cls, rows: pd.DataFrame, column: Input) -> Iterable[Self]:
        if column.type == "category":
            yield cls(source=column.name, categories=_commonest(rows[column.name], column.groups or ()))

    def encode(self, rows: pd.DataFrame) -> Floats:
        return category_codes(rows[self.source], self.categories or ())

    def encode_one(self, value: str) -> float:
        return self._codes.get(value.casefold(), UNSEEN)

    @cached_property
    def _codes(self) -> dict[str, float]:
        return codes_of(self.categories or ())


class Days(_Feature):
    """A date as its days since 1970-01-01, with the time as a fraction."""

    kind: Literal["days"] = "days"

    @classmethod
    def learn(cls, rows: pd.DataFrame, column: Input) -> Iterable[Self]:
        if column.type == "date":
            yield cls(source=column.name, monotone=_DIRECTIONS[column.monotone])

    def encode(self, rows: pd.DataFrame) -> Floats:
        return time_as_number(rows[self.source])

    def encode_one(self, value: datetime) -> float:
        return _days(value)


class Elapsed(_Feature):
    """The time of a split by time, as its days or its period. A blank counts as the last that was fitted on.

    Past that it slows down, and never goes further than the fitted period was long, so no trend runs wild.

    >>> year = Elapsed(source="year", first=2000, last=2020, is_date=False)
    >>> [round(year.encode_one(value), 1) for value in (1990, 2010, 2021, 2040, 9999)]
    [2000.0, 2010.0, 2021.0, 2030.0, 2039.9]
    """

    kind: Literal["elapsed"] = "elapsed"
    first: float
    last: float
    is_date: bool

    @property
    def counts_days(self) -> bool:
        return self.is_date

    @classmethod
    def learn(cls, rows: pd.DataFrame, column: Input) -> Iterable[Self]:
        return ()  # The forward folds decide whether there is one.

    @classmethod
    def of(cls, times: pd.Series) -> Self:
        numbers = time_as_number(times)
        return cls(
            source=str(times.name), first=numbers.min(), last=numbers.max(), is_date=times.dtype.kind == "M"
        )

    def encode(self, rows: pd.DataFrame) -> Floats:
        return self._damped(time_as_number(rows[self.source]))

    def encode_one(self, value: Any) -> float:
        return float(self._damped(np.array(_days(value) if self.is_date else float(value))))

    def encode_row(self, row: Mapping[str, Any]) -> float:
        return self.last if row[self.source] is None else self.encode_one(row[self.source])

    def _damped(self, times: Floats) -> Floats:
        times = np.maximum(np.where(np.isnan(times), self.last, times), self.first)
        ahead = np.maximum(times - self.last, 0)
        return np.asarray(np.minimum(times, self.last) + ahead / (1 + ahead / (self.last - self.first)))


class Drifting(_Feature):
    """A number times the time, each from its middle, by which a column's effect can grow or fade."""

    kind: Literal["drifting"] = "drifting"
    centre: float
    clock: Elapsed

    @property
    def sources(self) -> tuple[str, ...]:
        return self.source, self.clock.source

    @property
    def column(self) -> Column:
        return Column(f"{self.source} (times {self.clock.source})")

    @classmethod
    def learn(cls, rows: pd.DataFrame, column: Input) -> Iterable[Self]:
        return ()  # As for the time itself.

    @property
    def middle(self) -> float:
        return (self.clock.first + self.clock.last) / 2

    @property
    def per_unit(self) -> float:
        """Makes the fitted period 1 long."""
        return 1 / (self.clock.last - self.clock.first)

    def encode(self, rows: pd.DataFrame) -> Floats:
        return (_floats(rows[self.source]) - self.centre) * (
            (self.clock.encode(rows) - self.middle) * self.per_unit
        )

    def encode_row(self, row: Mapping[str, Any]) -> float:
        return (super().encode_row(row) - self.centre) * (
            (self.clock.encode_row(row) - self.middle) * self.per_unit
        )


class Cycle(_Feature):
    """A part of a date that comes round again. Monday is weekday 0, and 25 December is date 1225."""

    kind: CyclePart

    @property
    def column(self) -> Column:
        return Column(f"{self.source} ({self.kind})")

    @classmethod
    def learn(cls, rows: pd.DataFrame, column: Input) -> Iterable[Self]:
        # A cycle would break a monotone constraint.
        if column.type == "date" and not column.monotone:
            yield from cls.among(rows[column.name], ["month", "weekday", "hour"])

    @classmethod
    def among(cls, dates: pd.Series, parts: Iterable[Any]) -> list[Self]:
        """Those that vary."""
        return [
            cls(source=str(dates.name), kind=part) for part in parts if _date_part(dates, part).nunique() > 1
        ]

    def encode(self, rows: pd.DataFrame) -> Floats:
        return _floats(_date_part(rows[self.source], self.kind))

    def encode_one(self, value: datetime) -> float:
        date = 100 * value.month + value.day
        return {"month": value.month, "hour": value.hour, "weekday": value.weekday(), "date": date}[self.kind]


class Clock(_Feature):
    """A time of day as its hours since midnight."""

    kind: Literal["clock"] = "clock"

    @property
    def column(self) -> Column:
        return Column(f"{self.source} (hours since midnight)", monotone=self.monotone)

    @classmethod
    def learn(cls, rows: pd.DataFrame, column: Input) -> Iterable[Self]:
        if column.type == "time":
            yield cls(source=column.name, monotone=_DIRECTIONS[column.monotone])

    def encode(self, rows: pd.DataFrame) -> Floats:
        return _floats(rows[self.source]) / 3_600

    def encode_one(self, value: float) -> float:
        return value / 3_600


class Words(_Feature):
    """How far a text's words raise the target, or the chance of one class. Unknown words count for nothing.

    It needs the target, so `learn` gives one that knows no word, and `examples.learn_examples` teaches it.
    """

    kind: Literal["words"] = "words"
    label: str | None = None
    """The class that its words speak for."""
    terms: tuple[str, ...] = ()
    rarities: tuple[float, ...] = ()
    weights: tuple[float, ...] = ()
    by_unicode: bool = Field(default=False, exclude_if=not_)
    """Whether its texts are cut into words by Unicode's rules."""

    @property
    def column(self) -> Column:
        return Column(f"{self.source} (words{'' if self.label is None else f' for {self.label}'})")

    @classmethod
    def learn(cls, rows: pd.DataFrame, column: Input) -> Iterable[Self]:
        if column.type == "text" and column.use == "words":
            yield cls(source=column.name)

    def encode(self, rows: pd.DataFrame) -> Floats:
        return _word_scores(rows[self.source], [self])[:, 0]

    def encode_one(self, value: str) -> float:
        return float(self.scores(self.read([value]))[0])

    def read(self, texts: Iterable[str]) -> Any:
        """Texts by terms. All of one column's features have the same terms."""
        from hedgerow.learners.words import tf_idf

        words, rarities, _ = self._arrays
        return tf_idf(words.transform(texts), rarities)

    def scores(self, read: Any) -> Floats:
        return np.asarray(read @ self._arrays[2])

    @cached_property
    def _arrays(self) -> tuple[Any, Floats, Floats]:
        from hedgerow.learners.words import vectoriser

        # scikit-learn refuses an empty vocabulary, and no text holds an empty term.
        words = vectoriser(self.terms or ("",), self.by_unicode).fit(())
        return words, np.array(self.rarities or (1.0,)), np.array(self.weights or (0.0,))


Feature = Number | Boolean | Category | Days | Elapsed | Drifting | Cycle | Clock | Words
_STORED: TypeAdapter[tuple[Feature, ...]] = TypeAdapter(
    tuple[Annotated[Feature, Field(discriminator="kind")], ...], config={"defer_build": True}
)


def learn_features(rows: pd.DataFrame, inputs: Sequence[Input]) -> tuple[Feature, ...]:
    return tuple(one for column in inputs for kind in get_args(Feature) for one in kind.learn(rows, column))


def read_features(stored: object) -> tuple[Feature, ...]:
    return _STORED.validate_python(stored)


def encode(
    rows: pd.DataFrame, features: Sequence[Feature], given: Mapping[int, Floats] | None = None
) -> Floats:
    """`given` holds, by position, the values of features that are not to be encoded."""
    values, known = np.empty((len(rows), len(features)), order="F"), dict(given or {})
    for position, feature in enumerate(features):
        if isinstance(feature, Words) and position not in known:
            # Splitting the texts is the slow part, so it is done once for all classes.
            alike = {
                at: one
                for at, one in enumerate(features)
                if isinstance(one, Words) and one.source == feature.source
            }
            known |= zip(alike, _word_scores(rows[feature.source], list(alike.values())).T, strict=True)
        values[:, position] = known.pop(position) if position in known else feature.encode(rows)
    return values


def category_codes(values: pd.Series, categories: Sequence[str]) -> Floats:
    """Positions in `categories`, whatever the case.

    >>> category_codes(pd.Series(["b", "A", "z", None]), ["a", "b"]).tolist()
    [1.0, 0.0, -1.0, nan]
    """
    known = codes_of(categories)
    coded = values.astype("category").cat
    lookup = np.array([*(known.get(name.casefold(), UNSEEN) for name in coded.categories.tolist()), np.nan])
    return np.asarray(lookup[coded.codes.to_numpy()])


def codes_of(categories: Sequence[str]) -> dict[str, float]:
    return {name.casefold(): float(code) for code, name in enumerate(categories)}


def _word_scores(texts: pd.Series, features: Sequence[Words]) -> Floats:
    codes, distinct = pd.factorize(texts)
    read = features[0].read(distinct.tolist())
    return np.column_stack([np.append(one.scores(read), np.nan)[codes] for one in features])


def time_as_number(times: pd.Series) -> Floats:
    """Days since 1970-01-01, or the number of a period."""
    is_date = times.dtype.kind == "M"
    return _floats((times - pd.Timestamp(0).as_unit("us")) / pd.Timedelta(days=1) if is_date else times)


def _days(moment: datetime) -> float:
    return (moment - datetime(1970, 1, 1)) // timedelta(microseconds=1) / 86_400e6


def _floats(values: pd.Series) -> Floats:
    return np.asarray(values.to_numpy(dtype=np.float64, na_value=np.nan))


def _date_part(dates: "pd.Series[pd.Timestamp]", part: str) -> pd.Series:
    if part == "date":
        return 100 * dates.dt.month + dates.dt.day
    return dates.dt.month if part == "month" else dates.dt.hour if part == "hour" else dates.dt.day_of_week


def _commonest(values: pd.Series, groups: Iterable[Iterable[str]]) -> tuple[str, ...]:
    """With those of the declared groups, in an order that depends neither on the rows' order nor on case."""
    counts = values.value_counts()
    counts = counts[counts > 0]
    ranked = sorted(zip(-counts.to_numpy(), map(str.casefold, counts.index), counts.index, strict=True))
    names = {name.casefold(): name for group in groups for name in group}
    names |= {folded: name for _, folded, name in ranked[:MAX_CATEGORIES]}
    return tuple(sorted(names.values(), key=str.casefold))

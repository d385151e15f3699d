"""Invented tables that an analyst could bring by accident, each with its cure and with fresh rows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit
from sklearn.neighbors import NearestNeighbors

FRESH_ROWS = 20_000
Settings = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Accident:
    table: pd.DataFrame
    kind: str | None
    """The warning that it needs."""
    spec: Settings = field(default_factory=dict)
    """What the analyst wrote. The target is "y" unless it says otherwise."""
    cure: Settings = field(default_factory=dict)
    original: pd.DataFrame | None = None
    """The table as it was, where that is the cure."""
    fresh: pd.DataFrame | None = None
    """Rows such as the model will meet."""


def repeated(table: pd.DataFrame, is_rare: pd.Series, count: int, rng: Generator) -> pd.DataFrame:
    return pd.concat([table, table[is_rare].sample(count, replace=True, random_state=rng)])


def smote(table: pd.DataFrame, is_rare: pd.Series, count: int, rng: Generator) -> pd.DataFrame:
    """New rows between a rare row and one of its five nearest. They take the first one's categories."""
    rare = table[is_rare].dropna(subset=list(table.select_dtypes("number")))
    numbers = rare.select_dtypes("number").astype(float)
    nearest = NearestNeighbors(n_neighbors=5).fit(numbers).kneighbors(return_distance=False)
    start = rng.integers(len(rare), size=count)
    first, second = numbers.to_numpy()[start], numbers.to_numpy()[nearest[start, rng.integers(5, size=count)]]
    between = first + rng.random((count, 1)) * (second - first)
    return pd.concat([table, rare.iloc[start].assign(**dict(zip(numbers, between.T, strict=True)))])


def days_after(start: str, days: ArrayLike) -> pd.DatetimeIndex:
    return (pd.Timestamp(start) + pd.to_timedelta(np.asarray(days), unit="D")).floor("s")


def _outcomes(log_odds: ArrayLike, rng: Generator) -> NDArray[np.int64]:
    return rng.binomial(1, expit(np.asarray(log_odds)))


def _risk(rows: pd.DataFrame) -> pd.Series:
    return 0.8 * rows["score"] - 0.5 * rows["debt"] + 0.3 * (rows["region"] == "N")


def applicants(count: int, rng: Generator, base: float = -1) -> pd.DataFrame:
    score, debt = rng.normal(size=(2, count)).round(3)
    rows = pd.DataFrame({"age": rng.integers(18, 80, count), "score": score, "debt": debt})
    rows = rows.assign(income=rng.lognormal(10, 0.5, count).round(2), region=rng.choice([*"NSEW"], count))
    return rows.assign(y=_outcomes(base + _risk(rows), rng))


def control(rng: Generator) -> Accident:
    return Accident(applicants(1500, rng), None, fresh=applicants(FRESH_ROWS, rng))


def reloaded(rng: Generator) -> Accident:
    """Three loads of each row, which differ in their timestamp."""
    table, fresh = (
        rows.assign(loaded_at=days_after("2024-01-01", rng.uniform(0, 300, len(rows))))
        for rows in (pd.concat([applicants(600, rng)] * 3), applicants(FRESH_ROWS, rng))
    )
    return Accident(table, "near_copies", cure={"split": {"copies": "near"}}, fresh=fresh)


def rounded_twice(rng: Generator) -> Accident:
    """Two systems hold each row, and disagree in the last digit of one field."""
    once = applicants(600, rng)
    table = pd.concat([once, once.assign(debt=(once["debt"] + 0.001).round(3))])
    cure = {"split": {"copies": "near"}}
    return Accident(table, "near_copies", cure=cure, fresh=applicants(FRESH_ROWS, rng))


def snapshots(rng: Generator) -> Accident:
    """Eight months of each customer, for a model that will meet new ones."""

    def monthly(prefix: str, count: int, months: range) -> pd.DataFrame:
        people = applicants(count, rng).assign(customer_id=[f"{prefix}{at:06d}" for at in range(count)])
        odds = _risk(people) - 1 + rng.normal(0, 2, count)
        return pd.concat(
            people.assign(
                month=f"2024-{month:02d}-01", balance=rng.normal(size=count).round(2), y=_outcomes(odds, rng)
            )
            for month in months
        )

    table, fresh = monthly("C", 300, range(1, 9)), monthly("N", FRESH_ROWS, range(8, 9))
    return Accident(table, "hidden_groups", cure={"split": {"group": "customer_id"}}, fresh=fresh)


def _evened(table: pd.DataFrame, fresh: pd.DataFrame, fill: Callable[..., Any], rng: Generator) -> Accident:
    is_rare = table["y"] == 1
    filled = fill(table, is_rare, len(table) - 2 * is_rare.sum(), rng)
    filled = filled.round({"age": 0, "income": 2, "score": 3, "debt": 3}).astype({"y": int})
    cure = {"decision": {"costs": {"false_negative": 5}}}
    return Accident(filled, "oversampled", cure=cure, original=table, fresh=fresh)


def oversampled(rng: Generator) -> Accident:
    return _evened(applicants(1500, rng, -3), applicants(FRESH_ROWS, rng, -3), repeated, rng)


def oversampled_answers(rng: Generator) -> Accident:
    """Every column is a category, so rows also repeat by chance."""

    def survey(count: int) -> pd.DataFrame:
        rows = pd.DataFrame(rng.choice([*"abc"], (count, 6))).add_prefix("q")
        return rows.assign(y=rng.binomial(1, np.where(rows["q0"] == "a", 0.08, 0.04)))

    return _evened(survey(1500), survey(FRESH_ROWS), repeated, rng)


def interpolated(rng: Generator) -> Accident:
    return _evened(applicants(1500, rng, -3), applicants(FRESH_ROWS, rng, -3), smote, rng)


def paid_against_due(rng: Generator) -> Accident:
    """Those who defaulted paid less than was due. When the decision is made, nobody has yet."""
    table, fresh = (
        applicants(count, rng).assign(due=rng.lognormal(7, 1, count).round(2)) for count in (1500, FRESH_ROWS)
    )
    table["paid"] = (table["due"] * np.where(table["y"], rng.uniform(0.2, 0.8, len(table)), 1)).round(2)
    cure = {"data": {"ignore": ["due", "paid"]}}
    return Accident(table, "target_leak", cure=cure, fresh=fresh.assign(paid=fresh["due"]))


def drifting(rng: Generator) -> Accident:
    """The weights of two columns turn through three quarters of a circle, and go on turning."""

    def opened(ages: NDArray[np.float64]) -> pd.DataFrame:
        rows, angle = applicants(len(ages), rng), 1.5 * np.pi * ages
        odds = 2 * (np.cos(angle) * rows["score"] + np.sin(angle) * rows["debt"])
        return rows.assign(opened=days_after("2021-01-01", np.floor(1095 * ages)), y=_outcomes(odds, rng))

    table, fresh = opened(np.sort(rng.random(2500))), opened(rng.uniform(1, 1.2, FRESH_ROWS))
    return Accident(table, "time_matters", cure={"split": {"time": "opened"}}, fresh=fresh)


def _young(count: int, rng: Generator, written: Callable[[pd.Series, Any], pd.Series]) -> Accident:
    age = rng.integers(1, 731, count)
    table = applicants(count, rng).assign(opened=days_after("2024-12-31", -age))
    fresh = applicants(FRESH_ROWS, rng).assign(opened=pd.Timestamp("2025-01-15"))
    cure = {"data": {"as_of": "opened", "outcome_after": "12mo"}}
    return Accident(table.assign(y=written(table["y"], age)), "immature_labels", cure=cure, fresh=fresh)


def immature_blank(rng: Generator) -> Accident:
    """A default shows within months. A good loan is blank until it is a year old."""
    return _young(
        2000,
        rng,
        lambda y, age: y.astype("Int64").where(age > np.where(y, rng.uniform(30, 200, len(y)), 365)),
    )


def immature_zero(rng: Generator) -> Accident:
    """A loan is written as good until it defaults."""
    return _young(2500, rng, lambda y, age: y * (age > rng.uniform(60, 365, len(y))))


ACCIDENTS = (
    control, reloaded, rounded_twice, snapshots, oversampled, oversampled_answers, interpolated,
    paid_against_due, drifting, immature_blank, immature_zero,
)  # fmt: skip

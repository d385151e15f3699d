"""Other shapes of each accident, made from a real table, and harmless changes that resemble them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from accident_tables import Accident, days_after, repeated, smote
from numpy.random import Generator
from numpy.typing import NDArray


@dataclass(frozen=True)
class Base:
    rows: pd.DataFrame
    """In random order, with the target as "y" and no ignored column."""
    task: str
    rng: Generator

    @property
    def is_rare(self) -> pd.Series:
        """The rarest class, or the highest quarter of a number."""
        y = self.rows["y"]
        return y == y.value_counts().index[-1] if self.task == "classification" else y > y.quantile(0.75)

    @property
    def amounts(self) -> list[str]:
        """The numeric inputs of over twenty values, the finest first."""
        counts = self.rows.drop(columns="y").select_dtypes("number").nunique()
        return list(counts[counts > 20].sort_values(ascending=False).index)

    def uniform(self, low: float, high: float) -> NDArray[np.float64]:
        return self.rng.uniform(low, high, len(self.rows))

    def jittered(self, rows: pd.DataFrame, names: list[str], share: float) -> pd.DataFrame:
        noise = {name: self.rng.normal(0, share * self.rows[name].std(), len(rows)) for name in names}
        return rows.assign(**{name: (rows[name] + noise[name]).round(4) for name in names})


@dataclass(frozen=True)
class Shape:
    name: str
    table: pd.DataFrame
    data: dict[str, Any] = field(default_factory=dict)
    split: dict[str, Any] = field(default_factory=dict)


def _near_copies(base: Base) -> Iterator[Shape]:
    half = base.rows.head(len(base.rows) // 2)
    twice, some = pd.concat([half] * 2), half.head(len(half) // 4)
    yield Shape("timestamp", twice.assign(seen=days_after("2024-01-01", base.rng.uniform(0, 99, len(twice)))))
    yield Shape("system's name", twice.assign(system=np.repeat(["crm", "erp"], len(half))))
    blanked = half.mask(base.rng.random(half.shape) < 1 / half.shape[1]).assign(y=half["y"])
    yield Shape("a blank here and there", pd.concat([half, blanked]))
    if base.amounts:
        yield Shape("noise in every amount", pd.concat([half, base.jittered(half, base.amounts, 0.01)]))
        yield Shape("a quarter again", pd.concat([half, base.jittered(some, base.amounts[:2], 0.02)]))


def _hidden_groups(base: Base) -> Iterator[Shape]:
    people = base.rows.head(max(250, len(base.rows) // 5)).reset_index(drop=True)
    visits = people.loc[people.index.repeat(base.rng.integers(1, 9, len(people)))]
    who, count = visits.index.to_numpy(), len(visits)
    visits = base.jittered(visits, base.amounts[:2], 0.3).assign(spend=base.rng.gamma(2, 50, count).round(2))
    is_own = base.rng.random(count) < 0.85
    visits["y"] = np.where(is_own, visits["y"], base.rng.permutation(visits["y"].to_numpy()))
    numbers = base.rng.choice(10**7, len(people), replace=False)[who]
    texts = [f"{number:x}@example.org" for number in numbers]
    yield Shape("text", visits.assign(contact_address=texts))
    yield Shape("ignored", visits.assign(holder=texts), {"ignore": ["holder"]})
    yield Shape("scattered number", visits.assign(kunde=numbers))
    yield Shape("running number", visits.assign(v17=who + 1000))


def _oversampled(base: Base) -> Iterator[Shape]:
    if base.task != "classification":
        return
    kept = ~base.is_rare | (base.uniform(0, 1) < max(0.35, 100 / base.is_rare.sum()))
    rows, is_rare = base.rows[kept], base.is_rare[kept]
    rows, lack = rows.astype({"y": str}), int(rows["y"].value_counts().max() - is_rare.sum())
    filled = repeated(rows, is_rare, lack, base.rng)
    yield Shape("repeats", filled)
    yield Shape("doubled", pd.concat([rows, rows[is_rare]]))
    yield Shape("repeats, then numbered", filled.assign(row=np.arange(len(filled))))
    if len(base.amounts) > 1:
        made = smote(rows, is_rare, lack, base.rng)
        yield Shape("SMOTE", made)
        yield Shape("SMOTE, rounded", made.round(dict.fromkeys(rows.select_dtypes("integer"), 0)))
        yield Shape("noisy repeats", pd.concat([rows, base.jittered(filled.tail(lack), base.amounts, 0.02)]))


def _target_leak(base: Base) -> Iterator[Shape]:
    rows, rng, count = base.rows, base.rng, len(base.rows)
    amount, start = rng.lognormal(7, 1, count).round(2), base.uniform(0, 1500).round()
    if base.task == "classification":
        level = pd.factorize(rows["y"])[0]
        size = 30 * level + base.uniform(-25, 0).round()
        plans = rng.integers(6, size=count)
        yield Shape(
            "codes", rows.assign(p=[*map("p{}".format, plans)], q=[*map("p{}".format, (plans + level) % 6)])
        )
        yield Shape("comparison", rows.assign(p=amount, q=amount * (1 + (level - base.uniform(0, 1)) / 5)))
    else:
        size = (100 * rows["y"] / rows["y"].median()).round()
    yield Shape("difference", rows.assign(p=10 * amount, q=10 * amount + size))
    yield Shape("ratio", rows.assign(p=amount, q=(amount * (200 + size) / 300).round(2)))
    yield Shape(
        "dates", rows.assign(p=days_after("2019-01-01", start), q=days_after("2019-01-01", start + size))
    )


def _time_matters(base: Base) -> Iterator[Shape]:
    when = base.uniform(0, 1)
    rows, dates = base.rows.copy(), days_after("2020-01-01", np.floor(1460 * when))
    if base.task == "classification":
        classes = rows["y"].unique()
        turned = rows["y"].map(dict(zip(classes, np.roll(classes, 1), strict=True)))
        rows["y"] = rows["y"].where(base.uniform(0.4, 1) > when, turned)
    else:
        rows["y"] = rows["y"] + 2 * rows["y"].std() * when
    yield Shape("date", rows.assign(booked=dates))
    yield Shape("ignored date", rows.assign(booked=dates), {"ignore": ["booked"]})
    yield Shape("year", rows.assign(year=dates.year))
    yield Shape("yyyymm", rows.assign(p=100 * dates.year + dates.month))
    yield Shape("quarter", rows.assign(p=dates.to_period("Q").astype(str)))
    yield Shape("week number", rows.assign(week=(208 * when).astype(int)))


def _immature_labels(base: Base) -> Iterator[Shape]:
    age = base.uniform(0, 1095).round()
    rows = base.rows.assign(start=days_after("2024-12-31", -age))
    is_due = age > base.uniform(30, 365)
    yield Shape("blank", rows.assign(y=rows["y"].where(age > np.where(base.is_rare, 60, 300))))
    if base.task == "classification":
        rosy = rows.assign(y=rows["y"].where(is_due | ~base.is_rare, rows["y"].mode()[0]))
    else:
        rosy = rows.assign(y=rows["y"] * np.minimum(1, age / 365))
    yield Shape("rosy", rosy)
    yield Shape("rosy, by month", rosy.assign(start=rosy["start"].dt.strftime("%Y-%m")))
    yield Shape("rosy, date ignored", rosy, {"ignore": ["start"]})
    yield Shape("rosy, split by time", rosy, split={"time": "start"})


def _harmless(base: Base) -> Iterator[Shape]:
    rows, count = base.rows, len(base.rows)
    dated = rows.assign(start=days_after("2020-01-01", base.uniform(0, 1460).round()))
    yield Shape("as it is", rows)
    yield Shape("a date", dated)
    yield Shape("a date, split by time", dated, split={"time": "start"})
    yield Shape("blanks at random", dated.assign(y=rows["y"].where(base.uniform(0, 1) > 0.2)))
    yield Shape("a shared id", rows.assign(agent_id=base.rng.integers(count // 5, size=count)))
    yield Shape("undersampled", rows[base.is_rare | (base.uniform(0, 1) < 0.4)])


SHAPES: dict[str | None, Callable[[Base], Iterator[Shape]]] = {
    None: _harmless,
    "near_copies": _near_copies,
    "hidden_groups": _hidden_groups,
    "oversampled": _oversampled,
    "target_leak": _target_leak,
    "time_matters": _time_matters,
    "immature_labels": _immature_labels,
}


def accidents_of(base: Base, kind: str | None) -> Iterator[tuple[str, Accident]]:
    for shape in SHAPES[kind](base):
        spec = {"data": {"task": base.task, **shape.data}, "split": shape.split}
        yield shape.name, Accident(shape.table, kind, spec)

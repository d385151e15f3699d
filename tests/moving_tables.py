"""Small tables that move with time, and one run of each for the tests to share."""

import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from prefect_server import SCRATCH

import hedgerow

SEARCH = {
    "effort": "quick",
    "folds": "holdout",
    "families": ["linear", "boosted"],
    "linear": {"epochs": 10},
    "boosted": {"max_depth": [2], "rounds": 15, "schedule": ["constant"]},
}
FUTURE = "2024-01-01"


def prices(growth=0.2, is_proportional=True, seed=0):
    """Five years of sales, four a week, in towns that grow at different rates. Weekends cost more."""
    rng, rows = np.random.default_rng(seed), 1_100
    day = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.sort(rng.integers(0, 1_640, rows)), unit="D")
    years, town, size = (day - day[0]).days / 365.25, rng.integers(0, 3, rows), rng.uniform(40, 160, rows)
    moved = growth * (1 + town / 4) * years + 0.2 * (day.day_of_week >= 5) + rng.normal(0, 0.04, rows)
    usual = size * (1 + town / 2)
    price = usual * np.exp(moved) if is_proportional else usual + 200 * moved - 300
    towns = np.array(["Ash", "Elm", "Oak"])[town]
    return pd.DataFrame(
        {"id": range(rows), "day": day, "town": towns, "size": size.round(1), "y": price.round(2)}
    )


def drifting(rows=3_000, seed=0):
    """The base rate rises, and one column's effect turns round."""
    rng = np.random.default_rng(seed)
    along, values = np.sort(rng.random(rows)), rng.normal(size=(rows, 2)).round(3)
    risk = -1.5 + 1.5 * along + (2 - 4 * along) * values[:, 0] + values[:, 1]
    day = pd.Timestamp("2020-01-01") + pd.to_timedelta((along * 1_640).astype(int), unit="D")
    y = np.where(rng.random(rows) < 1 / (1 + np.exp(-risk)), "bad", "good")
    return pd.DataFrame({"id": range(rows), "day": day, "a": values[:, 0], "b": values[:, 1], "y": y})


TABLES = {"log": prices, "plain": lambda: prices(is_proportional=False), "drifting": drifting}


def known(table):
    return table[table["day"] < FUTURE]


def future(table):
    return table[table["day"] >= FUTURE].reset_index(drop=True)


def write(folder, table, data=None, **sections):
    table.to_csv(folder / "sales.csv", index=False)
    usual = {"source": "sales.csv", "target": "y", "id": "id"}
    spec = {"data": usual | (data or {}), "split": {"time": "day"}, "search": SEARCH} | sections
    (folder / "sales.yaml").write_text(yaml.safe_dump(spec))
    return folder / "sales.yaml"


@cache
def run_of(name):
    """The spec's path and its first run's record. Copy the folder before changing it."""
    spec = write(Path(tempfile.mkdtemp(dir=SCRATCH)), known(TABLES[name]()))
    return spec, hedgerow.run(spec)


def awkward(name):
    """Rows from before, within and long after the fitted period, with blanks and strangers."""
    table = TABLES[name]()[::12].drop(columns="y").reset_index(drop=True)
    table.loc[:3, "day"] = pd.to_datetime(["1999-02-28", "2090-12-25", None, "2024-02-29"])
    table.iloc[4:8, -1] = [np.nan, 1e9, -5, 0]
    if "town" in table:
        table.loc[8:9, "town"] = ["Yew", None]
    return table

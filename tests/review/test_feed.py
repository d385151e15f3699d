"""What counts as a broken feed, and what is only a population that changes."""

import numpy as np
import pandas as pd
import pytest

from hedgerow.review.feed import UsualRows
from hedgerow.review.labels import odd_labels
from hedgerow.schemas.problem import Input, Problem

NUMBERS = ("income", "balance", "claims", "warmth")
INPUTS = [*(Input(name=name, type="number") for name in NUMBERS), Input(name="region", type="category")]


def rows(count, seed, start=0):
    """Skewed, around zero, mostly zero, seasonal, and a category."""
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "income": rng.lognormal(8, 0.8, count),
            "balance": rng.normal(0, 100, count),
            "claims": rng.gamma(2, 500, count) * (rng.random(count) < 0.04),
            "warmth": 15 + 10 * np.sin(np.arange(start, start + count) / 500) + rng.normal(0, 1, count),
            "region": pd.Categorical(rng.choice(["north", "south", "east"], count)),
        }
    )


USUAL = UsualRows(rows(5000, 0), INPUTS)


def broken(table):
    return [found.column for found in USUAL.breaks(table, "the rows")]


@pytest.mark.parametrize("name", NUMBERS)
@pytest.mark.parametrize("factor", [12, 100, 0.01, np.nan])
def test_a_new_unit_or_a_blank_column_is_found(name, factor):
    table = rows(1000, 1, 5000)
    assert broken(table.assign(**{name: table[name] * factor})) == [name]


def test_so_are_a_default_value_new_codes_and_a_break_partway():
    table = rows(1000, 1, 5000)
    assert broken(table.assign(income=0.0, region=table["region"].str[0])) == ["income", "region"]
    assert broken(table.assign(income=table["income"][:850])) == ["income"]


@pytest.mark.parametrize("count", [1, 8, 40, 300, 3000])
def test_sound_rows_a_season_and_a_richer_population_are_no_break(count):
    for seed in range(1, 6):
        table = rows(count, seed, 5000 + 300 * seed)
        assert broken(table.assign(income=table["income"] * 1.5, region=table["region"].str.upper())) == []


@pytest.mark.parametrize(("factor", "findings"), [(1.3, 0), (100, 1)])
def test_new_amounts_in_another_unit_are_changed_labels(factor, findings):
    before, arrived = (
        rows(count, seed).assign(_row=range(count), _group=range(count), _delivery="0002")
        for seed, count in enumerate((2000, 200))
    )
    problem = Problem.model_construct(target="income", classes=(), time=None)
    assert (
        len(list(odd_labels(before, arrived.assign(income=arrived["income"] * factor), problem))) == findings
    )

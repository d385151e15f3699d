import numpy as np
import pandas as pd
import pytest
from audit_tables import normal, positions, subject

from hedgerow.audit.outliers import find_outliers, rarity

SHAPES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "even": lambda rng, n: rng.random(n),
    "skewed": lambda rng, n: rng.lognormal(size=n),
    "skewed downwards": lambda rng, n: -rng.lognormal(size=n),
    "counts": lambda rng, n: rng.poisson(0.5, n).astype(float),
    "mostly zero": lambda rng, n: (rng.random(n) < 0.03) * rng.lognormal(6, 1, n),
    "999 for never": lambda rng, n: np.where(rng.random(n) < 0.9, 999.0, rng.integers(0, 30, n)),
    "two humps": lambda rng, n: rng.normal(size=n) + 100 * (rng.random(n) < 0.3),
    "rare flag": lambda rng, n: (rng.random(n) < 0.01).astype(float),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("rows", [1000, 50_000])
def test_a_clean_column_has_no_odd_value(shape, rows):
    assert rarity(SHAPES[shape](np.random.default_rng(0), rows)).max() < 8


@pytest.mark.parametrize(("rows", "bad"), [(30, 1), (1000, 1), (1000, 40)])
@pytest.mark.parametrize("placeholder", [999, -999])
def test_placeholders_are_odd_even_when_many(rows, bad, placeholder):
    ages = np.random.default_rng(0).integers(18, 80, rows).astype(float)
    ages[:bad] = placeholder
    assert positions(rarity(ages) > 8) == list(range(bad))


def test_impossible_sizes_are_blamed_and_merely_large_stones_are_not():
    rng = np.random.default_rng(0)
    carat = np.r_[0.2 + rng.gamma(1.5, 0.4, 2999), 6]
    x, y, z = (scale * np.cbrt(carat) * rng.normal(1, 0.01, 3000) for scale in (6.4, 6.4, 4))
    z[0], y[1] = -1, 58.9
    carat[2], x[2], y[2], z[2] = 0.3, 8.5, 4.3, 2.7
    verdict = find_outliers(subject({"carat": carat, "x": x, "width": y, "z": z, "y": carat}))
    assert positions(verdict.rows.flagged) == [0, 1, 2]
    assert list(verdict.rows.columns["outlier_column"][:3]) == ["z", "width", "x"]
    assert list(verdict.rows.columns["outlier_value"][:3]) == ["-1", "58.9", "8.5"]
    assert np.array_equal(verdict.rows.columns["outlier_score"] > 0.5, verdict.rows.flagged)
    assert {row.row: row.note for row in verdict.examples}[3] == "x = 8.5 does not fit the rest of the row"


def test_a_row_that_is_extreme_in_many_unrelated_columns_is_unusual():
    columns, _ = normal(1000, "abcdefghijy")
    for name in "abcdefghij":
        columns[name][0] = 4
    assert positions(find_outliers(subject(columns)).rows.flagged) == [0]


def test_a_blank_does_not_make_its_partner_look_odd():
    columns, _ = normal(1000, "aby")
    columns["b"] = columns["a"] + columns["b"] / 100
    columns["b"][columns["a"].argmax()] = np.nan
    assert not find_outliers(subject(columns)).rows.flagged.any()


def test_a_placeholder_date_is_an_outlier():
    opened = pd.Series(pd.date_range("2020-01-01", periods=200, unit="us"))
    opened[5] = pd.Timestamp("1900-01-01")
    verdict = find_outliers(subject({"opened": opened, "y": np.arange(200)}))
    assert positions(verdict.rows.flagged) == [5]
    assert verdict.rows.columns["outlier_value"][5] == "1900-01-01"

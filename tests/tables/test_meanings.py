"""Values that are read without a fault, and may yet mean something else."""

import re
from datetime import datetime
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import yaml

from hedgerow.tables.arrow_types import TEXT
from hedgerow.tables.typing.numbers import parse_numbers

RANDOM = np.random.default_rng(0)
SHAPES = {
    "bell": RANDOM.normal(50, 10, 400).round(2),
    "heavy tail": (RANDOM.pareto(0.8, 400) * 1000).round(2),
    "mostly zero": np.where(RANDOM.random(400) < 0.9, 0, RANDOM.lognormal(6, 1, 400).round()),
    "both signs": RANDOM.normal(0, 2000, 400).round(),
    "counts": RANDOM.poisson(2, 400),
    "flag": RANDOM.integers(0, 2, 400),
    "constant": np.zeros(400),
}


def table(**columns):
    frame = pd.DataFrame(columns)
    return frame.assign(y=np.resize(["a", "b"], len(frame)))


@pytest.mark.parametrize("code", [99999999, -999, 9999])
@pytest.mark.parametrize("rows", [12, 320])
def test_a_placeholder_is_named_whatever_the_honest_values_and_its_cure_works(desk, code, rows):
    coded = table(**{name: np.where(np.arange(400) < rows, code, honest) for name, honest in SHAPES.items()})
    cures = {}
    for finding in desk.read(coded.to_csv(index=False)).findings:
        name, codes = re.search(r"set data\.columns\.(.+)\.missing: (\[.*\])", finding.message).groups()
        cures[name] = {"missing": yaml.safe_load(codes)}
    assert cures == {name: {"missing": [code]} for name in SHAPES}
    cured = desk.read(columns=cures)
    assert not cured.findings and set(cured.rows[list(SHAPES)].isna().sum()) == {rows}


def test_a_quarantined_code_is_not_said_to_be_read_and_a_masked_code_has_no_unit(desk):
    rows = table(
        age=np.where(np.arange(400) < 12, -1, RANDOM.integers(18, 80, 400)),
        zip=[f"{n % 90 + 860}xx" for n in range(400)],
        status=["1. Single", "2. Married", "3. Widowed", "4. Divorced"] * 100,
    )
    assert [one.kind for one in desk.read(rows.to_csv(index=False)).findings] == ["placeholder"]
    assert not desk.read(columns={"age": {"min": 18}}).findings


def test_honest_values_are_no_placeholders(desk):
    prices = RANDOM.choice([199, 499, 999, 1999, 9999], 400)
    scale, score = RANDOM.integers(-1, 2, 400), RANDOM.integers(0, 100, 400)
    assert not desk.read(table(**SHAPES, prices=prices, scale=scale, score=score)).findings


def test_a_date_that_means_never_is_a_placeholder(desk):
    days = [*pd.date_range("2024-01-01", periods=40).strftime("%Y-%m-%d"), *["9999-12-31"] * 5]
    assert 'missing: ["9999-12-31"]' in desk.read(table(closed=days)).findings[0].message


def test_a_missing_code_may_belong_to_one_column(desk):
    found = desk.read("glucose,children,y\n0,0,0\n90,2,1\n", columns={"glucose": {"missing": [0]}})
    assert desk.values(found.rows.iloc[0])[1:] == [None, 0, "0"]
    assert desk.values(desk.score("glucose,children\n0,0\n", found.contract).iloc[0])[1:3] == [None, 0]


def test_a_clock_time_is_seconds_since_midnight(desk):
    found = desk.column(["08:05:13", "5:30 PM", "00:00"])
    assert found.contract.columns["x"].type == "time"
    assert found.rows["x"][:3].tolist() == [29_113, 63_000, 0]


@pytest.mark.parametrize("declared", [{}, {"format": "%m/%d/%Y"}, {"format": "%m/%d/%y"}])
def test_years_of_two_widths(desk, declared):
    found = desk.column(["05/10/1988", "04/26/91"], columns={"x": declared})
    assert found.rows["x"][:2].tolist() == [datetime(1988, 5, 10), datetime(1991, 4, 26)]


def test_day_numbers_get_a_finding_and_are_dates_once_declared(desk):
    text = "opened,y\n45594,a\n45539,b\n"
    assert desk.kinds(desk.read(text)) == ["day_numbers"]
    found = desk.read(text, columns={"opened": {"type": "date"}})
    assert found.rows["opened"].tolist() == [datetime(2024, 10, 29), datetime(2024, 9, 4)]
    assert not found.findings and not desk.read(text, columns={"opened": {"type": "number"}}).findings


def test_codes_that_are_one_number_stay_apart_or_get_a_finding(desk):
    assert desk.column(["1E2", "10E1", "2E1"]).rows["x"].nunique() == 3
    versions = ["1.1", "1.10", "1.2"]
    assert desk.kinds(desk.column(versions)) == ["merged_spellings"]
    assert desk.column(versions, columns={"x": {"type": "category"}}).rows["x"].nunique() == 3


@pytest.mark.parametrize(
    ("values", "units"),
    [
        (["$5", "7 EUR"], '"$", "EUR"'),
        (["(£5)", "7 €"], '"EUR", "GBP"'),
        (["5 kg", "7 lb", "9 kg", "2.5 kg"], '"kg", "lb"'),
        (["HK$5", "S$7", "HK$9", "S$3"], '"HK$", "S$"'),
        (["ZAR 5.00", "MXN 7.10", "ZAR 9.50", "MXN 3.00"], '"MXN", "ZAR"'),
        (["$5k", "$7M", "$9k", "$3M"], '"$M", "$k"'),
    ],
)
def test_amounts_in_several_units_are_reported(desk, values, units):
    assert units in desk.column(values).findings[0].message


def test_one_currency_may_be_written_in_several_ways(desk):
    assert not desk.column(["£5", "GBP 7", "9"]).findings


def test_only_a_number_like_1_234_has_two_readings():
    wholes = ["".join(digits) for size in range(5) for digits in product("019", repeat=size)]
    ends = ["".join(digits) for size in (2, 3, 4) for digits in product("05", repeat=size)]
    ends += ["5e1", "5E1", "e-1"]
    every = [f"{sign}{whole}.{end}" for sign, whole, end in product(["", "+", "-"], wholes, ends)]
    rng = np.random.default_rng(0)
    for texts in (every, *(rng.choice(every, size).tolist() for size in rng.integers(2, 8, 60))):
        expected = [bool(re.fullmatch(r"[+-]?[1-9]\d{0,2}\.\d{3}", text)) for text in texts[1:]]
        assert parse_numbers(pa.array(texts, TEXT)[1:]).two_ways.tolist() == expected

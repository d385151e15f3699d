import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from hedgerow.review.drift import drift_findings, measure_drift, score_drift, settled
from hedgerow.schemas.contract import Aggregate, Contract, RelatedContract
from hedgerow.schemas.problem import Input
from hedgerow.schemas.review import ColumnDrift

pytestmark = pytest.mark.filterwarnings("error")
DTYPES = {"number": "float64", "category": "category", "boolean": "boolean", "date": "datetime64[us]"}
NORMAL = np.random.default_rng(0).normal(size=2_000)


def drift(kind, before, arrived, group_size=1):
    tables = (
        pd.DataFrame(
            {"x": pd.Series(values, dtype=DTYPES[kind]), "_group": np.arange(len(values)) // group_size}
        )
        for values in (before, arrived)
    )
    return measure_drift(*tables, [Input(name="x", type=kind)])[0]


@pytest.mark.parametrize(
    ("kind", "a", "b"), [("category", "a", "b"), ("boolean", True, False), ("number", 0, 1)]
)
def test_psi_is_the_textbooks(kind, a, b):
    found = drift(kind, [a] * 500 + [b] * 400 + [None] * 100, [a] * 40 + [b] * 100 + [None] * 60)
    assert found.psi == pytest.approx(0.3 * np.log(0.5 / 0.2) + 0.1 * np.log(0.5 / 0.4) + 0.2 * np.log(3))
    assert (found.drifted, found.missing_before, found.missing_arrived) == (True, 0.1, 0.3)


@pytest.mark.parametrize(
    ("kind", "before", "arrived"),
    [
        ("number", NORMAL, NORMAL[:200] + 1),
        ("number", NORMAL, NORMAL[:30] * 100),
        ("number", NORMAL, [None] * 30),
        ("number", [None] * 500, NORMAL),
        ("number", [0] * 500, [-1] * 30),
        ("number", [0] * 500, [1] * 30),
        ("category", ["a", "b"] * 200, ["c"] * 30),
        ("category", [None] * 200, ["c"] * 30),
        ("date", ["2020-01-01"] * 200, [None] * 30),
    ],
)
def test_real_changes_are_drift(kind, before, arrived):
    assert drift(kind, before, arrived).drifted


@pytest.mark.parametrize(
    ("kind", "before", "arrived"),
    [
        ("number", NORMAL, NORMAL + 0.2),
        ("number", [None] * 50, [None] * 50),
        ("category", ["north", "south"] * 99, ["North", "SOUTH"] * 99),
        ("category", [f"old{k}" for k in range(500)], [f"new{k}" for k in range(500)]),
        ("date", pd.date_range("2020", periods=300), pd.date_range("2024", periods=300)),
    ],
)
def test_slight_or_expected_changes_are_not(kind, before, arrived):
    assert not drift(kind, before, arrived).drifted


@pytest.mark.parametrize(("rows", "group_size"), [(15, 1), (15, 40)])
def test_the_large_psi_of_few_rows_or_few_groups_is_noise(rows, group_size):
    rng = np.random.default_rng(1)
    found = [
        drift("number", *(rng.normal(size=n).repeat(group_size) for n in (200, rows)), group_size)
        for _ in range(60)
    ]
    assert np.median([each.psi for each in found]) > 0.25
    assert sum(each.drifted for each in found) <= 2


def test_groups_hide_no_drift_in_a_column_that_varies_within_them():
    assert drift("number", NORMAL, NORMAL[:400] + 1, group_size=200).drifted


def test_new_categories_are_counted_and_the_commonest_listed():
    before = pd.Categorical(["a"] * 50, categories=["a", "z"])
    found = drift("category", before, ["A", "z", "z", None, *"bcdefg"])
    assert (found.new_categories, found.new_category_count) == (("z", "b", "c", "d", "e"), 7)


def test_text_new_columns_and_empty_tables_are_passed_over():
    before = pd.DataFrame({"x": NORMAL, "note": "hi"})
    inputs = [
        Input(name="x", type="number"),
        Input(name="note", type="text"),
        Input(name="new", type="number"),
    ]
    assert [each.column for each in measure_drift(before, before.assign(new=1.0), inputs)] == ["x"]
    assert measure_drift(before, before[:0], inputs) == ()
    assert score_drift(NORMAL, NORMAL[:0]).psi is None


@pytest.mark.parametrize("outputs", [1, 2, 3])
def test_the_score_drifts_for_any_task(outputs):
    raw = np.random.default_rng(0).normal(size=(1_000, outputs))
    same, moved = raw, raw + 2 * np.eye(outputs)[-1]
    if outputs > 1:
        same, moved = softmax(same, axis=1), softmax(moved, axis=1)
    assert score_drift(same[:700], moved[700:]).drifted
    assert not score_drift(same[:700], same[700:]).drifted


def test_findings_name_the_worst_first_and_say_what_moved():
    steady = ColumnDrift(column="steady", psi=0.3)
    age = ColumnDrift(column="age", psi=0.4, drifted=True, missing_arrived=0.3)
    region = ColumnDrift(column="region", psi=2, drifted=True, new_categories=("east",), new_category_count=1)
    assert drift_findings([steady], steady) == []
    columns, categories = drift_findings([steady, age, region], age)
    assert (columns.kind, columns.severity, columns.columns) == ("drift", "warning", ("region", "age"))
    assert (
        '"age" (PSI 0.40, missing in 30% of rows, from 0%)' in columns.message and '"east"' in columns.message
    )
    [score] = drift_findings([steady], age)
    assert all("predictions have shifted" in one.message for one in (columns, score))
    assert (categories.kind, categories.severity, categories.columns) == (
        "new_categories",
        "info",
        ("region",),
    )


def test_history_that_is_still_building_up_is_not_watched_for_drift():
    rng, day = np.random.default_rng(0), np.arange(1500) // 5
    features = {
        "year": Aggregate(statistic="count", window="365d"),
        "week": Aggregate(statistic="count", window="7d"),
        "against_usual": Aggregate(statistic="mean_vs_usual", column="amount", window="365d"),
    }
    payments = RelatedContract(key={"customer": "customer"}, time="paid", columns={}, features=features)
    contract = Contract(task="regression", target="y", as_of="day", related={"payments": payments})
    columns = {"year": rng.poisson(day / 7), "week": rng.poisson(1, 1500), "against_usual": 0.0, "price": day}
    fitted = pd.DataFrame(columns | {"day": day}).sample(frac=1, random_state=0).assign(_row=range(1500))
    inputs = [Input(name=name, type="number") for name in columns]
    assert [one.name for one in settled(inputs, fitted, contract)] == ["week", "price"]

import numpy as np
import pandas as pd
import pytest
from audit_tables import table

from hedgerow.audit.columns import find_unusable

N = 600
rng = np.random.default_rng(0)
COUNTER = np.sort(rng.choice(1000, N, replace=False))


def kind_of(values, name="x", text=(), **more):
    findings = find_unusable(*table({name: values, "y": np.arange(len(values)), **more}, text=text))
    return findings[0].kind if findings else None


@pytest.mark.parametrize(
    "values",
    [
        COUNTER,
        rng.permutation(COUNTER),
        COUNTER * 10 + 7_000_000,
        np.r_[COUNTER[:300], COUNTER[300:] + 10**9],
        np.r_[COUNTER, COUNTER[:5]],
        np.where(np.arange(N) % 9, COUNTER, np.nan),
        np.arange(10),
        [f"C-{number}" for number in COUNTER],
    ],
    ids=[
        "follows the target",
        "shuffled",
        "in tens",
        "two series",
        "few repeats",
        "blanks",
        "short",
        "codes",
    ],
)
def test_issued_numbers_and_codes_are_identifiers(values):
    assert kind_of(values) == "identifier"


def test_copies_do_not_hide_an_identifier():
    values = np.r_[COUNTER, COUNTER[:200]]
    assert kind_of(values, _group=values) == "identifier"


@pytest.mark.parametrize("rows", [10, 30, 100, 600, 5000])
def test_amounts_and_measurements_are_never_identifiers(rows):
    rng = np.random.default_rng(rows)
    columns = {"measured": rng.normal(size=rows), "grid": np.linspace(0, 1, rows), "y": rng.normal(size=rows)}
    for at, scale in enumerate(np.geomspace(10, 1e12, 60)):
        columns[f"skewed {at}"] = np.round(rng.lognormal(size=rows) * scale)
        columns[f"even {at}"] = rng.integers(0, scale, rows) * 100
    columns["when"] = pd.date_range("2020-01-01", periods=rows, unit="us")
    assert find_unusable(*table(columns)) == ()


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("account_id", "identifier"),
        ("AccountID", "identifier"),
        ("ID", "identifier"),
        ("paid", None),
        ("BID", None),
    ],
)
def test_sparse_whole_numbers_need_the_name_of_an_identifier(name, kind):
    assert kind_of(np.random.default_rng(0).integers(0, 10**12, N), name) == kind


def test_text_is_a_name_or_prose():
    assert kind_of([f"Smith, Mr. John {n}" for n in range(50)], text=["x"]) == "identifier"
    assert kind_of([f"called about the late fee on day {n}" for n in range(50)], text=["x"]) == "free_text"
    assert kind_of(["a", "b"] * 25, text=["x"]) == "free_text"


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([3.0] * 20, "constant_column"),
        (["a"] * 20, "constant_column"),
        ([True] * 20, "constant_column"),
        ([np.nan] * 20, "empty_column"),
        ([3.0, np.nan] * 10, None),
        ([f"cabin {n}" for n in range(10)] + [None] * 90, None),
    ],
)
def test_constant_and_empty_columns_but_not_informative_blanks(values, kind):
    assert kind_of(values) == kind

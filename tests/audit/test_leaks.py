import numpy as np
import pandas as pd
import pytest
from audit_tables import labels, loans, normal, subject

from hedgerow.audit.leaks import find_leaks, leak_findings

N = 600
NOISE, rng = normal(N, "abcdef")
AMOUNT = rng.lognormal(5, 1, N)
BAD = rng.random(N) < 0.3
FEW = rng.random(N) < 0.02


def leaking(**columns):
    return sorted(name for leak in find_leaks(subject({**NOISE, **columns})) for name in leak.columns)


@pytest.mark.parametrize(
    "column",
    [
        np.where(BAD, "closed", "open"),
        BAD ^ FEW,
        BAD * AMOUNT,
        BAD + NOISE["a"] / 8,
        np.where(BAD, AMOUNT, np.nan),
        np.where(BAD, np.nan, AMOUNT),
        np.where(BAD & (NOISE["a"] > -0.4), "moved away", None),
        pd.Series(pd.date_range("2020-01-01", periods=N, unit="us")).where(BAD),
    ],
    ids=["renamed", "nearly", "amount", "score", "filled", "blank", "filled for most", "date"],
)
def test_a_column_that_gives_the_class_away(column):
    assert leaking(x=column, y=labels(BAD)) == ["x"]


def test_a_rare_class_or_one_of_several_can_leak():
    assert leaking(x=FEW * AMOUNT, y=labels(FEW)) == ["x"]
    outcome = rng.choice(["paid", "late", "sold", "lost"], N)
    assert leaking(x=np.where(outcome == "sold", AMOUNT, np.nan), y=outcome) == ["x"]


@pytest.mark.parametrize(
    "column",
    [np.log(AMOUNT), -AMOUNT * rng.normal(1, 0.05, N), np.where(FEW, np.nan, AMOUNT * 1.2), AMOUNT.round(-1)],
    ids=["log", "noisy", "blanks", "rounded"],
)
def test_a_transform_of_a_numeric_target(column):
    assert leaking(x=column, y=AMOUNT) == ["x"]


def test_small_sums_differences_and_products():
    p, q, r = np.random.default_rng(1).lognormal(5, 1, (3, N))
    assert leaking(p=p, q=q, r=r, y=p + q + r) == ["p", "q", "r"]
    assert leaking(p=p, q=q / 50, y=p + q / 50) == ["p", "q"]
    assert leaking(p=p, q=q, y=np.where(FEW, 1e6, 1.2 * (p + q))) == ["p", "q"]
    assert leaking(p=p, q=np.where(BAD, np.nan, q), y=p + q * ~BAD) == ["p", "q"]
    assert leaking(revenue=20 * p + q, cost=20 * p, y=q) == ["cost", "revenue"]
    assert leaking(p=p, q=q, r=r, y=(p * q).round(2)) == ["p", "q"]


def test_strong_honest_predictors_are_no_leaks():
    assert leaking(x=BAD + np.random.default_rng(1).normal(0, 0.5, N), y=labels(BAD)) == []
    assert leaking(x=np.log(AMOUNT) + rng.normal(0, 0.25, N), y=AMOUNT) == []
    assert leaking(y=3 * NOISE["a"] - 2 * NOISE["b"] + rng.normal(0, 0.3, N)) == []
    assert leaking(x=np.where(BAD, np.nan, AMOUNT), y=labels(FEW)) == []


def test_chance_makes_no_leak():
    assert leaking(x=[f"branch {n // 2}" for n in range(N)], y=labels(BAD)) == []
    assert find_leaks(subject(loans().assign(y=lambda rows: rows["Credit History"]))) == []
    columns, _ = normal(40, [f"x{n}" for n in range(300)] + ["y"])
    assert find_leaks(subject(columns)) == []
    few = {name: values[:20] for name, values in columns.items()}
    assert find_leaks(subject({**few, "y": labels(few["x0"] > np.sort(few["x0"])[14])})) == []


def test_a_column_that_only_names_the_group_is_no_leak():
    group = np.arange(N) // 10
    assert leaking(x=[f"customer {n}" for n in group], y=labels(BAD[group]), _group=group) == []


def test_an_allowed_column_is_noted_with_its_reason_and_its_partner_still_warns():
    leaks = find_leaks(subject({**NOISE, "y": NOISE["a"] + NOISE["b"]}))
    warning, allowed, typo = leak_findings(leaks, {"a": "known at sale", "cc": "a typo"}, list(NOISE))
    assert (warning.severity, warning.columns) == ("warning", ("b",))
    assert warning.cure == {"data": {"ignore": ["b"]}}
    assert (allowed.severity, allowed.columns) == ("info", ("a",))
    assert allowed.message.endswith("known at sale")
    assert 'Did you mean "c"?' in typo.message


@pytest.mark.parametrize("cuts", [[40], [100, 200, 400]])
@pytest.mark.parametrize("target", [AMOUNT, AMOUNT.round(-1)], ids=["fine", "rounded"])
def test_the_target_cut_into_bands_leaks(cuts, target):
    assert leaking(x=[f"band {at}" for at in np.digitize(target, cuts)], y=target) == ["x"]


@pytest.mark.parametrize(
    "target",
    [np.where(BAD, 0, AMOUNT), np.where(BAD, 8, 0) + NOISE["a"].clip(-3, 3), BAD + NOISE["a"]],
    ids=["closed shops sell nothing", "kinds lie apart", "kinds overlap"],
)
def test_kinds_whose_amounts_differ_are_no_bands(target):
    assert not find_leaks(subject({"x": labels(BAD), "y": target}))


def test_a_strong_pair_leaks_unless_other_columns_tell_much_the_same():
    shared = 3 * NOISE["b"]
    pair = {"x": shared + BAD + NOISE["c"] / 4, "z": shared + NOISE["d"] / 20}
    noise = {name: np.zeros(N) for name in "bcdef"}
    kin = {"k1": BAD + NOISE["e"] / 2.2, "k2": BAD + NOISE["f"] / 2.2}
    assert leaking(**noise, **pair, y=labels(BAD)) == ["x", "z"]
    assert leaking(**noise, **pair, **kin, y=labels(BAD)) == []


def test_blanks_do_not_hide_a_product_and_a_quotient_is_called_one():
    size = np.exp(NOISE["a"]) * 100
    rate = np.where(np.arange(N) % 15 == 0, np.nan, AMOUNT / size)
    [product] = find_leaks(subject({"size": size, "rate": rate, "y": AMOUNT}))
    [ratio] = find_leaks(subject({"size": size, "inverse": size / AMOUNT, "y": AMOUNT}))
    assert product.sentence.startswith('A product of "size", "rate"')
    assert ratio.sentence.startswith('A ratio of "size", "inverse"')

"""Guarantee 8: a feature uses only what was known at its row's `as_of`."""

import math
from pathlib import Path
from statistics import fmean

import numpy as np
import pandas as pd
import pytest

from features.histories import linear_model, tables, with_features, with_payments
from hedgerow.errors import InputError
from hedgerow.features.choice import MOST_FEATURES
from hedgerow.features.scoring_rows import RelatedTables
from hedgerow.scoring.scorer import Scorer

DAY, TICK = pd.Timedelta(days=1), pd.Timedelta(microseconds=1)
SPANS = {"12h": DAY / 2, "2d": 2 * DAY, "7d": 7 * DAY, "1mo": pd.DateOffset(months=1), None: 0 * DAY}
WINDOWS = ["12h", "7d", "1mo", "all"]
STYLES = [
    ("days", "days", None), ("times", "times", None), ("times", "days", "2d"), ("days", "times", "12h"),
    ("zones", "zones", None), ("zones", "zones", "1mo"), ("times", "mixed", None), ("times", "days", None),
]  # fmt: skip


def utc(text):
    moment = pd.Timestamp(text)
    return moment.tz_convert(None) if moment.tz else moment


def known_at(text):
    return utc(text) if ":" in text else utc(text) + DAY - TICK


def known_to(row, payments, delay):
    """The payments that this row could have seen, each with when it became known."""
    return [
        one | {"known": known_at(one["paid"])}
        for one in payments
        if isinstance(row.customer, str) and isinstance(one["payer"], str) and isinstance(one["paid"], str)
        if one["payer"].lower() == row.customer.lower()
        if known_at(one["paid"]) < utc(row.asked) - SPANS[delay]
    ]


def slowly(one, known, as_of, cutoff):
    """What one feature should be, by its definition."""

    def values(events):
        cells = [event[one.column] for event in events if not pd.isna(event[one.column])]
        return [
            {"yes": 1, "no": 0}.get(cell, cell.lower()) if isinstance(cell, str) else cell for cell in cells
        ]

    opens = pd.Timestamp.min if one.window == "all" else cutoff - SPANS[one.window]
    recent = [event for event in known if event["known"] >= opens]
    ages = [as_of - utc(event["paid"]) for event in known]
    definitions = {
        "count": lambda: len(recent),
        "sum": lambda: math.fsum(values(recent)),
        "mean": lambda: fmean(values(recent)),
        "min": lambda: min(values(recent)),
        "max": lambda: max(values(recent)),
        "share": lambda: values(recent).count(one.category) / len(recent),
        "latest": lambda: max(values([e for e in known if e["known"] == max(e["known"] for e in known)])),
        "days_since_first": lambda: max(ages) / DAY,
        "days_since_latest": lambda: min(ages) / DAY,
        "mean_vs_usual": lambda: fmean(values(recent)) - fmean(values(known)),
        "count_vs_usual": lambda: len(recent) / len(known) * max(1, max(ages) / (cutoff - opens)),
    }
    try:
        return definitions[one.statistic]()
    except (ValueError, ZeroDivisionError):
        return math.nan


@pytest.mark.parametrize(("seed", "style"), list(enumerate(STYLES)), ids=str)
def test_every_feature_is_what_a_slow_oracle_says(seed, style):
    ours, theirs, delay = style
    main, payments = tables(seed, ours, theirs)
    rows, contract, _ = with_payments(main, payments, windows=WINDOWS, known_after=delay)
    features, events = contract.related["payments"].features, payments.to_dict("records")
    assert len({one.statistic for one in features.values()}) == 11
    for row, found in zip(main.itertuples(), rows.to_dict("records"), strict=True):
        known, as_of = known_to(row, events, delay), utc(row.asked)
        expected = {name: slowly(one, known, as_of, as_of - SPANS[delay]) for name, one in features.items()}
        made = {
            name: found[name].lower() if isinstance(found[name], str) else found[name] for name in features
        }
        assert made == pytest.approx(expected, abs=1e-8, nan_ok=True), row


@pytest.mark.parametrize(("seed", "style"), list(enumerate(STYLES)), ids=str)
def test_no_later_row_changes_a_bit_of_the_features_or_their_choice(seed, style):
    ours, theirs, delay = style
    main, payments = tables(seed, ours, theirs)
    main = main[main["asked"].map(utc) <= "2024-03-10"]
    cutoff = max(utc(asked) - SPANS[delay] for asked in main["asked"])

    def is_later(table):
        return table["paid"].map(known_at, na_action="ignore").astype("datetime64[us]") >= cutoff

    others = tables(seed + 100, ours, theirs, events=2_000)[1].assign(amount=1e15, channel="new")
    changed = pd.concat([payments[~is_later(payments)], others[is_later(others)]]).sample(
        frac=1, random_state=0
    )
    (before, contract, _), (after, same, _) = (
        with_payments(main, table, known_after=delay) for table in (payments, changed)
    )
    assert same.made == contract.made
    # The spelling of categories that differ only in case is the commonest in the whole table.
    for rows in (before, after):
        rows["payments.channel_latest"] = rows["payments.channel_latest"].astype("str").str.lower()
    pd.testing.assert_frame_equal(after, before, check_exact=True)


def test_a_day_is_not_known_until_it_is_over_however_it_is_stored():
    main = pd.DataFrame({"customer": "a", "asked": ["2024-03-01 23:59", "2024-03-02 00:00"], "y": [1, 2]})
    days = pd.to_datetime(["2024-02-01", "2024-03-01"])
    for paid in (days, days.date, days.strftime("%Y-%m-%d"), days.strftime("%Y-%m-%d 00:00:00")):
        rows, _, _ = with_payments(main, pd.DataFrame({"payer": "a", "paid": paid}))
        assert rows["payments.count_all"].tolist() == [1, 2]


def test_one_huge_value_blurs_no_other_window():
    main = pd.DataFrame({"customer": ["a", "b"], "asked": "2024-03-10", "y": [1, 2]})
    paid = ["2024-01-01", "2024-03-08", "2024-03-09", "2024-03-09"]
    payments = pd.DataFrame({"payer": [*"aaab"], "paid": paid, "amount": [1e25, 0.1, 0.2, 0.07]})
    assert with_payments(main, payments, windows="7d")[0]["payments.amount_sum_7d"].tolist() == [0.3, 0.07]


def test_keys_that_lost_their_zeros_are_reported_and_the_advice_joins_them():
    main = pd.DataFrame({"customer": ["007", "008", "110"], "asked": "2024-03-10", "y": [1, 2, 3]})
    payments = pd.DataFrame({"payer": [7, 8, 110], "paid": "2024-01-01"})
    rows, _, findings = with_payments(main, payments)
    assert rows["payments.count_all"].tolist() == [0, 0, 1]
    assert "2 rows" in next(one.message for one in findings if one.kind == "related_keys")
    rows, _, findings = with_payments(main, payments, {"columns": {"customer": {"type": "number"}}})
    assert rows["payments.count_all"].tolist() == [1, 1, 1]
    assert not [one for one in findings if one.severity == "warning"]


def test_two_columns_can_make_the_key():
    main = pd.DataFrame({"shop": [*"aab", None], "item": [1, 2, 1, 1], "asked": "2024-03-10", "y": range(4)})
    sales = pd.DataFrame({"shop": [*"aaab", None], "item": [1, 1, 2, 2, 1], "paid": "2024-01-01"})
    assert with_payments(main, sales, key=["shop", "item"])[0]["payments.count_all"].tolist() == [2, 1, 0, 0]


def test_a_table_without_time_is_joined_as_it_is_and_must_have_one_row_a_key():
    main = pd.DataFrame({"branch": ["x", "Y", "z", None], "y": range(4)})
    branches = pd.DataFrame({"branch": ["y", "x"], "staff": [3.5, 9], "kind": ["rural", "city"]})
    related = {"branches": {"source": "branches.csv", "key": "branch"}}
    rows, _, findings = with_features(main, {"branches": branches}, related=related)
    np.testing.assert_array_equal(rows["branches.staff"], [9, 3.5, np.nan, np.nan])
    assert rows["branches.kind"].tolist()[:2] == ["city", "rural"]
    assert any("2 of 4 training rows" in one.message for one in findings)
    with pytest.raises(InputError, match=r"several rows for one key, as in rows 1 and 3.*leak the future"):
        with_features(main, {"branches": pd.concat([branches, branches])}, related=related)


def test_a_wide_table_gives_a_bounded_number_of_features_and_some_of_each_column():
    main, payments = tables()
    wide = payments.assign(**{f"x{number}": payments["amount"] + number for number in range(30)})
    _, contract, findings = with_payments(main, wide)
    assert len(contract.made) == MOST_FEATURES
    assert all(f"payments.x{number}_mean_all" in contract.made for number in range(30))
    assert "related_bounded" in {one.kind for one in findings}


def test_features_and_ignore_name_related_features():
    main, payments = tables()
    contract = with_payments(main, payments, {"features": ["income", "payments.count_7d"]})[1]
    assert list(contract.inputs) == ["income", "payments.count_7d"]
    assert "payments.count_7d" not in with_payments(main, payments, {"ignore": "payments.count_7d"})[1].inputs
    with pytest.raises(InputError, match=r'Did you mean "payments.count_7d"'):
        with_payments(main, payments, {"features": "payments.cuont_7d"})


def test_the_main_table_as_its_own_history_gives_no_feature_of_the_target():
    main = tables()[0]
    own = {"source": "main.csv", "key": "customer", "time": "asked"}
    _, contract, findings = with_payments(main, main, {"source": "./main.csv"}, **own)
    assert {one.column for one in contract.related["payments"].features.values()} == {None, "income"}
    assert "related_target" in {one.kind for one in findings}


@pytest.mark.parametrize(
    ("data", "keys", "message"),
    [
        ({}, {"time": "paidd"}, 'Did you mean "paid"'),
        ({}, {"key": {"customer": "payor"}}, 'Did you mean "payer"'),
        ({}, {"key": {"y": "amount"}}, "its key is the target"),
        ({}, {"time": "channel"}, "channel"),
        ({"as_of": None}, {}, "Set data.as_of"),
        ({}, {"columns": {"amount": {"min": 0}}}, "amount"),
    ],
)
def test_a_mistake_is_refused_by_the_tables_name(data, keys, message):
    with pytest.raises(InputError, match=rf'(?s)Related table "payments".*{message}'):
        with_payments(*tables(), data, **keys)


@pytest.mark.parametrize("style", ["days", "zones", "mixed"])
def test_scoring_computes_what_training_did_alone_or_together(style):
    main, payments = tables(theirs=style)
    rows, contract, _ = with_payments(main, payments, {"derive": {"half": "income / 2"}})
    model = linear_model(rows, contract)

    def scored(table, history):
        scorer = Scorer(model, contract, related=RelatedTables.of(contract, None, {"payments": history}))
        return pd.concat(scorer.chunks(table.drop(columns="y"), Path()))["prediction"].tolist()

    expected = model.score(rows)[:, 0].tolist()
    assert scored(main, payments) == expected
    row = main["customer"].eq("007").argmax()
    assert scored(main.iloc[[row]], payments[payments["payer"] == "007"]) == [expected[row]]
    stranger = main["customer"].eq("stranger").argmax()
    assert scored(main.iloc[[stranger]], payments.iloc[:0]) == [expected[stranger]]

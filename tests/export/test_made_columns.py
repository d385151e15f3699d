"""Derived and related columns in the SQL export, on real databases."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from features.histories import linear_model, tables, with_features, with_payments
from features.test_expressions import ANSWERS, TABLE

from hedgerow.export.sql import to_sql
from hedgerow.features.scoring_rows import RelatedTables
from hedgerow.model.caution import with_made_forms
from hedgerow.scoring.scorer import Scorer


class Case:
    """A model of the rows, and what predict gives for a table: made once for all the databases."""

    def __init__(self, rows, contract, table, **related):
        self.model, self.contract = linear_model(rows, contract), contract
        self.tables = {"clients": table, **related}
        scorer = Scorer(self.model, contract, related=RelatedTables.of(contract, None, related))
        self.expected = pd.concat(scorer.chunks(table, Path()))

    def agreed(self, database):
        for name, frame in self.tables.items():
            database.store(frame, f'"{name}"')
        found = database.query(to_sql(self.model, self.contract, "clients", database.dialect))
        np.testing.assert_allclose(found["prediction"].astype(float), self.expected["prediction"], atol=1e-9)
        assert found["problem"].fillna("").tolist() == self.expected["problem"].fillna("").tolist()
        assert found["caution"].fillna("").tolist() == self.expected["caution"].fillna("").tolist()
        return found


@pytest.fixture(scope="module")
def derived():
    derive = {f"made_{number}": sql for number, sql in enumerate(ANSWERS)} | {"later": "made_0 * 2"}
    rows, contract, _ = with_features(TABLE, derive=derive, where='"unit price" < 9')
    return Case(rows, contract, pd.concat([TABLE, TABLE[:1].assign(**{"unit price": 9})]))


def test_expressions_and_where_agree_with_predict(database, derived):
    found = derived.agreed(database)
    assert found["problem"].notna().tolist() == [False] * 4 + [True]


@cache
def strangers():
    table = pd.DataFrame(
        {"debt": np.arange(1.0, 41), "income": 5.0, "code": ["Ab", "Cd"] * 20, "y": np.arange(40) / 3}
    )
    rows, contract, _ = with_features(table, derive={"burden": "debt / income", "letter": "left(code, 1)"})
    table = table[:3].assign(income=[5.0, 0, 5], code=["Ab", "Ab", "Zz"])
    return Case(rows, with_made_forms(contract, rows), table)


def test_a_computed_value_that_was_never_met_draws_a_caution(database):
    said = strangers().agreed(database)["caution"].fillna("").tolist()
    assert said == ["", "burden is blank", 'code: "Zz" is unknown; letter is unknown']


@cache
def history(ours, theirs, delay):
    main, payments = tables(1, ours, theirs)
    rules = {"amount": {"max": 500}}
    rows, contract, _ = with_payments(main, payments, windows=["7d", "1mo"], known_after=delay, columns=rules)
    main, payments = tables(2, ours, theirs)
    main.loc[0, "asked"], payments.loc[:4, "amount"] = None, 501
    return Case(rows, contract, pd.concat([main, main[1:3]]), payments=payments)


@pytest.mark.parametrize(
    ("ours", "theirs", "delay"),
    [("days", "days", "1mo"), ("times", "mixed", None), ("zones", "zones", "12h")],
)
def test_history_agrees_with_predict(database, ours, theirs, delay):
    assert history(ours, theirs, delay).agreed(database)["prediction"].nunique() > 20


@cache
def periods(every, zone, keys):
    """With grouped keys and events that come twice, asked about on either side of each period's end."""
    starts = pd.date_range("2024-01-01", "2025-01-01", freq=every, tz=zone)
    asked = starts[1:].append(starts[1:] - pd.Timedelta(seconds=1)).map(pd.Timestamp.isoformat)
    main = pd.DataFrame({"customer": np.resize(["2100", "1,234,567", "21,00"], len(asked)), "asked": asked})
    main["y"] = np.arange(len(main)) % (len(starts) - 1)
    paid = np.repeat(starts.map(pd.Timestamp.isoformat) if zone else starts.strftime("%Y-%m-%d"), 2)
    payments = pd.DataFrame({"payer": np.resize(["2,100", "1234567"], len(paid)), "paid": paid})
    payments = payments.assign(ref_id=[f"P{at}" for at in payments.index], amount=payments.index % 7)
    payments = pd.concat(
        [payments, payments[:5], payments[3:8].assign(amount=2), payments[:2].assign(ref_id=None)]
    )
    keys = {"windows": "all", **dict(keys)}
    rows, contract, _ = with_payments(main, payments, {"ignore": "customer"}, **keys)
    assert contract.related["payments"].id == "ref_id"
    return Case(rows, contract, main, payments=payments)


@pytest.mark.parametrize(
    ("every", "zone", "keys"),
    [
        ("D", "Europe/Paris", ()),
        ("700h", "UTC", (("period", "day"), ("id", "ref_id"))),
        ("W-MON", "Europe/London", (("id", "ref_id"),)),
        ("MS", "America/New_York", (("id", "ref_id"),)),
        ("QS", None, (("id", "ref_id"),)),
    ],
)
def test_periods_zones_and_copies_agree_with_predict(database, every, zone, keys):
    assert periods(every, zone, keys).agreed(database)["prediction"].nunique() > 4


def test_a_table_without_time_agrees_with_predict(database):
    main = tables()[0].drop(columns="asked")
    people = pd.DataFrame({"customer": ["7", "007", "a1"], "age": [30, 41.5, None], "job": ["x", None, "y"]})
    related = {"people": {"source": "people.csv", "key": "customer"}}
    rows, contract, _ = with_features(main, {"people": people}, related=related, ignore="customer")
    Case(rows, contract, main, people=people).agreed(database)

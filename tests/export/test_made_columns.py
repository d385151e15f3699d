"""Derived and related columns in the SQL export, on real databases."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from features.histories import linear_model, tables, with_features, with_payments
from features.test_expressions import ANSWERS, TABLE

from hedgerow.export.sql import to_sql
from hedgerow.features.scoring_rows import RelatedTables
from hedgerow.scoring.scorer import Scorer


def agreed(database, rows, contract, table, **related):
    model = linear_model(rows, contract)
    for name, frame in {"clients": table, **related}.items():
        database.store(frame, f'"{name}"')
    found = database.query(to_sql(model, contract, "clients", database.dialect))
    scorer = Scorer(model, contract, related=RelatedTables.of(contract, None, related))
    expected = pd.concat(scorer.chunks(table, Path()))
    np.testing.assert_allclose(found["prediction"].astype(float), expected["prediction"], atol=1e-9)
    assert found["problem"].fillna("").tolist() == expected["problem"].fillna("").tolist()
    return found


def test_expressions_and_where_agree_with_predict(database):
    derive = {f"made_{number}": sql for number, sql in enumerate(ANSWERS)} | {"later": "made_0 * 2"}
    rows, contract, _ = with_features(TABLE, derive=derive, where='"unit price" < 9')
    found = agreed(database, rows, contract, pd.concat([TABLE, TABLE[:1].assign(**{"unit price": 9})]))
    assert found["problem"].notna().tolist() == [False] * 4 + [True]


@pytest.mark.parametrize(
    ("ours", "theirs", "delay"),
    [("days", "days", "1mo"), ("times", "mixed", None), ("zones", "zones", "12h")],
)
def test_history_agrees_with_predict(database, ours, theirs, delay):
    main, payments = tables(1, ours, theirs)
    rules = {"amount": {"max": 500}}
    rows, contract, _ = with_payments(main, payments, windows=["7d", "1mo"], known_after=delay, columns=rules)
    main, payments = tables(2, ours, theirs)
    main.loc[0, "asked"], payments.loc[:4, "amount"] = None, 501
    found = agreed(database, rows, contract, pd.concat([main, main[1:3]]), payments=payments)
    assert found["prediction"].nunique() > 20


def test_a_table_without_time_agrees_with_predict(database):
    main = tables()[0].drop(columns="asked")
    people = pd.DataFrame({"customer": ["7", "007", "a1"], "age": [30, 41.5, None], "job": ["x", None, "y"]})
    related = {"people": {"source": "people.csv", "key": "customer"}}
    rows, contract, _ = with_features(main, {"people": people}, related=related, ignore="customer")
    agreed(database, rows, contract, main, people=people)

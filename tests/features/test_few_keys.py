"""Scoring a few customers reads only their events, and gives the scores that the whole table would."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa

from features.histories import linear_model, moments, with_payments
from hedgerow.features import few_keys
from hedgerow.features.scoring_rows import RelatedTables, _Source
from hedgerow.schemas.data_spec import Query
from hedgerow.scoring.scorer import Scorer
from hedgerow.tables.reading import files

NAMES = {
    "numbers": (lambda number: number, None),
    "declared numbers": (lambda number: number, {"columns": {"customer": {"type": "number"}}}),
    "codes": (lambda number: f"Kİ-{number}é", None),
}


@pytest.fixture(scope="module", params=NAMES)
def fitted(request):
    rng, (named, data) = np.random.default_rng(0), NAMES[request.param]
    numbers = np.repeat(np.arange(2_000, 2_300), 10)
    main = pd.DataFrame({"customer": map(named, numbers[::60]), "asked": "2024-03-20", "y": range(50)})
    payments = pd.DataFrame({"payer": map(named, numbers), "paid": moments(rng, 3_000, "days")})
    payments["amount"] = rng.normal(20, 9, 3_000).round(2)
    if request.param == "codes":
        payments.loc[::2, "payer"] = " " + payments["payer"].str.replace("é", "É") + "\xa0"
    rows, contract, _ = with_payments(main, payments, data)
    model = linear_model(rows, contract)
    return main, payments, model, contract, model.score(rows)[:, 0].tolist()


def scored(fitted, source, rows, monkeypatch):
    """How many events the source gave and how many were typed, and the scorer."""
    main, _, model, contract, expected = fitted
    given, block = [], files.SourceBlock
    monkeypatch.setattr(few_keys, "SHORT_TABLE", 100)
    monkeypatch.setattr(files, "BATCH_CELLS", 600)
    monkeypatch.setattr(files, "SourceBlock", lambda *fields: given.append(len(fields[1])) or block(*fields))
    scorer = Scorer(model, contract, related=RelatedTables({"payments": _Source(source, Path())}))
    assert pd.concat(scorer.chunks(main[:rows], Path()))["prediction"].tolist() == expected[:rows]
    return sum(given) - rows, len(scorer.maker.tables_read["payments"]), scorer


@pytest.mark.parametrize("backend", ["sqlite", "postgres_url", "mariadb_url"])
def test_a_database_sends_only_their_events(fitted, backend, request, tmp_path, monkeypatch):
    url = f"sqlite:///{tmp_path}/shop.db" if backend == "sqlite" else request.getfixturevalue(backend)
    monkeypatch.setenv("SHOP", url)
    database = sa.create_engine(url, poolclass=sa.NullPool)
    fitted[1].to_sql("few_payments", database, index=False, if_exists="replace")
    query = "select * from few_payments where paid like '%-%' and paid <> ':x' -- all\n;"
    assert scored(fitted, Query(url_env="SHOP", query=query), 3, monkeypatch)[:2] == (30, 30)
    # This one cannot stand inside another.
    query = "select * from few_payments; -- all"
    assert scored(fitted, Query(url_env="SHOP", query=query), 3, monkeypatch)[:2] == (3_000, 30)


def test_of_files_only_their_events_are_typed_and_other_row_groups_stay_unread(fitted, tmp_path, monkeypatch):
    monkeypatch.setattr(few_keys, "_EVIDENCE", 5)
    payments = fitted[1]
    payments.to_csv(tmp_path / "log.csv", index=False)
    assert scored(fitted, str(tmp_path / "log.csv"), 3, monkeypatch)[1] == 30
    for number in range(6):
        payments[500 * number :][:500].to_parquet(tmp_path / f"{number}.parquet", row_group_size=100)
    read, typed, _ = scored(fitted, str(tmp_path), 3, monkeypatch)
    assert (read, typed) == (200 + (200 if payments["payer"].dtype == "int64" else 3_000), 30)


def test_a_batch_that_is_judged_still_knows_how_far_the_whole_table_goes(fitted, monkeypatch):
    payments = fitted[1].copy()
    payments.loc[2_999, "paid"] = "2024-06-30"
    _, typed, scorer = scored(fitted, payments, 30, monkeypatch)
    assert typed == 300 and "Its latest row is of 2024-06-30" in next(scorer.notes())
    assert scorer.maker.tables_read["payments"].known_days["size"].sum() == 3_000

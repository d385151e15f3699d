"""A related table is kept and computed in pieces, whose size changes no value."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from features.histories import PAYMENTS, tables, with_payments
from hedgerow.errors import InputError
from hedgerow.features import seen, typed_pieces
from hedgerow.features.preparation import prepare, with_related
from hedgerow.features.related import read_related
from hedgerow.schemas.spec import Spec
from hedgerow.tables import pieces, raw_pieces
from hedgerow.tables.reading.sources import read_source


def at_both_sizes(monkeypatch, compute, cells=300):
    whole = compute()
    monkeypatch.setattr(pieces, "PIECE_CELLS", cells)
    return whole, compute()


def typed(folder, source="payments.csv", **keys):
    related = {"payments": PAYMENTS | {"source": source} | keys}
    spec = Spec.model_validate({"data": {"target": "y", "as_of": "asked", "related": related}})
    main = prepare(read_source(spec.data, Path(), tables()[0]).frame, spec, None)
    snapshot = read_related("payments", spec.data.related["payments"], folder)
    found = with_related(main, "payments", snapshot, spec.data, None, None)[1]
    rows = pieces.stacked(list(found.events.frames(found.events.pieces.columns)))
    rows = rows.astype(dict.fromkeys(rows.select_dtypes("category"), "str"))
    return rows.sort_values("_row", ignore_index=True), found, len(snapshot.pieces)


@pytest.mark.parametrize("seed", range(4))
def test_the_size_of_a_piece_changes_no_feature_choice_or_finding(seed, monkeypatch):
    main, payments = tables(seed, theirs=["days", "times", "zones", "mixed"][seed])
    rng = np.random.default_rng(seed)
    payments["payer"] = payments["payer"].mask(rng.random(len(payments)) < 1 / 3, "A1")
    main["customer"] = main["customer"].replace("stranger", "08")
    payments.loc[:5, "payer"], payments.loc[100:200, "channel"] = "8", None
    if seed % 2:  # Deliveries of one event lie far apart, and some are corrections.
        payments["payment_id"] = np.arange(len(payments))
        payments = pd.concat([payments, payments[:40], payments[40:60].assign(amount=-1.0)])
        monkeypatch.setattr(seen, "MOST_EVENTS", 90)
        monkeypatch.setattr(seen, "_MOST_OF_A_KEY", 30)
    keys = {"id": "payment_id"} if seed == 3 else {}
    whole, pieced = at_both_sizes(monkeypatch, lambda: with_payments(main, payments, **keys), 200 + 70 * seed)
    pd.testing.assert_frame_equal(pieced[0], whole[0], check_exact=True)
    assert pieced[1:] == whole[1:]
    assert {"related_keys", *["related_copies"][: seed == 3]} <= {one.kind for one in whole[2]}


def awkward_files(folder):
    """What a piece would misread by itself: early days, ambiguous marks, whole numbers, and a late column."""
    rng = np.random.default_rng(0)
    for number, separator in enumerate(",;", 1):
        days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(400) // 16, "D")
        amounts = [f"{rng.integers(1, 9)}.{rng.integers(100, 999)}" for _ in days]
        amounts[200::20] = ["1.5" if separator == "," else "1,5"] * 10
        amounts[3::100] = ["lots"] * 4
        log = pd.DataFrame({"payer": rng.choice(["7", "A1"], 400), "paid": days.strftime("%d/%m/%Y")})
        log = log.assign(amount=amounts, kind=np.where(np.arange(400) % 90, "card", "CARD"))
        log = log.assign(fee=[None] * 395 + [2] * 5) if number == 2 else log
        log.to_csv(folder / f"payments{number}.csv", index=False, sep=separator)


@pytest.mark.parametrize("is_sampled", [False, True])
def test_a_table_is_typed_the_same_in_pieces_of_any_size(is_sampled, tmp_path, monkeypatch):
    awkward_files(tmp_path)
    rows, found, _ = typed(tmp_path, "payments*.csv")
    if is_sampled:
        for name, value in {"SAMPLE_CELLS": 1_000, "FIRST_ROWS": 10, "_FIRST_OF_EACH": 3}.items():
            monkeypatch.setattr(raw_pieces, name, value)
    for again, same, _ in (sizes := at_both_sizes(monkeypatch, lambda: typed(tmp_path, "payments*.csv"))):
        pd.testing.assert_frame_equal(again, rows, check_exact=True)
        pd.testing.assert_frame_equal(same.quarantine, found.quarantine)
        assert (same.events.table, same.findings) == (found.events.table, found.findings)
    assert [count for *_, count in sizes] == [1, 11]
    assert (rows["amount"][0] < 10, rows["amount"][396] > 1_000, rows["fee"].count()) == (True, True, 5)
    assert (rows["paid"][16], found.quarantined) == (pd.Timestamp("2024-01-02"), 8)


def test_files_whose_types_differ_are_read_as_one_type_in_pieces(tmp_path, monkeypatch):
    (tmp_path / "log").mkdir()
    for number, (payer, amount) in enumerate([(7, 2), (7.0, None), ("A1", 2.5)]):
        log = pd.DataFrame({"payer": [payer] * 100, "paid": pd.Timestamp("2024-01-01"), "amount": amount})
        log.to_parquet(tmp_path / f"log/{number}.parquet")
    (whole, *_), (pieced, *_) = at_both_sizes(monkeypatch, lambda: typed(tmp_path, "log"))
    pd.testing.assert_frame_equal(pieced, whole, check_exact=True)
    assert (whole["payer"].unique().tolist(), whole["amount"].sum()) == (["7", "A1"], 450)


def test_bad_rows_past_those_that_are_listed_still_count(tmp_path, monkeypatch):
    monkeypatch.setattr(typed_pieces, "MOST_LISTED", 3)
    monkeypatch.setattr(pieces, "PIECE_CELLS", 300)
    awkward_files(tmp_path)
    found = typed(tmp_path, "payments*.csv")[1]
    assert (found.quarantine["_row"].tolist(), found.quarantined) == ([4, 104, 204], 8)
    with pytest.raises(InputError, match="of 800 of its rows"):
        typed(tmp_path, "payments*.csv", columns={"amount": {"max": 10}})


def test_a_table_without_time_is_joined_and_checked_across_pieces(monkeypatch):
    main, names = tables()[0], [*map(str, range(200)), "A1"]
    people = pd.DataFrame(
        {"payer": names, "age": np.arange(201), "town": [*"abc"] * 67, "born": "1990-01-01"}
    )
    people = people.assign(is_new=people["age"] % 2 == 0, note=[f"note on {name}" for name in names])
    whole, pieced = at_both_sizes(monkeypatch, lambda: with_payments(main, people, time=None)[0], 120)
    pd.testing.assert_frame_equal(pieced, whole, check_exact=True)
    assert set(whole["payments.age"].dropna()) == {7, 200}
    for name in ("SAMPLE_CELLS", "FIRST_ROWS", "_FIRST_OF_EACH"):
        monkeypatch.setattr(raw_pieces, name, 30 if name == "FIRST_ROWS" else 1)
    with pytest.raises(InputError, match="as in rows 101 and 202"):
        with_payments(main, pd.concat([people, people[100:101]]), time=None)

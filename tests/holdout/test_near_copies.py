"""split.copies: near keeps rows that nearly agree together, week after week, and chains nothing."""

import numpy as np
import pandas as pd
from accident_cases import applicants
from splitter import Splitter

from hedgerow.holdout import copies
from hedgerow.holdout.copies import least_likely


def people(count, seed=0):
    rows = applicants(count, np.random.default_rng(seed)).rename(columns={"y": "outcome"})
    return rows.assign(person=[f"{seed}-{at}" for at in range(count)])


def nudged(rows, by):
    return rows.assign(debt=(rows["debt"] + by).round(3))


def splitter():
    return Splitter({"copies": "near"}, ignore=["person"])


def share_whole(rows):
    return (rows.groupby("person")["part"].nunique() == 1).mean()


def test_near_copies_share_a_part_and_the_parts_keep_their_shares():
    table = pd.concat([people(500), nudged(people(500), 0.001)])
    rows = splitter()(table)
    assert share_whole(rows) == 1
    assert abs((rows["part"] == "test").mean() - 0.2) < 0.02
    assert share_whole(Splitter(ignore=["person"])(table)) < 0.6


def test_later_copies_join_their_originals_and_a_drifting_table_forms_no_chain():
    split, table = splitter(), people(300)
    before = split(table)
    for week in range(1, 6):
        table = pd.concat([table, nudged(people(300), week / 1000), people(20, seed=week)])
        rows = split(table)
        assert rows["part"][: len(before)].equals(before["part"])
        before = rows
    assert share_whole(rows) > 0.99
    assert rows.groupby("group")["person"].nunique().max() <= 5


def test_a_large_table_is_searched_in_blocks(monkeypatch):
    monkeypatch.setattr(copies, "_ONE_BLOCK", 500)
    assert share_whole(splitter()(pd.concat([people(1500), nudged(people(1500), 0.001)]))) > 0.99


def test_the_order_of_the_rows_changes_no_set():
    table = pd.concat([people(200), nudged(people(200), 0.001)])
    first, second = (splitter()(rows).set_index("_key")["part"] for rows in (table, table[::-1]))
    assert first.equals(second[first.index])


def test_the_compiled_search_finds_what_the_formula_gives():
    places = np.random.default_rng(0).random((4, 1500), dtype=np.float32)
    ties, groups = np.full((4, 9), 0.001, np.float32), np.arange(1500) // 2
    found, surprise = least_likely(places[:, :9], ties, places, groups[:9], groups, 5)
    chances = np.minimum(2 * abs(places[:, :9, None] - places[:, None]) + 0.001, 1).astype(float).prod(axis=0)
    chances[groups[:9, None] == groups] = np.inf
    assert (found == np.argsort(chances)[:, :5]).all()
    assert np.allclose(surprise, -np.log(np.sort(chances)[:, :5]))

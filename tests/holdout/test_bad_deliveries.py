"""One bad week must not spoil the split for good, nor let fitted rows pass for new ones."""

import numpy as np
import pandas as pd
import pytest
from pipelines import loans
from splitter import Splitter, yes_no

from hedgerow.errors import InputError


def test_a_group_column_filled_with_one_value_is_refused():
    split = Splitter({"group": "customer"}, id="id")
    before = split(loans())["part"]
    with pytest.raises(InputError, match='80 of the 80 test rows now share "customer"'):
        split(loans().assign(customer="C0"))
    assert split(loans())["part"].equals(before)


def test_dates_a_century_ahead_are_refused():
    split, week = Splitter({"time": "opened"}, id="id"), loans(120, first_id=400)
    split(loans())
    with pytest.raises(InputError, match="leaps from 2025-02-03 to 2125-02-04"):
        split(pd.concat([loans(), week.assign(opened=week["opened"] + pd.DateOffset(years=100))]))
    assert (split(pd.concat([loans(), week]))["part"] == "test").sum() == 104


def test_ids_that_lose_their_zeros_are_refused_and_renumbered_ones_warned_of():
    split, table = Splitter(id="id"), yes_no(200)
    split(table.assign(id=[f"{number:06d}" for number in range(1, 201)]))
    with pytest.raises(InputError, match=r'160 fitted rows: "00000\d" is now "\d"'):
        split(table.assign(id=range(1, 201)))
    split(table.assign(id=range(1001, 1201)))
    assert 'Check that "id"' in split.findings["unstable_keys"]


def test_copies_that_an_ignored_column_hid_are_found():
    table = pd.concat([loans(), loans().head(40)], ignore_index=True).drop(columns="id")
    table["loaded"] = pd.date_range("2025-01-01", periods=440, freq="min")
    split = Splitter()
    split(table)
    split.written["data"]["ignore"] = ["loaded"]
    parts = split(table)["part"]
    assert list(parts[:40]) == list(parts[400:])
    assert "moved_rows" in split.findings


def test_test_rows_edited_in_a_later_column_are_other_rows_to_the_ledger():
    split = Splitter(id="id")
    split(loans().drop(columns="income"))
    split(loans())
    before = split.made.summary.test_content
    split(loans().iloc[::-1])
    assert split.made.summary.test_content == before
    split(loans().assign(income=1.5))
    assert split.made.summary.test_content != before


def test_labels_keep_the_spelling_of_the_first_run():
    split, table = Splitter(id="id"), loans().replace({"outcome": {"bad": "Bad", "good": "Good"}})
    split(table)
    split(pd.concat([table, loans(10, seed=1, first_id=400)]))
    assert split.made.problem.classes == ("Good", "Bad")


def test_a_name_that_the_spec_spells_loosely_is_no_new_setting():
    split, table = Splitter(target="le  resultat"), loans().rename(columns={"outcome": "Le résultat"})
    assert split(table)["part"].equals(split(table)["part"])


def test_equal_rows_are_told_apart_by_a_later_column_and_by_the_users_part():
    table = yes_no(300)
    split, later = Splitter(), table.assign(income=np.arange(300) / 7)
    first = split(table)["part"]
    assert split(later)["part"].equals(first)
    assert split(later.assign(income=later["income"] + 1000))["part"].equals(first), "an edit moves no row"
    split(later)
    assert (
        split(later.sample(frac=1, random_state=0)).sort_values("income")["part"].tolist() == first.tolist()
    )

    split, own = Splitter({"column": "own"}), table.assign(own=first)
    split(own)
    shuffled = split(own.sample(frac=1, random_state=0))
    assert shuffled["part"].tolist() == shuffled["own"].tolist()


@pytest.mark.parametrize("seed", range(4))
def test_equal_rows_get_the_same_keys_when_nothing_has_changed(seed):
    """The cache and `reproduce` count on it."""
    split = Splitter()
    split(yes_no(200, seed))
    table = pd.concat([yes_no(200, seed).sample(180, random_state=seed).sort_index(), yes_no(40, seed + 9)])
    assert split(table)["_key"].equals(split(table)["_key"])


def test_a_runs_findings_quote_no_cell_since_it_may_be_a_test_rows():
    split, table = Splitter(id="id"), loans()
    table.loc[:2, "region"] = ["Secretville", "Secretville.", "SECRETVILLE"]
    split(table)
    assert {"case_variants", "similar_values"} <= set(split.findings)
    assert "secretville" not in str(split.findings).lower()

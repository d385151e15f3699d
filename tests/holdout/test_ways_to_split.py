import numpy as np
import pandas as pd
import pytest
from pipelines import loans
from splitter import Splitter

from hedgerow.errors import InputError
from hedgerow.holdout.folds import make_folds

BY_CUSTOMER = {"group": "customer"}
BY_DATE = {"time": "opened", "gap": "10d"}


def fitted_rows(split):
    tables = dict(split.made.parts)
    return pd.concat([tables["train"], tables["validation"]], ignore_index=True)


def with_parts(table):
    return table.assign(own=np.array(["train", "train", "train", "validation", "test"])[table.index // 4 % 5])


def test_a_group_lies_in_one_part_and_one_fold():
    split = Splitter(BY_CUSTOMER, id="id")
    rows = split(loans())
    assert rows.groupby("customer")["part"].nunique().max() == 1
    assert rows["part"].value_counts().to_dict() == {"train": 240, "validation": 80, "test": 80}
    fitted = fitted_rows(split)
    customer = rows.set_index("_key")["customer"][fitted["_key"]].to_numpy()
    folds = make_folds(fitted, split.made.problem, 5, 0)
    assert len(folds) == 5
    assert all(set(customer[fold.fitted]).isdisjoint(customer[fold.held_out]) for fold in folds)


def test_groups_that_merge_take_the_most_exposed_part_and_the_move_is_reported():
    split, table = Splitter(BY_CUSTOMER, id="id"), loans()
    part = split(table).groupby("part")["customer"].first()
    merged = split(table.replace({"customer": {part["test"]: part["train"]}}))
    assert set(merged["part"][merged["customer"] == part["train"]]) == {"train"}
    assert "4 rows from test to train" in split.findings["moved_rows"]
    assert set(split(table).query("customer == @part.test")["part"]) == {"train"}, "and never back"


def test_a_group_stays_fitted_after_its_rows_have_left_it():
    split, table = Splitter(BY_CUSTOMER, id="id"), loans()
    first = split(table)
    renamed = table.assign(customer="new-" + table["customer"])
    split(renamed)
    returning = loans(seed=1, first_id=400).assign(customer=table["customer"])
    later = split(pd.concat([renamed, returning], ignore_index=True))["part"][400:].to_numpy()
    assert "test" not in later[first["part"] != "test"]


def test_one_huge_group_goes_to_train():
    for seed in range(4):
        table = loans().assign(customer=lambda table: table["customer"].where(table.index >= 240, "huge"))
        assert set(Splitter({**BY_CUSTOMER, "seed": seed}, id="id")(table)["part"][:240]) == {"train"}


def test_time_orders_the_parts_and_leaves_the_gaps_unused():
    split = Splitter(BY_DATE, id="id")
    rows = split(loans())
    assert rows["part"].value_counts().to_dict() == {"train": 230, "test": 80, "validation": 70, "unused": 20}
    span = rows.groupby("part")["opened"].agg(["min", "max"])
    assert span["min"]["validation"] - span["max"]["train"] > pd.Timedelta(days=10)
    assert span["min"]["test"] - span["max"]["validation"] > pd.Timedelta(days=10)
    fitted = fitted_rows(split)
    for fold in make_folds(fitted, split.made.problem, 3, 0):
        dates = fitted["opened"]
        assert dates[fold.held_out].min() - dates[fold.fitted].max() > pd.Timedelta(days=10)


def test_boundaries_roll_forward_and_never_back():
    split = Splitter(BY_DATE, id="id")
    split(loans(400))
    first = split.state.boundaries
    split(loans(500))
    second = split.state.boundaries
    assert second.test > first.test
    assert "from test to validation" in split.findings["moved_rows"]
    split(loans(450))
    assert split.state.boundaries == second


def test_rows_of_one_date_stay_together():
    table = loans().assign(opened=lambda table: table["opened"].dt.to_period("Q").dt.start_time)
    rows = Splitter({"time": "opened"}, id="id")(table)
    assert rows.groupby("opened")["part"].nunique().max() == 1
    assert set(rows["part"]) == {"train", "validation", "test"}


def test_a_fitted_row_whose_date_is_moved_later_is_unused():
    split, table = Splitter(BY_DATE, id="id"), loans()
    split(table)
    table.loc[0, "opened"] = table["opened"].max()
    assert split(table)["part"][0] == "unused"


def test_time_wins_over_groups_and_the_overlap_is_reported():
    split = Splitter({"time": "opened", **BY_CUSTOMER}, id="id")
    split(loans().assign(customer=[f"C{number % 50}" for number in range(400)]))
    assert split.crossing == {"keys": 0, "history": 0, "copies": 0, "groups": 80, "dates": 0}
    assert "80 test rows" in split.findings["group_overlap"]


def test_a_single_date_cannot_be_split():
    with pytest.raises(InputError, match="dates differ"):
        Splitter(BY_DATE, id="id")(loans().assign(opened=pd.Timestamp("2024-01-01")))


@pytest.mark.parametrize("key", [{"id": "id"}, {}])
def test_the_users_column_is_followed_until_it_tests_a_fitted_row(key):
    split, table = Splitter({"column": "own"}, **key), with_parts(loans())
    assert list(split(table)["part"]) == list(table["own"])
    table.loc[0, "own"] = "test"
    with pytest.raises(InputError, match=r"test rows of 1 row .* --resplit"):
        split(table)


def test_the_users_column_may_not_cut_a_group():
    table = with_parts(loans())
    table.loc[0, "own"] = "test"
    with pytest.raises(InputError, match='different parts: "C0"'):
        Splitter({"column": "own", **BY_CUSTOMER}, id="id")(table)


def test_copies_across_the_users_column_are_a_finding():
    table = with_parts(loans())
    table = pd.concat([table, table.head(3).assign(id=["a", "b", "c"], own="test")])
    split = Splitter({"column": "own"}, id="id")
    split(table)
    assert "come again in 3 test rows" in split.findings["copies"]


def test_part_files_list_only_their_own_categories():
    table = with_parts(loans())
    table.loc[table["own"] == "test", "region"] = "abroad"
    split = Splitter({"column": "own"}, id="id")
    split(table)
    assert list(dict(split.made.parts)["train"]["region"].cat.categories) == ["east", "north", "south"]

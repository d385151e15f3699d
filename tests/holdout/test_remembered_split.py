import numpy as np
import pandas as pd
import pytest
from pipelines import loans
from splitter import Splitter, yes_no

from hedgerow.errors import InputError
from hedgerow.holdout.hashing import row_digests

KEYED = pytest.mark.parametrize("key", [{"id": "id"}, {}], ids=["id", "values"])


def parts(rows):
    return rows.set_index("id")["part"].sort_index()


@KEYED
def test_parts_have_their_shares_in_every_class(key):
    rows = Splitter(**key)(loans(1000))
    assert rows["part"].value_counts().to_dict() == {"train": 600, "validation": 200, "test": 200}
    counts = pd.crosstab(rows["outcome"], rows["part"])
    assert (counts["test"] - 0.2 * counts.sum(axis=1)).abs().max() <= 1


@KEYED
def test_appending_deleting_and_reordering_move_no_other_row(key):
    split = Splitter(**key)
    before = parts(split(loans(500)))
    table = pd.concat([loans(500).iloc[40:], loans(100, seed=1, first_id=500)]).sample(frac=1, random_state=0)
    after = split(table)
    assert parts(after)[before.index[40:]].equals(before[40:])
    assert (after["part"] == "test").sum() == 112
    assert after.groupby("first_run").size().to_dict() == {"0001": 460, "0002": 100}
    assert parts(split(loans(500))).equals(before), "deleted rows come back to their parts"


@KEYED
def test_the_first_split_does_not_depend_on_order_but_does_on_the_seed(key):
    first = parts(Splitter(**key)(loans()))
    assert parts(Splitter(**key)(loans().iloc[::-1])).equals(first)
    assert not parts(Splitter({"seed": 1}, **key)(loans())).equals(first)


def test_rows_that_arrive_one_at_a_time_still_fill_the_quotas():
    split, table = Splitter(id="id"), loans(75)
    for size in range(60, 76):
        rows = split(table.head(size))
    assert abs((rows["part"] == "test").sum() - 15) <= 1


def test_regression_is_stratified_by_bins_of_the_target():
    rows = Splitter(id="id")(loans(1000).assign(outcome=np.random.default_rng(0).lognormal(size=1000)))
    assert set((rows["part"] == "test").groupby(pd.qcut(rows["outcome"], 10)).sum()) == {20}


def test_a_class_too_small_to_divide_is_kept_for_training():
    table = loans()
    table.loc[:3, "outcome"] = "fraud"
    split = Splitter(id="id")
    assert set(split(table)["part"][:4]) == {"train"}
    assert '"fraud" (4 rows)' in split.findings["small_class"]


def test_a_row_labelled_later_joins_the_split_then():
    split, table = Splitter(), loans()
    first = split(table.assign(outcome=table["outcome"].where(table.index < 300)))
    assert set(first["part"][300:]) == {"unlabelled"}
    second = split(table)
    assert second["part"][:300].equals(first["part"][:300])
    assert (second["part"] == "test").sum() == 80


def test_an_edited_row_keeps_its_part_with_an_id_and_is_warned_of_without():
    edited = loans().assign(income=lambda table: table["income"] + (table.index < 20))
    with_id, without = Splitter(id="id"), Splitter()
    assert parts(with_id(loans())).equals(parts(with_id(edited)))
    without(loans())
    without(edited)
    assert "data.id" in without.findings["unstable_keys"]
    without(pd.concat([edited, loans(10, first_id=400)]))
    assert "unstable_keys" not in without.findings


def test_keys_outlast_a_new_column_a_new_order_of_columns_and_a_new_label():
    split = Splitter()
    before = split(loans())
    changed = loans().assign(extra=1.5, outcome=loans()["outcome"][::-1].to_numpy()).iloc[:, ::-1]
    assert split(changed)["_key"].equals(before["_key"])


def test_a_change_in_how_values_are_read_is_refused_where_keys_rest_on_them():
    split = Splitter()
    split(loans())
    split.written["data"]["missing"] = ["east"]
    with pytest.raises(InputError, match="can no longer be recognised"):
        split(loans())


def test_row_digests_never_change():
    rows = pd.DataFrame({"n": [1.0, None], "c": ["Ab", "1"], "d": pd.to_datetime(["2024-01-02", None])})
    assert [f"{word:016x}" for word in row_digests(rows, ["n", "c", "d"])] == [
        "d20443a8693fc5e0",
        "e5e51ea5a48028a1",
    ]


def test_repeats_that_chance_explains_are_split_row_by_row():
    split = Splitter()
    rows = split(yes_no(2000))
    assert (rows["part"] == "test").sum() == 400
    assert rows["group"].is_unique
    assert "copies" not in split.findings


def test_equal_rows_keep_their_labels_parts_when_reordered():
    split, table = Splitter(), yes_no(300)

    def held(rows):
        return rows.groupby([*table.columns, "part"]).size()

    assert held(split(table)).equals(held(split(table.sample(frac=1, random_state=1))))


def test_when_one_of_two_equal_rows_is_deleted_the_other_may_be_the_fitted_one():
    split, table = Splitter(), yes_no(300)
    first = split(table)
    fitted = first[first["part"] != "test"]
    assert "test" not in set(split(fitted[table.columns])["part"])


def test_copies_stay_together_though_a_row_number_tells_them_apart():
    table = loans(300).drop(columns="id")
    table = pd.concat([table, table.head(100)], ignore_index=True).assign(number=range(400))
    split = Splitter()
    rows = split(table)
    assert list(rows["part"][300:]) == list(rows["part"][:100])
    assert "200 rows are copies" in split.findings["copies"]
    apart = Splitter({"copies": "independent"})(table)
    assert list(apart["part"][300:]) != list(apart["part"][:100])


def test_a_copy_of_a_deleted_fitted_row_is_not_tested():
    split = Splitter(id="id")
    first = split(loans())
    renamed = loans().assign(id=lambda table: "new-" + table["id"])
    assert split(renamed)["part"].equals(first["part"])


def test_ignoring_columns_later_does_not_turn_rows_into_copies():
    split = Splitter(id="id")
    before = parts(split(loans()))
    split.written["data"]["ignore"] = ["customer", "opened", "income", "debt"]
    assert parts(split(loans())).equals(before)


def test_the_positive_class_is_the_rarer_one_and_does_not_flip():
    split, table = Splitter(id="id"), loans()
    split(table)
    assert split.made.problem.classes == ("good", "bad")
    split(pd.concat([table, loans(400, seed=1, first_id=400).assign(outcome="bad")]))
    assert split.made.problem.positive == "bad"
    with pytest.raises(InputError, match='now also has "bda"'):
        split(pd.concat([table, loans(1, first_id=900).assign(outcome="bda")]))


@pytest.mark.parametrize(
    "section, change", [("split", {"test": 0.3}), ("split", {"seed": 1}), ("data", {"id": "id"})]
)
def test_new_settings_need_a_resplit(section, change):
    split = Splitter()
    split(loans())
    split.written[section] |= change
    with pytest.raises(InputError, match=rf"{section}\.{next(iter(change))} was .* --resplit"):
        split(loans())


def test_a_bad_delivery_is_refused_though_it_is_a_small_share_of_all_rows():
    split, table = Splitter(id="id", columns={"income": {"min": -100}}), loans(1000)
    split(table)
    week = loans(20, first_id=1000)
    with pytest.raises(InputError, match="new rows"):
        split(pd.concat([table, week.assign(income=-999.0)]))
    week.loc[0, "income"] = -999.0
    assert len(split(pd.concat([table, week]))) == 1019

"""Scoring in Python, from the one JSON file."""

import numpy as np
import pandas as pd
import pytest
from model.making import CASES, DEBT, LABELS, MEMBERS, REGION, client_model, clients, fit

import hedgerow
from hedgerow.model import reasons
from hedgerow.model.file import write_model
from hedgerow.scoring import scorer


@pytest.fixture
def loaded(tmp_path):
    def load(model, contract):
        write_model(tmp_path / "model.json", model, contract)
        return hedgerow.load(tmp_path / "model.json")

    return load


def test_columns_are_matched_by_name_and_the_index_is_kept(loaded):
    model, table = loaded(*client_model()), clients(rows=30, seed=1)
    scores = model.predict(table)
    assert list(scores) == [
        "id",
        "prediction",
        "probability_-1",
        "probability_1",
        "undecided",
        "problem",
        "caution",
    ]
    assert model.classes == ("-1", "1")
    assert model.columns == tuple(table.columns[1:-1])
    assert scores["id"].tolist() == table["id"].tolist()
    assert (scores["prediction"] == np.where(scores["probability_1"] > 0.4, "1", "-1")).all()

    other = table.drop(columns=["y", "id"]).iloc[:, ::-1].rename(columns=str.upper).assign(extra="x")
    other.index = [7] * 30
    pd.testing.assert_frame_equal(model.predict(other), scores.drop(columns="id").set_axis(other.index))


def test_bad_calls_say_what_is_wrong(loaded, tmp_path):
    model = loaded(*client_model())
    with pytest.raises(hedgerow.InputError, match='lacks "age", "plan"'):
        model.predict(clients(rows=3).drop(columns=["age", "plan"]))
    with pytest.raises(hedgerow.InputError, match="not int"):
        model.predict(3)
    with pytest.raises(hedgerow.InputError, match="reasons is -1"):
        model.predict(clients(rows=3), reasons=-1)
    with pytest.raises(hedgerow.InputError, match="cannot be read"):
        hedgerow.load(tmp_path / "absent.json")


@pytest.mark.parametrize(("classes", "members"), CASES[-4:])
def test_a_row_scores_the_same_alone_as_in_any_batch(loaded, monkeypatch, classes, members):
    model, table = loaded(*client_model(classes, members)), clients(rows=50, seed=1)
    together = model.predict(table, reasons=3)
    alone = pd.concat(model.predict(table[row : row + 1], reasons=3) for row in range(3))
    pd.testing.assert_frame_equal(alone, together[:3], check_exact=True)
    monkeypatch.setattr(scorer, "_CELLS_AT_ONCE", 200)
    monkeypatch.setattr(reasons, "_CELLS_AT_ONCE", 100)
    pd.testing.assert_frame_equal(model.predict(table[::-1], reasons=3), together[::-1], check_exact=True)


def test_a_row_that_breaks_the_contract_stays_with_its_problem(loaded):
    model, table = loaded(*client_model(2, ("linear",))), clients(rows=5, seed=1)
    sound = model.predict(table, reasons=1)
    table["age"] = ["about 40", "17", "1e39", *table["age"][3:]]
    table.loc[3, "plan"] = None
    scores = model.predict(table, reasons=1)
    assert scores["problem"][:4].tolist() == [
        'age: "about 40" is not a number',
        'age: "17" is below the minimum, 18',
        'age: "1e39" is infinite or too large',
        "plan is missing",
    ]
    assert scores[:4].drop(columns=["id", "problem"]).isna().all(axis=None)
    pd.testing.assert_frame_equal(scores[4:], sound[4:])
    for rows in (table[:0], table[:2]):
        assert model.predict(rows, reasons=1).dtypes.equals(sound.dtypes)


def test_unseen_categories_are_scored_and_counted(loaded):
    table = clients(rows=6, seed=1).assign(**{REGION: ["Mars", "07", " NORTH ", "NA", "?", "7.0"]})
    scores = loaded(*client_model()).predict(table)
    assert scores["prediction"].notna().all()
    assert scores.attrs["unseen"] == {REGION: 2}


@pytest.mark.parametrize(("classes", "members"), CASES)
def test_a_rows_contributions_add_up_to_its_distance_from_one_usual_value(loaded, classes, members):
    table = clients(rows=80, seed=1)
    table.loc[:1, DEBT] = [5_000, -5_000]
    scores = loaded(*client_model(classes, members)).predict(table, reasons=99)
    moved, named = scores.filter(like="contribution_").fillna(0), scores.filter(like="reason_")
    assert moved.shape[1] == 6
    assert (np.diff(moved.abs(), axis=1) <= 0).all()
    assert {"age", REGION, "opened"} <= set(named.stack().dropna()) <= set(table.columns[1:-1])
    if classes == 3:
        explained, group = scores.filter(like="probability_").max(axis=1), scores["prediction"]
    else:
        explained, group = scores["probability_1" if classes else "prediction"], np.zeros(len(scores))
    usual = (explained - moved.sum(axis=1)).groupby(group)
    assert (usual.max() - usual.min()).max() < 1e-9
    assert 0.1 < usual.min().min() <= usual.max().max() < (0.9 if classes else 10)


@pytest.mark.parametrize("family", ["tree", "linear", "boosted"])
@pytest.mark.parametrize("classes", [0, 2, 3])
def test_the_first_reason_is_the_column_that_decides(loaded, family, classes):
    noise, cause = np.random.default_rng(0).normal(size=(2, 200))
    target = pd.qcut(cause, classes, LABELS[classes]).astype(str) if classes else cause + 5
    table = pd.DataFrame({"noise": noise, "cause": cause, "y": target})
    model = loaded(*fit(table, [MEMBERS[family]], LABELS[classes]))
    scores = model.predict(pd.DataFrame({"noise": [1.0, 1.0], "cause": [-2.0, 2.0]}), reasons=1)
    assert scores["reason_1"].tolist() == ["cause", "cause"]
    assert np.sign(scores["contribution_1"]).tolist() == [1 if classes == 3 else -1, 1]


def test_files_as_people_save_them_score_like_the_clean_table(loaded, tmp_path):
    model, table = loaded(*client_model(2, ("boosted", "linear", "tree"))), clients(rows=40, seed=1)
    table.to_parquet(tmp_path / "a.parquet")
    table.to_excel(tmp_path / "a.xlsx", index=False)
    table.to_csv(tmp_path / "a.csv.gz", index=False)
    table.to_json(tmp_path / "a.jsonl", orient="records", lines=True, date_format="iso")
    spoken = table.assign(owner=table["owner"].map({True: "Yes", False: " no"})).rename(columns=str.upper)
    text = spoken.to_csv(
        sep=";", decimal=",", index=False, date_format="%d.%m.%Y %H:%M", lineterminator="\r\n"
    )
    (tmp_path / "a.csv").write_bytes(f"\ufeffNew clients\r\n\r\n{text}".encode())
    table[:9].to_csv(tmp_path / "week9.tsv", sep="\t", index=False)
    table[9:].iloc[:, ::-1].to_csv(tmp_path / "week10.tsv", sep="\t", index=False)
    for name in ("a.parquet", "a.xlsx", "a.csv.gz", "a.jsonl", "a.csv", "week*.tsv"):
        pd.testing.assert_frame_equal(model.predict(tmp_path / name), model.predict(table), obj=name)


def test_a_ragged_row_keeps_its_place(loaded, tmp_path):
    lines = clients(rows=4).to_csv(index=False).splitlines()
    lines[2] += ",surplus"
    (tmp_path / "a.csv").write_text("\n".join(lines))
    scores = loaded(*client_model()).predict(tmp_path / "a.csv")
    assert scores["prediction"].isna().tolist() == [False, True, False, False]
    assert "9 fields instead of 8" in scores["problem"][1]

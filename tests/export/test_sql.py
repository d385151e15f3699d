"""The SQL runs on real databases, and agrees with predict."""

import sqlite3
from dataclasses import replace
from functools import cache
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pytest
import sqlglot
from model.making import CASES, DEBT, MEMBERS, REGION, awkward_clients, client_model, clients, fit

from hedgerow.errors import InputError
from hedgerow.export.sql import to_sql
from hedgerow.learners.boosted.model import BoostedModel
from hedgerow.scoring.scorer import Scorer


def predicted(model, contract, table):
    return pd.concat(Scorer(model, contract).chunks(table, Path()))


def agreed(database, model, contract, table, types=(), exact_problems=True, expected=None):
    """What the database gives, once it has been compared with predict."""
    database.store(table, types=types)
    found = database.query(to_sql(model, contract, "clients", database.dialect))
    expected = predicted(model, contract, table) if expected is None else expected
    assert list(found) == list(expected)
    for name, values in expected.items():
        assert found[name].isna().tolist() == values.isna().tolist(), name
        if values.dtype == float:
            np.testing.assert_allclose(found[name].astype(float), values, rtol=1e-12, atol=1e-9)
        elif name != "problem" or exact_problems:
            assert found[name].dropna().tolist() == values.dropna().tolist(), name
    return found


@cache
def awkward_scores(classes, members):
    return predicted(*client_model(classes, members), awkward_clients())


@pytest.mark.parametrize(("classes", "members"), CASES)
def test_every_family_agrees_with_predict(database, classes, members):
    made, expected = client_model(classes, members), awkward_scores(classes, members)
    found = agreed(database, *made, awkward_clients(), exact_problems=False, expected=expected)
    assert found.index[found["problem"].notna()].tolist() == [12, 13, 16, 17, 20, 21, 23]


def test_columns_of_text_are_typed_and_their_problems_are_worded_as_by_predict(database):
    table = clients(rows=14, seed=2).astype("str")
    table.loc[:6, "age"] = ["about 40", " 41 ", "n/a", "-999.0", "4e1", "17", "inf"]
    table.loc[3:9, "owner"] = ["YES", "n", "1", "0.0", "perhaps", "?", "NA"]
    table.loc[9:12, "opened"] = ["1972-03-04", "1972-03-04T23:30:00-02:00", "soon", "1972-13-01"]
    table.loc[[0, 13], "plan"] = ["gold", " "]
    found = agreed(database, *client_model(2, ("boosted", "linear", "tree")), table)
    assert (
        found["problem"][0] == 'age: "about 40" is not a number; plan: "gold" is not among the allowed values'
    )
    assert found["problem"].notna().sum() == 7


def test_other_column_types(database):
    table = clients(rows=60, seed=2).assign(opened=lambda t: t["opened"].dt.floor("D"))
    table["age"] = table["age"].astype("Int64")
    table[REGION] = np.resize([7.0, 8.0], len(table))
    types = {"opened": "DATE", DEBT: "NUMERIC(10, 2)", REGION: "NUMERIC(3, 1)", "plan": "CHAR(9)"}
    agreed(database, *client_model(0, ("logged", "linear", "tree")), table, types)


def test_a_value_on_a_threshold_takes_the_same_side(database):
    model, contract = client_model(0, ("boosted",))
    trees = model.members[0].predictor
    bounds = np.array([test for test, column in zip(trees.test, trees.column, strict=True) if column == 1])
    bounds = np.unique(bounds[bounds < 100])
    edges = np.concatenate([bounds, np.nextafter(bounds, 100)])
    assert len(edges) > 10
    agreed(database, model, contract, clients(0, len(edges)).assign(**{DEBT: edges}))


def test_a_tied_leaf_is_undecided(database):
    table = pd.DataFrame({"kind": list("aabbcc"), "y": ["no", "yes", "yes", "yes", "no", "no"]})
    made = fit(table, [("tree", {"max_depth": 2, "min_leaf": 1, "splits": "multiway"})], ("no", "yes"))
    assert agreed(database, *made, table)["undecided"].tolist() == [True, True, False, False, False, False]


@pytest.mark.parametrize("family", ["tree", "boosted"])
def test_a_model_without_a_split(database, family):
    table = pd.DataFrame({"size": [1.5, 2.5, 3.5, 4.5], "y": [1.0, 2.0, 6.0, 3.0]})
    made = fit(table, [(family, MEMBERS[family][1] | {"min_leaf": 4})])
    assert agreed(database, *made, table)["prediction"].tolist() == pytest.approx([3] * 4)


def test_names_and_values_stay_text(database):
    names = ['x"); DROP TABLE clients; --', "a\\b {0}", "problem", "c1"]
    values = ["'; DROP TABLE clients; --", "back\\", "two\nlines", "{0} %s :x $1 /*"]
    table = pd.DataFrame({name: np.roll(np.resize(values, 40), at) for at, name in enumerate(names)})
    table = table.assign(prediction=[f"r{row}" for row in range(40)], y=table[names[0]])
    made = fit(table, [MEMBERS["linear"], MEMBERS["multiway"]], tuple(values), id="prediction")
    found = agreed(database, *made, table)
    assert found["prediction"].tolist() == table["y"].tolist()
    assert found["id_prediction"].tolist() == table["prediction"].tolist()
    database.store(table[:3], '"it\'s ""odd"""')
    sql = to_sql(*made, 'it\'s "odd"', database.dialect)
    assert len(database.query(sql)) == 3
    assert [type(statement) for statement in sqlglot.parse(sql, database.dialect)] == [sqlglot.exp.Select]


def test_columns_are_named_as_the_source_spells_them(database):
    table = clients(0).rename(columns={"age": "age  in years ", "id": "client  id", "plan": "re\u0301gime"})
    agreed(database, *fit(table, [MEMBERS["linear"]], id="client id"), table[:20])


def test_a_word_that_the_model_knows_only_as_a_blank_is_one(database):
    model, contract = fit(clients(0).replace({REGION: {"NA": None}}), [MEMBERS["linear"]])
    table = clients(0).iloc[[0] * 3].assign(**{REGION: ["NA", None, "Mars"]}).reset_index(drop=True)
    word, blank, unknown = agreed(database, model, contract, table)["prediction"]
    assert word == blank != unknown


def test_dates_read_alike_under_any_date_style(database):
    if database.dialect == "postgres":
        database.connection.execute("SET DateStyle = 'SQL, DMY'")
    try:
        for kind in ("TIMESTAMP", "DATE"):
            table = clients(0, rows=30).assign(opened=lambda t: t["opened"].dt.floor("D"))
            found = agreed(database, *client_model(0, ("linear",)), table, {"opened": kind})
            assert found["problem"].isna().all()
    finally:
        if database.dialect == "postgres":
            database.connection.execute("RESET DateStyle")


def test_an_absent_column_is_an_error_and_not_a_text(database):
    database.store(clients(rows=3).drop(columns=REGION))
    with pytest.raises((sqlite3.Error, duckdb.Error, psycopg.Error), match="région"):
        database.query(to_sql(*client_model(), "clients", database.dialect))


def ladders(trees, rungs):
    """Boosted trees on age, each one chain of splits that turns left and right by turns."""
    split = np.arange(trees * rungs)
    tree, rung = np.divmod(split, rungs)
    leaf, onward = ~(split + tree), np.where(rung == rungs - 1, ~(split + tree + 1), split + 1)
    falls = rung % 2 == 0
    return BoostedModel(
        link="logit",
        n_columns=9,
        start=np.zeros(1),
        roots=split[::rungs],
        column=np.zeros_like(split),
        test=(np.where(falls, 90 - rung / 2, 18 + rung / 2) - tree % 20 * 3).tolist(),
        missing_left=split % 3 == 0,
        left=np.where(falls, onward, leaf),
        right=np.where(falls, leaf, onward),
        expected=np.zeros(len(split)),
        leaves=np.random.default_rng(0).normal(0, 0.05, len(split) + trees),
    )


@pytest.mark.parametrize(("trees", "rungs"), [(2_100, 1), (2, 64)])
def test_many_trees_and_deep_trees_stay_within_the_limits_on_nesting(database, trees, rungs):
    model, contract = client_model(2, ("boosted",))
    model = replace(model, members=(replace(model.members[0], predictor=ladders(trees, rungs)),))
    assert agreed(database, model, contract, clients(rows=30))["probability_1"].nunique() > 5


def test_postgres_sees_no_reason_to_compile_the_query_for_a_large_table(postgres_url):
    model, contract = client_model(2, ("boosted",))
    columns = ", ".join(f"n AS {sqlglot.exp.to_identifier(name, quoted=True)}" for name in contract.columns)
    with psycopg.connect(postgres_url.replace("+psycopg", "")) as connection:
        connection.execute(f"CREATE TEMP VIEW many AS SELECT {columns} FROM generate_series(1, 100000000) n")
        (plan,) = connection.execute(
            f"EXPLAIN (FORMAT JSON) {to_sql(model, contract, 'many', 'postgres')}"
        ).fetchone()
        (threshold,) = connection.execute("SHOW jit_above_cost").fetchone()
    assert plan[0]["Plan"]["Total Cost"] < float(threshold) / 100


def test_more_classes_than_a_function_takes_arguments(database):
    labels = tuple(f"k{number}" for number in range(130))
    table = pd.DataFrame({"size": np.arange(260) / 7, "y": np.repeat(labels, 2)})
    agreed(database, *fit(table, [MEMBERS["linear"]], labels), table[::20].reset_index(drop=True))


def test_refusals_say_what_to_try():
    model, contract = client_model()
    with pytest.raises(InputError, match='Did you mean "duckdb"'):
        to_sql(model, contract, "clients", "duck")
    with pytest.raises(InputError, match=r"risk\.loans"):
        to_sql(model, contract, "risk.", "sqlite")
    assert 'FROM "risk"."loans"' in to_sql(model, contract, "risk.loans", "PostgreSQL")
    wide, contract = client_model(3, ("linear",))
    with pytest.raises(InputError, match="postgres allows 1,600"):
        to_sql(replace(wide, members=wide.members * 540), contract, "clients", "postgres")

"""The contract, its memory and the quarantine."""

import pandas as pd
import pytest

from hedgerow.errors import InputError
from hedgerow.tables.quarantine import commonest_reasons, refuse_if_too_many

WEEK = "age,region,y\n30,north,a\n40,south,b\n50,north,a\n"


def test_every_declared_rule_quarantines_and_each_failure_is_a_row(desk):
    columns = {
        "Age": {"min": 18, "max": 110, "nullable": False},
        "region": {"values": ["North", "south"]},
        "opened": {"type": "date", "min": "2020-01-01"},
        "stars": {"type": "number", "values": [1, 2]},
    }
    found = desk.read(
        "age,region,opened,stars,y\n18,north,2020-01-01,1.0,a\n110,,,,b\n17,east,2019-12-31,3,a\n"
        "111,south,,,a\n,south,,,a\nold,south,,,a\n30,south,,,\n",
        columns=columns,
    )
    assert desk.failures(found) == [
        (3, "age", "min"), (3, "region", "values"), (3, "opened", "min"), (3, "stars", "values"),
        (4, "age", "max"), (5, "age", "nullable"), (6, "age", "type"),
    ]  # fmt: skip
    assert desk.values(found.rows["y"]) == ["a", "b", None]
    assert found.rows["region"].cat.categories.tolist() == ["North", "south"]


def test_roles_have_rules_of_their_own(desk):
    found = desk.read(
        "id,w,g,part,y\n1.0,1,,Train,a\n2,0,7,VAL,b\n,1,7,test,a\n"
        "4,-1,7,test,a\n5,x,7,test,a\n6,1,7,,a\n7,1,7,spare,a\n8,1,7,test,b\n",
        id="ID",
        weight="w",
        split={"group": "g", "column": "part"},
    )
    assert found.rows[["id", "part"]].values.tolist() == [["1", "train"], ["2", "validation"], ["8", "test"]]
    assert desk.failures(found) == [
        (3, "id", "nullable"), (4, "w", "min"), (5, "w", "type"), (6, "part", "nullable"),
        (7, "part", "values"),
    ]  # fmt: skip
    assert found.quarantine["_key"].tolist()[1:] == list("4567")
    assert desk.failures(desk.column(["2024-01-01", ""], split={"time": "x"}))[0] == (2, "x", "nullable")


def test_ragged_rows_are_quarantined_in_their_place(desk):
    found = desk.read("x,z,y,\n1,2,a,\n3,b,\n4,5,6,a,\n7,8,9,a\n1,3,b,\n1,4,b,\n1,5,b,\n")
    assert found.rows["_row"].tolist() == [1, 5, 6, 7]
    assert found.quarantine["value"].tolist() == [
        "3 fields instead of 4: 3,b,",
        "5 fields instead of 4: 4,5,6,a,",
        "a value beyond the last column: a",
    ]


def test_an_ignored_column_never_quarantines_or_stops_a_run(desk):
    table = "n,d,y\n1,01/02/2024,a\n2,03/04/2024,b\n3,,a\nx,,b\n"
    found = desk.read(table, ignore=["n", "d"], columns={"n": {"min": 2}})
    assert desk.values(found.rows["n"]) == [1, 2, 3, None]
    assert found.rows["d"][0] == "01/02/2024"
    assert len(desk.read("n,d,y\nu,,a\nv,,b\n", ignore=["n", "d"], remembered=found.contract).rows) == 2


def test_quarantine_keys_last_from_week_to_week(desk):
    first = desk.read(WEEK + "old,north,a\n1,2\n").quarantine["_key"].tolist()
    later = desk.read("age,region,y\n1,2\n60,east,b\nold,north,a\n" + WEEK.partition("\n")[2]).quarantine
    assert later["_key"].tolist() == first[::-1]
    assert len(set(first)) == 2


def test_too_many_quarantined_rows_are_refused_with_the_commonest_reasons(desk):
    table = WEEK + "1,north,a\n2,north,b\nold,north,a\nTotal,,\n"
    quarantine = desk.read(table, columns={"age": {"min": 18}}).quarantine
    assert commonest_reasons(quarantine)[0] == ("age", "min", 2, "1")
    refuse_if_too_many(quarantine, 60, 0.05)
    with pytest.raises(InputError, match=r'3 of 59 new rows .*max_quarantined.*\n  2 rows: "age" is below'):
        refuse_if_too_many(quarantine, 59, 0.05, "new rows")


def test_the_contract_holds_no_values_from_the_rows(desk):
    stored = desk.read(WEEK).contract.model_dump_json()
    assert not any(value in stored for value in ("north", "30", "50"))


def test_types_and_names_are_remembered_and_a_declaration_beats_them(desk):
    before = desk.read("code,y\n007,0\n8,1\n").contract
    later = "CODE,extra,Y\n" + "".join(f"{at},1,{at}\n" for at in range(30))
    found = desk.read(later, remembered=before)
    assert {name: column.type for name, column in found.contract.columns.items()} == {
        "code": "category", "extra": "number", "y": "category",
    }  # fmt: skip
    assert desk.kinds(found) == ["changed_form", "new_columns"]  # 007 has lost its zeros.
    declared = desk.read(later, remembered=before, task="regression", columns={"code": {"type": "number"}})
    assert declared.rows.dtypes[["code", "y"]].tolist() == ["float64", "float64"]


def test_a_column_that_vanishes_is_named_until_it_is_ignored(desk):
    before = desk.read(WEEK, columns={"age": {"min": 0}}).contract
    with pytest.raises(InputError, match=r'no longer has "age".*"years".*data\.ignore'):
        desk.read(WEEK.replace("age", "years"), remembered=before)
    found = desk.read(remembered=before, ignore=["age"])
    assert list(found.contract.inputs) == ["years", "region"]


@pytest.mark.parametrize(
    ("later", "message"),
    [
        ("young,north,a\nold,south,b\n", r'"age" was a number column.*"young".*data\.columns\.age\.type'),
        ("30,1.5,a\n40,2.5,b\n", r'"region" was a category column.*"1\.5"'),
    ],
)
def test_a_column_that_changes_type_is_named(desk, later, message):
    before = desk.read(WEEK).contract
    with pytest.raises(InputError, match=message):
        desk.read("age,region,y\n" + later, remembered=before)


def test_a_column_that_was_empty_is_left_out_by_name_until_it_is_declared(desk):
    first = desk.read("x,late,y\n1,,a\n2,NA,b\n")
    later = desk.read("x,late,y\n1,,a\n2,5,b\n", remembered=first.contract)
    for found in (first, later):
        assert found.contract.columns["late"].type == "text"
        assert [(finding.kind, finding.columns) for finding in found.findings] == [
            ("empty_column", ("late",))
        ]
    assert desk.read(remembered=later.contract, columns={"late": {"type": "number"}}).rows["late"][1] == 5


def test_names_are_kept_and_matched_whatever_their_case_spaces_and_accents(desk):
    found = desk.read(
        ',debt:income,"debt,income", Résultat  Final\n0,1,2,a\n1,3,4,b\n', target="resultat final"
    )
    assert list(found.contract.columns) == [
        "unnamed column 1",
        "debt:income",
        "debt,income",
        "Résultat Final",
    ]
    assert desk.kinds(desk.snapshot) == ["unnamed_columns"]


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        ("", {}, "t.csv: is empty"),
        ("x,y\n", {}, "has no rows"),
        ("x,y\n1,\n2,\n", {}, '"y" is empty in every row'),
        ("x,y\n1,a\n2,A\n", {}, 'single class, "a"'),
        ("x,y\n1,1,a\n2,2,b\n", {}, r"no row is valid.\n  2 rows: the row is malformed"),
        ("bal,Bal,y\n1,2,a\n", {}, 'columns 1 and 2 are both named "Bal"'),
        ("x,_row,y\n1,2,a\n", {}, 'column 2 is named "_row", a reserved name'),
        ("x,_fault,y\n1,2,a\n", {}, 'column 2 is named "_fault"'),
        ('x,y\n1,a\n"2,b\n3,a\n', {}, "line 3: a quote"),
        ('x,y\n1,a\n"2,b\n3,a\n"4",b\n', {}, "line 3: a quote"),
        ('x,y\n1,a\n2,"b', {}, "line 3: a quote"),
        ("x,y\n,a\n,b\n", {"columns": {"x": {"nullable": False}}}, '"x" is missing'),
        (WEEK, {"target": "regin"}, 'data.target "regin" is not a column of t.csv. Did you mean "region"'),
        (WEEK, {"target": "south"}, 'data.target "south" is not a column'),
        (WEEK, {"ignore": "ages"}, 'data.ignore "ages" is not a column'),
        (WEEK, {"ignore": "y"}, "data.ignore lists the target"),
        (WEEK, {"weight": "y"}, "data.target and data.weight both name"),
        (WEEK, {"id": "region"}, 'repeats "north"; the first is in rows 1 and 3'),
        (WEEK, {"task": "regression"}, 'regression needs numbers, but the target "y"'),
        (WEEK, {"columns": {"region": {"min": 1}}}, "region.min needs numbers or dates"),
        (WEEK, {"columns": {"region": {"monotone": "increasing"}}}, "monotone needs numbers"),
        (WEEK, {"columns": {"age": {"min": "ten"}}}, 'age.min: "ten" is not a number'),
        (WEEK, {"columns": {"age": {"min": "none"}}}, 'age.min: "none" is not a number'),
        (WEEK, {"columns": {"age": {"min": 9, "max": 1}}}, "min 9 is above max 1"),
        (WEEK, {"columns": {"age": {"min": 99}}}, "no row is valid"),
        (WEEK, {"columns": {"age": {"format": "dd/mm/yyyy"}}}, "is not a date format"),
        (WEEK, {"read": {"separator": ";"}}, "set data.read.separator"),
        (WEEK, {"read": {"separator": "::"}}, "Give one ASCII character"),
        (WEEK, {"read": {"encoding": "latin-99"}}, 'encoding "latin-99" is not known'),
        (WEEK, {"read": {"header_row": 40}}, "line 40, which data.read.header_row names, is empty"),
    ],
)
def test_bad_input_is_explained(desk, table, settings, message):
    with pytest.raises(InputError, match=message):
        desk.read(table, **settings)


def test_too_many_classes_are_refused(desk):
    with pytest.raises(InputError, match=r"501 classes.*limit is 500"):
        desk.read(pd.DataFrame({"x": 1, "y": [f"c{at}" for at in range(501)]}))

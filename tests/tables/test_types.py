"""How values and columns are typed."""

from datetime import datetime

import pandas as pd
import pytest

from hedgerow.errors import InputError

NUMBERS = {
    "1e3": 1000, " 12 ": 12, "+5": 5, ".5": 0.5, "−3": -3, "(4.50)": -4.5, "7-": -7, "１２": 12,
    "$1,234.50": 1234.5, "-£2": -2, "($3)": -3, "1.234,5 €": 1234.5, "1 234 567": 1234567, "0,25": 0.25,
    "12,34,567": 1234567, "1,234": 1234, "1.234": 1.234, "1.5E+3 USD": 1500,
    "NA": None, "n/a": None, " ": None, "#DIV/0!": None, "NaN": None, "-": None,
}  # fmt: skip


def test_numbers_as_people_write_them(desk):
    found = desk.column(NUMBERS)
    assert desk.values(found.rows["x"]) == list(NUMBERS.values()) * 2


@pytest.mark.parametrize("value", ["about 40", "1,2,3", "12 34", "1.2.3", "--5", "$", "5e", "4 kg"])
def test_a_slip_quarantines_its_row_and_the_column_stays_numeric(desk, value):
    found = desk.read(f'x,y\n1,a\n2,b\n"{value}",a\n3,b\n')
    assert found.rows["x"].tolist() == [1, 2, 3]
    assert found.quarantine.drop(columns="_key").values.tolist() == [[3, "t.csv", "x", "type", value]]


def test_numbers_too_large_for_a_learner_are_quarantined(desk):
    found = desk.read("x,y\n1,a\ninf,b\n1e39,a\n-1e999,b\n3e38,b\n")
    assert desk.failures(found) == [(row, "x", "finite") for row in (2, 3, 4)]


def test_percentages_are_fractions_and_a_bare_one_is_not_guessed(desk):
    found = desk.read("x,y\n7%,a\n12.5 %,b\n(3%),a\n0.2,b\n15,a\n")
    assert found.rows["x"].tolist() == [0.07, 0.125, -0.03, 0.2]
    assert desk.failures(found) == [(5, "x", "percent")]


def test_the_decimal_mark_comes_from_the_column_then_the_file_and_is_never_guessed(desk):
    assert desk.column(["1.234", "2,5"], ";").rows["x"][0] == 1234
    assert desk.column(["1.234", "2.5"], ";").rows["x"][0] == 1.234
    assert desk.read("x;z;y\n1.234;0,5;a\n980;1;b\n").rows["x"][0] == 1234
    with pytest.raises(InputError, match=r'"x".*"1\.234".*data\.read\.decimal'):
        desk.column(["1.234", "980"], ";")
    assert desk.column(["1.234", "980"], ";", read={"decimal": ","}).rows["x"][0] == 1234
    assert desk.column(["1.234", "0.5"], read={"decimal": ","}).rows["x"][0] == 1234


@pytest.mark.parametrize(
    "values",
    [
        ["NA", "EU"],
        ["None", "full"],
        ["007", "07", "7"],
        ["2", "3", "4", "5more"],
        ["yes", "no", "None"],
        ["F"],
    ],
)
def test_categories_that_other_tools_mistake(desk, values):
    assert desk.column(values * 2).rows["x"].tolist() == values * 4


def test_declared_missing_values(desk):
    found = desk.read("x,z,y\n-999,?,a\n-999.0,Unknown,b\n3,k,?\n", missing=["?", "-999", "unknown"])
    assert found.rows[["x", "z", "y"]].isna().values.tolist() == [[1, 1, 0], [1, 1, 0], [0, 0, 1]]


@pytest.mark.parametrize(
    "value",
    ["2024-04-03 14:30", "2024-04-03T16:30:00+02:00", "2024-04-03T14:30:00.000000001Z", "2024/04/03 14:30:00",
     "03.04.2024 14:30", "3 April 2024 2:30 PM", "03-Apr-24 14:30", "Apr 3, 2024 14:30"],
)  # fmt: skip
def test_dates_with_one_reading(desk, value):
    assert desk.column([value, "9999-12-31"]).rows["x"][:2].tolist() == [
        datetime(2024, 4, 3, 14, 30),
        datetime(9999, 12, 31),
    ]


def test_a_column_has_one_order_of_day_and_month(desk):
    assert desk.column(["03/04/2024", "25/03/2024"]).rows["x"][0] == datetime(2024, 4, 3)
    assert desk.column(["03/04/2024", "03/25/2024"]).rows["x"][0] == datetime(2024, 3, 4)
    with pytest.raises(InputError, match=r'"03/04/2024".*data\.columns\.x\.format'):
        desk.column(["03/04/2024", "05/06/2024"])
    declared = desk.column(["03/04/2024", "31/02/2024", "today"], columns={"x": {"format": "%d/%m/%Y"}})
    assert declared.rows["x"].tolist() == [datetime(2024, 4, 3)] * 2
    assert desk.column(["03/04/2024"], remembered=declared.contract).rows["x"][0] == datetime(2024, 4, 3)


def test_digits_are_dates_only_when_declared(desk):
    assert desk.column(["20240325"]).rows["x"][0] == 20240325
    assert desk.column(["20240325"], split={"time": "x"}).rows["x"][0] == datetime(2024, 3, 25)
    assert desk.column(["202403"], split={"time": "x"}).rows["x"][0] == datetime(2024, 3, 1)
    assert desk.column(["2019"], split={"time": "x"}).rows["x"][0] == 2019
    with pytest.raises(InputError, match=r'split\.time needs dates or whole periods.*"spring"'):
        desk.column(["spring"], split={"time": "x"})
    with pytest.raises(InputError, match="holds fractions"):
        desk.column(["20.5"], split={"time": "x"})
    assert desk.column(["2019"], columns={"x": {"format": "%Y"}}).rows["x"][0] == datetime(2019, 1, 1)


def test_text_is_free_or_all_distinct_and_a_large_category_is_not(desk):
    rows = range(30_000)
    frame = pd.DataFrame(
        {
            "shop": [f"s{at % 3_000}" for at in rows],
            "code": [f"c{at}" for at in rows],
            "note": [f"called about the bill, number {at % 20_000}" for at in rows],
            "y": [at % 2 for at in rows],
        }
    )
    types = {name: column.type for name, column in desk.read(frame).contract.inputs.items()}
    assert types == {"shop": "category", "code": "text", "note": "text"}


def test_a_column_that_is_nearly_numeric_says_why_it_is_not(desk):
    found = desk.column([f"{at} kg" for at in range(5)])
    assert desk.kinds(found) == ["mixed_values"]
    assert desk.column([*map(str, range(30)), *["unknown"] * 9]).contract.columns["x"].type == "number"


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["True", "False"], ["False", "True"]),
        (["-1", "1"], ["-1", "1"]),
        (["1", "1.0", "0.0", "NA"], ["0", "1"]),
        (["yes", "Yes", "yes", "YES", "No"], ["No", "Yes"]),
        (["Good", "Good", "good", "bad"], ["bad", "good"]),
    ],
)
def test_labels_keep_their_spelling_in_any_order(desk, labels, classes):
    for ordered in (labels, labels[::-1]):
        found = desk.read("x,y\n" + "".join(f"1,{label}\n" for label in ordered))
        assert found.rows["y"].cat.categories.tolist() == classes
        assert len(found.rows) == len(labels)


def test_a_stray_word_among_numbered_labels_is_no_class_unless_declared(desk):
    table = "x,y\n" + "1,0\n2,1\n" * 3 + "3,oops\n"
    assert desk.failures(desk.read(table)) == [(7, "y", "type")]
    assert desk.read(table, columns={"y": {"type": "category"}}).rows["y"].nunique() == 3
    assert desk.failures(desk.read(table, columns={"y": {"values": [0, 1]}})) == [(7, "y", "values")]


def test_mixed_currencies_are_reported(desk):
    assert desk.kinds(desk.column(["$1", "€2"])) == ["mixed_values"]
    assert desk.kinds(desk.column(["€1", "2"])) == []


def test_case_variants_and_lookalikes_are_reported(desk):
    found = desk.column(["north", "North", "south", "south."])
    assert found.rows["x"].cat.categories.tolist() == ["north", "south", "south."]
    assert sorted(desk.kinds(found)) == ["case_variants", "similar_values"]
    assert desk.kinds(desk.read("x,y\n1,good\n2,bad\n3,NA\n")) == ["missing_as_class"]


@pytest.mark.parametrize(
    ("targets", "task", "close"),
    [
        ([0, 1], "classification", False),
        ([1, 2, 3, 4, 5], "classification", True),
        (range(20, 32), "regression", True),
        ([0.5, 1.5, 2.25], "regression", False),
        (range(50), "regression", False),
    ],
)
def test_the_task_is_inferred_and_a_close_call_is_stated(desk, targets, task, close):
    found = desk.read(pd.DataFrame({"x": 1, "y": list(targets) * 3}))
    assert (found.contract.task, "task_inferred" in desk.kinds(found)) == (task, close)


def test_an_accountants_dash_is_zero(desk):
    found = desk.column([" $   1,200.00 ", " $  (30.00)", " $ -   ", "-", "5  €"])
    assert desk.values(found.rows["x"][:5]) == [1200, -30, 0, None, 5]


def test_dates_with_trimmings_are_read_and_a_zero_date_is_missing(desk):
    spellings = ["Friday, September 1, 2023", "1st Sept 2023", "01/Sep/2023", "01SEP2023:00:00:00"]
    found = desk.column([*spellings, "Sep-2023", "09/2023", "0000-00-00"])
    assert desk.values(found.rows["x"][:7]) == [pd.Timestamp("2023-09-01")] * 6 + [None]
    assert not found.findings


def test_dates_that_may_be_misread_are_reported(desk):
    assert desk.kinds(desk.column(["25/03/55", "13/12/85"])) == ["short_years"]
    assert desk.kinds(desk.column(["25/03/2055", "2085-12-13"])) == []
    assert "data.columns.x.format" in desk.column(["Dec-11", "Jan-12"]).findings[0].message


def test_dates_that_a_spreadsheet_half_converted_are_refused(desk):
    halves = ["2024-04-03", "2024-05-03", "25/03/2024", "26/03/2024"]
    with pytest.raises(InputError, match="exchanges day and month"):
        desk.column(halves)
    assert desk.column([*halves, "2024-03-27"]).quarantine.empty


@pytest.mark.parametrize("declared", [{}, {"format": "%m/%d/%Y %H:%M"}])
@pytest.mark.parametrize("rewritten", ["%m-%d-%y %H:%M", "%m.%d.%Y %H:%M", "%Y-%d-%m %H:%M:%S"])
@pytest.mark.parametrize("days", [range(1, 28), range(1, 16)])
def test_half_converted_dates_are_refused_in_any_spelling(desk, rewritten, declared, days):
    times = [datetime(2023, 1 + day % 9, day, 14, day) for day in days]
    halves = [at.strftime(rewritten if at.day <= 12 else "%m/%d/%Y %H:%M") for at in times]
    with pytest.raises(InputError, match=f'"{halves[0]}" up to the 12th.*"{halves[12]}" for all later days'):
        desk.column(halves, columns={"x": declared})
    assert desk.column(halves, ignore="x").quarantine.empty

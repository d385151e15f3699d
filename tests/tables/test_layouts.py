"""Files without a header or with spaces between fields, workbooks with merged cells, and Parquet folders."""

import re
import zipfile
from datetime import datetime

import fsspec
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from hedgerow.errors import InputError

ROWS = [[0.5, "New York", "good"], [-12.25, "Ghent", "bad"], [3.0, "Ghent", "good"]]
BARE = "0.5,New York,good\n-12.25,Ghent,bad\n3,Ghent,good\n"
NAMES = ["x", "city", "y"]


def rows(found):
    return found.rows[NAMES].values.tolist()


def workbook(desk, cells, merged=(), name="t.xlsx"):
    book = openpyxl.Workbook()
    for row in cells:
        book.active.append(row)
    for cell_range in merged:
        book.active.merge_cells(cell_range)
    book.save(desk.folder / name)
    return name


@pytest.mark.parametrize("read", [{}, {"separator": " "}, {"separator": "space"}])
@pytest.mark.parametrize(
    "text",
    [
        'x city y\n0.5 "New York" good\n-12.25 Ghent bad\n3 Ghent good\n',
        '     x       city     y\n   0.5 "New York"  good \n-12.25      Ghent   bad\n     3 \t Ghent  good\n',
        '"x" "city" "y"\n"1" 0.5 "New York" "good"\n"2" -12.25 "Ghent" "bad"\n"3" 3 "Ghent" "good"\n',
        'x city y\n0,5 "New York" good\n-12,25 Ghent bad\n3,0 Ghent good\n',
    ],
    ids=["single", "aligned", "R", "decimal commas"],
)
def test_spaces_between_fields(desk, text, read):
    found = desk.read(text, read=read)
    assert rows(found) == ROWS
    assert desk.score(text, found.contract)["x"].tolist() == [0.5, -12.25, 3]


def test_two_spaces_in_a_file_that_is_not_aligned_enclose_a_missing_value(desk):
    assert desk.values(desk.read("x z y\n1  a\n2 5 b\n3 6 a\n").rows["z"]) == [None, 5, 6]


def test_spaces_inside_names_and_values_separate_nothing(desk):
    with pytest.raises(InputError, match='Did you mean "sale price"'):
        desk.read("house id,sale price\nA 1,5\nA 2,6\n", target="saleprice")
    contract = desk.read("home town,y\nNew York,a\nSan Jose,b\n").contract
    assert desk.score("home town\nNew York\n", contract)["home town"].tolist() == ["New York"]


@pytest.mark.parametrize("text", [BARE, "5000,1,1,good\n5001,2,1,bad\n", "low,low,bad\nlow,high,bad\n"])
def test_a_file_without_a_header_is_called_that(desk, text):
    with pytest.raises(InputError, match=r"seems to have no header.*data\.read\.names"):
        desk.read(text)


def test_a_misspelt_target_beside_years_is_not_taken_for_a_missing_header(desk):
    with pytest.raises(InputError, match='Did you mean "outcome"'):
        desk.read("2023,2024,outcome\n1,2,a\n3,4,b\n", target="outcom")


def test_names_read_a_file_without_a_header_or_replace_one(desk):
    assert rows(desk.read(BARE, read={"names": NAMES})) == ROWS
    assert rows(desk.read(BARE.replace(",", ";"), read={"names": NAMES})) == ROWS
    assert rows(desk.read(f"Title\nV1,V1\n{BARE}", read={"names": NAMES, "header_row": 2})) == ROWS
    assert rows(desk.read(source=workbook(desk, ROWS), read={"names": NAMES})) == ROWS
    for wrong in (["x", "y"], [*NAMES, "z"]):
        with pytest.raises(InputError, match=f"3 fields, but data.read.names lists {len(wrong)}"):
            desk.read(BARE, read={"names": wrong})


def test_an_arff_file_is_named_and_the_advice_reads_it(desk):
    attributes = "".join(f"@attribute {name} string\n" for name in NAMES)
    text = f"% loans\n@RELATION loans\n{attributes}@data\n{BARE}"
    with pytest.raises(InputError, match=r"ARFF.*header_row to 6"):
        desk.read(text, source="t.arff")
    assert rows(desk.read(text, source="t.arff", read={"header_row": 6, "names": NAMES})) == ROWS
    with pytest.raises(InputError, match="Stata files are not read"):
        desk.read(b"\xff\x00", source="t.dta")


@pytest.mark.parametrize("separator", ["\t", ",", ";"])
def test_the_row_names_of_r_are_an_unnamed_first_column(desk, separator):
    lines = ['"x"|"city"|"y"', *(f'"{at}"|{x}|"{city}"|"{y}"' for at, (x, city, y) in enumerate(ROWS, 1))]
    found = desk.read("\n".join(lines).replace("|", separator))
    assert rows(found) == ROWS and found.rows["unnamed column 1"].tolist() == [1, 2, 3]


def test_one_field_too_many_among_commas_gets_advice_that_works(desk):
    text = "x,city,y\n" + "".join(f"{at},{line}\n" for at, line in enumerate(BARE.splitlines()))
    with pytest.raises(InputError, match=r"(?s)4 fields instead of 3.*data\.read\.names"):
        desk.read(text)
    assert rows(desk.read(text, read={"header_row": 1, "names": ["row", *NAMES]})) == ROWS


def test_merged_cells_hold_their_value_throughout(desk):
    cells = [
        ["Sales by region"],
        ["region", "Quarter", None, None],
        [None, "q1", "q2", "y"],
        ["north", 1, 2, "a"],
        [None, 3, None, "b"],
        ["south", 4, 5, "a"],
        [None, 6, 7, None],
        ["Figures are provisional"],
    ]
    merged = ["A1:D1", "A2:A3", "B2:C2", "A4:A5", "B5:C5", "A6:A7", "D6:D7", "A8:D8"]
    found = desk.read(source=workbook(desk, cells, merged)).rows.dropna(subset="y")
    assert found[["region", "q1", "q2", "y"]].values.tolist() == [
        ["north", 1, 2, "a"],
        ["north", 3, 3, "b"],
        ["south", 4, 5, "a"],
        ["south", 6, 7, "a"],
    ]


def test_old_parquet_timestamps_keep_their_years(desk):
    dates = [datetime(9999, 12, 31), datetime(1500, 1, 2)]
    table = pa.table({"x": dates, "y": ["a", "b"]})
    pyarrow.parquet.write_table(table, desk.folder / "t.parquet", use_deprecated_int96_timestamps=True)
    assert desk.read(source="t.parquet").rows["x"].tolist() == dates


@pytest.mark.parametrize("index", [pd.RangeIndex(10, 16, 2, name="id"), pd.Index([10, 12, 14], name="id")])
def test_a_named_index_is_a_column(desk, index):
    content = pd.DataFrame(ROWS, index, NAMES).to_parquet()
    found = desk.read(content, source="t.parquet", id="id")
    assert found.rows["id"].tolist() == ["10", "12", "14"]
    assert desk.score(content, found.contract, "new.parquet")["id"].tolist() == ["10", "12", "14"]


def test_a_parquet_folder_has_its_partitions_as_columns(desk):
    frame = pd.DataFrame([*ROWS, [7.0, None, "bad"]], columns=NAMES)
    for folder, system in [(desk.folder / "t.parquet", None), ("/lake", fsspec.filesystem("memory"))]:
        frame.to_parquet(str(folder), partition_cols=["city", "y"], filesystem=system)
    desk.save("half written", "t.parquet/_temporary/part-0.parquet")
    for source in ("t.parquet", "t.parquet/c*/*/*.parquet", "memory://lake"):
        found = desk.read(source=source).rows.sort_values("x")
        assert desk.values(found["city"]) == ["Ghent", "New York", "Ghent", None]
        assert found["y"].tolist() == ["bad", "good", "good", "bad"]


FIGURES = [[at, 30 + at, 700 - at, 40 + at, 500 - at, "ab"[at % 2]] for at in range(6)]
JOINED = ["loan", "Applicant age", "Applicant income", "Partner age", "Partner income", "y"]


@pytest.mark.parametrize(
    ("upper", "lower"),
    [
        ("loan,Applicant,,Partner,,y", ",age,income,age,income,"),
        (",Applicant,,Partner,,Outcome", "loan,age,income,age,income,y"),
        ("loan,Applicant,Applicant,Partner,Partner,y", "loan,age,income,age,income,y"),
    ],
)
@pytest.mark.parametrize("title", [[], [["Loans of 2024"], []]])
def test_a_header_in_two_rows_gives_whole_names(desk, upper, lower, title):
    cells = [*title, upper.split(","), lower.split(","), *FIGURES]
    text = "\n".join(",".join(map(str, row)) for row in cells)
    for found in (desk.read(text), desk.read(source=workbook(desk, cells))):
        assert list(found.contract.columns) == JOINED and not desk.snapshot.findings
        assert found.rows[JOINED].values.tolist() == FIGURES
    unlabelled = "\n".join(",".join(map(str, row[:5])) for row in cells)
    assert desk.score(unlabelled, found.contract)[JOINED[:5]].values.tolist() == [row[:5] for row in FIGURES]


def test_a_row_of_units_or_a_title_is_no_half_of_a_header(desk):
    body = "\n".join(f"{at},{60 + at},{'ab'[at % 2]}" for at in range(6))
    assert list(desk.read(f",weight,y\n,kg,\n{body}").contract.columns) == ["unnamed column 1", "weight", "y"]
    assert list(desk.read(f"Loans,2024,\nn,weight,y\n{body}").contract.columns) == ["n", "weight", "y"]


@pytest.mark.parametrize("heading", [[["Variable", "Meaning"]], []])
def test_a_data_dictionary_is_not_the_table_but_a_second_table_may_be(desk, heading):
    book = openpyxl.Workbook()
    for title, cells in {
        "About": [*heading, *([name, f"What {name} is"] for name in NAMES[::-1])],
        "Data": [NAMES, *ROWS],
    }.items():
        sheet = book.create_sheet(title)
        for row in cells:
            sheet.append(row)
    book.save(desk.folder / "t.xlsx")
    assert rows(desk.read(source="t.xlsx")) == ROWS
    book.copy_worksheet(book["Data"])
    book.save(desk.folder / "t.xlsx")
    with pytest.raises(InputError, match='sheets "Data", "Data Copy"'):
        desk.read(source="t.xlsx")


def with_results(desk, name, *results):
    """As another program would have saved its formulas."""
    with zipfile.ZipFile(desk.folder / name) as archive:
        parts = {part: archive.read(part) for part in archive.namelist()}
    with zipfile.ZipFile(desk.folder / name, "w") as archive:
        for part, content in parts.items():
            for kind, result in results:
                content = re.sub(
                    rb"><f>([^<]*)</f><v ?/>", kind + rb"><f>\1</f><v>%b</v>" % result, content, count=1
                )
            archive.writestr(part, content)
    return name


def test_formulas_that_were_never_calculated_are_refused_unless_they_are_not_data(desk):
    cells = [[*NAMES, "twice"], *([*row, f"=A{at}*2"] for at, row in enumerate(ROWS, 2))]
    for results in ([], [(b"", b"0")] * 3):
        with pytest.raises(
            InputError, match='cell D2, in "twice", holds a formula that has never been calculated'
        ):
            desk.read(source=with_results(desk, workbook(desk, cells), *results))
    with pytest.raises(InputError, match="cell C3"):
        desk.read(source=workbook(desk, [NAMES, ROWS[0], ["=1", "=2", "=3"], ["=4", "=5", "=6"]]))
    name = with_results(desk, workbook(desk, cells), (b"", b"0"), (b' t="str"', b""), (b"", b"6"))
    assert desk.values(desk.read(source=name).rows["twice"]) == [0, None, 6]
    for total in (["=SUM(A3:A5)", "Total"], ["=SUM(A3:A5)"]):
        found = desk.read(source=workbook(desk, [["=TODAY()"], NAMES, *ROWS, total]))
        assert rows(found) == ROWS
    assert (
        len(desk.score((desk.folder / workbook(desk, cells)).read_bytes(), found.contract, "new.xlsx")) == 3
    )

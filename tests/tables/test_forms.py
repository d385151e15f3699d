"""A table reads the same however it was saved."""

import bz2
import csv
import gzip
import io
import lzma
import unicodedata
import zipfile
from datetime import date, datetime

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hedgerow.errors import InputError
from hedgerow.tables.reading import files

CLEAN = """\
id,région,amount,opened,active,y
1,Zürich,1234.5,2024-03-25,true,good
2,"north, far",20000.25,2024-04-03,false,bad
3,NA,-3.75,2024-01-13,true,good
4,"north, far",,2024-02-01,false,bad
5,NA,17.5,2024-05-28,true,good
"""
EXPECTED = pd.DataFrame(
    {
        "id": pd.array(list("12345"), "str"),
        "région": pd.Categorical(["Zürich", "north, far", "NA", "north, far", "NA"]),
        "amount": [1234.5, 20000.25, -3.75, None, 17.5],
        "opened": pd.to_datetime(["2024-03-25", "2024-04-03", "2024-01-13", "2024-02-01", "2024-05-28"]),
        "active": pd.array([True, False, True, False, True], "boolean"),
        "y": pd.Categorical(["good", "bad", "good", "bad", "good"]),
    }
)
ROWS = list(csv.reader(io.StringIO(CLEAN)))


def written(rows, **options):
    text = io.StringIO()
    csv.writer(text, **options).writerows(rows)
    return text.getvalue()


def zipped(content):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("inner.csv", content)
        archive.writestr("__MACOSX/._inner.csv", "")
    return packed.getvalue()


def workbook(**sheets):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(saved)
    return saved.getvalue()


NATIVE = EXPECTED.astype({"id": float, "amount": "float32"})
CELLS = [ROWS[0], *NATIVE.astype(object).where(NATIVE.notna(), None).to_numpy().tolist()]
FORMS = {
    "clean.csv": CLEAN,
    "semicolons.csv": written(ROWS, delimiter=";").replace(".", ","),
    "tabs.tsv": written(ROWS, delimiter="\t"),
    "bars.txt": written(ROWS, delimiter="|"),
    "sep_line.csv": "sep=~\n" + written(ROWS, delimiter="~"),
    "mark.CSV": "\ufeff" + written(ROWS, quoting=csv.QUOTE_ALL),
    "cr.csv": CLEAN.replace("\n", "\r").rstrip(),
    "titles.csv": "Loans; all, by y\n\nTarget,y\n" + CLEAN,
    "padded_title.csv": "Loans,,,,,\n,,,,,\n" + CLEAN,
    "two_headers.csv": "who,,what,,,outcome\n" + CLEAN,
    "empty_rows.csv": CLEAN.replace("\n3,", "\n\n  \n,,,,,\n3,") + ",,\n\n",
    "empty_columns.csv": CLEAN.replace("\n", ",,\n"),
    "rows_end_in_separator.csv": written([ROWS[0], *([*row, ""] for row in ROWS[1:])]),
    "header_ends_in_separator.csv": CLEAN.replace("y\n", "y,\n", 1),
    "spaces.csv": "\n".join(", ".join(f'" {cell} "' for cell in row) for row in ROWS),
    "decomposed.csv": unicodedata.normalize("NFD", CLEAN),
    "booleans.csv": CLEAN.replace("true", "Yes").replace("false", "NO"),
    "totals.csv": CLEAN + "Total,,21248.5,,,\n",
    "described_total.csv": CLEAN + ",Total (5 loans),21248.5,,,\n",
    "total_and_average.csv": CLEAN + ",All regions,21248.5,,,\n,Average,5312.125,,,\n",
    "subtotals.csv": CLEAN.replace("\n2,", "\n,Zürich Total,1234.5,,,\n2,") + "Subtotal,,20014,,,\n",
    "bare_sums.csv": CLEAN + "15,,21248.5,,,\n",
    "units.csv": CLEAN.replace("y\n", "y\n,,EUR,,,\n", 1),
    "joined.csv": written([*ROWS[:3], ROWS[0], *ROWS[3:]]),
    "t.csv.gz": gzip.compress(CLEAN.encode()),
    "t.csv.bz2": bz2.compress(CLEAN.encode()),
    "t.csv.xz": lzma.compress(CLEAN.encode()),
    "t.csv.zst": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "t.zip": zipped(CLEAN),
    "t.parquet": NATIVE.set_axis([5, 3, 9, 1, 0]).to_parquet(),
    "t.jsonl": NATIVE.to_json(orient="records", lines=True, date_format="iso"),
    "t.xlsx": workbook(Notes=[["Read me"]], Loans=[["Loans"], [], *CELLS, ["Total", None, 21248.5]]),
    "text_cells.xlsx": workbook(Loans=[[None, *row] for row in [*CELLS[:3], *ROWS[3:]]]),
}


@pytest.fixture(scope="module")
def contract(module_desk):
    return module_desk.read(CLEAN, id="id").contract


@pytest.mark.parametrize("name", FORMS)
def test_a_form_reads_like_the_clean_file_for_training_and_scoring(desk, contract, name):
    found = desk.read(FORMS[name], source=name, id="id")
    pd.testing.assert_frame_equal(found.rows.drop(columns="_row"), EXPECTED)
    assert set(found.quarantine["rule"]) == {finding.kind for finding in desk.snapshot.findings}
    scored = desk.score(FORMS[name], contract, name)
    assert scored["_row"][scored["_problem"].notna()].tolist() == found.quarantine["_row"].tolist()
    scored = scored[scored["_problem"].isna()].drop(columns=["_row", "_problem"]).reset_index(drop=True)
    pd.testing.assert_frame_equal(scored.astype(object), EXPECTED.drop(columns="y").astype(object))


def test_a_dataframe_reads_like_the_clean_file(desk):
    for frame in (NATIVE.set_index("id"), NATIVE.astype(object), pd.DataFrame(ROWS[1:], columns=ROWS[0])):
        pd.testing.assert_frame_equal(desk.read(frame, id="id").rows.drop(columns="_row"), EXPECTED)


def test_a_dataframe_may_hold_any_objects(desk):
    frame = pd.DataFrame(
        {
            0: [1, "2", 1.234, 4.5],
            "when": [date(2024, 1, 2), datetime(2024, 1, 3, 9), "2024-01-04", None],
            "zoned": pd.date_range("2024-01-01", periods=4, tz="Europe/Paris"),
            "nested": [[1], {"a": 1}, [1], b"\xff"],
            "long": [2**70, 2**70 + 1, 2**70, 2**70],
            "y": [True, False, True, None],
        }
    )
    rows = desk.read(frame).rows
    assert rows["0"].tolist() == [1, 2, 1.234, 4.5]
    assert rows["when"][1] == datetime(2024, 1, 3, 9)
    assert rows["zoned"][0] == datetime(2023, 12, 31, 23)
    assert rows["nested"].tolist() == ["[1]", '{"a": 1}', "[1]", "ff"]
    assert rows["long"][1] == str(2**70 + 1)
    assert desk.values(rows["y"]) == ["True", "False", "True", None]


def test_another_encoding_must_be_declared(desk):
    for encoding in ("cp1252", "utf-16"):
        with pytest.raises(InputError, match=r"t\.csv: is not text in utf-8.*data\.read\.encoding"):
            desk.read(CLEAN.encode(encoding))
        assert desk.read(read={"encoding": encoding}).rows["région"][0] == "Zürich"
    with pytest.raises(InputError, match=r"data\.read\.encoding"):
        desk.read(CLEAN.encode("ascii", "replace").decode().encode("utf-16-le"))


def test_two_sheets_that_could_be_the_table_need_a_choice(desk):
    with pytest.raises(InputError, match=r'"May", "June". Set data\.read\.sheet'):
        desk.read(workbook(May=CELLS, June=CELLS[:4]), source="t.xlsx")
    assert len(desk.read(source="t.xlsx", read={"sheet": "june"}).rows) == 3
    with pytest.raises(InputError, match='Did you mean "June"'):
        desk.read(source="t.xlsx", read={"sheet": "Juen"})


def test_a_stray_cell_far_from_the_table_is_refused(desk):
    book = openpyxl.load_workbook(io.BytesIO(workbook(Loans=CELLS)))
    book["Loans"]["XFD20000"] = "stray"
    book.save(desk.folder / "t.xlsx")
    with pytest.raises(InputError, match="reaches to cell XFD20000"):
        desk.read(source="t.xlsx")


def test_a_declared_header_row_and_separator_are_used(desk):
    found = desk.read("y!x\nx!y\n1!a\n2!b\n", read={"header_row": 2, "separator": "!"})
    assert found.rows["x"].tolist() == [1, 2]
    assert desk.score("x!z\n3!\n", found.contract)["x"].tolist() == [3]


def test_a_real_value_named_total_is_data(desk):
    assert len(desk.read("loss,y\n" + "Total,1\nPart,0\n" * 3 + "Total,1\n").rows) == 7
    assert len(desk.read("loss,y\n" + "Fire,1\nPart,0\n" * 3 + "Total loss,1\n").rows) == 7


def test_rows_keep_their_place_across_blocks(desk, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_CHARACTERS", 40)
    rows = [[at, f'a "b"\n{at % 3},\nc', at % 2] if at % 7 else [at, "short"] for at in range(1, 60)]
    found = desk.read(written([["n", "note", "y"], *rows]))
    assert found.rows["n"].tolist() == found.rows["_row"].tolist()
    assert found.rows["note"][0] == 'a "b"\n1,\nc'
    assert found.quarantine["_row"].tolist() == list(range(7, 60, 7))


_WORDS = st.text('abcé ,;"\n|5', min_size=1, max_size=6).map(lambda word: f"w{word}z")
_RECORDS = st.tuples(st.integers(-(10**9), 10**9), st.dates(date(1970, 1, 1), date(2060, 1, 1)), _WORDS)


@settings(
    derandomize=True, max_examples=24, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
@given(
    records=st.lists(_RECORDS, min_size=2, max_size=7),
    separator=st.sampled_from(",;\t|"),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_NONNUMERIC, csv.QUOTE_ALL]),
    marks=st.sampled_from([("", "."), ("", ","), (",", "."), (".", ","), ("\u202f", ","), ("'", ".")]),
    money=st.sampled_from(["{}", "${}", "{} €", "EUR {}"]),
    day=st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%m/%d/%y 0:00"]),
    title=st.sampled_from(["", "\ufeff", "Report\n\n"]),
)
def test_any_table_in_any_form_reads_back(
    desk, records, separator, line_end, quoting, marks, money, day, title
):
    records = [*records, (150, date(2024, 3, 25), "w")]
    punctuation = str.maketrans({",": marks[0], ".": marks[1]})
    rows = [
        [money.format(f"{cents / 100:,.2f}".translate(punctuation)), when.strftime(day), word, "ab"[at % 2]]
        for at, (cents, when, word) in enumerate(records)
    ]
    text = written(
        [["Amount", "When", "Word", "Y"], *rows],
        delimiter=separator,
        lineterminator=line_end,
        quoting=quoting,
    )
    found = desk.read(title + text)
    for table in (found.rows, desk.score(title + text, found.contract)):
        assert table["Amount"].tolist() == [cents / 100 for cents, _, _ in records]
        assert table["When"].dt.date.tolist() == [when for _, when, _ in records]
        assert table["Word"].tolist() == [word for _, _, word in records]

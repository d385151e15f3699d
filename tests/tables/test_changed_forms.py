"""A file to score, or next week's training file, that is written otherwise than the one before."""

import io

import pandas as pd
import pytest

from hedgerow.errors import InputError
from hedgerow.tables.scoring_input import Departures, read_for_scoring

GARAGES = "garage,zip,area,y\nNA,00501,1,a\nattached,10001,2,b\nNA,02134,3,b\n"


@pytest.fixture
def score(desk):
    def scored(content, contract):
        noted = Departures()
        source = content if isinstance(content, pd.DataFrame) else desk.save(content, "new.csv")
        rows = pd.concat(read_for_scoring(source, contract, list(contract.inputs), desk.folder, noted=noted))
        return rows, noted.by_column()

    return scored


def by_pandas(text, **options):
    return pd.read_csv(io.StringIO(text), **options)


def test_what_pandas_alters_is_put_back_and_told(desk, score):
    contract = desk.read(GARAGES).contract
    (by_path, quiet), (by_frame, told) = score(GARAGES, contract), score(by_pandas(GARAGES), contract)
    pd.testing.assert_frame_equal(by_frame, by_path)
    assert not quiet and list(told) == ["garage", "zip"]
    assert "2 rows" in told["garage"] and 'read as "NA"' in told["garage"]


def test_a_model_fitted_through_pandas_reads_the_file_as_pandas_did(desk, score):
    contract = desk.read(by_pandas(GARAGES)).contract
    rows, told = score(GARAGES, contract)
    assert desk.values(rows["garage"]) == [None, "attached", None] and list(told) == ["garage"]


@pytest.mark.parametrize("other", ["None", ""])
def test_what_pandas_has_merged_is_told_and_the_advice_works(desk, score, other):
    text = f"{GARAGES}{other},10001,4,a\n"
    contract = desk.read(text).contract
    assert "keep_default_na=False" in score(by_pandas(text), contract)[1]["garage"]
    rows, told = score(by_pandas(text, keep_default_na=False), contract)
    assert desk.values(rows["garage"]) == ["NA", "attached", "NA", other or None] and "garage" not in told


def test_a_blank_where_there_never_was_one_is_told(desk, score):
    rows, told = score("garage,zip,area\n,10001,NA\nNA,10001,\n,,lots\n", desk.read(GARAGES).contract)
    assert desk.values(rows["garage"][:2]) == [None, "NA"]
    assert list(told) == ["garage", "area"]
    assert "in 1 row" in told["garage"] and "in 2 rows" in told["area"]


def test_percentages_that_lost_their_signs_are_refused_until_they_are_fractions(desk, score):
    contract = desk.column(["12.5%", "7%"]).contract
    with pytest.raises(InputError, match=r"0\.9 could be a percentage or a fraction"):
        score("x\n12.5\n0.9\n7.0\n", contract)
    rows, told = score("x\n0.125\n0.009\n", contract)
    assert rows["x"].tolist() == [0.125, 0.009] and "read as fractions" in told["x"]
    assert not score("x\n0.9%\n0\n", contract)[1]


def test_another_currency_gets_no_score(desk, score):
    rows, told = score("x\n$5\n5 USD\n5\n5 €\n", desk.column(["$1", "$2"]).contract)
    assert desk.values(rows["x"]) == [5, 5, 5, None] and not told
    assert "another currency" in rows["_problem"][3]


def table(*values, units=None):
    lines = [f"{value},{label}" for label in "ab" for value in values]
    return "\n".join(["x,y", *([f"{units},"] if units else []), *lines])


CHANGES = {
    "zone lost": (table("2024-03-01T09:00+01:00"), table("2024-03-01T09:00"), "without a time zone"),
    "zone gained": (table("2024-03-01 09:00"), table("2024-03-01T09:00Z"), "with a time zone"),
    "currency gained": (table(1, 2), table("£1", "£2"), "with GBP"),
    "units": (table(1, 2, units="kg"), table(3, 4, units="lb"), '"lb"'),
    "duration": (table("1 day 02:00:00", "30:00:00"), table(26, 30), "read as seconds"),
    "percent": (table("5%", "7%"), table(0.05, 0.07), "read as fractions"),
    "blanks": (table("NA", "attached"), table("", "attached"), '"NA"'),
    "NA": (table("", "attached"), table("NA", "attached"), "blanks"),
    "zeros": (table("007", "120"), table(7, 120), "zeros"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_of_form_is_told_in_scoring_and_in_next_weeks_run(desk, score, change):
    before, after, words = CHANGES[change]
    contract = desk.read(before).contract
    assert not score(before, contract)[1] and not desk.read(before, remembered=contract).findings
    assert words in score(after, contract)[1]["x"]
    [finding] = desk.read(after, remembered=contract).findings
    assert (finding.kind, finding.columns) == ("changed_form", ("x",)) and words in finding.message
    assert not desk.read(after, remembered=contract, ignore=["x"]).findings


def test_forms_that_differ_within_one_source_are_told(desk):
    desk.save(table(1, 2, units="kg"), "week1.csv")
    desk.save(table(3, 4, units="lb"), "week2.csv")
    assert '"kg", "lb"' in desk.read(source="week*.csv").findings[0].message
    assert desk.kinds(desk.column(["2024-03-01 09:00", "2024-03-01T09:00Z"])) == ["changed_form"]


def test_a_model_without_forms_reads_as_it_always_did(desk, score):
    rows, told = score(by_pandas(GARAGES), desk.read(GARAGES).contract.model_copy(update={"forms": {}}))
    assert desk.values(rows.iloc[0])[1:3] == [None, "501"] and not told


def test_a_file_without_a_header_may_lack_the_target(desk, score):
    contract = desk.read("a,1,7\nb,2,8\n", read={"names": ["y", "p", "q"]}).contract
    for text in ("1,7\n", "a,1,7\n", "q,p\n7,1\n"):
        assert score(text, contract)[0][["p", "q"]].values.tolist() == [[1, 7]]

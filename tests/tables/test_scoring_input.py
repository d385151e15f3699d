"""Reading rows to score."""

from datetime import datetime

import pandas as pd
import pytest

from hedgerow.errors import InputError
from hedgerow.tables.reading import files
from hedgerow.tables.scoring_input import read_for_scoring

HEADER = "id,amount,branch,opened,insured"


@pytest.fixture
def contract(desk):
    table = f"{HEADER},y\n1,1.5,007,25/03/2024,yes,a\n2,2.5,7,03/04/2024,no,b\n"
    return desk.read(table, id="id", columns={"amount": {"min": 0}}).contract


def test_every_row_comes_back_typed_as_it_would_be_alone(desk, contract):
    lines = [
        "1,1.234,7,03/04/2024,1",
        "2,lots,07,2024-04-03,NO",
        "3,-1,NA,soon,",
        "4,5",
        ',"1,234",1.0,,maybe',
    ]
    scored = desk.score("\n".join([HEADER, *lines]), contract)
    assert desk.values(scored["amount"]) == [1.234, None, -1, None, 1234]
    assert desk.values(scored["branch"]) == ["7", "07", "NA", None, "1"]
    assert scored["opened"][:2].tolist() == [datetime(2024, 4, 3)] * 2
    assert desk.values(scored["_problem"]) == [
        None,
        'amount: "lots" is not a number',
        'opened: "soon" is not a date in the form %d/%m/%Y; amount: "-1" is below the minimum, 0',
        "the row is malformed (2 fields instead of 5: 4,5)",
        'insured: "maybe" is not yes or no',
    ]
    for at, line in enumerate(lines):
        alone = desk.score(f"{HEADER}\n{line}", contract)
        assert desk.values(alone.iloc[0])[1:] == desk.values(scored.iloc[at])[1:]


def test_columns_are_matched_by_name_and_missing_ones_are_named(desk, contract):
    scored = desk.score("_row,z,z,INSURED,Opened,branch,amount\n9,1,1,yes,,7,2\n", contract)
    assert scored.columns.tolist() == ["_row", "amount", "branch", "opened", "insured", "_problem"]
    assert scored[["_row", "amount"]].values.tolist() == [[1, 2]]
    with pytest.raises(InputError, match=r'new\.csv: lacks "opened", "insured"'):
        desk.score("amount,branch\n1,7\n", contract)


def test_a_table_without_rows_gives_one_empty_chunk(desk, contract):
    scored = desk.score(HEADER, contract)
    assert scored.empty and scored["amount"].dtype == "float64"


def test_a_model_that_needs_no_column_still_gets_its_rows(desk, contract):
    for source in (
        desk.save("z\n1\n2\n"),
        pd.DataFrame({"z": [1, 2]}),
        desk.save(pd.DataFrame({"z": [1, 2]}).to_parquet(), "t.pq"),
    ):
        assert pd.concat(read_for_scoring(source, contract, [], desk.folder))["_row"].tolist() == [1, 2]


def test_a_file_is_streamed_in_order(desk, contract, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_CHARACTERS", 2_000)
    name = desk.save("\n".join([HEADER, *(f"{at},{at},7,,yes" for at in range(1, 601))]))
    chunks = list(read_for_scoring(name, contract, ["amount"], desk.folder))
    assert max(map(len, chunks)) < 300
    scored = pd.concat(chunks, ignore_index=True)
    assert scored["amount"].tolist() == scored["_row"].tolist() == list(range(1, 601))


def test_another_decimal_mark_is_read_right_or_reported(desk):
    contract = desk.column(["1.5", "2.25"]).contract
    assert desk.score("x;z\n1.234;a\n2,5;a\n", contract)["x"].tolist() == [1234, 2.5]
    assert "unclear decimal mark" in desk.score("x;z\n1.234;a\n", contract)["_problem"][0]
    with pytest.raises(InputError, match='"1,234" in "x" has two readings'):
        desk.score('x,z\n"1,234",a\n"2,5",a\n"0,5",a\n', contract)
    european = desk.column(["1,5", "2,25"], ";").contract
    assert desk.score("x;z\n1.234;a\n", european)["x"][0] == 1234
    assert desk.score("x,z\n1.234,a\n", european)["x"][0] == 1.234


def test_a_lost_or_gained_percent_sign_is_reported(desk):
    scored = desk.score("x\n12%\n0.12\n12\n", desk.column(["5%", "7%"]).contract)
    assert desk.values(scored["x"]) == [0.12, 0.12, None]
    assert "%" in desk.score("x\n12%\n", desk.column(["5", "7"]).contract)["_problem"][0]


def test_dates_the_other_way_round_are_refused(desk, contract):
    with pytest.raises(InputError, match='"opened" has dates such as "03/25/2024"'):
        desk.score(f"{HEADER}\n1,1,7,03/04/2024,no\n2,1,7,03/25/2024,no\n3,1,7,03/26/2024,no\n", contract)

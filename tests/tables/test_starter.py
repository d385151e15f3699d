import pandas as pd
import pytest
import yaml

from hedgerow.errors import InputError
from hedgerow.tables.starter import starter_spec


def test_the_starter_spec_reads_its_table_and_holds_none_of_its_values(desk, monkeypatch):
    names = ["no", "010", "debt: income", 'say "hi" #1', "{a}", "prix 💶", "a\x85b\x7f", "- x"]
    frame = pd.DataFrame(
        {**{name: [4711, 4712] for name in names}, "city": "Ghent", "void": None, "Y": ["p", "q"]}
    )
    desk.save(frame.to_csv(index=False), "in put/t.csv")
    monkeypatch.chdir(desk.folder)
    text = starter_spec("in put/t.csv", "y", desk.folder / "specs" / "t.yaml")
    data = yaml.load(text, yaml.BaseLoader)["data"]
    assert data.pop("source") == "../in put/t.csv"
    assert "471" not in text and "Ghent" not in text
    found = desk.read(source="in put/t.csv", **data)
    assert list(data["columns"]) == [name for name in found.contract.inputs if name != "void"]
    assert found.rows["debt: income"].tolist() == [4711, 4712]


def test_ambiguous_dates_get_a_comment_and_a_misspelt_target_a_suggestion(desk):
    path = str(desk.folder / desk.save("opened,label\n03/04/2024,a\n05/06/2024,b\n"))
    assert 'add format: "%d/%m/%Y" or' in starter_spec(path, "label", desk.folder / "t.yaml")
    with pytest.raises(InputError, match='Did you mean "label"'):
        starter_spec(path, "lable", desk.folder / "t.yaml")


def test_the_starter_spec_keeps_the_encoding_and_leaves_a_doubtful_type_undeclared(desk):
    path = str(desk.folder / desk.save("émis,y\nDec-11,a\nJan-12,b\n".encode("cp1252")))
    data = yaml.safe_load(starter_spec(path, "y", desk.folder / "t.yaml", encoding="cp1252"))["data"]
    assert desk.kinds(desk.read(**data)) == ["mixed_values"]


def test_the_starter_says_why_no_row_is_valid(desk):
    with pytest.raises(InputError, match="3 fields instead of 2"):
        starter_spec(str(desk.folder / desk.save("x,y\n1,5,a\n2,6,b\n")), "y", desk.folder / "t.yaml")
